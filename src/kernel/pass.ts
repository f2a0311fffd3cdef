// The host's side of one pass of a durable run (runtime/guest/durable.ts has the replay invariant). The guest is given
// the journal's deliveries in order. An outcome takes the next place among them as it is recorded, and a timer when the
// guest has heard them all. A crash can take back only deliveries that nothing has come of: reads since the last commit.
import * as z from "zod";
import { LIMITS } from "../../capabilities/limits.ts";
import { decode } from "../../runtime/guest/codec.ts";
import type { Delivery, Exchange, Issued, Place, ReplayStart, Report } from "../../runtime/guest/protocol.ts";
import { nestsDeeperThan } from "../../runtime/json/depth.ts";
import { checkFitsCloudflare } from "../../runtime/json/size.ts";
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import type { GuestHost } from "../../runtime/sandbox/sandboxes.ts";
import { toWhittleError, WhittleError } from "../contract/errors.ts";
import { parseInput } from "../contract/parse.ts";
import { sha256 } from "../storage/ids.ts";
import { Pace } from "../storage/pace.ts";
import type { Impact } from "./attempt.ts";
import { gravest, isUnfinished, type JournalEntry, TOP } from "./journal.ts";
import { PassClock } from "./pass-clock.ts";
import { type Issuer, PassEffects } from "./pass-effects.ts";
import type { Passes } from "./passes.ts";
import { stopped } from "./run.ts";

export interface PassOptions extends Issuer, Omit<ReplayStart, "drawn"> {
  limitMs: number;
  /** Deliveries from before those of the journal, and the running time at the last pause. */
  earlier?: Place[];
  elapsed?: number;
}

const Drawn = z.array(z.string()).optional();
/** How long a tool's effects get to finish once it has returned without awaiting them. */
const LEFTOVER_MS = 1000;
/** A waiting pass looks this often at what sends it no notice. */
const RECHECK_MS = 1000;

const limit = (message: string): WhittleError => new WhittleError("limit_exceeded", message);

/** A step's value is allowed to differ in a replay: that is what a step is for. */
function fingerprintOf({ call, inStep }: Issued, args: string): string {
  return sha256(inStep || call === "codemode.step" ? call : `${call} ${args}`);
}

export class Pass implements GuestHost {
  /** Why the host ended the pass, if it did for a reason of its own. */
  failure: WhittleError | undefined;
  /** Its code has not ended, and waits: for a person or a time, or else for the next start of the server. */
  pause: "waiting" | "parked" | undefined;
  readonly replay: ReplayStart;
  /** What the passes before it did. */
  readonly impactBefore: Impact;

  readonly #effects: PassEffects;
  /** Every effect so far, in this pass or an earlier one. */
  readonly #entries: JournalEntry[];
  readonly #recordedCount: number;
  readonly #deliveries: Place[];
  readonly #toReplay: number;
  readonly #placed: Set<number>;
  readonly #clock: PassClock;
  readonly #stopListening: (() => void) | undefined;
  /** How many effects the guest had issued when it was last started again. Those are under way already. */
  #issuedBefore = 0;
  /** What it had been charged when a decision last reached it. Its time counts anew from then, as after a pause. */
  #beforeDecisionMs = 0;
  #restarts = 0;
  #issued = 0;
  #delivered = 0;
  #timers = 0;
  #wake = Promise.withResolvers<void>();

