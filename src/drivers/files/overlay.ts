// The file system under @cloudflare/shell's state methods. It checks every path that they touch, and keeps their writes
// in memory, so that a method commits whole, with its audit event, or not at all.
import type { FileSystem } from "@cloudflare/shell";
import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { isWithin, normalizePath, parentOf, resolvePath } from "../../../capabilities/paths.ts";
import { bytesToAppend, textOfFile } from "../../../runtime/helper/text.ts";
import { WhittleError } from "../../contract/errors.ts";
import { MIN_BLOCK_BYTES } from "../../storage/files/blocks.ts";
import type { NewContent } from "../../storage/files/contents.ts";
import { type FileChange, type StoredFile, type Tree, TREE_PAGE } from "../../storage/files/tree.ts";
import { Pace } from "../../storage/pace.ts";

/** Whether the caller may read or write a normalized path. */
export type Access = (mode: "read" | "write", path: string) => boolean;

type Stat = Awaited<ReturnType<FileSystem["stat"]>>;

/** `next` is the `after` of the page that follows. Entries that are not stored yet all come on the first. */
interface Listing {
  entries: StoredFile[];
  next?: string;
}

const ROOT: StoredFile = { path: "/", size: 0, modified: 0, content: null };
const byPath = (a: StoredFile, b: StoredFile): number => (a.path < b.path ? -1 : 1);

export const typeOf = ({ content }: StoredFile): "file" | "directory" => (content === null ? "directory" : "file");
const missing = (path: string): WhittleError =>
  new WhittleError("not_found", `ENOENT: there is no file or folder ${path}.`);
const conflict = (message: string): WhittleError => new WhittleError("conflict", message);

export class Overlay implements Omit<FileSystem, "glob"> {
  #edits = new Map<string, StoredFile | undefined>();
  readonly #contents = new Map<string, NewContent>();
  #access: Access = () => true;
  #traffic = 0;
  readonly #pace = new Pace();
  /** The first refusal. The shell wraps some errors in its own, and this must not be lost in them. */
  refusal: WhittleError | undefined;

  constructor(private readonly base: Tree) {}

  /** The bytes that it would store. */
  get size(): number {
    return this.newContents()
      .values()
      .reduce((sum, { bytes }) => sum + bytes.length, 0);
  }

  /** Starts a method's run, under `access`. */
  begin(access: Access): void {
    this.#access = access;
    this.#traffic = 0;
    this.refusal = undefined;
  }

