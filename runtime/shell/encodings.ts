// The shell's commands take all text for UTF-8, and do not say when it is not. This does, and keeps the damage out of files.
import { Buffer, isUtf8 } from "node:buffer";

const NAMED = 5;
const CURE = 'Convert it first, with state.readFileBytes and, say, new TextDecoder("windows-1252").';

export class OtherEncodings {
  readonly #texts = new Set<string>();
  /** The last file that was decoded with U+FFFD in place of some bytes. */
  #lossy: string | undefined;
  #refusal: string | undefined;

  noteRead(path: string, bytes: Uint8Array, isDecoded: boolean): void {
    if (isUtf8(bytes)) return;
    if (isDecoded) this.#lossy = path;
    // Nobody is surprised that an image or an archive is no text. Those have zero bytes, and no mark of UTF-16.
    if (!bytes.includes(0) || bytes[0]! + bytes[1]! === 0xff + 0xfe) this.#texts.add(path);
  }

  checkWrite(path: string, bytes: Uint8Array): void {
    if (!this.#lossy || !Buffer.from(bytes).includes("\uFFFD") || !isUtf8(bytes)) return;
    this.#refusal = `${path} was not written: ${this.#lossy} is not UTF-8, and characters of it would be lost. ${CURE}`;
    throw new Error(this.#refusal);
  }

  /** Lines for standard error. A command may have put its own words in place of the refusal's. */
  warnings(stderr: string): string {
    if (this.#refusal) return stderr.includes(this.#refusal) ? "" : `bash: ${this.#refusal}\n`;
    if (this.#texts.size === 0) return "";
    const paths = [...this.#texts].slice(0, NAMED).join(", ") + (this.#texts.size > NAMED ? " and more" : "");
    return `bash: not UTF-8: ${paths}. A plain copy keeps such a file's bytes, and other commands may misread it. ${CURE}\n`;
  }
}
