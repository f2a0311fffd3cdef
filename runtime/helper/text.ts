// A workspace file's bytes as text, and back. Text is UTF-8 unless a byte-order mark says otherwise: nothing is guessed.
import { Buffer } from "node:buffer";
import { WhittleError } from "../../capabilities/errors.ts";

/** What a file's byte-order mark says. A spreadsheet's "Unicode text" and PowerShell's `>` are UTF-16. */
export type Mark = "utf-8" | "utf-16le" | "utf-16be" | undefined;

export function markOf([first, second, third, fourth]: Uint8Array): Mark {
  if (first === 0xef && second === 0xbb && third === 0xbf) return "utf-8";
  if (first === 0xfe && second === 0xff) return "utf-16be";
  // With two zeros after it, this is the mark of UTF-32.
  return first === 0xff && second === 0xfe && !(third === 0 && fourth === 0) ? "utf-16le" : undefined;
}

export class NotText extends WhittleError {
  constructor(path: string, bytes: Uint8Array) {
    const encoding = markOf(bytes) ?? "utf-8";
    const lossy = new TextDecoder(encoding).decode(bytes);
    const line = lossy.slice(0, lossy.indexOf("\uFFFD")).split("\n").length;
    super(
      "invalid_input",
      `${path} is not ${encoding.toUpperCase()} text: see line ${line}. Read it with state.readFileBytes, and decode that in ` +
        `the encoding that it has, as in new TextDecoder("windows-1252").decode(bytes). state.writeFile then stores it as UTF-8.`,
    );
  }
}

/** Without the mark. With `isStart`, the bytes may end in the middle of a character. */
export function textOfFile(path: string, bytes: Uint8Array, isStart = false): string {
  try {
    return new TextDecoder(markOf(bytes), { fatal: true, ignoreBOM: false }).decode(bytes, { stream: isStart });
  } catch {
    throw new NotText(path, bytes);
  }
}

/** Text in the encoding that a mark names. */
export function bytesOfText(text: string, mark: Mark): Uint8Array {
  if (mark === undefined || mark === "utf-8") return Buffer.from(text);
  const bytes = Buffer.from(text, "utf16le");
  return mark === "utf-16be" ? bytes.swap16() : bytes;
}

/** What to add to a file that begins with `start`. ASCII is the same in UTF-8 and in the old code pages. */
export function bytesToAppend(path: string, start: Uint8Array, text: string): Uint8Array {
  if (/[^\0-\x7f]/.test(text)) textOfFile(path, start, true);
  return bytesOfText(text, markOf(start));
}
