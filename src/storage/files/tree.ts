// The workspace as it is stored. Contents never change and are counted by reference, so a copy, a move or a record of
// what a write replaced costs one row.
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { parentOf } from "../../../capabilities/paths.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Database } from "../database.ts";

const BUCKET_THRESHOLD = 1024 * 1024;
const COLUMNS = "path, size, modified, content";

export interface Entry {
  path: string;
  size: number;
  modified: number;
  /** The id of a file's bytes; null for a folder. */
  content: string | null;
}

export interface Change {
  path: string;
  before?: Entry;
  after?: Entry;
}

/** What a `Draft` reads through to. */
export interface Tree {
  entry(path: string): Entry | undefined;
  children(folder: string): Entry[];
  descendants(folder: string): Entry[];
  read(content: string): Promise<Uint8Array>;
}

export class StoredTree implements Tree {
  constructor(
    private readonly db: Database,
    private readonly session: string,
    private readonly bucket?: R2Bucket,
  ) {}

  entry(path: string): Entry | undefined {
    return this.db.one(`SELECT ${COLUMNS} FROM files WHERE path = ?`, path);
  }

  children(folder: string): Entry[] {
    return this.db.all(`SELECT ${COLUMNS} FROM files WHERE parent = ?`, folder);
  }

  descendants(folder: string): Entry[] {
    // "0" is the character after "/".
    const stem = folder === "/" ? "" : folder;
    return this.db.all(`SELECT ${COLUMNS} FROM files WHERE path > ? AND path < ?`, `${stem}/`, `${stem}0`);
  }

  async read(content: string): Promise<Uint8Array> {
    if (!this.db.value("SELECT in_bucket FROM contents WHERE id = ?", content))
      return new Uint8Array(this.db.readChunks(content));
    const object = await this.bucket?.get(this.#key(content));
    if (!object)
      throw new WhittleError("unavailable", "This file is kept in R2, and the bucket is not bound or has lost it.");
    return new Uint8Array(await object.arrayBuffer());
  }

  /** Puts large contents in the bucket, ahead of the transaction that refers to them. Gives the ids that it put. */
  async upload(fresh: ReadonlyMap<string, Uint8Array>): Promise<Set<string>> {
    const large = this.bucket ? [...fresh].filter(([, bytes]) => bytes.length >= BUCKET_THRESHOLD) : [];
    for (const [id, bytes] of large) await this.bucket?.put(this.#key(id), bytes);
    return new Set(large.map(([id]) => id));
  }

  /** Call within a transaction. Whatever it replaces is released last, so `alongside` can still retain it. */
  apply(
    changes: readonly Change[],
    fresh: ReadonlyMap<string, Uint8Array>,
    uploaded: ReadonlySet<string>,
    alongside: () => void,
  ): void {
    for (const [id, bytes] of fresh) {
      this.db.run("INSERT INTO contents VALUES (?, 0, ?)", id, Number(uploaded.has(id)));
      if (!uploaded.has(id)) this.db.writeChunks(id, bytes);
    }
    let entries = 0;
    let bytes = 0;
    for (const { path, before, after } of changes) {
      if (after)
        this.db.run(
          "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)",
          path,
          parentOf(path),
          after.size,
          after.modified,
          after.content,
        );
      else this.db.run("DELETE FROM files WHERE path = ?", path);
      this.retain(after?.content);
      entries += Number(!!after) - Number(!!before);
      bytes += (after?.size ?? 0) - (before?.size ?? 0);
    }
    if (changes.length > 0) this.#account(entries, bytes);
    alongside();
    for (const { before } of changes) this.release(before?.content);
  }

  retain(content: string | null | undefined): void {
    if (content) this.db.run("UPDATE contents SET refs = refs + 1 WHERE id = ?", content);
  }

  release(content: string | null | undefined): void {
    if (!content || this.db.value("UPDATE contents SET refs = refs - 1 WHERE id = ? RETURNING refs", content)) return;
    const inBucket = this.db.value("DELETE FROM contents WHERE id = ? RETURNING in_bucket", content);
    if (inBucket) this.db.afterCommit(() => this.unupload([content]));
    else this.db.deleteChunks(content);
  }

  /** An object that is left behind costs space and nothing else, so a failure here is only logged. */
  unupload(ids: Iterable<string>): void {
    for (const id of ids) this.bucket?.delete(this.#key(id)).catch(console.error);
  }

  /** For a session that is being deleted. */
  async emptyBucket(): Promise<void> {
    for (let keys = [""]; this.bucket && keys.length > 0;) {
      keys = (await this.bucket.list({ prefix: this.#key("") })).objects.map(({ key }) => key);
      if (keys.length > 0) await this.bucket.delete(keys);
    }
  }

  #account(entries: number, bytes: number): void {
    const used = this.db.one<{ entries: number; bytes: number }>(
      "UPDATE workspace_usage SET entries = entries + ?, bytes = bytes + ? RETURNING *",
      entries,
      bytes,
    )!;
    if ((entries > 0 && used.entries > LIMITS.workspaceEntries) || (bytes > 0 && used.bytes > LIMITS.workspaceBytes)) {
      const limit = `${LIMITS.workspaceEntries} entries and ${formatBytes(LIMITS.workspaceBytes)}`;
      throw new WhittleError("limit_exceeded", `The workspace holds at most ${limit}. Delete some files.`);
    }
  }

  #key(content: string): string {
    return `${this.session}/${content}`;
  }
}
