// The record of a durable run: every effect that it issued, and the order in which it heard of their outcomes. Only an
// effect that is new or `approved`, or provably had no impact, is ever started, so none runs twice.
import { LIMITS } from "../../capabilities/limits.ts";
import { isRich } from "../../runtime/guest/codec.ts";
import type { Place, Reply } from "../../runtime/guest/protocol.ts";
import type { Call } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";
import type { Impact } from "./attempt.ts";

/** Both are shown as `pending`. `approved`: a person has decided. `again`: a crash cut it short before any effect. */
export type CallStatus = Call["status"] | "approved" | "again";

export interface JournalEntry {
  seq: number;
  call: string;
  /** Of the call as the script issued it, to notice a replay that differs. An approver's edit does not change it. */
  fingerprint: string;
  status: CallStatus;
  /** Only for an effect that needed a person: the digest of the code that they were asked about, or "-". */
  digest?: string | null;
  line?: number | null;
  size: number;
  impact: Impact;
}

export type Notes = Pick<Call, "error" | "logs">;
type Row = JournalEntry & { args: string; result: string | null; notes: string | null };

const NO_DIGEST = "-";
const IMPACTS = ["unknown", "partial", "some"] as const;

/** One answer previews this many bytes of calls in all. */
const PREVIEW_BUDGET = LIMITS.pageBytes / 4;

/** Encoded text as plain JSON, for people. */
export function shown(call: string, text: string): unknown {
  if (!isRich(call) || !text.includes('"$')) return JSON.parse(text);
  return JSON.parse(text, (_key, value: { $date?: string; $undefined?: true } | null) =>
    value?.$undefined ? null : (value?.$date ?? value),
  );
}

/** For wake-up: a call that was running when the session stopped may or may not have had its effect. */
export function markRunningCallsUnknown(db: Database): void {
  db.run("UPDATE calls SET status = 'unknown' WHERE status = 'running'");
}

export class Journal {
  /** The result that was written last is usually the next to be read. */
  #latest: { seq: number; result: string } | undefined;

  constructor(
    private readonly db: Database,
    private readonly executionId: string,
  ) {}

  entries(): JournalEntry[] {
    this.db.flush();
    return this.db.all(
      "SELECT seq, call, fingerprint, status, digest, line, size, impact FROM calls WHERE execution_id = ? ORDER BY seq",
      this.executionId,
    );
  }

  add(seq: number, call: string, fingerprint: string, args: string): void {
    this.db.defer(() =>
      this.db.run(
        "INSERT INTO calls (execution_id, seq, call, fingerprint, status, size, args) VALUES (?, ?, ?, ?, 'running', ?, ?)",
        this.executionId,
        seq,
        call,
        fingerprint,
        args.length,
        this.db.pack(args),
      ),
    );
  }

  /** Marks an effect as waiting for a person. */
  ask(seq: number, digest: string | undefined, line: number | undefined): void {
    this.db.run(
      "UPDATE calls SET status = 'pending', digest = ?, line = ifnull(?, line) WHERE execution_id = ? AND seq = ?",
      digest ?? NO_DIGEST,
      line,
      this.executionId,
      seq,
    );
  }

  /** Marks a recorded effect as running, and gives the approval that it runs under, if it has one. */
  start({ seq, status, digest }: JournalEntry): { digest?: string } | undefined {
    const approvedDigest = status === "pending" ? undefined : digest;
    this.db.run(
      "UPDATE calls SET status = 'running', digest = ? WHERE execution_id = ? AND seq = ?",
      approvedDigest,
      this.executionId,
      seq,
    );
    if (!approvedDigest) return undefined;
    return { digest: approvedDigest === NO_DIGEST ? undefined : approvedDigest };
  }

  deliveries(): Place[] {
    this.db.flush();
    return this.db.all("SELECT seq, at, elapsed FROM deliveries WHERE execution_id = ? ORDER BY n", this.executionId);
  }

  addDelivery(n: number, { seq, at, elapsed }: Place): void {
    this.db.defer(() =>
      this.db.run("INSERT INTO deliveries VALUES (?, ?, ?, ?, ?)", this.executionId, n, seq, at, elapsed),
    );
  }

  /** For a run that has ended: whatever had not started never will, and nothing is replayed. */
  close(): void {
    this.moveAll(["pending", "approved", "again"], "rejected");
    this.db.run("DELETE FROM deliveries WHERE execution_id = ?", this.executionId);
  }

