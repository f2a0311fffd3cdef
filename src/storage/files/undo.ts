// What each execution's writes replaced, so that they can be rolled back.
import type { Database } from "../database.ts";
import type { Contents } from "./contents.ts";
import type { Change, StoredFile } from "./tree.ts";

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

  /** Call within the transaction of the changes. */
  record(executionId: string, changes: readonly Change[]): void {
    for (const { path, before, after } of changes) {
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
  list(executionId: string): Replaced[] {
    return this.db
      .all<Row>("SELECT * FROM undo WHERE execution_id = ? ORDER BY path", executionId)
      .map(({ path, before, after, mixed }) => ({ path, before: parse(before), after, isMixed: mixed !== 0 }));
  }

  forget(executionId: string): void {
    const rows = this.db.all<Row>("DELETE FROM undo WHERE execution_id = ? RETURNING before", executionId);
    for (const { before } of rows) this.contents.release(parse(before)?.content);
  }
}
