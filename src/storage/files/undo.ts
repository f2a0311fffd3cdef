// What each execution's writes replaced, so that they can be rolled back.
import type { Database } from "../database.ts";
import type { Draft } from "../../drivers/files/overlay.ts";
import type { Change, Entry, StoredTree } from "./tree.ts";

interface Row {
  path: string;
  before: string | null;
  after: string | null;
  /** Someone else wrote the file between two of this execution's writes. */
  mixed: number;
}

/** Contents never change, so their id says whether a path still holds what it did. */
const stateOf = (entry: Entry | undefined): string | null => (entry ? (entry.content ?? "folder") : null);
const parse = (json: string | null): Entry | undefined => (json === null ? undefined : (JSON.parse(json) as Entry));

export class Undo {
  constructor(
    private readonly db: Database,
    private readonly tree: StoredTree,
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
      this.tree.retain(before?.content);
    }
  }

  /** Puts back in `draft` every path that still holds what the execution left there. */
  revert(executionId: string, draft: Draft): { restored: string[]; refused: string[] } {
    const rows = this.db.all<Row>("SELECT * FROM undo WHERE execution_id = ? ORDER BY path", executionId);
    const refused = new Set(rows.filter(({ path, after, mixed }) => mixed || stateOf(draft.entry(path)) !== after));
    const clean = rows.filter((row) => !refused.has(row));
    // What was made goes first, deepest first; then what was there comes back. A folder that is still in use stays.
    for (const { path, after } of clean.toReversed()) {
      if (after !== null && (after !== "folder" || draft.list(path).length === 0)) draft.restore(path, undefined);
    }
    for (const row of clean) {
      const before = parse(row.before);
      try {
        if (before?.content && draft.entry(row.path)) refused.add(row);
        else if (before) draft.restore(row.path, before);
      } catch {
        // A file now stands where its folder was.
        refused.add(row);
      }
    }
    const files = rows.filter(({ before, after }) => parse(before)?.content ?? (after !== null && after !== "folder"));
    const paths = (wasRefused: boolean): string[] =>
      files.filter((row) => refused.has(row) === wasRefused).map(({ path }) => path);
    return { restored: paths(false), refused: paths(true) };
  }

  forget(executionId: string): void {
    const rows = this.db.all<Row>("DELETE FROM undo WHERE execution_id = ? RETURNING before", executionId);
    for (const { before } of rows) this.tree.release(parse(before)?.content);
  }
}
