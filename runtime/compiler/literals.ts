// Number literals that do not mean what they say, in an extension's code and in the JSON files that it imports.
import ts from "typescript";
import { isHeld, wouldChange } from "../json/numbers.ts";
import { diagnose } from "./diagnostics.ts";
import type { Diagnostic } from "./protocol.ts";
import { walk } from "./syntax.ts";

const SUSPECT = /[\d_]{16}|\d[eE][+-]?\d/;

/** The first of each file: a table of ids would fill the answer. */
export function inexactLiterals(files: ts.SourceFile[]): Diagnostic[] {
  return files
    .filter(({ text, isDeclarationFile }) => !isDeclarationFile && SUSPECT.test(text))
    .flatMap((file) => {
      const found: Diagnostic[] = [];
      walk(file, (node) => {
        const literal = found.length === 0 && ts.isNumericLiteral(node) && node.getText(file).replaceAll("_", "");
        if (!literal || /^0[box]/i.test(literal) || isHeld(literal)) return;
        const message = `This is ${wouldChange(literal)}`;
        found.push(diagnose(node, { code: "inexact_number", message, hint: "Write it as a string, in quotes." }));
      });
      return found;
    });
}
