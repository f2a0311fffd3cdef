// The record of an execution: every effect that its code issued, and the order in which it heard of their outcomes.
// The effects of a durable call lie under that call. Only an effect that is new or `approved`, or provably had no
// impact, is ever started, so none runs twice.
import type { Place, Reply } from "../../runtime/guest/protocol.ts";
import type { Call } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";
import type { Approved, Impact } from "./attempt.ts";
import type { Pinned } from "./effect.ts";
import { listedCalls, type Notes, wholeCall } from "./journal-views.ts";

/**
 * These three are shown as `pending`. `approved`: a person has decided. `again`: it was cut short before any effect.
 * `waiting`: a sleep, or a durable call that has paused.
 */
export type CallStatus = Call["status"] | "approved" | "again" | "waiting";

/** The `parent` of the calls that an execution makes itself. */
export const TOP = 0;

/** What a durable call or a sleep keeps from its start. */
export interface Started {
  at: number;
  callId?: string;
  pinned?: Pinned;
  /** How often the platform has failed under it. */
  faults?: number;
}

export interface JournalEntry {
  /** Its number in the execution. `n` is its number among its parent's effects. */
  seq: number;
  n: number;
  call: string;
  /** Of the call as the code issued it, to notice a replay that differs. An approver's edit does not change it. */
  fingerprint: string;
  status: CallStatus;
  impact: Impact;
  /** Only for an effect that needed a person: the digest of the code that they were asked about, or "-". */
  digest?: string | null;
  approvers?: number | null;
  /** When a pass has next to attend to it, or to something under it. */
  wakeAt?: number | null;
  started?: Started;
  /** What the code drew before it issued this, from sources that no seed can fix. */
  drawn?: string[];
}

/** What a pass needs of a journal. A preview has one of its own, in memory. */
export interface PassJournal {
  /** The last `seq`, and the bytes of all arguments and results. */
  totals(): { count: number; bytes: number };
  entries(parent: number): JournalEntry[];
  deliveries(parent: number): Place[];
  addDelivery(parent: number, index: number, place: Place): void;
  add(parent: number, entry: JournalEntry, args: string): void;
  args(seq: number): string;
  reply(seq: number): Reply<string>;
  notes(seq: number): Notes;
  /** Marks an effect as waiting for a person. */
  ask(seq: number, digest: string | undefined, line: number | undefined): void;
  /** Marks a recorded effect as running. */
  start(seq: number, approved: Approved | undefined): void;
  keepStart(seq: number, started: Started): void;
  setStatus(seq: number, status: CallStatus, wakeAt?: number, notes?: Notes): void;
  /** With no `result`, the effect failed, and `notes` say how. */
  settle(seq: number, result: string | undefined, notes: Notes, impact: Impact): void;
  earliestWake(parent: number): number | undefined;
}

const NO_DIGEST = "-";
const IMPACTS = ["unknown", "partial", "some"] as const;
const UNFINISHED_STATUSES: CallStatus[] = ["pending", "approved", "again", "waiting"];
const UNFINISHED = `status IN ('${UNFINISHED_STATUSES.join("', '")}')`;
const IS_SLEEP = "started IS NOT NULL AND started ->> 'pinned' IS NULL";
const ENTRY =
  "seq, ifnull(n, seq) AS n, call, fingerprint, status, impact, digest, approvers, wake_at AS wakeAt, started, drawn";

type EntryRow = Omit<JournalEntry, "started" | "drawn"> & { started: string | null; drawn: string | null };

export const isUnfinished = (status: CallStatus): boolean => UNFINISHED_STATUSES.includes(status);

/** The approval that a recorded effect runs under, if it has one. */
export function approvalOf({ status, digest, approvers }: JournalEntry): Approved | undefined {
  if (!digest || status === "pending") return undefined;
  return { digest: digest === NO_DIGEST ? undefined : digest, approvers: approvers ?? 0 };
}

export function gravest(entries: { impact: Impact; status: CallStatus }[]): Impact {
  if (entries.some(({ status }) => status === "unknown")) return "unknown";
  return IMPACTS.find((impact) => entries.some((entry) => entry.impact === impact)) ?? "none";
}

/** The code is told an error's code and message, and no more. */
export function replyOf(result: string | undefined, notes: () => Notes): Reply<string> {
  if (result !== undefined) return { ok: true, value: result };
  const { error, isRejection } = notes();
  return { ok: false, error: { code: isRejection ? "rejected" : error!.code, message: error!.message } };
}

function failureStatus({ error }: Notes, impact: Impact): CallStatus {
  return impact === "unknown" ? "unknown" : error?.code === "rejected" ? "rejected" : "failed";
}

