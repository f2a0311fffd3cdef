// The declarations that an extension's imports reach.
import { importsIn, type PackageTypes } from "./protocol.ts";
import type { Tree } from "./tree.ts";

/** Up to this size they keep their comments, from which a schema takes descriptions and bounds. Most of an SDK's are comments. */
const COMMENTED_CHARACTERS = 4 * 1024 * 1024;

function withoutComments(text: string): string {
  const parts: string[] = [];
  let from = 0;
  for (const { index } of text.matchAll(/^[ \t]*\/\*/gm)) {
    if (index < from) continue;
    const end = text.indexOf("*/", text.indexOf("/*", index) + 2);
    if (end === -1) break;
    parts.push(text.slice(from, index));
    from = end + 2;
  }
  return [...parts, text.slice(from)].join("").replace(/^\s+/gm, "");
}

const referencesIn = (text: string): string[] =>
  Array.from(text.matchAll(/<reference path=["']([^"']+)/g), ([, path]) => `./${path}`);

/** Undefined if they come to more than `limit`. */
function gather(
  tree: Tree,
  specifiers: string[],
  limit: number,
  read: (path: string) => string,
): PackageTypes | undefined {
  const types: PackageTypes = { files: {}, links: {} };
  let size = 0;
  const pending: [file: string, imports: string[]][] = [["", specifiers]];
  for (const [file, imports] of pending) {
    for (const specifier of imports) {
      const target = tree.resolve(specifier, file, "types");
      if (!target) continue;
      (types.links[file] ??= {})[specifier] = target;
      if (target in types.files) continue;
      const text = (types.files[target] = read(target));
      if ((size += text.length) > limit) return undefined;
      pending.push([target, [...importsIn(text), ...referencesIn(text)]]);
    }
  }
  return types;
}

/** The imports that do not fit within `limit` are `leftOut`. */
export function typesOf(tree: Tree, specifiers: string[], limit: number): { types: PackageTypes; leftOut: string[] } {
  const bare = new Map<string, string>();
  const readBare = (path: string): string => {
    if (!bare.has(path)) bare.set(path, withoutComments(tree.read(path)));
    return bare.get(path)!;
  };
  const whole =
    gather(tree, specifiers, Math.min(limit, COMMENTED_CHARACTERS), (path) => tree.read(path)) ??
    gather(tree, specifiers, limit, readBare);
  if (whole) return { types: whole, leftOut: [] };

  let types: PackageTypes = { files: {}, links: {} };
  const kept: string[] = [];
  for (const specifier of specifiers) {
    const more = gather(tree, [...kept, specifier], limit, readBare);
    if (!more) continue;
    types = more;
    kept.push(specifier);
  }
  return { types, leftOut: specifiers.filter((specifier) => !kept.includes(specifier)) };
}
