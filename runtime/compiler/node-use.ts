// Whether an extension's own files use Node. Only those that do get its types and, with no packages, its runtime.
import ts from "typescript";
import { nodeModuleOf } from "../guest/node-modules.ts";
import { type Project } from "./program.ts";
import { walk } from "./syntax.ts";

/** A dependency of the same name, such as `buffer`, comes first. */
export function nodeImports({ imports }: Project, bundled: string[]): Project["imports"] {
  return imports.filter(({ literal }) => nodeModuleOf(literal.text) && !bundled.includes(literal.text));
}

/** For a project without Node's types: whether it names a `Buffer` that it does not declare. */
export function needsBuffer({ program, files }: Project): boolean {
  let isFound = false;
  for (const file of files.filter(({ text }) => /\bBuffer\b/.test(text))) {
    walk(file, (node) => {
      if (isFound || !ts.isIdentifier(node) || node.text !== "Buffer") return;
      if ((node.parent as ts.NamedDeclaration).name === node || ts.isQualifiedName(node.parent)) return;
      isFound = !program.getTypeChecker().resolveName("Buffer", node, ts.SymbolFlags.All, false);
    });
  }
  return isFound;
}
