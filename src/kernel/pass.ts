// The host's side of one pass of a durable run (runtime/guest/durable.ts has the replay invariant). The guest is given
// the journal's deliveries in order. An outcome takes the next place among them as it is recorded, and a timer when the
// guest has heard them all. A crash can take back only deliveries that nothing has come of: reads since the last commit.
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { decode, encode } from "../../runtime/guest/codec.ts";
import type { Delivery, Exchange, Issued, Place, Report } from "../../runtime/guest/protocol.ts";
import { nestsDeeperThan } from "../../runtime/json/depth.ts";
import { checkFitsCloudflare } from "../../runtime/json/size.ts";
import type { GuestHost } from "../../runtime/sandbox/sandboxes.ts";
import { toWhittleError, WhittleError } from "../contract/errors.ts";
import type { Log } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";
import { sha256 } from "../storage/ids.ts";
import { Pace } from "../storage/pace.ts";
import type { Impact, PerformOptions } from "./attempt.ts";
import type { NeedsApproval } from "./checks.ts";
import type { Outcome } from "./effect.ts";
import type { Journal, JournalEntry } from "./journal.ts";
import type { Kernel } from "./perform.ts";
import { type Run, stopped } from "./run.ts";

export interface PassOptions {
  db: Database;
  kernel: Kernel;
  run: Run;
  journal: Journal;
  /** The deliveries, and the running time, of the passes before. */
  deliveries: Place[];
  elapsed: number;
  /** The pending effects that a person has been asked about. A crash can come between the two. */
  asked: ReadonlySet<number | undefined>;
  limitMs: number;
  isOnCloudflare: boolean;
  lineOf(stack: string): number | undefined;
}

const REPLAY_DIFFERS =
  "Something that differs from run to run fed it, such as a generated key. Wrap that in codemode.step(name, () => ...).";

const limit = (message: string): WhittleError => new WhittleError("limit_exceeded", message);
const diverged = (what: string): WhittleError =>
  new WhittleError("replay_diverged", `After the pause, ${what}. ${REPLAY_DIFFERS}`);

/** A step's value is allowed to differ in a replay: that is what a step is for. */
function fingerprintOf({ call, inStep }: Issued, args: string): string {
  return sha256(inStep || call === "codemode.step" ? call : `${call} ${args}`);
}

export class Pass implements GuestHost {
  /** The effects that need a person, and have no approval yet. */
  readonly asking: (NeedsApproval & { seq: number })[] = [];
  /** Why the host ended the pass, if it did for a reason of its own. */
  failure: WhittleError | undefined;

  readonly #recorded: JournalEntry[];
  readonly #deliveries: Place[];
  readonly #toReplay: number;
  readonly #placed: Set<number>;
  /** Of every effect so far, in this pass or an earlier one. */
  readonly #fingerprints: { call: string; fingerprint: string }[];
  /** How many effects the guest had issued when it was last started again. Those are under way already. */
  #issuedBefore = 0;
  #restarts = 0;
  #running = 0;
  #issued = 0;
  #delivered = 0;
  #timers = 0;
  #bytes: number;
  #liveSince: number | undefined;
  #wake = Promise.withResolvers<void>();

