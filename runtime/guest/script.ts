// The main module of an execution's sandbox, for one pass.
//
// The replay invariant: the script hears of the outside only through deliveries, one at a time, and runs until it can
// do nothing more before it gets the next. So its calls are a function of its seed and of the deliveries so far, and
// the host resumes it after a pause by delivering the same things in the same order.
import { WorkerEntrypoint } from "cloudflare:workers";
import { LIMITS } from "../../capabilities/limits.ts";
import { decode, encode } from "./codec.ts";
import { Clock, seedRandomness } from "./determinism.ts";
import { describeError, unwrap, WhittleError } from "./errors.ts";
import { captureConsole, replaceGlobals } from "./globals.ts";
import { toJson } from "./json.ts";
import { resume, traceAs } from "./meter.ts";
import { methods } from "./methods.ts";
import { Modules } from "./modules.ts";
import {
  type Exchange,
  type GuestEnv,
  type Issued,
  type Outcome,
  type PassRequest,
  type Reply,
  SCRIPT,
  type ScriptApi,
  snippetFile,
} from "./protocol.ts";
import { Run } from "./run.ts";

const realSetTimeout = setTimeout.bind(globalThis);
/** A timer fires only once every microtask, and all stream work that needs no I/O, is done. */
const untilIdle = (): Promise<void> => new Promise((resolve) => realSetTimeout(() => resolve(), 0));

Error.stackTraceLimit = 30;
captureConsole();

/** So that what `Promise.allSettled` gives can be returned. */
function errorsAsData(value: unknown): unknown {
  return value instanceof Error
    ? { name: value.name, message: value.message, code: (value as { code?: unknown }).code }
    : value;
}

class Calls {
  readonly #waiting = new Map<number, (reply: Reply<string>) => void>();
  readonly unsent: Issued[] = [];
  #count = 0;

  /** How many steps are under way. */
  steps = 0;

  get areOutstanding(): boolean {
    return this.#waiting.size > 0;
  }

  async issue(call: string, input: unknown): Promise<unknown> {
    const site = new Error();
    const args = encode(call, input ?? {}, "input");
    if (++this.#count > LIMITS.executionCalls)
      throw new WhittleError("limit_exceeded", `An execution makes at most ${LIMITS.executionCalls} calls.`);
    this.unsent.push({ call, args, stack: site.stack, inStep: this.steps > 0 });
    const reply = await new Promise<Reply<string>>((resolve) => this.#waiting.set(this.#count, resolve));
    return decode(call, unwrap(reply, site) as string);
  }

  /** As many calls as one message can carry. */
  takeBatch(): Issued[] {
    let size = 0;
    const over = this.unsent.findIndex(({ args }) => (size += args.length) > LIMITS.crossingBytes / 4);
    return this.unsent.splice(0, over === -1 ? Infinity : Math.max(1, over));
  }

  settle(seq: number, reply: Reply<string>): void {
    this.#waiting.get(seq)?.(reply);
    this.#waiting.delete(seq);
  }
}

export default class Script extends WorkerEntrypoint<GuestEnv> implements ScriptApi {
  async pass(request: PassRequest, exchange: Exchange): Promise<Outcome> {
    const run = new Run(request.budget);
    const clock = new Clock(request.startedAt);
    const calls = new Calls();
    clock.install();
    seedRandomness(request.seed);
    const evaluate = this.#installConnectors(request.connectors, calls);
    traceAs(this.env.trace);
    resume(run);

    let end: Reply<string> | undefined;
    const fail = (error: unknown): void => void (end ??= { ok: false, error: describeError(run.exhausted ?? error) });
    run.stopped.catch(fail);
    evaluate(SCRIPT, request.input)
      .then(
        (result) =>
          void (end ??= { ok: true, value: toJson(result, "result", "invalid_result", { replace: errorsAsData }) }),
      )
      .catch(fail);

    for (;;) {
      await untilIdle();
      // Code that ran out of budget was cut off at no fixed point, so what it issued last must have no effect.
      if (run.exhausted) return { ok: false, error: describeError(run.exhausted), logs: run.logs };
      const issued = calls.takeBatch();
      // Work that the script did not await goes on, for as long as it is waiting for a call.
      const state =
        calls.unsent.length > 0 ? "issuing" : end && !(end.ok && calls.areOutstanding) ? "finished" : "waiting";
      const delivery =
        (state !== "finished" || issued.length > 0) && (await exchange({ issued, state, wakeAt: clock.wakeAt }));
      if (state === "issuing") continue;
      if (!delivery) return { ...(end ?? { ok: true, value: "null" }), logs: run.logs };
      [clock.now, clock.elapsed] = [delivery.at, delivery.elapsed];
      resume(run);
      try {
        if (delivery.reply) calls.settle(delivery.seq, delivery.reply);
        else clock.fireNext();
      } catch (error) {
        fail(error);
      }
    }
  }

  #installConnectors(names: string[], calls: Calls): (file: string, input: unknown) => Promise<unknown> {
    const { modules: table } = this.env;
    const modules = new Modules(table);
    const evaluate = async (file: string, input: unknown): Promise<unknown> => {
      const result = await modules.evaluate(file);
      return typeof result === "function" ? (result as (input: unknown) => unknown)(input) : result;
    };
    const codemode = {
      search: (query: string) => calls.issue("codemode.search", { query }),
      describe: (target: string) => calls.issue("codemode.describe", { target }),
      // The work runs in a replay too, since its own calls and timers are part of the record. Its first value is kept.
      async step(name: string, work: () => unknown): Promise<unknown> {
        calls.steps++;
        const value: unknown = await Promise.try(work).finally(() => calls.steps--);
        return calls.issue("codemode.step", { name, value });
      },
      async run(name: string, input?: unknown): Promise<unknown> {
        if (Object.hasOwn(table, snippetFile(name))) return evaluate(snippetFile(name), input);
        throw new WhittleError("not_found", `There is no snippet "${name}". codemode.search finds the saved ones.`);
      },
    };
    const connectors = names.map((name): [string, object] => [
      name,
      methods((method, args) => calls.issue(`${name}.${method}`, args)),
    ]);
    replaceGlobals({ ...Object.fromEntries(connectors), codemode, fetch: undefined });
    return evaluate;
  }
}
