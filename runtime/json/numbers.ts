// Numbers that JSON.parse would change without a word. This reads the text, since Node 20 gives a reviver no source.
import { visit } from "jsonc-parser";
import { WhittleError } from "../../capabilities/errors.ts";
import { clip } from "./clip.ts";

/** Only a number that starts so can be very large or very small. Most texts have none, and need no closer look. */
const SUSPECT = /(?:^|[:,[])\s*-?(?:\d{16}|\d[\d.]*[eE]|0\.0{300})/;

const digitsOf = (literal: string): string => /[1-9](\d*[1-9])?/.exec(literal.replace(/e.*|\./gi, ""))?.[0] ?? "";

/** Whether a double stands for a decimal literal. A fraction may be rounded, as 0.1 is, but not away, and a whole part never. */
export function isHeld(literal: string): boolean {
  const size = Math.abs(Number(literal));
  if (size > 0 && size <= Number.MAX_SAFE_INTEGER) return true;
  if (size === Infinity) return false;
  const digits = digitsOf(literal);
  // It must print as it was written: an id that a double happens to hold would go on with other digits. %.17g is no id.
  const spellings = [String(size), ...(/e/i.test(literal) ? [size.toExponential(16)] : [])];
  return spellings.some((spelling) => digitsOf(spelling) === digits);
}

export function wouldChange(literal: string): string {
  return `${clip(literal, 100)}, which a number cannot hold: it would become ${Number(literal)}.`;
}

/** What is wrong with the first such number in valid JSON, if there is one. `name` is for a text that is just a number. */
export function inexactNumberIn(json: string, name: string, prefix = ""): string | undefined {
  if (!SUSPECT.test(json)) return undefined;
  let problem: string | undefined;
  visit(json, {
    onLiteralValue(value: unknown, offset, length, _line, _column, pathOf) {
      const literal = !problem && typeof value === "number" && json.slice(offset, offset + length);
      if (!literal || isHeld(literal)) return;
      const steps = pathOf().map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`));
      const path = (prefix + steps.join("")).replace(/^\./, "");
      problem = `${clip(path, 100) || name} is ${wouldChange(literal)} Send it as a string, in quotes.`;
    },
  });
  return problem;
}

/** Throws `invalid_input`. `what` names the text. */
export function checkNumbers(json: string, what: string, prefix?: string): void {
  const problem = inexactNumberIn(json, "it", prefix);
  if (problem) throw new WhittleError("invalid_input", `${what}: ${problem}`);
}

/** For a workspace file, whose reader may have no say in how it was written. */
export function checkNumbersOfFile(json: string, path: string, prefix?: string): void {
  const problem = inexactNumberIn(json, "it", prefix);
  if (problem) throw new WhittleError("invalid_input", `${path}: ${problem} Or read the text with state.readFile.`);
}

/** For JSON that is not the caller's to mend: such a number becomes a string, or what `keep` makes of that. It needs a runtime that gives a reviver the source. */
export function parseKeepingDigits(json: string, keep: (digits: string) => unknown = String): unknown {
  const revive = (_key: string, value: unknown, context?: { source: string }): unknown =>
    typeof value === "number" && !isHeld(context!.source) ? keep(context!.source) : value;
  return JSON.parse(json, SUSPECT.test(json) ? revive : undefined);
}

/** A value that `JSON.stringify` writes as just these digits. It needs the same runtime. */
export function rawNumber(digits: string): unknown {
  return (JSON as unknown as { rawJSON(text: string): unknown }).rawJSON(digits);
}
