// What the passes of one execution share between two of its pauses: that of its script or direct call, and one for each
// durable call under that.
import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import type { GuestHost } from "../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Approval } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";
import { sha256 } from "../storage/ids.ts";
import { type Attempt, Paused } from "./attempt.ts";
import type { NeedsApproval } from "./checks.ts";
import type { JournalEntry, PassJournal } from "./journal.ts";
import { Pass } from "./pass.ts";
import type { Kernel } from "./perform.ts";
import type { Run } from "./run.ts";

/** An effect that needs a person, and has no approval yet. */
export type Ask = NeedsApproval & { seq: number; origin: Approval["origin"] };

/** What only a real execution does, and a preview does not. */
export interface Keeper {
  /** The pending effects that a person has been asked about. A crash can come between the two. */
  asked: ReadonlySet<number | undefined>;
  readonly isDurable: boolean;
  /** No request is waiting to be told that it has paused. */
  readonly isUnwatched: boolean;
  /** Its server is stopping, or its session is about to move. */
  readonly isStopping: boolean;
  /** How often people have decided on its effects since this keeper was made. */
  readonly decisions: number;
  /** `listener` hears of each of those. The result removes it. */
  onDecision(listener: () => void): () => void;
  /** Called before it makes a durable call or sleeps. */
  makeDurable(): void;
  /** Uses up an approved preview's leave for this effect, if there is one, and gives how many people gave it. */
  takeLeave(need: NeedsApproval, seq: number): number | undefined;
  /** Called once effects that may have been pending have been given up. */
  dropApprovals(): void;
  /** For a durable call that has ended: what had not happened under it never will. */
  closeUnder(seq: number): void;
  /** For durable calls that end while they are paused, and so have no pass to log them. */
  logCutOff(calls: JournalEntry[], why: { code: string; message: string }): void;
}

export interface PassesOptions {
  db: Database;
  kernel: Kernel;
  journal: PassJournal;
  executionId: string;
  /** The session's, which no sandbox is given. */
  seed: string;
  isOnCloudflare: boolean;
  /** How long a usual call has. */
  callMs: number;
  keeper?: Keeper;
}

/** A replay for each short sleep of a loop would cost the square of its length, so one pass sits out a good many. */
const LINGER = { sleepMs: 2000, passMs: 120_000, effects: 5000 };
/** How often durable work goes on after the platform has failed under it. */
export const MAX_FAULTS = 5;

export class Passes {
  /** By `seq`. A durable call can have several passes before a person is asked. */
  readonly asking = new Map<number, Ask>();
  /** A preview does not wait: its clock is put forward. */
  skippedMs = 0;

  readonly #startedAt = Date.now();
  readonly #countBefore: number;
  #count: number;
  #bytes: number;

  constructor(readonly options: PassesOptions) {
    const { count, bytes } = options.journal.totals();
    this.#countBefore = this.#count = count;
    this.#bytes = bytes;
  }

  get isPreview(): boolean {
    return !this.options.keeper;
  }

  get now(): number {
    return Date.now() + this.skippedMs;
  }

  /** The session is stopping, and the execution will go on after that. So it starts nothing that the stop could cut short. */
  get isParking(): boolean {
    const { keeper } = this.options;
    return !!keeper?.isStopping && keeper.isDurable && keeper.isUnwatched;
  }

  /** Whether a person has been asked about a pending effect, or will be at the next pause. */
  isAsked(seq: number): boolean {
    return this.asking.has(seq) || !!this.options.keeper?.asked.has(seq);
  }

  /** Whether to wait this long in memory, rather than pause. */
  mayLinger(ms: number): boolean {
    const isYoung = Date.now() - this.#startedAt < LINGER.passMs && this.#count - this.#countBefore < LINGER.effects;
    const { keeper } = this.options;
    const isQuiet = !!keeper?.isUnwatched && this.asking.size === 0 && !keeper.isStopping;
    return ms <= LINGER.sleepMs && isYoung && isQuiet;
  }

  nextSeq(): number {
    if (this.#count < LIMITS.journalEffects) return ++this.#count;
    throw new WhittleError(
      "limit_exceeded",
      `An execution has at most ${LIMITS.journalEffects} effects, those of its durable calls included. Do the work in parts.`,
    );
  }

  addBytes(bytes: number): void {
    this.#bytes += bytes;
  }

  checkBytes(): void {
    if (this.#bytes <= LIMITS.journalBytes) return;
    throw new WhittleError(
      "limit_exceeded",
      `An execution's calls carry at most ${formatBytes(LIMITS.journalBytes)} in all. Do the work in parts, or in a tool that is not durable.`,
    );
  }

  /** One pass of a durable call's code. Throws `Paused` if that has to wait. */
  async runCall(
    entry: JournalEntry,
    attempt: Attempt,
    run: Run,
    work: (host: GuestHost) => Promise<GuestOutcome>,
  ): Promise<GuestOutcome> {
    const { journal, keeper, seed } = this.options;
    const { tool, extension, version, digest, locate } = attempt.prepared.code!;
    const callId = attempt.callId!;
    keeper?.makeDurable();
    if (!entry.started) {
      entry.started = { at: this.now, callId, pinned: { extension, version, digest } };
      journal.keepStart(entry.seq, entry.started);
    }
    const pass = new Pass(this, {
      run,
      parent: entry.seq,
      callId,
      // From the call's id alone, so that a preview draws what the real call will.
      seed: new Uint8Array(Buffer.from(sha256(`${seed} ${callId}`), "hex")),
      startedAt: entry.started.at,
      limitMs: LIMITS.durableMs,
      originOf: (stack) => ({ tool, extension, version, ...locate(stack) }),
    });
    if (pass.impactBefore !== "none") attempt.raiseImpact(pass.impactBefore === "unknown" ? "unknown" : "some");
    const outcome = await work(pass);
    const stopReason = run.isStopped && (run.signal.reason as Error);
    await pass.finish(outcome);
    const { logs } = outcome;
    if (pass.failure) throw new WhittleError(pass.failure.code, pass.failure.message, { logs });
    if (stopReason) return { ok: false, error: { message: stopReason.message }, logs };
    if (outcome.ok && pass.pause) throw new Paused(logs, pass.pause === "parked" ? 0 : undefined);
    const faults = (entry.started.faults ?? 0) + 1;
    if (!outcome.isFault || !keeper || faults > MAX_FAULTS) return outcome;
    entry.started.faults = faults;
    journal.keepStart(entry.seq, entry.started);
    throw new Paused(logs, Date.now() + 500 * faults);
  }
}
