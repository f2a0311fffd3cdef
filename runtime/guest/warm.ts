// A warm run: the real clock, and each effect sent to the host as it is issued.
import { WhittleError } from "../../capabilities/errors.ts";
import { decode, encode, isAlwaysText } from "./codec.ts";
import { describeError, unwrap } from "./errors.ts";
import { resume } from "./meter.ts";
import type { Budget, Exchange, Outcome } from "./protocol.ts";
import { type Channel, Run, within } from "./run.ts";
import { clearTimers, realSetTimeout } from "./timers.ts";
import { sayIdle } from "./trace.ts";

/** `work` gives the result as JSON. */
export async function runWarm(
  budget: Budget,
  exchange: Exchange,
  trace: string | undefined,
  work: (run: Run) => Promise<string>,
): Promise<Outcome> {
  const channel: Channel = {
    async issue(call, given, site): Promise<unknown> {
      const isText = isAlwaysText(call);
      const args = isText ? encode(call, given, "input") : given;
      const delivery = await exchange({ issued: [{ call, args }], state: "waiting" });
      resume(run);
      const value = unwrap(delivery!.reply!, site);
      return isText ? decode(call, value as string) : value;
    },
  };
  const run = new Run(budget, channel, trace);
  const tooSlow = `The call was stopped after ${budget.wallMs} ms. Look for a promise that never settles.`;
  run.timers.add(realSetTimeout(() => run.stop(new WhittleError("limit_exceeded", tooSlow)), budget.wallMs));
  resume(run);
  try {
    const value = await Promise.race([run.stopped, within(run, () => work(run))]);
    if (run.exhausted) throw run.exhausted;
    return { ok: true, value, logs: run.logs };
  } catch (error) {
    return { ok: false, error: describeError(run.exhausted ?? error), logs: run.logs };
  } finally {
    run.ended = true;
    clearTimers(run);
    sayIdle(trace);
  }
}
