// The host's side of one pass of an execution (see runtime/guest/script.ts for the replay invariant). It first replays
// the recorded deliveries, then runs calls side by side and delivers their outcomes as they come.
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { decode, encode } from "../../runtime/guest/codec.ts";
import type { Delivery, Exchange, Issued, Report } from "../../runtime/guest/protocol.ts";
import { nestsDeeperThan } from "../../runtime/json/depth.ts";
import { NoSlot } from "./slots.ts";
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import type { Log } from "../contract/shapes.ts";
import type { Gate } from "./policy.ts";
import { sha256 } from "../storage/ids.ts";
import type { CallScope, PreparedCall } from "./effect.ts";
import type { Entry, Journal } from "./journal.ts";
import type { Replay } from "../executions/store.ts";

export interface PassParts {
  journal: Journal;
  gate: Gate;
  replay: Replay;
  scope: Omit<CallScope, "callId"> & { executionId: string };
  limitMs: number;
  prepare(call: string, args: unknown): Promise<PreparedCall>;
  /** Whether a person has been asked about a call that is pending. A crash can come between the two. */
  wasAsked(seq: number): boolean;
  lineOf(stack: string): number | undefined;
}

/** A call that needs a person, and has no approval yet. */
export interface Asking {
  seq: number;
  prepared: PreparedCall;
  reason: string;
}

const REPLAY_DIFFERS =
  "Something that differs from run to run fed it, such as a generated key. Wrap that in codemode.step(name, () => ...).";

/** A step's value is allowed to differ in a replay: that is what a step is for. */
function fingerprintOf({ call, args, inStep }: Issued): string {
  return sha256(inStep || call === "codemode.step" ? call : `${call} ${args}`);
}

export class Pass {
  readonly asking: Asking[] = [];
  /** Why the host ended the pass, if it did for a reason of its own. */
  failure: WhittleError | undefined;

  readonly #recorded: Entry[];
  readonly #toReplay: number;
  /** Calls in flight, and those of them that are waiting for a sandbox slot. */
  readonly #running = new Set<Promise<void>>();
  #slotless = 0;
  /** Outcomes that the script has not heard yet, in the order in which they came. */
  readonly #ready: number[];
  #issued = 0;
  #delivered = 0;
  #timers = 0;
  #bytes: number;
  #liveSince: number | undefined;
  #stopped = false;
  #wake = Promise.withResolvers<void>();

  constructor(private readonly parts: PassParts) {
    const heard = new Set(parts.replay.deliveries.map(([seq]) => seq));
    this.#recorded = parts.journal.entries();
    this.#toReplay = parts.replay.deliveries.length;
    this.#ready = this.#recorded
      .filter(({ seq, status }) => (status === "done" || status === "failed") && !heard.has(seq))
      .map(({ seq }) => seq);
    this.#bytes = this.#recorded.reduce((sum, { size }) => sum + size, 0);
  }

  get awaitsPerson(): boolean {
    return this.asking.length > 0 || this.#recorded.some(({ status }) => status === "pending");
  }