  /** The gravest impact of its effects. */
  get impact(): Impact {
    const entries = this.entries();
    if (entries.some(({ status }) => status === "unknown")) return "unknown";
    return IMPACTS.find((impact) => entries.some((entry) => entry.impact === impact)) ?? "none";
  }

  args(seq: number): string {
    return this.db.unpack(this.#row(seq)!.args);
  }

  replaceArgs(seq: number, args: string): void {
    this.db.discard(this.#row(seq)?.args);
    this.db.run(
      "UPDATE calls SET args = ? WHERE execution_id = ? AND seq = ?",
      this.db.pack(args),
      this.executionId,
      seq,
    );
  }

  setStatus(seq: number, status: CallStatus): void {
    this.db.run("UPDATE calls SET status = ? WHERE execution_id = ? AND seq = ?", status, this.executionId, seq);
  }

  moveAll(from: CallStatus[], to: CallStatus): void {
    this.db.run(
      `UPDATE calls SET status = ? WHERE execution_id = ? AND status IN ('${from.join("','")}')`,
      to,
      this.executionId,
    );
  }

  /** With no `result`, the effect failed, and `notes` say how. */
  settle(seq: number, result: string | undefined, notes: Notes, impact: Impact): void {
    const { db } = this;
    const failed = impact === "unknown" ? "unknown" : "failed";
    this.#latest = result === undefined ? undefined : { seq, result };
    db.defer(() =>
      db.run(
        "UPDATE calls SET status = ?, impact = ?, size = size + ?, result = ?, notes = ? WHERE execution_id = ? AND seq = ?",
        result === undefined ? failed : "done",
        impact,
        result?.length ?? 0,
        result && db.pack(result),
        notes.error || notes.logs?.length ? db.pack(JSON.stringify(notes)) : undefined,
        this.executionId,
        seq,
      ),
    );
  }

  reply(seq: number): Reply<string> {
    if (this.#latest?.seq === seq) return { ok: true, value: this.#latest.result };
    const row = this.#row(seq)!;
    if (row.result !== null) return { ok: true, value: this.db.unpack(row.result) };
    const { code, message } = this.#notes(row).error!;
    return { ok: false, error: { code, message } };
  }

  view(seq: number): Call | undefined {
    const row = this.#row(seq);
    return row && this.#view(row, () => true);
  }

  /** Large values are cut short, and the call marked `truncated`. */
  views(): Call[] {
    this.db.flush();
    let budget = PREVIEW_BUDGET;
    const fits = (packed: string): boolean =>
      !packed.startsWith("@") &&
      packed.length <= LIMITS.callPreviewBytes &&
      (packed.length < 200 || (budget -= packed.length) > 0);
    return Array.from(
      this.db.each<Row>("SELECT * FROM calls WHERE execution_id = ? ORDER BY seq", this.executionId),
      (row) => this.#view(row, fits),
    );
  }

  delete(): void {
    const chunked = ["args", "result", "notes"].map(
      (column) => `iif(${column} LIKE '@%', ${column}, NULL) AS ${column}`,
    );
    const rows = this.db.all<Record<string, string | null>>(
      `DELETE FROM calls WHERE execution_id = ? RETURNING ${chunked.join()}`,
      this.executionId,
    );
    for (const packed of rows.flatMap((row) => Object.values(row))) this.db.discard(packed);
  }

  #row(seq: number): Row | undefined {
    this.db.flush();
    return this.db.one("SELECT * FROM calls WHERE execution_id = ? AND seq = ?", this.executionId, seq);
  }

  #notes({ notes }: Row): Notes {
    return notes === null ? {} : (JSON.parse(this.db.unpack(notes)) as Notes);
  }

  #view(row: Row, fits: (packed: string) => boolean): Call {
    const call: Call = {
      seq: row.seq,
      call: row.call,
      args: null,
      status: row.status === "approved" || row.status === "again" ? "pending" : row.status,
      line: row.line ?? undefined,
    };
    for (const field of ["args", "result"] as const) {
      const packed = row[field];
      if (packed === null) continue;
      if (fits(packed)) call[field] = shown(row.call, this.db.unpack(packed));
      else
        Object.assign(call, {
          [field]: packed.startsWith("@") ? "..." : `${packed.slice(0, 200)}...`,
          truncated: true,
        });
    }
    return row.notes === null || fits(row.notes) ? { ...call, ...this.#notes(row) } : { ...call, truncated: true };
  }
}
