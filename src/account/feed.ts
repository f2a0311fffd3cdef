// Every chain's events in one order: that of their arrival. An event gets its position as it commits here, so a reader
// who goes on from a position misses none. Payloads stay in their sessions, which alone have to erase them.
import { LIMITS } from "../../capabilities/limits.ts";
import type { Report, ReportedEvent } from "../contract/membership.ts";
import { ACCOUNT } from "../contract/names.ts";
import { SYSTEM } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import { DAY_MS } from "../storage/time.ts";
import type { SessionRow } from "./sessions.ts";
import type { Totals } from "./totals.ts";

const PRUNE_EVERY = 1000;
const DROPPED_AT_ONCE = 5000;

interface Facts {
  extension?: string;
  session?: string;
  durationMs?: number;
}

/** A row that was damaged in its session must not hold up those after it. Its hash then shows that. */
function readable(json: string): [json: string, facts: Facts] {
  try {
    return [json, Object(JSON.parse(json)) as Facts];
  } catch {
    return ["{}", {}];
  }
}

export class Feed {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly totals: Totals,
  ) {}

  get head(): number {
    return this.db.value("SELECT max(position) FROM feed") ?? 0;
  }

  /** When a deleted session's events are next to go. */
  get nextDue(): number | undefined {
    return this.db.value("SELECT min(due) FROM deleted");
  }

  /** Call within the transaction of each event of the account's own. */
  hear(seq: number): void {
    const row = this.db.one<ReportedEvent>("SELECT * FROM audit WHERE seq = ?", seq)!;
    this.#add(ACCOUNT, [{ ...row, data: this.db.unpack(row.data) }]);
  }

  /** Call within a transaction. Gives the last event of the session that is here now. */
  take(session: SessionRow, report: Report): number {
    const { db } = this;
    // The account is an older copy, and the session is to go back.
    if (report.after > session.seq) return session.seq;
    const events = this.#newIn(session, report.events);
    const last = events.at(-1);
    if (last && events[0]!.prev !== session.hash) {
      const data = { session: session.name, had: session.seq, hash: session.hash, goesOnFrom: events[0]!.seq };
      this.audit.append("session.diverged", SYSTEM, data);
    }
    this.#add(session.name, events);
    const sql = "UPDATE sessions SET seq = ?, hash = ?, last_at = ?, is_moving = ? WHERE name = ?";
    const hasStopped = last?.type === "session.leaving";
    if (last) db.run(sql, last.seq, last.hash, last.at, Number(hasStopped), session.name);
    db.run(
      "UPDATE sessions SET reported_at = ?, complete_at = ? WHERE name = ?",
      Date.now(),
      report.isLast || hasStopped ? undefined : report.completeAt,
      session.name,
    );
    return last?.seq ?? session.seq;
  }

  /** Its events stay for a while, so that a reader who is behind still gets them. */
  sessionDeleted(session: string): void {
    const due = Date.now() + LIMITS.deletedEventDays * DAY_MS;
    this.db.run("INSERT INTO deleted VALUES (?, ?, ?)", this.head, session, due);
  }

  /** For a session that has come back. False if its events, which were deleted at `position`, have begun to go. */
  sessionReturned(position: number): boolean {
    return !!this.db.one("DELETE FROM deleted WHERE position = ? AND due > ? RETURNING 1", position, Date.now());
  }

  runDue(): void {
    const { db } = this;
    const row = db.one<{ position: number; session: string }>("SELECT * FROM deleted WHERE due <= ?", Date.now());
    if (!row) return;
    db.transaction(() => {
      const count = this.#drop("session = ? AND position <= ?", row.session, row.position);
      if (count < DROPPED_AT_ONCE) db.run("DELETE FROM deleted WHERE position = ?", row.position);
    });
  }

  /** A report is sent again if its answer was lost. */
  #newIn({ name, seq, hash }: SessionRow, events: ReportedEvent[]): ReportedEvent[] {
    const known = events.findIndex((event) => event.hash === hash);
    if (known !== -1) return events.slice(known + 1);
    if (events.length === 0 || events[0]!.seq > seq) return events;
    const sql = "SELECT hash FROM feed WHERE session = ? AND seq BETWEEN ? AND ?";
    const here = new Set(
      this.db.all<ReportedEvent>(sql, name, events[0]!.seq, events.at(-1)!.seq).map((row) => row.hash),
    );
    return events.filter((event) => !here.has(event.hash));
  }

  #add(session: string, events: ReportedEvent[]): void {
    const { db, totals } = this;
    const durations: number[] = [];
    for (const { seq, at, type, role, subject, prev, hash, data } of events) {
      const [json, { extension, session: about, durationMs }] = readable(data);
      const position = db.value<number>(
        "INSERT INTO feed VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING position",
        session,
        session === ACCOUNT ? about : session,
        typeof extension === "string" ? extension : undefined,
        seq,
        at,
        type,
        role,
        subject,
        prev,
        hash,
        db.pack(json),
      )!;
      if (type === "tool.invoked" && typeof durationMs === "number") durations.push(durationMs);
      if (position % PRUNE_EVERY === 0 && position > LIMITS.accountEvents) this.#prune(position - LIMITS.accountEvents);
    }
    for (const [type, own] of Map.groupBy(events, (event) => event.type)) totals.add("events", type, own.length);
    totals.addDurations(durations);
  }

  /** The account's own chain stays whole. */
  #prune(upTo: number): void {
    this.#drop("position BETWEEN ? AND ? AND +session != ?", upTo - PRUNE_EVERY, upTo, ACCOUNT);
  }

  #drop(condition: string, ...bindings: (string | number)[]): number {
    const rows = this.db.all<{ packed: string | null }>(
      `DELETE FROM feed WHERE position IN (SELECT position FROM feed WHERE ${condition} LIMIT ${DROPPED_AT_ONCE})
       RETURNING iif(data LIKE '@%', data, NULL) AS packed`,
      ...bindings,
    );
    for (const { packed } of rows) this.db.discard(packed);
    return rows.length;
  }
}