  constructor(
    private readonly passes: Passes,
    private readonly options: PassOptions,
  ) {
    const { journal } = passes.options;
    const { parent, seed, startedAt, earlier = [], elapsed = 0 } = options;
    this.#entries = journal.entries(parent);
    this.#recordedCount = this.#entries.length;
    this.#deliveries = [...earlier, ...journal.deliveries(parent)];
    this.#toReplay = this.#deliveries.length;
    this.#placed = new Set(this.#deliveries.map(({ seq }) => seq));
    this.#clock = new PassClock(Math.max(elapsed, this.#deliveries.at(-1)?.elapsed ?? 0));
    this.replay = { seed, startedAt, drawn: this.#entries.flatMap(({ drawn = [] }) => drawn) };
    this.impactBefore = gravest(this.#entries);
    this.#effects = new PassEffects(passes, options, {
      onOutcome: (n) => this.#place(n),
      onChange: () => this.#notify(),
      onFailure: (error) => this.#abort(error),
    });
    options.run.signal.addEventListener("abort", () => this.#notify());
    this.#stopListening = passes.options.keeper?.onDecision(() => this.#notify());
  }

  get elapsed(): number {
    return this.#clock.elapsed;
  }

  /** A script is not charged for the time of its durable calls, which have a limit of their own. */
  get extraMs(): number {
    return this.#beforeDecisionMs + (this.options.parent === TOP ? this.#effects.durableMs : 0);
  }

  get restart(): GuestHost["restart"] {
    if (this.#issued === 0 && this.#issuedBefore === 0) return "harmless";
    return this.passes.isPreview ? "impossible" : "replay";
  }

  /** The guest is given the same deliveries again, and the effects that it has issued go on meanwhile. */
  rewind(): void {
    if (this.#clock.isLive) this.#issuedBefore = Math.max(this.#issuedBefore, this.#issued);
    this.#issued = 0;
    this.#delivered = 0;
    this.#timers = 0;
    this.pause = undefined;
    this.#restarts++;
    this.#notify();
  }

  readonly exchange: Exchange = async (report) => {
    const restarts = this.#restarts;
    const isCurrent = (): boolean => restarts === this.#restarts && !this.options.run.isStopped;
    const pace = new Pace();
    try {
      for (const [index, issued] of report.issued.entries()) {
        if (index > 0) await pace.step();
        if (isCurrent()) this.#issue(issued);
      }
      return report.state === "waiting" && isCurrent() ? await this.#next(report, isCurrent) : undefined;
    } catch (error) {
      this.#abort(error);
      return undefined;
    }
  };

  /** For code that has paused or ended. What it left in flight gets a while to finish, and is then given up with its run. */
  async finish({ ok, isFault }: GuestOutcome): Promise<void> {
    const { run, parent, limitMs } = this.options;
    const effects = this.#effects;
    this.#stopListening?.();
    const left = this.#entries.slice(this.#issued, this.#recordedCount).find((entry) => this.#needsAttention(entry));
    if (ok && left && !run.isStopped) this.#abort(this.#diverged(left, "was not made again"));
    if (ok) this.#goLive();
    const graceMs = parent === TOP || run.isStopped ? this.passes.options.callMs : LEFTOVER_MS;
    // After a fault the code runs again, and still wants its reads.
    const end = Date.now() + (isFault ? limitMs : graceMs);
    while (effects.running > (isFault ? 0 : effects.reading) && Date.now() < end) await this.#sleep(end - Date.now());
    if (effects.running > 0) run.end();
    while (effects.running > 0) await this.#wake.promise;
  }

  #needsAttention({ status, wakeAt }: JournalEntry): boolean {
    return isUnfinished(status) || typeof wakeAt === "number";
  }

  #diverged({ n, call }: Pick<JournalEntry, "n" | "call">, how: string): WhittleError {
    const cure =
      this.options.parent === TOP
        ? "Wrap that in codemode.step(name, () => ...)."
        : "Make that in another tool, which is not durable, and call it through ctx.tools.";
    return new WhittleError(
      "replay_diverged",
      `After the pause, call ${n} (${call}) ${how}. Something that differs from run to run fed it, such as a generated key. ${cure}`,
    );
  }

  #abort(error: unknown): void {
    this.failure ??= toWhittleError(error);
    this.options.run.stop(stopped("Its execution has failed."));
  }

