// Keeps npm packages' declarations parsed between compiles.
import { LRUCache } from "lru-cache";
import { LIMITS } from "../../capabilities/limits.ts";
import type { PackageTypes } from "../bundler/protocol.ts";
import { type Declarations, Sources } from "./program.ts";

const parsed = new LRUCache<string, Declarations>({ max: 20, maxSize: LIMITS.packageTypeBytes + 1 });

/** Undefined if they were not sent, and are not known under this key. */
export function declarationsFor(key: string, types: PackageTypes | undefined): Declarations | undefined {
  if (!types || parsed.has(key)) return parsed.get(key);
  const inFolder = (path: string): string => `/whittle:/npm${path}`;
  const texts = new Map(Object.entries(types.files).map(([path, text]) => [inFolder(path), text]));
  const links = new Map(
    Object.entries(types.links).map(([file, targets]) => [
      file && inFolder(file),
      new Map(Object.entries(targets).map(([name, path]) => [name, inFolder(path)])),
    ]),
  );
  const declarations = { sources: new Sources(texts), links };
  parsed.set(key, declarations, { size: [...texts.values()].reduce((sum, text) => sum + text.length, 1) });
  return declarations;
}
