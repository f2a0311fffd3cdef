// Carries out a template's `retention`. Whatever holds a payload is stored or ends with an audit event, so the oldest
// event that has not been passed says when to look next.
import { SYSTEM } from "../contract/roles.ts";
import type { Database } from "../storage/database.ts";
import { DAY_MS } from "../storage/time.ts";
import type { AuditLog } from "./audit/log.ts";
import type { Retained } from "./retention.ts";
import type { Task } from "./scheduler.ts";
import type { TemplateCopy } from "./template.ts";

/** How much of each kind one round erases. */
const BATCH = 200;
/** A round waits for a tenth of the retention, within these bounds, so that it has many payloads to erase. */
const GATHER_MS = { least: 1000, most: 3_600_000 };

/** Keeps copies of payloads. */
export interface Erasable {
  /** When the oldest was stored, for those that come with no audit event. */
  readonly oldest?: number;
  /** Erases up to `most` of those from `time` or before that no open work needs. Gives how many. */
  eraseUpTo(time: number, most: number): number;
}

export class Erasure implements Task {
  #isRunning = false;

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly template: TemplateCopy,
    /** Records that go whole. */
    private readonly records: readonly Retained[],
    private readonly copies: readonly Erasable[],
  ) {}

  get nextDue(): number | undefined {
    const keptMs = this.#keptMs;
    if (keptMs === undefined) return undefined;
    const event = this.db.value<number>(
      "SELECT at FROM audit WHERE seq > (SELECT expired FROM session) AND type != 'payload.expired' ORDER BY seq LIMIT 1",
    );
    const oldest = Math.min(event ?? Infinity, ...this.copies.map((each) => each.oldest ?? Infinity));
    const due = oldest + keptMs + Math.min(Math.max(keptMs / 10, GATHER_MS.least), GATHER_MS.most);
    return this.#isRunning ? Math.max(due, Date.now() + GATHER_MS.least) : due;
  }

  get #keptMs(): number | undefined {
    const days = this.template.current?.retention?.payloadDays;
    return days && Math.ceil(days * DAY_MS);
  }

  runDue(): void {
    if (this.#isRunning || (this.nextDue ?? Infinity) > Date.now()) return;
    this.#isRunning = true;
    void this.#run()
      .catch(console.error)
      .finally(() => (this.#isRunning = false));
  }

  /** The retention may have been made longer since the copy was read, and nothing brings a payload back. */
  async #run(): Promise<void> {
    let isDone = false;
    while (!isDone) {
      const isConfirmed = await Promise.resolve(this.template.confirm()).then(
        () => true,
        () => false,
      );
      if (!isConfirmed) return scheduler.wait(GATHER_MS.least);
      const keptMs = this.#keptMs;
      isDone = keptMs === undefined || this.db.transaction(() => this.#round(Date.now() - keptMs));
      await scheduler.wait(0);
    }
  }

  /** The log comes last, since it says what is left to do. Gives whether all is done. */
  #round(time: number): boolean {
    const counts = [
      ...this.records.map((kind) => this.#drop(kind, time)),
      ...this.copies.map((each) => each.eraseUpTo(time, BATCH)),
    ];
    return Math.max(...counts) < BATCH && this.#expireEvents(time);
  }

  #drop(kind: Retained, time: number): number {
    const rows = this.db.all<{ id: string }>(
      `SELECT id FROM ${kind.table} WHERE ended_at <= ? AND ${kind.droppable ?? "1"} LIMIT ?`,
      time,
      BATCH,
    );
    for (const { id } of rows) kind.drop(id);
    return rows.length;
  }

  #expireEvents(time: number): boolean {
    const { db } = this;
    const from = db.value<number>("SELECT expired FROM session")!;
    const rows = db.all<{ seq: number; at: number; payload: string | null }>(
      "SELECT seq, at, iif(payload LIKE '@%', payload, substr(payload, 1, 1)) AS payload FROM audit WHERE seq > ? ORDER BY seq LIMIT ?",
      from,
      10 * BATCH,
    );
    const firstKept = rows.findIndex(({ at }) => at > time);
    const old = firstKept === -1 ? rows : rows.slice(0, firstKept);
    const through = old.at(-1)?.seq ?? from;
    const payloads = old.filter(({ payload }) => payload !== null);
    for (const { payload } of payloads) db.discard(payload);
    db.run("UPDATE audit SET payload = NULL WHERE seq > ? AND seq <= ? AND payload IS NOT NULL", from, through);
    db.run("UPDATE session SET expired = ?", through);
    if (payloads.length > 0) this.audit.append("payload.expired", SYSTEM, { through, count: payloads.length });
    return old.length < 10 * BATCH;
  }
}
