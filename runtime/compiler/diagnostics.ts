import ts from "typescript";
import { LIMITS } from "../../capabilities/limits.ts";
import { clip } from "../json/clip.ts";
import { BudgetExceeded, withBudget } from "./budget.ts";
import { codeFrame } from "./frame.ts";
import type { Compiled, Diagnostic } from "./protocol.ts";

const MESSAGE_LENGTH = 1500;

export interface Finding {
  code: string;
  message: string;
  hint?: string;
}

const RUNAWAY_TYPE: Finding = {
  code: "too_complex",
  message: "Type checking was stopped: this takes more steps than the limit allows.",
  hint: "Simplify recursive, conditional or template literal types, or use a plain type such as string.",
};

const DEEP_NESTING: Finding = {
  code: "too_complex",
  message: "The source is nested too deeply to compile.",
  hint: "Break deep expressions and types into named parts.",
};

export function diagnosticAt(file: ts.SourceFile, start: number, length: number, finding: Finding): Diagnostic {
  const { line, character } = file.getLineAndCharacterOfPosition(Math.min(start, file.text.length));
  const starts = file.getLineStarts();
  const lineAt = (number: number): string | undefined =>
    number > starts.length ? undefined : file.text.slice(starts[number - 1], starts[number]).replace(/[\r\n]+$/, "");
  const { code, message, hint } = finding;
  return {
    file: file.fileName.slice(1),
    line: line + 1,
    column: character + 1,
    code,
    message: clip(message, MESSAGE_LENGTH),
    frame: codeFrame(lineAt, line + 1, character + 1, length),
    ...(hint && { hint }),
  };
}

export function diagnose(node: ts.Node, finding: Finding): Diagnostic {
  const place = (node as ts.NamedDeclaration).name ?? node;
  return diagnosticAt(node.getSourceFile(), place.getStart(), ts.isSourceFile(node) ? 1 : place.getWidth(), finding);
}

/** Thrown to refuse the source at one place. */
export class Refusal extends Error {
  readonly diagnostic: Diagnostic;

  constructor(...place: [node: ts.Node, finding: Finding] | [diagnostic: Diagnostic]) {
    super("The source is refused.");
    this.diagnostic = place.length === 1 ? place[0] : diagnose(...place);
  }
}

/** TypeScript's own diagnostics, each with the hint that `hintFor` has for it. */
export function fromTypeScript(
  found: readonly ts.Diagnostic[],
  hintFor: (diagnostic: ts.DiagnosticWithLocation, message: string) => string | undefined,
): Diagnostic[] {
  return found
    .filter((each): each is ts.DiagnosticWithLocation => !!each.file && each.category === ts.DiagnosticCategory.Error)
    .slice(0, LIMITS.diagnostics)
    .map((each) => {
      // Advice about tsconfig.json and @types packages would send the author the wrong way.
      const message = ts
        .flattenDiagnosticMessageText(each.messageText, "\n")
        .replace(/ Do you need to (install type definitions|change your target library)[^\n]*/, "");
      return diagnosticAt(each.file, each.start, each.length, {
        code: `TS${each.code}`,
        message,
        hint: hintFor(each, message),
      });
    });
}

export function failure(diagnostics: Diagnostic[]): { ok: false; diagnostics: Diagnostic[] } {
  return { ok: false, diagnostics: diagnostics.slice(0, LIMITS.diagnostics) };
}

/** Runs a compile under the step budget, and turns every way in which it can stop early into diagnostics. */
export function attempt<T>(entry: string, characters: number, compile: () => Compiled<T>): Compiled<T> {
  try {
    return withBudget(characters, compile);
  } catch (error) {
    if (error instanceof Refusal) return failure([error.diagnostic]);
    if (!(error instanceof BudgetExceeded || error instanceof RangeError)) throw error;
    const node = error instanceof BudgetExceeded ? error.node : undefined;
    const finding = error instanceof BudgetExceeded ? RUNAWAY_TYPE : DEEP_NESTING;
    if (node && node.pos >= 0 && !node.getSourceFile().isDeclarationFile) return failure([diagnose(node, finding)]);
    return failure([{ file: entry, line: 1, column: 1, frame: "", ...finding }]);
  }
}
