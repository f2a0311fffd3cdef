import type { Plugin } from "esbuild";
import fs from "node:fs/promises";

// The checker never polls its cancellation token inside a runaway type, so these functions count steps.
const COUNTED = [
  "createType",
  "instantiateTypeWithAlias",
  "recursiveTypeRelatedTo",
  "getConditionalType",
  "checkExpression",
];

function replaceOnce(source: string, pattern: RegExp, replacement: string): string {
  const matches = source.match(new RegExp(pattern, "gm"))?.length ?? 0;
  if (matches !== 1) throw new Error(`The TypeScript patch ${pattern} matches ${matches} places, not one. Update it.`);
  return source.replace(new RegExp(pattern, "m"), replacement);
}

/** Bundles TypeScript with the hooks that runtime/compiler/budget.ts relies on. Fails if one no longer applies. */
export function patchedTypeScript(): Plugin {
  return {
    name: "patched-typescript",
    setup(build) {
      build.onLoad({ filter: /typescript[\\/]lib[\\/]typescript\.js$/ }, async ({ path }) => {
        let contents = await fs.readFile(path, "utf8");
        for (const name of COUNTED) {
          contents = replaceOnce(
            contents,
            new RegExp(`^ +function ${name}\\(.*\\{$`),
            "$& globalThis.countCheckerStep(currentNode);",
          );
        }
        // The binder is a singleton with state: after a stack overflow the next file needs a new one.
        contents = replaceOnce(
          contents,
          /^ {2}binder\(file, options\);$/,
          "try { binder(file, options); } catch (error) { binder = createBinder(); throw error; }",
        );
        // A script returns from its top level, and the checker would skip what it returns.
        contents = replaceOnce(
          contents,
          /^ +grammarErrorOnFirstToken\(node, Diagnostics\.A_return_statement_can_only_be_used_within_a_function_body\);$/,
          "$& if (node.expression) checkExpression(node.expression);",
        );
        return { contents };
      });
    },
  };
}