/** For wake-up: a call that was running when the session stopped may or may not have had its effect. */
export function markRunningCallsUnknown(db: Database): void {
  db.run("UPDATE calls SET status = 'unknown' WHERE status = 'running'");
}

export class Journal implements PassJournal {
  /** The result that was written last is usually the next to be read. */
  #latest: { seq: number; result: string } | undefined;

  constructor(
    private readonly db: Database,
    private readonly executionId: string,
  ) {}

  /** The gravest impact of its effects. */
  get impact(): Impact {
    return gravest(this.all());
  }

  /** Whether a person has approved any of it since it last slept. */
  get hasApproval(): boolean {
    const slept = this.#read<{ seq: number }>("seq", `${IS_SLEEP} ORDER BY seq DESC LIMIT 1`)[0]?.seq ?? 0;
    const since = "digest IS NOT NULL AND status NOT IN ('pending', 'rejected') AND seq > ?";
    return !!this.#read("1", `(status = 'approved' OR ${since}) LIMIT 1`, slept)[0];
  }

  totals(): { count: number; bytes: number } {
    return this.#read<{ count: number; bytes: number }>("ifnull(max(seq), 0) AS count, total(size) AS bytes", "1")[0]!;
  }

  entries(parent: number): JournalEntry[] {
    return this.#entries("parent = ? ORDER BY seq", parent);
  }

  all(): JournalEntry[] {
    return this.#entries("1 ORDER BY seq");
  }

  withStatus(status: CallStatus): JournalEntry[] {
    return this.#entries("status = ? ORDER BY seq", status);
  }

  /** Durable calls that have begun, and have no outcome. */
  pausedCalls(): JournalEntry[] {
    return this.#entries(`${UNFINISHED} AND started ->> 'pinned' IS NOT NULL ORDER BY seq DESC`);
  }

  isPending(seq: number): boolean {
    return !!this.#read("1", "seq = ? AND status = 'pending'", seq)[0];
  }

  deliveries(parent: number): Place[] {
    this.db.flush();
    return this.db.all(
      "SELECT seq, at, elapsed FROM deliveries WHERE execution_id = ? AND parent = ? ORDER BY n",
      this.executionId,
      parent,
    );
  }

  addDelivery(parent: number, index: number, { seq, at, elapsed }: Place): void {
    this.db.defer(() =>
      this.db.run(
        "INSERT INTO deliveries VALUES (?, ?, ?, ?, ?, ?)",
        this.executionId,
        parent,
        index,
        seq,
        at,
        elapsed,
      ),
    );
  }

  add(parent: number, { seq, n, call, fingerprint, drawn }: JournalEntry, args: string): void {
    this.db.defer(() =>
      this.db.run(
        `INSERT INTO calls (execution_id, seq, parent, n, call, fingerprint, status, size, args, drawn)
         VALUES (?, ?, ?, ?, ?, ?, 'running', ?, ?, ?)`,
        this.executionId,
        seq,
        parent,
        n,
        call,
        fingerprint,
        args.length,
        this.db.pack(args),
        drawn && this.db.pack(JSON.stringify(drawn)),
      ),
    );
  }

