// What each execution's writes replaced, so that they can be rolled back.
import type { Database } from "../database.ts";
import type { Contents } from "./contents.ts";
import type { FileChange, StoredFile } from "./tree.ts";

interface Row {
  path: string;
  before: string | null;
  after: string | null;
  mixed: number;
}

export interface Replaced {
  path: string;
  before?: StoredFile;
  /** What the execution left there, as `stateOf` gives it. */
  after: string | null;
  /** Someone else wrote the file between two of this execution's writes. */
  isMixed: boolean;
}

/** Contents never change, so their id says whether a path still holds what it did. */
export const stateOf = (entry: StoredFile | undefined): string | null => (entry ? (entry.content ?? "folder") : null);
const parse = (json: string | null): StoredFile | undefined =>
  json === null ? undefined : (JSON.parse(json) as StoredFile);

export class Undo {
  constructor(
    private readonly db: Database,
    private readonly contents: Contents,
  ) {}

  /** Iterate this within the transaction of the changes. */
  *record(executionId: string, changes: readonly FileChange[]): Generator<void> {
    for (const { path, before, after } of changes) {
      yield;
      const known = this.db.one(
        "UPDATE undo SET mixed = mixed OR after IS NOT ?, after = ? WHERE execution_id = ? AND path = ? RETURNING 1",
        stateOf(before),
        stateOf(after),
        executionId,
        path,
      );
      if (known) continue;
      this.db.run(
        "INSERT INTO undo VALUES (?, ?, ?, ?, 0)",
        executionId,
        path,
        before && JSON.stringify(before),
        stateOf(after),
      );
      this.contents.retain(before?.content);
    }
  }

  /** By path, so a folder comes before what is in it. */
  *list(executionId: string): Generator<Replaced> {
    for (let rows = this.#page(executionId, ""); rows.length > 0; rows = this.#page(executionId, rows.at(-1)!.path))
      for (const { path, before, after, mixed } of rows)
        yield { path, before: parse(before), after, isMixed: mixed !== 0 };
  }

  /** Iterate this within a transaction. */
  *forget(executionId: string): Generator<void> {
    for (const { path, before } of this.list(executionId)) {
      this.db.run("DELETE FROM undo WHERE execution_id = ? AND path = ?", executionId, path);
      this.contents.release(before?.content);
      yield;
    }
  }

  #page(executionId: string, after: string): Row[] {
    return this.db.all(
      "SELECT * FROM undo WHERE execution_id = ? AND path > ? ORDER BY path LIMIT 500",
      executionId,
      after,
    );
  }
}
