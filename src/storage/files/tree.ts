// The workspace's paths, as they are stored. Their bytes are in contents.ts.
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { parentOf } from "../../../capabilities/paths.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Database } from "../database.ts";
import type { Contents } from "./contents.ts";

/** One more than a page of the API, so that it is known whether another follows. */
export const TREE_PAGE = LIMITS.pageItems + 1;
const COLUMNS = "path, size, modified, content";
const PAGE = `ORDER BY path LIMIT ${TREE_PAGE}`;

export interface StoredFile {
  path: string;
  size: number;
  modified: number;
  /** The id of a file's bytes; null for a folder. */
  content: string | null;
}

export interface FileChange {
  path: string;
  before?: StoredFile;
  after?: StoredFile;
}

/** What an overlay reads through to. */
export interface Tree {
  entry(path: string): StoredFile | undefined;
  /** These two give up to `TREE_PAGE` entries whose paths come after `after`, in order. */
  children(folder: string, after: string): StoredFile[];
  descendants(folder: string, after: string): StoredFile[];
  read(content: string): Promise<Uint8Array>;
  /** Its first block, or about as much. */
  start(content: string): Promise<Uint8Array>;
}

export class StoredTree implements Tree {
  constructor(
    private readonly db: Database,
    readonly contents: Contents,
  ) {}

  entry(path: string): StoredFile | undefined {
    return this.db.one(`SELECT ${COLUMNS} FROM files WHERE path = ?`, path);
  }

  children(folder: string, after: string): StoredFile[] {
    return this.db.all(`SELECT ${COLUMNS} FROM files WHERE parent = ? AND path > ? ${PAGE}`, folder, after);
  }

  descendants(folder: string, after: string): StoredFile[] {
    // "0" is the character after "/".
    const stem = folder === "/" ? "" : folder;
    return this.db.all(
      `SELECT ${COLUMNS} FROM files WHERE path > ? AND path < ? ${PAGE}`,
      after || `${stem}/`,
      `${stem}0`,
    );
  }

  start(content: string): Promise<Uint8Array> {
    return this.contents.start(content);
  }

  *everything(): Generator<StoredFile> {
    for (let page = this.descendants("/", ""); page.length > 0; page = this.descendants("/", page.at(-1)!.path))
      yield* page;
  }

  read(content: string): Promise<Uint8Array> {
    return this.contents.read(content);
  }

  /** Iterate this within a transaction, once the new contents are added. Retain first whatever is to outlive being replaced. */
  *apply(changes: readonly FileChange[]): Generator<void> {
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
      this.contents.retain(after?.content);
      entries += Number(!!after) - Number(!!before);
      bytes += (after?.size ?? 0) - (before?.size ?? 0);
      yield;
    }
    if (changes.length > 0) this.#account(entries, bytes);
    for (const { before } of changes) {
      this.contents.release(before?.content);
      yield;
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
}
