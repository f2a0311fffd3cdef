// Sends the account this session's audit events and use, every few seconds while there are any. No request waits for
// that. How far it has got is stored, and an alarm stays set meanwhile, so a crash delays events and loses none.
import type { Report, ReportedEvent } from "../contract/membership.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Events } from "../kernel/events.ts";
import { HEARTBEAT_MS, type Task } from "../kernel/scheduler.ts";
import { shutdown } from "../kernel/shutdown.ts";
import type { Usage } from "../kernel/usage.ts";
import type { Database } from "../storage/database.ts";
import { withDeadline } from "../storage/deadline.ts";
import { Locks } from "../storage/locks.ts";
import { dayOf } from "../storage/time.ts";

/** The first report comes sooner, since until then the account does not know that there is anything to wait for. */
const FIRST_MS = 250;
/** A session that stays busy reports less often: a report costs about as much as a call. */
const WAIT_MS = { step: 1000, most: 3000 };
const BATCH = { events: 100, characters: 1_000_000 };
const ANSWER_MS = 10_000;

export interface ReporterDependencies {
  db: Database;
  audit: AuditLog;
  events: Events;
  usage: Pick<Usage, "since">;
  suspended(): string[];
  /** Gives the last event that the account has. */
  send(report: Report): Promise<number>;
}

export class Reporter implements Task {
  readonly #locks = new Locks();
  #reported: number;
  /** The account waits to hear that no more follows. */
  #isAwaited: boolean;
  #isRunning = false;
  #hasEnded = false;
  /** When it last told the account that no more follows. */
  #restedAt = -Infinity;

  constructor(private readonly deps: ReporterDependencies) {
    const { reported, reporting } = deps.db.one<Record<string, number>>("SELECT reported, reporting FROM session")!;
    this.#reported = Math.min(reported!, deps.audit.head().seq);
    this.#isAwaited = !!reporting;
  }

  get nextDue(): number | undefined {
    return this.#isRunning || this.#isBehind || this.#isAwaited ? Date.now() + HEARTBEAT_MS : undefined;
  }

  get #isBehind(): boolean {
    return !this.#hasEnded && this.#reported < this.deps.audit.head().seq;
  }

  runDue(): void {
    if (this.#isBehind || this.#isAwaited) this.start();
  }

  /** Reports soon, and on until nothing has happened since the last time. After a failure the alarm tries again. */
  start(): void {
    if (this.#isRunning || this.#hasEnded || this.deps.audit.isEmpty) return;
    this.#isRunning = true;
    this.deps.events.emit("scheduleChanged", undefined);
    void this.#run()
      .catch(() => undefined)
      .finally(() => (this.#isRunning = false));
  }

  /** For a session that is being deleted: no report follows these. Gives whether the account has all of its events. */
  async end(): Promise<boolean> {
    await this.catchUp();
    return this.#locks.with("", () => {
      const isWhole = !this.#isBehind;
      this.#hasEnded = true;
      return isWhole;
    });
  }

  /** Resolves once the account has every event that there is now. */
  async catchUp(): Promise<void> {
    const { seq } = this.deps.audit.head();
    while (this.#reported < seq && !this.#hasEnded && !shutdown.hasBegun) await this.#report();
  }

  async #run(): Promise<void> {
    const isAlone = Date.now() - this.#restedAt > WAIT_MS.step;
    await scheduler.wait(FIRST_MS);
    // Most calls stand alone, and so need one report and not two.
    if (isAlone && !shutdown.hasBegun && (await this.#report({ mayBeLast: true })) && !this.#isBehind) return;
    for (let round = 1; !shutdown.hasBegun && !this.#hasEnded; round++) {
      if (this.#isBehind) await this.catchUp();
      else if ((await this.#report()) && !this.#isBehind) return;
      await scheduler.wait(Math.min(round * WAIT_MS.step, WAIT_MS.most));
    }
  }

  /** Gives whether it told the account that no more follows. A report with events says so only if it may. */
  #report({ mayBeLast = false } = {}): Promise<boolean> {
    const { db, audit, usage } = this.deps;
    return this.#locks.with("", async () => {
      if (this.#hasEnded) return true;
      const events = this.#batch();
      const last = events.at(-1);
      const isPartial = !!last && last.seq < audit.head().seq;
      const report: Report = {
        incarnation: db.value("SELECT incarnation FROM session")!,
        after: this.#reported,
        events,
        completeAt: isPartial ? last.at - 1 : Date.now(),
        isLast: !last || (mayBeLast && !isPartial),
        use: usage.since(dayOf(events[0]?.at ?? Date.now())),
        suspended: this.deps.suspended(),
      };
      const known = await withDeadline(this.deps.send(report), ANSWER_MS);
      const reported = Math.min(known, last?.seq ?? this.#reported);
      db.run("UPDATE session SET reported = ?, reporting = ?", reported, Number(!report.isLast));
      this.#reported = reported;
      this.#isAwaited = !report.isLast;
      if (report.isLast) this.#restedAt = Date.now();
      return report.isLast;
    });
  }

  #batch(): ReportedEvent[] {
    const { db } = this.deps;
    const rows = db.all<ReportedEvent>(
      "SELECT seq, at, type, role, subject, prev, hash, data FROM audit WHERE seq > ? ORDER BY seq LIMIT ?",
      this.#reported,
      BATCH.events,
    );
    const events: ReportedEvent[] = [];
    let characters = 0;
    for (const row of rows) {
      if (characters > BATCH.characters) break;
      const data = db.unpack(row.data);
      characters += data.length;
      events.push({ ...row, data });
    }
    return events;
  }
}
