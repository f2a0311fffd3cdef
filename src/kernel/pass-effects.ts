// The effects of one pass: starts each, and journals what comes of it. pass.ts decides when the code hears of that.
import { decode, encode } from "../../runtime/guest/codec.ts";
import { toWhittleError, WhittleError } from "../contract/errors.ts";
import type { Approval, Log } from "../contract/shapes.ts";
import { type Approved, type Impact, Paused, type PerformOptions } from "./attempt.ts";
import type { Outcome } from "./effect.ts";
import { approvalOf, type JournalEntry, TOP } from "./journal.ts";
import type { Passes } from "./passes.ts";
import type { Run } from "./run.ts";

/** The code whose effects they are. */
export interface Issuer {
  run: Run;
  /** The `seq` of its call, or `TOP`. */
  parent: number;
  /** The ids of its calls start with this. */
  callId: string;
  originOf(stack: string): Approval["origin"];
}

interface Listener {
  /** Called within the transaction of the outcome, if it has one. */
  onOutcome(n: number): void;
  onChange(): void;
  onFailure(error: unknown): void;
}

const ABANDONED = new WhittleError("fetch_failed", "The code gave the request up before it was sent.");

export class PassEffects {
  running = 0;
  /** Those of them that only read from the outside. */
  readonly #reading = new Set<number>();
  /** By `n`: those that wait for a person, for a time, or for the next start of the server. */
  readonly #waiting = new Map<number, { entry: JournalEntry; wakeAt: number; isUnsent: boolean }>();
  readonly #abandoned = new Set<number>();
  #decisionsHeard: number | undefined;
  #durableCalls = 0;
  #durableSince = 0;
  #durableMs = 0;

  constructor(
    private readonly passes: Passes,
    private readonly issuer: Issuer,
    private readonly listener: Listener,
  ) {
    this.#decisionsHeard = passes.options.keeper?.decisions;
  }

  get isWaiting(): boolean {
    return this.#waiting.size > 0;
  }

  /** Whether one waits for a person. */
  get isAsking(): boolean {
    return this.#waiting.values().some(({ wakeAt }) => wakeAt === Infinity);
  }

  get reading(): number {
    return this.#reading.size;
  }

  get nextWake(): number {
    return this.#waiting.values().reduce((first, { wakeAt }) => Math.min(first, wakeAt), Infinity);
  }

  /** For how long it has had a durable call under way. */
  get durableMs(): number {
    return this.#durableMs + (this.#durableCalls > 0 ? Math.max(0, Date.now() - this.#durableSince) : 0);
  }

  /** For an effect that an earlier pass left unfinished. */
  resume(entry: JournalEntry): void {
    const { seq, status, wakeAt } = entry;
    if (status === "pending" && this.passes.isAsked(seq)) this.#wait(entry, { isUnsent: true });
    else if (status === "waiting") this.#wait(entry, { wakeAt: wakeAt ?? Infinity });
    else this.#restart(entry, approvalOf(entry));
  }

