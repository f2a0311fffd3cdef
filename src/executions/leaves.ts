// What approved previews let through. Each effect of one is leave for one identical effect of its execution.
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import { type Actor, actorOf, distinctPeople, isSamePerson } from "../contract/roles.ts";
import type { PreviewRecord } from "../kernel/preview.ts";
import type { Database } from "../storage/database.ts";

export interface Leave {
  previewId: string;
  approvedBy: Actor[];
}

export class Leaves {
  constructor(private readonly db: Database) {}

  keep(executionId: string, { id, gated }: PreviewRecord): void {
    const { db } = this;
    db.transaction(() => {
      db.run("INSERT INTO previews VALUES (NULL, ?, ?, '[]')", id, executionId);
      db.run(
        "INSERT INTO previewed SELECT ?, value ->> 'fingerprint', value ->> 'approvers' FROM json_each(?)",
        id,
        JSON.stringify(gated),
      );
      this.#drop(
        "execution_id = ? AND approved_by = '[]' ORDER BY seq DESC LIMIT -1 OFFSET ?",
        executionId,
        LIMITS.previewsKept,
      );
    });
  }

  /** Call within a transaction. */
  approve(executionId: string, previewId: string, by: Actor): void {
    const { db } = this;
    const before = db.json<Actor[]>(
      "SELECT approved_by FROM previews WHERE id = ? AND execution_id = ?",
      previewId,
      executionId,
    );
    if (!before)
      throw new WhittleError(
        "not_found",
        `This approval's execution has no preview ${previewId}. Make one with POST /executions/${executionId}/preview. A dry run's cannot be approved.`,
      );
    const others = before.filter((each) => !isSamePerson(each, by));
    db.run("UPDATE previews SET approved_by = ? WHERE id = ?", JSON.stringify([...others, actorOf(by)]), previewId);
  }

  /** Whether a preview shows such an effect at least `times`, beyond those that have been decided. */
  shows(previewId: string, fingerprint: string, approvers: number, times: number): boolean {
    const sql = "SELECT count(*) FROM previewed WHERE preview_id = ? AND fingerprint = ? AND approvers >= ?";
    return this.db.value<number>(sql, previewId, fingerprint, approvers)! >= times;
  }

  /** Who has approved such an effect, in previews that showed it as needing at least this many people. */
  find(executionId: string, fingerprint: string, approvers: number): Leave | undefined {
    const rows = this.db.all<{ id: string; approved_by: string }>(
      `SELECT id, approved_by FROM previews WHERE execution_id = ? AND approved_by != '[]' AND EXISTS (
         SELECT 1 FROM previewed WHERE preview_id = id AND fingerprint = ? AND approvers >= ?) ORDER BY seq`,
      executionId,
      fingerprint,
      approvers,
    );
    const people = rows.flatMap((row) => JSON.parse(row.approved_by) as Actor[]);
    const approvedBy = distinctPeople(people);
    return rows[0] && { previewId: rows[0].id, approvedBy };
  }

  /** For each effect that is decided, in any way. It goes from every preview, so no two of them let it through twice. */
  use(executionId: string, fingerprint: string): void {
    this.db.run(
      `DELETE FROM previewed WHERE rowid IN (SELECT min(rowid) FROM previewed WHERE fingerprint = ?
         AND preview_id IN (SELECT id FROM previews WHERE execution_id = ?) GROUP BY preview_id)`,
      fingerprint,
      executionId,
    );
  }

  dropAll(executionId: string): void {
    this.#drop("execution_id = ?", executionId);
  }

  #drop(condition: string, ...bindings: (string | number)[]): void {
    for (const { id } of this.db.all<{ id: string }>(`SELECT id FROM previews WHERE ${condition}`, ...bindings)) {
      this.db.run("DELETE FROM previewed WHERE preview_id = ?", id);
      this.db.run("DELETE FROM previews WHERE id = ?", id);
    }
  }
}