  args(seq: number): string {
    return this.db.unpack(this.#read<{ args: string }>("args", "seq = ?", seq)[0]!.args);
  }

  replaceArgs(seq: number, args: string): void {
    this.db.discard(this.#read<{ args: string }>("args", "seq = ?", seq)[0]?.args);
    this.#update(seq, "args = ?", this.db.pack(args));
  }

  reply(seq: number): Reply<string> {
    if (this.#latest?.seq === seq) return { ok: true, value: this.#latest.result };
    const { result } = this.#read<{ result: string | null }>("result", "seq = ?", seq)[0]!;
    return replyOf(result === null ? undefined : this.db.unpack(result), () => this.notes(seq));
  }

  notes(seq: number): Notes {
    const packed = this.#read<{ notes: string | null }>("notes", "seq = ?", seq)[0]?.notes;
    return packed ? (JSON.parse(this.db.unpack(packed)) as Notes) : {};
  }

  ask(seq: number, digest: string | undefined, line: number | undefined): void {
    this.#update(seq, "status = 'pending', digest = ?, line = ifnull(?, line)", digest ?? NO_DIGEST, line);
  }

  /** `approvers` leaves out the one who asked. */
  approve(seq: number, approvers: number): void {
    if (!this.isPending(seq)) throw new Error(`Effect ${seq} of ${this.executionId} is not pending.`);
    this.#update(seq, "status = 'approved', approvers = ?", approvers);
    this.wake(seq);
  }

  start(seq: number, approved: Approved | undefined): void {
    const digest = approved && (approved.digest ?? NO_DIGEST);
    this.#update(seq, "status = 'running', wake_at = NULL, digest = ?, approvers = ?", digest, approved?.approvers);
  }

  keepStart(seq: number, started: Started): void {
    this.db.defer(() => this.#update(seq, "started = ?", JSON.stringify(started)));
  }

  setStatus(seq: number, status: CallStatus, wakeAt?: number, notes?: Notes): void {
    this.#update(seq, "status = ?, wake_at = ?", status, wakeAt);
    if (notes?.logs?.length) this.#update(seq, "notes = ?", this.#replaceNotes(seq, notes));
  }

  settle(seq: number, result: string | undefined, notes: Notes, impact: Impact): void {
    this.#latest = result === undefined ? undefined : { seq, result };
    this.db.defer(() =>
      this.#update(
        seq,
        "status = ?, impact = ?, size = size + ?, result = ?, notes = ifnull(?, notes), wake_at = NULL",
        result === undefined ? failureStatus(notes, impact) : "done",
        impact,
        result?.length ?? 0,
        result && this.db.pack(result),
        notes.error || notes.logs?.length ? this.#replaceNotes(seq, notes) : undefined,
      ),
    );
  }

  /** Has the next pass attend to an effect, and so resume each call above it. */
  wake(seq: number): void {
    for (let next = seq; next !== TOP; next = this.#read<{ parent: number }>("parent", "seq = ?", next)[0]!.parent)
      this.#update(next, "wake_at = 0");
  }

  earliestWake(parent: number): number | undefined {
    const condition = "parent = ? AND wake_at IS NOT NULL ORDER BY wake_at LIMIT 1";
    return this.#read<{ wake_at: number }>("wake_at", condition, parent)[0]?.wake_at;
  }

  /** Ends what had not happened under a durable call, and gives that, innermost first. */
  closeUnder(seq: number): JournalEntry[] {
    const unfinished = this.#entries(`parent = ? AND ${UNFINISHED}`, seq);
    const below = unfinished.flatMap((each) => (each.started?.pinned ? this.closeUnder(each.seq) : []));
    this.db.defer(() => this.#close("AND parent = ?", seq));
    return [...below, ...unfinished];
  }

  /** For an execution that has ended: whatever had not started never will, and nothing is replayed. */
  close(): void {
    this.#close("");
  }

  view(seq: number): Call | undefined {
    return wholeCall(this.db, this.executionId, seq);
  }

  views(): ReturnType<typeof listedCalls> {
    return listedCalls(this.db, this.executionId);
  }

  delete(): void {
    const chunked = ["args", "result", "notes", "drawn"].map(
      (column) => `iif(${column} LIKE '@%', ${column}, NULL) AS ${column}`,
    );
    const rows = this.db.all<Record<string, string | null>>(
      `DELETE FROM calls WHERE execution_id = ? RETURNING ${chunked.join()}`,
      this.executionId,
    );
    for (const packed of rows.flatMap((row) => Object.values(row))) this.db.discard(packed);
  }

  #close(condition: string, ...bindings: number[]): void {
    this.db.run(
      `UPDATE calls SET status = iif(started ->> 'pinned' IS NULL, 'rejected', 'failed'), wake_at = NULL
       WHERE execution_id = ? AND ${UNFINISHED} ${condition}`,
      this.executionId,
      ...bindings,
    );
    this.db.run(`DELETE FROM deliveries WHERE execution_id = ? ${condition}`, this.executionId, ...bindings);
  }

  #replaceNotes(seq: number, notes: Notes): string {
    this.db.discard(this.#read<{ notes: string | null }>("notes", "seq = ?", seq)[0]?.notes);
    return this.db.pack(JSON.stringify(notes));
  }

  #entries(condition: string, ...bindings: (string | number)[]): JournalEntry[] {
    return this.#read<EntryRow>(ENTRY, condition, ...bindings).map(({ started, drawn, ...entry }) => ({
      ...entry,
      started: started === null ? undefined : (JSON.parse(started) as Started),
      drawn: drawn === null ? undefined : (JSON.parse(this.db.unpack(drawn)) as string[]),
    }));
  }

  #read<Row>(columns: string, condition: string, ...bindings: (string | number)[]): Row[] {
    this.db.flush();
    return this.db.all(
      `SELECT ${columns} FROM calls WHERE execution_id = ? AND ${condition}`,
      this.executionId,
      ...bindings,
    );
  }

  #update(seq: number, changes: string, ...values: (string | number | undefined)[]): void {
    this.db.run(`UPDATE calls SET ${changes} WHERE execution_id = ? AND seq = ?`, ...values, this.executionId, seq);
  }
}
