// One pass of a durable run.
//
// The replay invariant: the code hears of the outside only through deliveries, one at a time, and runs until it can
// do nothing more before it gets the next. So its effects are a function of its seed and of the deliveries so far, and
// the host resumes it after a pause or a crash by delivering the same things in the same order.
import { WhittleError } from "../../capabilities/errors.ts";
import { LIMITS } from "../../capabilities/limits.ts";
import { decode, encode } from "./codec.ts";
import { Clock, seedRandomness } from "./determinism.ts";
import { describeError, unwrap } from "./errors.ts";
import { resume } from "./meter.ts";
import type { Budget, Exchange, Issued, Outcome, ReplayStart, Reply, Report } from "./protocol.ts";
import { type Channel, Run } from "./run.ts";

const realSetTimeout = setTimeout.bind(globalThis);
/** A timer fires only once every microtask, and all stream work that needs no I/O, is done. */
const untilIdle = (): Promise<void> => new Promise((resolve) => realSetTimeout(() => resolve(), 0));

const EFFECTS = {
  script: { most: LIMITS.executionCalls, what: "An execution" },
  tool: { most: LIMITS.durableEffects, what: "A durable call" },
};

export class DurableChannel implements Channel {
  readonly isDurable = true;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  readonly #outlasting = new Set<number>();
  readonly unsent: (Issued & { args: string })[] = [];
  #drawn: string[] | undefined;
  #draws = 0;

  /** How many effects it has issued. */
  count = 0;
  /** How many steps are under way. */
  steps = 0;

  constructor(
    private readonly kind: "script" | "tool",
    private readonly drawnBefore: string[],
  ) {}

  /** A script waits for the calls that it did not await. A tool's end with it, as does any sleep. */
  get hasWorkLeft(): boolean {
    return this.#outlasting.size > 0;
  }

  async issue(call: string, given: unknown, site: Error, abandons?: number): Promise<unknown> {
    const args = encode(call, given, "input");
    const { most, what } = EFFECTS[this.kind];
    if (++this.count > most) throw new WhittleError("limit_exceeded", `${what} makes at most ${most} calls.`);
    this.unsent.push({ call, args, stack: site.stack, inStep: this.steps > 0, drawn: this.#drawn, abandons });
    this.#drawn = undefined;
    if (this.kind === "script" && call !== "codemode.sleep") this.#outlasting.add(this.count);
    const reply = await new Promise<Reply>((resolve) => this.#waiting.set(this.count, resolve));
    return decode(call, unwrap(reply, site) as string);
  }

  /** For a value that no seed can fix: the first pass keeps it with its next effect, and a replay gets that one. */
  draw(fresh: string): string {
    const kept = this.drawnBefore[this.#draws++];
    if (kept === undefined) (this.#drawn ??= []).push(fresh);
    return kept ?? fresh;
  }

  /** As many effects as one report can carry. */
  takeBatch(): Issued[] {
    let size = 0;
    const over = this.unsent.findIndex(({ args }) => (size += args.length) > LIMITS.crossingBytes / 4);
    return this.unsent.splice(0, over === -1 ? Infinity : Math.max(1, over));
  }

  settle(seq: number, reply: Reply): void {
    this.#waiting.get(seq)?.(reply);
    this.#waiting.delete(seq);
    this.#outlasting.delete(seq);
  }
}

function stateOf(channel: DurableChannel, end: Reply<string> | undefined): Report["state"] {
  if (channel.unsent.length > 0) return "issuing";
  return !end || (end.ok && channel.hasWorkLeft) ? "waiting" : "finished";
}

/** It replaces the isolate's clock and randomness, so it needs one of its own. `work` gives the result as JSON. */
export async function runDurable(
  kind: "script" | "tool",
  budget: Budget,
  replay: ReplayStart,
  exchange: Exchange,
  trace: string | undefined,
  work: (channel: DurableChannel) => Promise<string>,
): Promise<Outcome> {
  const channel = new DurableChannel(kind, replay.drawn);
  const run = new Run(budget, channel, trace);
  const clock = new Clock(replay.startedAt);
  clock.install();
  seedRandomness(replay.seed);
  resume(run);

  let end: Reply<string> | undefined;
  const fail = (error: unknown): void => {
    end ??= { ok: false, error: describeError(run.exhausted ?? error) };
  };
  run.stopped.catch(fail);
  work(channel).then((value) => (end ??= { ok: true, value }), fail);

  for (;;) {
    await untilIdle();
    // Code that ran out of budget was cut off at no fixed point, so what it issued last must have no effect.
    if (run.exhausted) return { ok: false, error: describeError(run.exhausted), logs: run.logs, cpuMs: run.cpuMs };
    const issued = channel.takeBatch();
    const state = stateOf(channel, end);
    const hasNews = state !== "finished" || issued.length > 0;
    const delivery = hasNews ? await exchange({ issued, state, wakeAt: clock.wakeAt }) : undefined;
    if (state === "issuing") continue;
    if (!delivery?.place) return { ...(end ?? { ok: true, value: "null" }), logs: run.logs, cpuMs: run.cpuMs };
    clock.now = delivery.place.at;
    clock.elapsed = delivery.place.elapsed;
    // A tool may run for long, so its budget is for the code between two effects.
    if (kind === "tool" && delivery.reply) run.cpuSpentMs = 0;
    resume(run);
    try {
      if (delivery.reply) channel.settle(delivery.place.seq, delivery.reply);
      else clock.fireNext();
    } catch (error) {
      fail(error);
    }
  }
}
