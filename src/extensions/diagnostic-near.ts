import { codeFrame } from "../../runtime/compiler/frame.ts";
import { ENTRY, type Files } from "../../runtime/compiler/protocol.ts";
import type { Diagnostic } from "../contract/shapes.ts";

/** A diagnostic at the first mention of `word` in the entry file, for what the compiler itself did not find. */
export function diagnosticNear(files: Files, word: string, code: string, message: string): Diagnostic {
  const lines = (files[ENTRY] ?? "").split("\n");
  const exporting = lines.findIndex((text) => text.includes("export") && text.includes(word));
  const index = Math.max(0, exporting === -1 ? lines.findIndex((text) => text.includes(word)) : exporting);
  const column = Math.max(0, lines[index]!.indexOf(word)) + 1;
  return {
    file: ENTRY,
    line: index + 1,
    column,
    code,
    message,
    frame: codeFrame((line) => lines[line - 1], index + 1, column, word.length),
  };
}