  #notify(): void {
    this.#wake.resolve();
    this.#wake = Promise.withResolvers();
  }

  #issue(issued: Issued): void {
    const args = String(issued.args);
    const n = ++this.#issued;
    const fingerprint = fingerprintOf(issued, args);
    const known = this.#entries[n - 1];
    if (known && known.fingerprint !== fingerprint) throw this.#diverged(known, "came out differently");
    if (issued.abandons !== undefined) this.#effects.abandon(issued.abandons);
    if (!known) this.#startNew(issued, n, fingerprint, args);
    else if (n <= this.#recordedCount && this.#clock.isLive && n > this.#issuedBefore) this.#resume(known);
  }

  #startNew({ call, stack, ...issued }: Issued, n: number, fingerprint: string, args: string): void {
    const { passes } = this;
    const { parent } = this.options;
    const most = parent === TOP ? LIMITS.executionCalls : LIMITS.durableEffects;
    if (n > most || call.length > 200 || nestsDeeperThan(args, LIMITS.jsonDepth + 2))
      throw limit(`Call ${n} is past the limits of an execution.`);
    // Bytes come as base64.
    if (passes.options.isOnCloudflare) checkFitsCloudflare(args.length * 0.74);
    const drawn = parseInput(Drawn, issued.drawn);
    passes.addBytes(args.length + (drawn?.join().length ?? 0));
    passes.checkBytes();
    const decoded = decode(call, args);
    const entry: JournalEntry = {
      seq: passes.nextSeq(),
      n,
      call,
      fingerprint,
      status: "running",
      impact: "none",
      drawn,
    };
    passes.options.journal.add(parent, entry, args);
    this.#entries.push(entry);
    for (const value of drawn ?? []) this.replay.drawn.push(value);
    this.#effects.start(entry, decoded, stack);
  }

  /** The replay has caught up: now, and not before, what was approved may run. */
  #goLive(): void {
    if (this.#clock.isLive || this.options.run.isStopped) return;
    this.#clock.start();
    for (const entry of this.#entries.slice(0, Math.min(this.#issued, this.#recordedCount))) this.#resume(entry);
  }

  #resume(entry: JournalEntry): void {
    const { seq, n, status, wakeAt } = entry;
    if (isUnfinished(status)) return this.#effects.resume(entry);
    // An outcome that came with no pass under way has no place yet. Nor has one of format 1 after a crash.
    const isNews = typeof wakeAt === "number";
    if ((isNews || status === "done" || status === "failed") && !this.#placed.has(n)) this.#place(n);
    if (isNews) this.passes.options.journal.setStatus(seq, status);
  }

  #resumeDecided(): void {
    const decided = this.#effects.takeDecided();
    if (decided.length > 0) this.#beforeDecisionMs += Math.max(0, this.#clock.spent - this.extraMs);
    for (const entry of decided) this.#resume(entry);
  }

  /** Gives an outcome, or with 0 the next timer, its place in the order of delivery. */
  #place(n: number): void {
    const { db, journal } = this.passes.options;
    const place = { seq: n, at: this.passes.now, elapsed: this.elapsed };
    journal.addDelivery(this.options.parent, this.#deliveries.length, place);
    db.afterCommit(() => this.#deliveries.push(place));
  }

  #deliver(place: Place): Delivery {
    const entry = this.#entries[place.seq - 1];
    if (entry && place.seq > this.#issued) throw this.#diverged(entry, "was not made again");
    if (!entry && ++this.#timers > LIMITS.executionTimers)
      throw limit(`An execution's timers fire at most ${LIMITS.executionTimers} times.`);
    if (this.#clock.isLive) this.passes.checkBytes();
    this.#delivered++;
    return { place, reply: entry && this.passes.options.journal.reply(entry.seq) };
  }

  async #next({ wakeAt: timerAt = Infinity }: Report, isCurrent: () => boolean): Promise<Delivery | undefined> {
    const { passes } = this;
    const effects = this.#effects;
    const clock = this.#clock;
    const { limitMs, parent } = this.options;
    const what = parent === TOP ? "An execution" : "A durable call";
    const tooLong = (): WhittleError =>
      limit(`${what} runs for at most ${limitMs} ms between pauses. To wait longer, sleep.`);
    if (this.#delivered >= this.#toReplay) this.#goLive();
    const since = Date.now();
    while (isCurrent()) {
      if (clock.isLive) this.#resumeDecided();
      // A durable call's timers stand still while it has a request that waits for a person, or that request would time out
      // as others are sent. They do so only for a while, since a request that hangs must still time out.
      const isHeld = parent !== TOP && effects.isAsking && Date.now() - since < passes.options.callMs;
      clock.hold(isHeld);
      const untilTimer = timerAt - clock.elapsed;
      const untilLimit = limitMs + this.extraMs - clock.spent;
      const place = this.#deliveries[this.#delivered];
      if (!place) effects.resumeDue();
      const isIdle = !place && effects.running === 0;
      const untilWake = place ? 0 : effects.nextWake - passes.now;
      if (isIdle && effects.isWaiting && passes.isPreview && untilWake < Infinity) {
        passes.skippedMs += untilWake;
        continue;
      }
      // Timers stand still during a pause, so one never stands in for a person's answer.
      if (isIdle && effects.isWaiting && !passes.mayLinger(untilWake)) this.pause = "waiting";
      else if (isIdle && parent !== TOP && passes.isParking) this.pause = "parked";
      if (this.pause) return undefined;
      if (isIdle && !effects.isWaiting) {
        if (timerAt === Infinity) throw limit("The code waits for a promise that can never settle.");
        if (untilTimer > untilLimit) throw tooLong();
      }
      if (untilLimit <= 0) throw tooLong();
      if (place) return this.#deliver(place);
      if (untilTimer <= 0) this.#place(0);
      else if (isIdle && passes.isPreview) this.#skip(untilTimer);
      else await this.#sleep(Math.min(isHeld ? Infinity : untilTimer, untilLimit, untilWake, RECHECK_MS));
    }
    return undefined;
  }

  #skip(ms: number): void {
    this.#clock.skip(Math.ceil(ms));
    this.passes.skippedMs += Math.ceil(ms);
  }

  /** Until the time is up, an effect has ended or the run has stopped. */
  async #sleep(ms: number): Promise<void> {
    const timer = setTimeout(() => this.#notify(), Math.ceil(ms));
    await this.#wake.promise;
    clearTimeout(timer);
  }
}
