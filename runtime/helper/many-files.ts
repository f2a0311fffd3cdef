// Searching and replacing in many files, of which some may not be UTF-8. As with `grep -I`, a binary file is passed over.
// Text in another encoding is too, but only if no encoding would give it a match. Otherwise the method fails.
import { FileSystemStateBackend } from "@cloudflare/shell";
import { markOf, NotText, textOfFile } from "./text.ts";

type Base = FileSystemStateBackend;

/** A query that names a character outside ASCII, which cannot be looked for in bytes of an unknown encoding. */
const NOT_ASCII = /[^\0-\x7f]|\\u[\da-f]{4}|\\x[89a-f][\da-f]/i;

/** Whether it has control characters that no text has. The last byte may be DOS's end of file. */
function isBinary(bytes: Uint8Array): boolean {
  return !markOf(bytes) && bytes.subarray(0, -1).some((byte) => byte < 9 || (byte > 13 && byte < 27));
}

/** For one call of one method. */
export class ManyFiles extends FileSystemStateBackend {
  #query = "";
  readonly #binary = new Set<string>();
  readonly #unreadable = new Map<string, NotText>();

  override async readFile(path: string): Promise<string> {
    const bytes = await this.readFileBytes(path);
    try {
      textOfFile(path, bytes);
    } catch (error) {
      if (isBinary(bytes)) {
        this.#binary.add(path);
        return "";
      }
      if (NOT_ASCII.test(this.#query)) throw error;
      this.#unreadable.set(path, error as NotText);
    }
    return new TextDecoder(markOf(bytes)).decode(bytes);
  }

  override async writeFile(path: string, content: string): Promise<void> {
    if (!this.#binary.has(path) && !this.#unreadable.has(path)) await super.writeFile(path, content);
  }

  override async searchFiles(...values: Parameters<Base["searchFiles"]>): ReturnType<Base["searchFiles"]> {
    this.#query = values[1];
    return this.#ofText(await super.searchFiles(...values));
  }

  override async replaceInFiles(...values: Parameters<Base["replaceInFiles"]>): ReturnType<Base["replaceInFiles"]> {
    this.#query = values[1];
    const result = await super.replaceInFiles(...values);
    const files = this.#ofText(result.files);
    const totalReplacements = files.reduce((sum, { replaced }) => sum + replaced, 0);
    return { ...result, files, totalFiles: files.length, totalReplacements };
  }

  #ofText<Match extends { path: string }>(matches: Match[]): Match[] {
    const unreadable = matches.find(({ path }) => this.#unreadable.has(path));
    if (unreadable) throw this.#unreadable.get(unreadable.path)!;
    return matches.filter(({ path }) => !this.#binary.has(path));
  }
}
