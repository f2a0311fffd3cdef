// A warm run: the real clock, and each effect sent to the host as it is issued.
import { WhittleError } from "../../capabilities/errors.ts";
import { decode, encode, isAlwaysText } from "./codec.ts";
import { describeError, unwrap } from "./errors.ts";
import { labelOf } from "./fetch.ts";
import { resume } from "./meter.ts";
import type { Budget, Exchange, FetchRequest, Outcome } from "./protocol.ts";
import { type Channel, Run, within } from "./run.ts";
import { clearTimers, realSetTimeout } from "./timers.ts";
import { sayIdle } from "./trace.ts";

function tooSlow({ budget, waits, timers }: Run, requests: number): string {
  const stopped = `The call was stopped after ${budget.wallMs} ms`;
  const longer = "To run for longer, tag the tool @durable.";
  const [wait] = waits;
  const made = requests > 1 ? ` It had made ${requests} requests.` : "";
  if (wait) {
    const cure = wait.what.startsWith("ctx.")
      ? longer
      : `To give up sooner, give fetch a \`signal: AbortSignal.timeout(ms)\`. ${longer}`;
    return `${stopped}, when it had waited ${Date.now() - wait.since} ms for ${wait.what}.${made} ${cure}`;
  }
  // One of the timers is that of this limit.
  if (timers.size > 1)
    return `${stopped}, while it waited for a timer, or for a promise that never settles.${made} ${longer} It can then use ctx.sleep.`;
  return `${stopped}. Look for a promise that never settles.`;
}

/** `work` gives the result as JSON. */
export async function runWarm(
  budget: Budget,
  exchange: Exchange,
  trace: string | undefined,
  work: (run: Run) => Promise<string>,
): Promise<Outcome> {
  let requests = 0;
  const channel: Channel = {
    async issue(call, given, site): Promise<unknown> {
      const isText = isAlwaysText(call);
      const args = isText ? encode(call, given, "input") : given;
      const what = call === "fetch" ? `the answer to ${labelOf(given as FetchRequest)}` : `ctx.${call}`;
      if (call === "fetch") requests++;
      const delivery = await run.waitFor(what, exchange({ issued: [{ call, args }], state: "waiting" }));
      resume(run);
      const value = unwrap(delivery!.reply!, site);
      return isText ? decode(call, value as string) : value;
    },
  };
  const run = new Run(budget, channel, trace);
  const giveUp = (): void => run.stop(new WhittleError("limit_exceeded", tooSlow(run, requests)));
  run.timers.add(realSetTimeout(giveUp, budget.wallMs));
  resume(run);
  try {
    const value = await Promise.race([run.stopped, within(run, () => work(run))]);
    if (run.exhausted) throw run.exhausted;
    return { ok: true, value, logs: run.logs, cpuMs: run.cpuMs };
  } catch (error) {
    return { ok: false, error: describeError(run.exhausted ?? error), logs: run.logs, cpuMs: run.cpuMs };
  } finally {
    run.ended = true;
    clearTimers(run);
    sayIdle(trace);
  }
}
