// The workspace as the helper sees it. The state methods ask for one file at a time, and each exchange with the host
// costs as much as many small files, so this reads ahead and holds writes back.
import type { FileSystem } from "@cloudflare/shell";
import picomatch from "picomatch";
import { type ErrorCode, WhittleError } from "../../capabilities/errors.ts";
import { normalizePath, parentOf, resolvePath } from "../../capabilities/paths.ts";
import type { Reply } from "../guest/protocol.ts";
import { BATCH, type FileEntry, type FileExchange, type FileOperation, type FilePage } from "./protocol.ts";
import { bytesOfText, type Mark, markOf, textOfFile } from "./text.ts";

type Stat = Awaited<ReturnType<FileSystem["stat"]>>;

/** All that the helper's methods use. */
type Used =
  | "readFile"
  | "readFileBytes"
  | "writeFile"
  | "writeFileBytes"
  | "stat"
  | "lstat"
  | "mkdir"
  | "rm"
  | "readdirWithFileTypes"
  | "resolvePath"
  | "glob";

function valueOf(reply: Reply): unknown {
  if (reply.ok) return reply.value;
  throw new WhittleError(reply.error.code as ErrorCode, reply.error.message);
}

export class HostFiles implements Pick<FileSystem, Used> {
  readonly #entries = new Map<string, FileEntry>();
  /** The files that have been listed, in the order in which they are likely to be read, and the place of each. */
  readonly #listed: string[] = [];
  readonly #places = new Map<string, number>();
  readonly #readAhead = new Map<string, Reply>();
  /** Of the files that were read, so that an edit keeps their encoding. */
  readonly #marks = new Map<string, Mark>();
  #held: FileOperation[] = [];
  #heldBytes = 0;

  constructor(private readonly exchange: FileExchange) {}

  /** Sends the writes that are held back. */
  async flush(): Promise<void> {
    if (this.#held.length > 0) await this.#send([]);
  }

  async readFile(path: string): Promise<string> {
    return textOfFile(path, await this.readFileBytes(path));
  }

  async readFileBytes(path: string): Promise<Uint8Array> {
    if (!this.#readAhead.has(path)) {
      const place = this.#places.get(path);
      const paths = place === undefined ? [path] : this.#listed.slice(place, place + BATCH.operations);
      const unread = paths.filter((each) => !this.#readAhead.has(each));
      const replies = await this.#send(unread.map((each) => ({ name: "read", path: each })));
      for (const [index, reply] of replies.entries()) this.#readAhead.set(unread[index]!, reply);
    }
    const reply = this.#readAhead.get(path)!;
    this.#readAhead.delete(path);
    const bytes = valueOf(reply) as Uint8Array;
    this.#marks.set(path, markOf(bytes));
    return bytes;
  }

  writeFile(path: string, content: string): Promise<void> {
    const mark = this.#marks.get(path);
    const text = mark && !content.startsWith("\uFEFF") ? `\uFEFF${content}` : content;
    return this.writeFileBytes(path, bytesOfText(text, mark));
  }

  writeFileBytes(path: string, bytes: Uint8Array): Promise<void> {
    // A view would take all of its buffer along.
    return this.#hold({ name: "write", path, bytes: new Uint8Array(bytes) }, bytes.length);
  }

  /** With the folders above it. */
  mkdir(path: string): Promise<void> {
    return this.#hold({ name: "mkdir", path });
  }

  /** A file, if it is there. */
  rm(path: string): Promise<void> {
    return this.#hold({ name: "remove", path });
  }

  async stat(path: string): Promise<Stat> {
    const [, isFolder, size, modified] =
      this.#entries.get(path) ?? ((await this.#ask({ name: "stat", path })) as FileEntry);
    return { type: isFolder ? "directory" : "file", size, mtime: new Date(modified) };
  }

  lstat(path: string): Promise<Stat> {
    return this.stat(path);
  }

  async readdirWithFileTypes(folder: string): Promise<{ name: string; type: Stat["type"] }[]> {
    const entries = await this.#list("children", folder, () => true);
    return entries.map(([path, isFolder]) => ({
      name: path.slice(path.lastIndexOf("/") + 1),
      type: isFolder ? "directory" : "file",
    }));
  }

  resolvePath(base: string, path: string): string {
    return resolvePath(base, path);
  }

  /** What the caller may not read is left out, as if it were not there. */
  async glob(given: string): Promise<string[]> {
    const pattern = normalizePath(given);
    const special = pattern.search(/[*?[{]/);
    if (special === -1) return (await this.#ask({ name: "visible", path: pattern })) ? [pattern] : [];
    const matches = picomatch(pattern.replace(/[()|]/g, "\\$&"), {
      dot: true,
      noextglob: true,
      nonegate: true,
      strictSlashes: true,
    });
    const entries = await this.#list("descendants", parentOf(pattern.slice(0, special + 1)), (path) => matches(path));
    return entries.map(([path]) => path);
  }

  async #list(
    name: "children" | "descendants",
    path: string,
    isWanted: (path: string) => boolean,
  ): Promise<FileEntry[]> {
    const wanted: FileEntry[] = [];
    for (let after: string | undefined = ""; after !== undefined;) {
      const { entries, next } = (await this.#ask({ name, path, after })) as FilePage;
      wanted.push(...entries.filter(([each]) => isWanted(each)));
      after = next;
    }
    wanted.sort(([a], [b]) => (a < b ? -1 : 1));
    for (const entry of wanted) {
      const [each, isFolder] = entry;
      this.#entries.set(each, entry);
      if (!isFolder) this.#places.set(each, this.#listed.push(each) - 1);
    }
    return wanted;
  }

  async #hold(operation: FileOperation, bytes = 0): Promise<void> {
    const path = normalizePath(operation.path);
    this.#entries.delete(path);
    this.#readAhead.delete(path);
    this.#held.push(operation);
    this.#heldBytes += bytes;
    if (this.#held.length >= BATCH.operations || this.#heldBytes >= BATCH.bytes) await this.flush();
  }

  async #ask(operation: FileOperation): Promise<unknown> {
    return valueOf((await this.#send([operation]))[0]!);
  }

  /** Throws if a write that was held back fails. */
  async #send(operations: FileOperation[]): Promise<Reply[]> {
    const held = this.#held;
    this.#held = [];
    this.#heldBytes = 0;
    const replies = await this.exchange([...held, ...operations]);
    replies.slice(0, held.length).forEach(valueOf);
    return replies.slice(held.length);
  }
}
