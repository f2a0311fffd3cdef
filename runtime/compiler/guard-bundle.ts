import ts from "typescript";
import type { Bundled } from "../bundler/protocol.ts";
import { insertGuards, METER, RESERVED_PREFIX } from "./guards.ts";
import type { Guarded } from "./protocol.ts";

/** The bundle as the module packages.js: one function, with the same guards as an author's file. */
export function guardBundle({ code, builtins }: Pick<Bundled, "code" | "builtins">): Guarded {
  const file = ts.createSourceFile("packages.js", code, ts.ScriptTarget.ES2025, false, ts.ScriptKind.JS);
  // esbuild has printed every name without escapes.
  if (code.includes(RESERVED_PREFIX))
    return {
      ok: false,
      message: `A package uses a name that starts with ${RESERVED_PREFIX}, which is reserved. Do not use it.`,
    };
  const [guarded] = ts.transform(file, [insertGuards]).transformed;
  const text = ts.createPrinter({ removeComments: true }).printFile(guarded!);
  const imports = builtins.map((name, n) => `import ${RESERVED_PREFIX}${n} from "node:${name}";`).join("");
  const table = builtins.map((name, n) => `"node:${name}": ${RESERVED_PREFIX}${n}`).join();
  return {
    ok: true,
    code: `${imports}export const builtins = { ${table} };\nexport default function (module, require, ${METER}) {\n${text}\n}`,
  };
}
