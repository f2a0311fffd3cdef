// Drops records that ended long ago, or that many have ended after. It goes along with the session's own writes, so an
// idle session is never woken for it.
import { LIMITS } from "../../capabilities/limits.ts";
import type { Database } from "../storage/database.ts";
import { DAY_MS } from "../storage/time.ts";

const EVENTS_BETWEEN_SWEEPS = 500;
const BATCH = 200;
const HOUR_MS = 3_600_000;

/** One kind of record. Its table has the columns `id` and `ended_at`. */
export interface Retained {
  readonly table: string;
  /** An SQL condition on the rows that may go at all. */
  readonly droppable?: string;
  drop(id: string): void;
}

/** Has things that end by time alone. */
export interface Expiring {
  expire(now: number): void;
}

export class Retention {
  #eventsLeft = 0;
  #sweptAt = 0;

  constructor(
    private readonly db: Database,
    private readonly kinds: readonly Retained[],
    private readonly expiring: readonly Expiring[],
  ) {}

  /** Call after each audit event. */
  tick(): void {
    if (this.#eventsLeft-- > 0 && Math.abs(Date.now() - this.#sweptAt) < HOUR_MS) return;
    this.#sweptAt = Date.now();
    const isDone = this.db.transaction(() => {
      const now = this.#trustedTime();
      for (const each of this.expiring) each.expire(now);
      return this.kinds.map((kind) => this.#sweep(kind, now)).every(Boolean);
    });
    this.#eventsLeft = isDone ? EVENTS_BETWEEN_SWEEPS : 0;
  }

  /** A reading of the clock that one at least an hour later has borne out. So a clock that leaps for a while drops nothing. */
  #trustedTime(): number {
    this.db.run(
      "UPDATE session SET trusted_at = min(seen_at, ?1), seen_at = ?1 WHERE ?1 NOT BETWEEN seen_at AND seen_at + ?2",
      Date.now(),
      HOUR_MS,
    );
    return this.db.value("SELECT trusted_at FROM session")!;
  }

  /** Gives whether it dropped all that was due. */
  #sweep(kind: Retained, now: number): boolean {
    const ended = `SELECT id FROM ${kind.table} WHERE ended_at IS NOT NULL AND ${kind.droppable ?? "1"}`;
    const due = [
      ...this.db.all<{ id: string }>(`${ended} AND ended_at < ? LIMIT ?`, now - LIMITS.recordDays * DAY_MS, BATCH),
      ...this.db.all<{ id: string }>(`${ended} ORDER BY ended_at DESC LIMIT ? OFFSET ?`, BATCH, LIMITS.recordsKept),
    ];
    for (const id of new Set(due.map((row) => row.id))) kind.drop(id);
    return due.length < BATCH;
  }
}