  /** Gives the function that undoes whatever is done from now on. */
  mark(): () => void {
    const edits = new Map(this.#edits);
    return () => {
      this.#edits = new Map(edits);
      this.begin(this.#access);
    };
  }

  async changes(): Promise<FileChange[]> {
    const changes: FileChange[] = [];
    for (const [path, after] of this.#edits) {
      await this.#pace.step();
      const before = this.base.entry(path);
      if (before ?? after) changes.push({ path, before, after });
    }
    return changes;
  }

  /** The contents that the changes refer to and that are not stored yet, by id. */
  newContents(): Map<string, NewContent> {
    const used = new Set([...this.#edits.values()].map((entry) => entry?.content));
    return new Map([...this.#contents].filter(([id]) => used.has(id)));
  }

  entry(path: string): StoredFile | undefined {
    return path === "/" ? ROOT : this.#edits.has(path) ? this.#edits.get(path) : this.base.entry(path);
  }

  readable(path: string): StoredFile {
    return this.#existing("read", path);
  }

  isVisible(given: string): boolean {
    const path = normalizePath(given);
    return this.#access("read", path) && this.entry(path) !== undefined;
  }

  children(given: string, after: string): Listing {
    const folder = this.#existing("read", given);
    if (folder.content !== null) throw conflict(`ENOTDIR: ${folder.path} is a file.`);
    return this.#overlay(this.base.children(folder.path, after), after, (path) => parentOf(path) === folder.path);
  }

  /** What the caller may not read is left out, as if it were not there. */
  descendants(folder: string, after: string): Listing {
    const { entries, next } = this.#pageUnder(normalizePath(folder), after);
    return { entries: entries.filter(({ path }) => this.#access("read", path)), next };
  }

  list(folder: string): Promise<StoredFile[]> {
    return this.#allOf((after) => this.children(folder, after));
  }

  /** For one that outlives a method: forgets the contents that no file has any more. */
  trim(): void {
    const used = this.newContents();
    for (const id of this.#contents.keys()) if (!used.has(id)) this.#contents.delete(id);
  }

  /** Puts back an entry as it once was, or with none, removes the path. */
  restore(path: string, entry: StoredFile | undefined): void {
    if (entry) this.#makeFolders(parentOf(path));
    this.#edits.set(path, entry);
  }

  async readFile(path: string): Promise<string> {
    return textOfFile(path, await this.readFileBytes(path));
  }

  async readFileBytes(path: string): Promise<Uint8Array> {
    const { content, size } = this.#existing("read", path);
    if (content === null) throw conflict(`EISDIR: ${path} is a folder.`);
    this.#count(size);
    const fresh = this.#contents.get(content);
    if (!fresh) return this.base.read(content);
    return fresh.base ? Buffer.concat([await this.base.read(fresh.base.id), fresh.bytes]) : fresh.bytes;
  }

  async writeFile(path: string, content: string | Uint8Array): Promise<void> {
    await this.writeFileBytes(path, typeof content === "string" ? Buffer.from(content) : content);
  }

  async writeFileBytes(path: string, bytes: Uint8Array): Promise<void> {
    this.#write(this.#allowed("write", path), { bytes });
  }

  /** A stored file that is not small is not written again, and only its start is read, for its encoding. */
  async appendFile(given: string, content: string | Uint8Array): Promise<void> {
    const path = this.#allowed("write", given);
    const { content: id, size = 0 } = this.entry(path) ?? {};
    if (!id) return this.writeFile(path, content);
    if (size >= MIN_BLOCK_BYTES && !this.#contents.has(id)) {
      const bytes = typeof content === "string" ? bytesToAppend(path, await this.base.start(id), content) : content;
      return this.#write(path, { base: { id, size }, bytes });
    }
    const old = await this.readFileBytes(path);
    const bytes = typeof content === "string" ? bytesToAppend(path, old, content) : content;
    this.#write(path, { bytes: Buffer.concat([old, bytes]) });
  }

  async exists(path: string): Promise<boolean> {
    return this.entry(this.#allowed("read", path)) !== undefined;
  }

  async stat(path: string): Promise<Stat> {
    const entry = this.#existing("read", path);
    return { type: typeOf(entry), size: entry.size, mtime: new Date(entry.modified) };
  }

  lstat(path: string): Promise<Stat> {
    return this.stat(path);
  }

  async mkdir(given: string, options?: { recursive?: boolean }): Promise<void> {
    const path = this.#allowed("write", given);
    if (!options?.recursive && this.entry(path))
      throw conflict(`EEXIST: ${path} exists. Pass options: { recursive: true } to allow that.`);
    if (!options?.recursive && !this.entry(parentOf(path))) throw missing(parentOf(path));
    this.#makeFolders(path);
  }

  async readdir(path: string): Promise<string[]> {
    return (await this.readdirWithFileTypes(path)).map(({ name }) => name);
  }

  async readdirWithFileTypes(path: string): Promise<{ name: string; type: Stat["type"] }[]> {
    return (await this.list(path)).map((entry) => ({
      name: entry.path.slice(entry.path.lastIndexOf("/") + 1),
      type: typeOf(entry),
    }));
  }

  async rm(given: string, options?: { recursive?: boolean; force?: boolean }): Promise<void> {
    if (options?.force && !this.entry(this.#allowed("write", given))) return;
    const { path } = this.#existing("write", given);
    const inside = await this.#under(path);
    if (path === "/") throw conflict("EPERM: the root cannot be removed.");
    if (inside.length > 0 && !options?.recursive)
      throw conflict(`ENOTEMPTY: ${path} is not empty. Remove it with recursive: true.`);
    for (const gone of [path, ...inside.map((entry) => entry.path)]) this.#edits.set(gone, undefined);
  }

  async cp(from: string, to: string, options?: { recursive?: boolean }): Promise<void> {
    const source = this.#existing("read", from);
    const target = this.#allowed("write", to);
    if (source.content === null && !options?.recursive)
      throw conflict(`EISDIR: ${source.path} is a folder. Copy it with recursive: true.`);
    if (isWithin(source.path, target) || isWithin(target, source.path))
      throw conflict(`EINVAL: ${source.path} and ${target} overlap.`);
    for (const entry of [source, ...(await this.#under(source.path))]) {
      await this.#pace.step();
      const path = this.#allowed("write", target + entry.path.slice(source.path.length));
      if (entry.content === null) this.#makeFolders(path);
      else this.#put({ ...entry, path });
    }
  }

  async mv(from: string, to: string): Promise<void> {
    if (this.#existing("write", from).path === normalizePath(to)) return;
    await this.cp(from, to, { recursive: true });
    await this.rm(from, { recursive: true });
  }

  symlink(): never {
    throw conflict("EPERM: the workspace has no symlinks.");
  }

  readlink(): never {
    return this.symlink();
  }

  async realpath(path: string): Promise<string> {
    return this.#existing("read", path).path;
  }

  resolvePath(base: string, path: string): string {
    return resolvePath(base, path);
  }

  #refuse(code: "denied" | "limit_exceeded", message: string): WhittleError {
    return (this.refusal ??= new WhittleError(code, message));
  }

  #allowed(mode: "read" | "write", given: string): string {
    const path = normalizePath(given);
    if (/\p{Cc}/u.test(path)) throw new WhittleError("invalid_input", "A path cannot hold control characters.");
    if (Buffer.byteLength(path) > LIMITS.pathBytes)
      throw this.#refuse("limit_exceeded", `A path is at most ${LIMITS.pathBytes} bytes.`);
    if (!this.#access(mode, path))
      throw this.#refuse("denied", `${path} is outside the folders of capabilities.state.${mode}.`);
    return path;
  }

  #existing(mode: "read" | "write", given: string): StoredFile {
    const path = this.#allowed(mode, given);
    const entry = this.entry(path);
    if (!entry) throw missing(path);
    return entry;
  }

  #count(bytes: number): void {
    if ((this.#traffic += bytes) <= LIMITS.stateCallBytes) return;
    throw this.#refuse(
      "limit_exceeded",
      `One state call reads and writes at most ${formatBytes(LIMITS.stateCallBytes)}. Do it in parts.`,
    );
  }

  #overlay(stored: StoredFile[], after: string, belongs: (path: string) => boolean): Listing {
    const edits = after === "" ? [...this.#edits.values()] : [];
    const edited = edits.filter((entry): entry is StoredFile => !!entry && belongs(entry.path));
    return {
      entries: [...stored.filter(({ path }) => !this.#edits.has(path)), ...edited],
      next: stored.length === TREE_PAGE ? stored.at(-1)!.path : undefined,
    };
  }

  #pageUnder(folder: string, after: string): Listing {
    return this.#overlay(
      this.base.descendants(folder, after),
      after,
      (path) => path !== folder && isWithin(folder, path),
    );
  }

  #under(folder: string): Promise<StoredFile[]> {
    return this.#allOf((after) => this.#pageUnder(folder, after));
  }

  async #allOf(pageAfter: (after: string) => Listing): Promise<StoredFile[]> {
    const pages: StoredFile[][] = [];
    for (let after: string | undefined = ""; after !== undefined;) {
      await this.#pace.step();
      const { entries, next }: Listing = pageAfter(after);
      pages.push(entries);
      after = next;
    }
    return pages.flat().sort(byPath);
  }

  #write(path: string, fresh: NewContent): void {
    const size = (fresh.base?.size ?? 0) + fresh.bytes.length;
    if (size > LIMITS.fileBytes)
      throw this.#refuse(
        "limit_exceeded",
        `A file is at most ${formatBytes(LIMITS.fileBytes)}, and ${path} would be ${formatBytes(size)}.`,
      );
    this.#count(fresh.bytes.length);
    const content = crypto.randomUUID();
    this.#contents.set(content, fresh);
    this.#put({ path, size, modified: Date.now(), content });
  }

  #put(file: StoredFile): void {
    if (this.entry(file.path)?.content === null) throw conflict(`EISDIR: ${file.path} is a folder.`);
    this.restore(file.path, file);
  }

  /** The folders above a granted one are made without a check: they hold nothing else. */
  #makeFolders(path: string): void {
    const entry = this.entry(path);
    if (entry?.content) throw conflict(`ENOTDIR: ${path} is a file.`);
    if (!entry) this.restore(path, { path, size: 0, modified: Date.now(), content: null });
  }
}