  get elapsed(): number {
    return this.parts.replay.elapsed + (this.#liveSince === undefined ? 0 : Date.now() - this.#liveSince);
  }

  readonly exchange: Exchange = async (report) => {
    try {
      for (const issued of report.issued) await this.#issue(issued);
      return report.state === "waiting" ? await this.#next(report) : undefined;
    } catch (error) {
      const { code, message } = toErrorBody(error);
      this.failure ??= new WhittleError(code, message);
      return void this.stop();
    }
  };

  /** No call starts after this. Those in flight finish, and are recorded. */
  stop(): void {
    this.#stopped = true;
    this.#notify();
  }

  /** For a script that has returned: calls that it did not await still count. */
  async finish(wentWell: boolean): Promise<void> {
    if (wentWell) await this.#goLive();
    while (this.#running.size > 0) await this.#wake.promise;
    this.stop();
  }

  #notify(): void {
    this.#wake.resolve();
    this.#wake = Promise.withResolvers();
  }

  async #issue(issued: Issued): Promise<void> {
    if (this.#stopped) return;
    const { journal, gate } = this.parts;
    const { call, args, stack } = issued;
    const seq = ++this.#issued;
    const fingerprint = fingerprintOf(issued);
    const recorded = this.#recorded[seq - 1];
    if (recorded) {
      if (recorded.fingerprint === fingerprint)
        return this.#liveSince === undefined ? undefined : this.#release(recorded);
      throw new WhittleError(
        "replay_diverged",
        `After the pause, call ${seq} (${recorded.call}) came out differently. ${REPLAY_DIFFERS}`,
      );
    }
    if (seq > LIMITS.executionCalls || call.length > 200 || nestsDeeperThan(args, LIMITS.jsonDepth + 2)) {
      throw new WhittleError("limit_exceeded", `Call ${seq} is past the limits of an execution.`);
    }
    this.#count(args);
    const entry = { seq, call, fingerprint };
    let prepared: PreparedCall;
    try {
      prepared = await this.parts.prepare(call, decode(call, args));
    } catch (error) {
      journal.add({ ...entry, status: "running" }, JSON.stringify(JSON.parse(args)));
      return this.#fail(seq, error);
    }
    if (this.#stopped) return;
    const verdict = gate.verdict(prepared, this.parts.scope.caller);
    if (verdict.action !== "ask") {
      journal.add({ ...entry, status: "running" }, args);
      return this.#start(seq, prepared, false);
    }
    journal.add(
      { ...entry, status: "pending", digest: prepared.digest ?? "-", line: this.parts.lineOf(stack ?? "") },
      args,
    );
    this.asking.push({ seq, prepared, reason: verdict.reason });
  }

  #count(text: string): void {
    if ((this.#bytes += text.length) <= LIMITS.journalBytes) return;
    throw new WhittleError(
      "limit_exceeded",
      `An execution's calls carry at most ${formatBytes(LIMITS.journalBytes)} in all. Move the work into a tool.`,
    );
  }

  /** The replay has caught up: now, and not before, what was approved may run. */
  async #goLive(): Promise<void> {
    if (this.#liveSince !== undefined) return;
    this.#liveSince = Date.now();
    for (const entry of this.#recorded.slice(0, this.#issued)) await this.#release(entry);
  }

  async #release({ seq, call, digest, status }: Entry): Promise<void> {
    const isUnasked = status === "pending" && !this.parts.wasAsked(seq);
    if (status !== "approved" && status !== "again" && !isUnasked) return;
    const { journal } = this.parts;
    try {
      const prepared = await this.parts.prepare(call, decode(call, journal.args(seq)));
      if (this.#stopped) return;
      if (isUnasked) return void this.asking.push({ seq, prepared, reason: `${call} needs a person.` });
      // Only a call that waited for a person was recorded with a digest.
      const wasApproved = status === "approved" || !!digest;
      if (wasApproved && (prepared.digest ?? "-") !== digest)
        throw new WhittleError(
          "version_conflict",
          `${call} was replaced after this call was asked for, so it did not run.`,
        );
      journal.setStatus(seq, "running");
      this.#start(seq, prepared, wasApproved);
    } catch (error) {
      this.#fail(seq, error);
    }
  }

  #start(seq: number, prepared: PreparedCall, approved: boolean): void {
    const { journal, scope } = this.parts;
    const onDone = (value: unknown, logs?: Log[]): void => {
      const result = encode(prepared.call, value, "result");
      this.#bytes += result.length;
      journal.settle(seq, result, { logs });
    };
    const attempt = async (): Promise<void> => {
      try {
        await prepared.run({ ...scope, callId: `${scope.executionId}.${seq}`, approved, onDone });
        this.#ready.push(seq);
      } catch (error) {
        // Waiting for a sibling that holds a slot cannot deadlock: that one never waits for a slot itself.
        if (!(error instanceof NoSlot) || this.#running.size - this.#slotless <= 1 || this.#stopped)
          return this.#fail(seq, error);
        this.#slotless++;
        await this.#wake.promise;
        this.#slotless--;
        return attempt();
      }
    };
    const running: Promise<void> = attempt()
      .catch((error) => void (this.failure ??= new WhittleError("internal", toErrorBody(error).message)))
      .finally(() => {
        this.#running.delete(running);
        this.#notify();
      });
    this.#running.add(running);
  }

  #fail(seq: number, error: unknown): void {
    const { code, message, details } = toErrorBody(error);
    const { stack, logs } = (details ?? {}) as { stack?: string; logs?: Log[] };
    this.parts.journal.settle(seq, undefined, { error: { code, message, stack }, logs });
    this.#ready.push(seq);
  }

  #deliver([seq, at, elapsed]: [number, number, number]): Delivery {
    this.#delivered++;
    if (seq === 0 && ++this.#timers > LIMITS.executionTimers) {
      throw new WhittleError("limit_exceeded", `An execution's timers fire at most ${LIMITS.executionTimers} times.`);
    }
    return { seq, at, elapsed, reply: seq === 0 ? undefined : this.parts.journal.reply(seq) };
  }

  async #next({ wakeAt }: Report): Promise<Delivery | undefined> {
    const { replay, limitMs } = this.parts;
    if (this.#stopped) return undefined;
    if (this.#delivered < this.#toReplay) {
      const recorded = replay.deliveries[this.#delivered]!;
      if (recorded[0] > this.#issued)
        throw new WhittleError(
          "replay_diverged",
          `After the pause, call ${recorded[0]} was not made again. ${REPLAY_DIFFERS}`,
        );
      return this.#deliver(recorded);
    }
    await this.#goLive();
    const deadline = replay.elapsed + limitMs;
    for (;;) {
      if (this.#stopped || this.failure) return undefined;
      const { elapsed } = this;
      // After a crash, outcomes are known of calls that the script has yet to issue again.
      const next = this.#ready.findIndex((seq) => seq <= this.#issued);
      const idle = this.#running.size === 0 && next === -1;
      // Timers stand still during a pause, so one never stands in for a person's answer.
      if (idle && this.awaitsPerson) return undefined;
      if (idle && wakeAt === undefined)
        throw new WhittleError("limit_exceeded", "The code waits for a promise that can never settle.");
      if (elapsed >= deadline || (idle && wakeAt! > deadline)) {
        throw new WhittleError("limit_exceeded", `An execution runs for at most ${limitMs} ms between pauses.`);
      }
      const seq = next !== -1 ? this.#ready.splice(next, 1)[0] : elapsed >= (wakeAt ?? Infinity) ? 0 : undefined;
      if (seq !== undefined) {
        this.#count("");
        replay.deliveries.push([seq, Date.now(), elapsed]);
        return this.#deliver(replay.deliveries.at(-1)!);
      }
      const timer = setTimeout(() => this.#notify(), Math.ceil(Math.min(wakeAt ?? Infinity, deadline) - elapsed));
      await this.#wake.promise;
      clearTimeout(timer);
    }
  }
}
