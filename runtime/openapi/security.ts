// How an operation wants to be given its credentials.
import { clip, fieldsOf, followed, listOf, type OperationSite, textOf } from "./document.ts";
import type { Placement } from "./protocol.ts";

/** Each is the names of the schemes that one way to authorize it needs. */
function waysOf({ root, operation }: OperationSite): string[][] {
  const ways = listOf(operation.security ?? root.security).map((each) => Object.keys(fieldsOf(each)));
  return ways.filter((names) => names.length > 0);
}

export function needsSeveralKeys(site: OperationSite): boolean {
  const ways = waysOf(site);
  return ways.length > 0 && ways.every((names) => names.length > 1);
}

/** A document that says nothing, as GitHub's does, gets a bearer token. */
export function placementsOf(site: OperationSite): Placement[] {
  const { root, operation } = site;
  const named = waysOf(site).flat();
  if (named.length === 0 && Array.isArray(operation.security)) return [];
  const schemes = fieldsOf(fieldsOf(root.components).securitySchemes);
  const names = [...new Set(named.length > 0 ? named : Object.keys(schemes))].slice(0, 10);
  const placements = names.map((each): Placement => {
    const scheme = followed(root, schemes[each]);
    const where = (["header", "query", "cookie"] as const).find((known) => known === scheme.in);
    const name = clip(textOf(scheme.name), 200);
    if (scheme.type === "apiKey" && where && name) return { in: where, name };
    return { in: /^basic$/i.test(textOf(scheme.scheme)) ? "basic" : "bearer" };
  });
  return placements.length > 0 ? placements : [{ in: "bearer" }];
}