  resumeDue(): void {
    const { now } = this.passes;
    for (const { entry } of [...this.#waiting.values()].filter(({ wakeAt }) => wakeAt <= now)) {
      this.#waiting.delete(entry.n);
      this.#restart(entry, approvalOf(entry));
    }
  }

  /** The effects that waited, and that a decision has let go on since the pass began. They are the caller's to resume. */
  takeDecided(): JournalEntry[] {
    const { journal, keeper } = this.passes.options;
    if (this.#decisionsHeard === keeper?.decisions || this.passes.isParking) return [];
    this.#decisionsHeard = keeper?.decisions;
    return journal.entries(this.issuer.parent).flatMap((stored) => {
      const waiting = stored.wakeAt === 0 && this.#waiting.get(stored.n);
      if (!waiting) return [];
      this.#waiting.delete(stored.n);
      return Object.assign(waiting.entry, stored);
    });
  }

  /** The code no longer wants this effect. If that has not left, nobody is to be asked about it. */
  abandon(n: number): void {
    this.#abandoned.add(n);
    const waiting = this.#waiting.get(n);
    if (!waiting?.isUnsent) return;
    this.#waiting.delete(n);
    this.passes.options.db.transaction(() => {
      this.#settle(waiting.entry, { ok: false, error: ABANDONED }, "none");
      this.passes.options.keeper?.dropApprovals();
    });
  }

  start(entry: JournalEntry, args: unknown, stack = "", approved?: Approved): void {
    this.running++;
    void this.#perform(entry, args, stack, approved)
      .catch((error: unknown) => this.listener.onFailure(error))
      .finally(() => {
        this.running--;
        this.#reading.delete(entry.n);
        this.listener.onChange();
      });
  }

  #restart(entry: JournalEntry, approved: Approved | undefined): void {
    const { journal } = this.passes.options;
    journal.start(entry.seq, approved);
    this.start(entry, decode(entry.call, journal.args(entry.seq)), "", approved);
  }

  #wait(entry: JournalEntry, { wakeAt = Infinity, isUnsent = false }): void {
    this.#waiting.set(entry.n, { entry, wakeAt, isUnsent });
    if (this.#abandoned.has(entry.n)) this.abandon(entry.n);
  }

  async #perform(entry: JournalEntry, args: unknown, stack: string, approved?: Approved): Promise<void> {
    const { passes, issuer } = this;
    const { db, kernel, journal, keeper } = passes.options;
    const { seq, call } = entry;
    if (passes.isParking) {
      journal.setStatus(seq, "again", 0);
      return this.#wait(entry, { isUnsent: true });
    }
    let isSettled = false;
    const onOutcome = (outcome: Outcome, impact: Impact): void => {
      this.#settle(entry, outcome, impact);
      db.afterCommit(() => (isSettled = true));
    };
    try {
      const effect = { name: call, args, pinned: entry.started?.pinned };
      const { needsApproval, delayMs } = await kernel.perform(issuer.run, effect, {
        ...this.#placeOf(entry),
        approved,
        onOutcome,
        onPrepared: ({ prepared }) => {
          if (prepared.isRepeatable) this.#reading.add(entry.n);
          return undefined;
        },
      });
      if (delayMs) return this.#sleep(entry, delayMs);
      if (!needsApproval) return;
      const { digest } = needsApproval.subject;
      const approvers = this.#abandoned.has(entry.n) ? undefined : keeper!.takeLeave(needsApproval, seq);
      if (approvers !== undefined) return await this.#perform(entry, args, stack, { digest, approvers });
      const origin = issuer.originOf(stack);
      journal.ask(seq, digest, issuer.parent === TOP ? origin?.line : undefined);
      passes.asking.set(seq, { seq, origin, ...needsApproval });
      this.#wait(entry, { isUnsent: true });
    } catch (error) {
      if (isSettled) return;
      if (error instanceof Paused) return this.#pause(entry, error);
      const refusal = toWhittleError(error);
      db.transaction(() => {
        if (entry.started?.pinned) keeper?.logCutOff([entry], refusal);
        if (issuer.run.isStopped && !entry.started?.pinned) journal.setStatus(seq, "rejected");
        else onOutcome({ ok: false, error: refusal }, "none");
      });
    }
  }

  #placeOf(entry: JournalEntry): PerformOptions {
    const { passes, issuer } = this;
    // A tool's own effects are logged under its id, as they are when it is not durable.
    const hasOwnId = issuer.parent === TOP || entry.call.startsWith("tools.");
    return {
      callId: hasOwnId ? `${issuer.callId}.${entry.n}` : undefined,
      canPause: true,
      journaled: {
        key: `${passes.options.executionId}.${entry.seq}`,
        isResumed: !!entry.started,
        runDurably: async (attempt, guest, work) => {
          if (this.#durableCalls++ === 0) this.#durableSince = Date.now();
          try {
            return await passes.runCall(entry, attempt, guest, work);
          } finally {
            if (this.#durableCalls === 1) this.#durableMs = this.durableMs;
            this.#durableCalls--;
          }
        },
      },
    };
  }

  #sleep(entry: JournalEntry, ms: number): void {
    const { db, journal, keeper } = this.passes.options;
    const started = { at: this.passes.now };
    entry.started = started;
    db.transaction(() => {
      keeper?.makeDurable();
      journal.keepStart(entry.seq, started);
      journal.setStatus(entry.seq, "waiting", started.at + ms);
    });
    this.#wait(entry, { wakeAt: started.at + ms });
  }

  #pause(entry: JournalEntry, { logs, retryAt }: Paused): void {
    const { journal } = this.passes.options;
    const wakeAt = retryAt ?? journal.earliestWake(entry.seq);
    journal.setStatus(entry.seq, "waiting", wakeAt, { logs });
    this.#wait(entry, { wakeAt });
  }

  #settle({ seq, n, call, started }: JournalEntry, outcome: Outcome, impact: Impact): void {
    const { journal, keeper } = this.passes.options;
    if (outcome.ok) {
      const result = encode(call, outcome.value, "result");
      this.passes.addBytes(result.length);
      journal.settle(seq, result, { logs: outcome.logs }, impact);
    } else {
      const { code, message, details } = outcome.error;
      const { stack, logs, cause } = (details ?? {}) as { stack?: string; logs?: Log[]; cause?: string };
      const isRejection = (started?.pinned && cause === "rejected") || undefined;
      journal.settle(seq, undefined, { error: { code, message, stack, cause }, logs, isRejection }, impact);
    }
    if (started?.pinned) keeper?.closeUnder(seq);
    if (!this.issuer.run.isStopped) this.listener.onOutcome(n);
  }
}