  constructor(private readonly options: PassOptions) {
    this.#recorded = options.journal.entries();
    this.#fingerprints = [...this.#recorded];
    this.#deliveries = [...options.deliveries];
    this.#toReplay = options.deliveries.length;
    this.#placed = new Set(options.deliveries.map(({ seq }) => seq));
    this.#bytes = this.#recorded.reduce((sum, { size }) => sum + size, 0);
    options.run.signal.addEventListener("abort", () => this.#notify());
  }

  get awaitsPerson(): boolean {
    return this.asking.length > 0 || this.options.asked.size > 0;
  }

  get elapsed(): number {
    return this.options.elapsed + (this.#liveSince === undefined ? 0 : Math.max(0, Date.now() - this.#liveSince));
  }

  get restart(): GuestHost["restart"] {
    return this.#issued === 0 ? "harmless" : "replay";
  }

  /** The guest is given the same deliveries again, and the effects that it has issued go on meanwhile. */
  rewind(): void {
    if (this.#liveSince !== undefined) this.#issuedBefore = Math.max(this.#issuedBefore, this.#issued);
    this.#issued = this.#delivered = this.#timers = 0;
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

  /** For code that has returned: effects that it did not await still count. */
  async finish(wentWell: boolean): Promise<void> {
    if (wentWell) this.#goLive();
    while (this.#running > 0) await this.#wake.promise;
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
    const { journal } = this.options;
    const { call } = issued;
    const args = String(issued.args);
    const seq = ++this.#issued;
    const fingerprint = fingerprintOf(issued, args);
    const known = this.#fingerprints[seq - 1];
    if (known) {
      if (known.fingerprint !== fingerprint) throw diverged(`call ${seq} (${known.call}) came out differently`);
      const recorded = this.#recorded[seq - 1];
      if (recorded && this.#liveSince !== undefined && seq > this.#issuedBefore) this.#resume(recorded);
      return;
    }
    if (seq > LIMITS.executionCalls || call.length > 200 || nestsDeeperThan(args, LIMITS.jsonDepth + 2))
      throw limit(`Call ${seq} is past the limits of an execution.`);
    // Bytes come as base64.
    if (this.options.isOnCloudflare) checkFitsCloudflare(args.length * 0.74);
    this.#count(args.length);
    const decoded = decode(call, args);
    journal.add(seq, call, fingerprint, args);
    this.#fingerprints.push({ call, fingerprint });
    this.#start(seq, call, decoded, { stack: issued.stack });
  }

  #count(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > LIMITS.journalBytes)
      throw limit(
        `An execution's calls carry at most ${formatBytes(LIMITS.journalBytes)} in all. Move the work into a tool.`,
      );
  }

  /** The replay has caught up: now, and not before, what was approved may run. */
  #goLive(): void {
    if (this.#liveSince !== undefined || this.options.run.isStopped) return;
    this.#liveSince = Date.now();
    for (const entry of this.#recorded.slice(0, this.#issued)) this.#resume(entry);
  }

  #resume(entry: JournalEntry): void {
    const { journal, asked } = this.options;
    const { seq, call, status } = entry;
    // Format 1 stored deliveries only at a pause, so after a crash it has outcomes with no place.
    if ((status === "done" || status === "failed") && !this.#placed.has(seq)) this.#place(seq);
    if (status === "approved" || status === "again" || (status === "pending" && !asked.has(seq)))
      this.#start(seq, call, decode(call, journal.args(seq)), { approved: journal.start(entry) });
  }

  #start(seq: number, call: string, args: unknown, more: Pick<PerformOptions, "approved"> & { stack?: string }): void {
    const { db, kernel, journal, run } = this.options;
    let isSettled = false;
    const onOutcome = (outcome: Outcome, impact: Impact): void => {
      this.#settle(seq, call, outcome, impact);
      db.afterCommit(() => (isSettled = true));
    };
    const perform = async (): Promise<void> => {
      try {
        const options = { callId: `${run.executionId}.${seq}`, canPause: true, approved: more.approved, onOutcome };
        const { needsApproval } = await kernel.perform(run, { name: call, args }, options);
        if (!needsApproval) return;
        journal.ask(seq, needsApproval.subject.digest, this.options.lineOf(more.stack ?? ""));
        this.asking.push({ seq, ...needsApproval });
      } catch (error) {
        if (isSettled) return;
        if (run.isStopped) journal.setStatus(seq, "rejected");
        else db.transaction(() => onOutcome({ ok: false, error: toWhittleError(error) }, "none"));
      }
    };
    this.#running++;
    void perform()
      .catch((error: unknown) => this.#abort(error))
      .finally(() => {
        this.#running--;
        this.#notify();
      });
  }

  #settle(seq: number, call: string, outcome: Outcome, impact: Impact): void {
    const { journal, run } = this.options;
    if (outcome.ok) {
      const result = encode(call, outcome.value, "result");
      this.#bytes += result.length;
      journal.settle(seq, result, { logs: outcome.logs }, impact);
    } else {
      const { code, message, details } = outcome.error;
      const { stack, logs } = (details ?? {}) as { stack?: string; logs?: Log[] };
      journal.settle(seq, undefined, { error: { code, message, stack }, logs }, impact);
    }
    if (!run.isStopped) this.#place(seq);
  }

  /** Gives an outcome, or with 0 the next timer, its place in the order of delivery. */
  #place(seq: number): void {
    const { db, journal } = this.options;
    const place = { seq, at: Date.now(), elapsed: this.elapsed };
    journal.addDelivery(this.#deliveries.length, place);
    db.afterCommit(() => this.#deliveries.push(place));
  }

  #deliver(place: Place): Delivery {
    if (place.seq > this.#issued) throw diverged(`call ${place.seq} was not made again`);
    if (place.seq === 0 && ++this.#timers > LIMITS.executionTimers)
      throw limit(`An execution's timers fire at most ${LIMITS.executionTimers} times.`);
    this.#delivered++;
    return { place, reply: place.seq === 0 ? undefined : this.options.journal.reply(place.seq) };
  }

  async #next({ wakeAt = Infinity }: Report, isCurrent: () => boolean): Promise<Delivery | undefined> {
    const { limitMs } = this.options;
    const deadline = this.options.elapsed + limitMs;
    const tooLong = (): WhittleError => limit(`An execution runs for at most ${limitMs} ms between pauses.`);
    if (this.#delivered >= this.#toReplay) this.#goLive();
    while (isCurrent()) {
      const { elapsed } = this;
      const place = this.#deliveries[this.#delivered];
      if (!place && this.#running === 0) {
        // Timers stand still during a pause, so one never stands in for a person's answer.
        if (this.awaitsPerson) return undefined;
        if (wakeAt === Infinity) throw limit("The code waits for a promise that can never settle.");
        if (wakeAt > deadline) throw tooLong();
      }
      if (elapsed >= deadline) throw tooLong();
      if (place) {
        if (this.#liveSince !== undefined) this.#count(0);
        return this.#deliver(place);
      }
      if (elapsed >= wakeAt) this.#place(0);
      else await this.#sleep(Math.min(wakeAt, deadline) - elapsed);
    }
    return undefined;
  }

  /** Until the time is up, an effect has ended or the run has stopped. */
  async #sleep(ms: number): Promise<void> {
    const timer = setTimeout(() => this.#notify(), Math.ceil(ms));
    await this.#wake.promise;
    clearTimeout(timer);
  }
}
