// What the compiler does for npm dependencies: it guards their bundle, and keeps their declarations parsed.
import { LRUCache } from "lru-cache";
import ts from "typescript";
import { LIMITS } from "../../capabilities/limits.ts";
import type { Bundled, PackageTypes } from "../bundler/protocol.ts";
import { insertGuards, METER, RESERVED_PREFIX } from "./guards.ts";
import { type Declarations, Sources, walk } from "./program.ts";
import type { Guarded } from "./protocol.ts";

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

/** The bundle as the module packages.js: one function, with the same guards as an author's file. */
export function guardBundle({ code, builtins }: Pick<Bundled, "code" | "builtins">, heartbeat: () => void): Guarded {
  const file = ts.createSourceFile("packages.js", code, ts.ScriptTarget.ES2025, false, ts.ScriptKind.JS);
  let reserved = false;
  walk(file, (node) => void (reserved ||= ts.isIdentifier(node) && node.text.startsWith(RESERVED_PREFIX)));
  if (reserved)
    return {
      ok: false,
      message: `A package uses a name that starts with ${RESERVED_PREFIX}, which is reserved. Do not use it.`,
    };
  heartbeat();
  const [guarded] = ts.transform(file, [insertGuards]).transformed;
  heartbeat();
  const text = ts.createPrinter({ removeComments: true }).printFile(guarded!);
  const imports = builtins.map((name, n) => `import ${RESERVED_PREFIX}${n} from "node:${name}";`).join("");
  const table = builtins.map((name, n) => `"node:${name}": ${RESERVED_PREFIX}${n}`).join();
  return {
    ok: true,
    code: `${imports}export const builtins = { ${table} };\nexport default function (module, require, ${METER}) {\n${text}\n}`,
  };
}
