import { coversHost } from "./hosts.ts";
import { isWithin } from "./paths.ts";
import type { Capabilities } from "./schema.ts";
import { coversWildcard } from "./wildcard.ts";

/** One indivisible piece of a `Capabilities`: a host, a secret, a folder to read, ... */
export interface Permission {
  kind: "net" | "secrets" | "kv" | "state.read" | "state.write" | "tools";
  target: string;
}

export function permissionsOf({ net, secrets, kv, state, tools }: Capabilities): Permission[] {
  const each = (kind: Permission["kind"], targets: string[] = []): Permission[] =>
    targets.map((target) => ({ kind, target }));
  return [
    ...each("net", net),
    ...each("secrets", secrets),
    ...each("kv", kv ? [""] : []),
    ...each("state.read", state?.read),
    ...each("state.write", state?.write),
    ...each("tools", tools),
  ];
}

function covers(held: Permission, wanted: Permission): boolean {
  if (held.kind !== wanted.kind && !(held.kind === "state.write" && wanted.kind === "state.read")) return false;
  switch (wanted.kind) {
    case "net":
      return coversHost(held.target, wanted.target);
    case "state.read":
    case "state.write":
      return isWithin(held.target, wanted.target);
    case "tools":
      return coversWildcard(held.target, wanted.target);
    case "secrets":
    case "kv":
      return held.target === wanted.target;
  }
}

export function holds(held: readonly Permission[], wanted: Permission): boolean {
  return held.some((permission) => covers(permission, wanted));
}

/** The part of `wanted` that `held` does not give. */
export function beyond(wanted: readonly Permission[], held: readonly Permission[]): Permission[] {
  return wanted.filter((permission) => !holds(held, permission));
}

/** In plain words, to follow "may": "reach api.github.com". */
export function describePermission({ kind, target }: Permission): string {
  const folder = target === "/" ? "the whole workspace" : `files under ${target}`;
  switch (kind) {
    case "net":
      return `reach ${target}`;
    case "secrets":
      return `use the secret ${target}`;
    case "kv":
      return "keep its own key-value data";
    case "state.read":
      return `read ${folder}`;
    case "state.write":
      return `read and write ${folder}`;
    case "tools":
      return target === "*" ? "call every tool" : `call ${target}`;
  }
}

/** What a change gives and takes away, in plain words. */
export function capabilityDiff(before: Capabilities, after: Capabilities): { added: string[]; removed: string[] } {
  const [old, next] = [permissionsOf(before), permissionsOf(after)];
  return { added: beyond(next, old).map(describePermission), removed: beyond(old, next).map(describePermission) };
}
