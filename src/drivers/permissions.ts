// What drivers ask of a grant's permissions, and the refusal for one that an extension did not declare.
import { holds, type Permission } from "../../capabilities/compare.ts";

export function undeclared(declaration: string): string {
  return `The grant does not give this. Declare \`${declaration}\` in \`capabilities\`.`;
}

/** The refusal for a permission that is not held. */
export function unlessHeld(held: readonly Permission[], wanted: Permission, declaration: string): string | undefined {
  return holds(held, wanted) ? undefined : undeclared(declaration);
}

export function hostsOf(permissions: readonly Permission[]): string[] {
  return permissions.flatMap(({ kind, target }) => (kind === "net" ? target : []));
}
