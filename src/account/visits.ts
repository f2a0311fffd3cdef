// The account's visits to sessions, which have each read its template again and install that one's extensions. What is
// owed is in the tables, and a visit can be made twice, so a crash only delays them.
import { LIMITS } from "../../capabilities/limits.ts";
import { toWhittleError, type WhittleError } from "../contract/errors.ts";
import { shutdown } from "../kernel/shutdown.ts";
import type { Database } from "../storage/database.ts";
import { withDeadline } from "../storage/deadline.ts";
import { Locks } from "../storage/locks.ts";
import type { Rollouts } from "./rollouts.ts";
import type { SessionIndex, SessionRow } from "./sessions.ts";

export const RETRY_MS = 5000;
const VISIT_MS = 10 * 60_000;

/** With no `extensions`, those stay as they are. */
export type Sync = (session: SessionRow, extensions: string[] | undefined) => Promise<void>;

export class Visits {
  readonly #locks = new Locks();
  #working: Promise<void> | undefined;

  constructor(
    private readonly db: Database,
    private readonly sessions: SessionIndex,
    private readonly rollouts: Rollouts,
    private readonly sync: Sync,
  ) {}

  get isAnyOwed(): boolean {
    return this.rollouts.isAnyRunning || !!this.db.one("SELECT 1 FROM sessions WHERE owed > 0 LIMIT 1");
  }

  /** Makes the visits that are due, a few at a time. Never rejects. */
  work(): Promise<void> {
    return (this.#working ??= this.#workOff()
      .catch(console.error)
      .finally(() => (this.#working = undefined)));
  }

  /** Changes a session's row between two visits, and then makes the one that this calls for. Gives how that failed. */
  after(name: string, change: () => void): Promise<WhittleError | undefined> {
    return this.#locks.with(name, () => {
      change();
      return this.#visit(name);
    });
  }

  /** Sessions of an earlier format report their logs when they next wake. This wakes them, once. */
  wakeUnheard(): void {
    const sql = "UPDATE sessions SET owed = owed + 1, reported_at = ? WHERE complete_at = 0 AND reported_at IS NULL";
    this.db.run(sql, Date.now());
  }

  async #workOff(): Promise<void> {
    while (!shutdown.hasBegun) {
      this.rollouts.completeFinished();
      const owed = this.db.all<{ name: string }>(
        "SELECT name FROM sessions WHERE owed > 0 AND retry_at <= ? LIMIT ?",
        Date.now(),
        LIMITS.rolloutSessions,
      );
      const inRollouts = new Set(this.rollouts.due());
      const due = new Set([...owed.map(({ name }) => name), ...inRollouts]);
      if (due.size === 0) return;
      await Promise.all([...due].map((name) => this.#locks.with(name, () => this.#visit(name, inRollouts.has(name)))));
    }
  }

  async #visit(name: string, isInRollout = false): Promise<WhittleError | undefined> {
    const { db, sessions, rollouts } = this;
    const row = sessions.find(name);
    const wanted = row && (isInRollout || row.installed === null) ? rollouts.wantedBy(row) : undefined;
    if (!row || (row.owed === 0 && wanted === undefined)) return undefined;
    // Until it has answered, there is no telling what it has.
    if (wanted) db.run("UPDATE sessions SET installed = '?' WHERE name = ? AND installed IS NOT NULL", name);
    const extensions = wanted === undefined ? undefined : (JSON.parse(wanted) as string[]);
    const error = await withDeadline(this.sync(row, extensions), VISIT_MS).then(() => undefined, toWhittleError);
    if (sessions.find(name)?.created_at !== row.created_at) return error;
    if (error?.code === "unavailable") {
      db.run("UPDATE sessions SET retry_at = ? WHERE name = ?", Date.now() + RETRY_MS, name);
      return error;
    }
    db.transaction(() => {
      db.run("UPDATE sessions SET owed = owed - ? WHERE name = ?", row.owed, name);
      if (wanted) this.#record(row, wanted, error);
    });
    return error;
  }

  #record(row: SessionRow, sent: string, error: WhittleError | undefined): void {
    const problem = error?.message.slice(0, 1000).toWellFormed();
    // A failure of what has since been taken back must not keep the session from what is wanted now.
    const isOutdated = ![undefined, sent].includes(this.rollouts.wantedBy({ ...row, installed: "?", problem: null }));
    const sql = "UPDATE sessions SET installed = ?, problem = ? WHERE name = ?";
    this.db.run(sql, error ? "?" : sent, isOutdated ? undefined : problem, row.name);
    // That is no fault of the version's.
    if (problem && error?.code !== "storage_damaged") this.rollouts.failed(row, sent, problem);
  }
}
