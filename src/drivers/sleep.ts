// `ctx.sleep` and `codemode.sleep`. The kernel does the waiting.
import * as z from "zod";
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import { parseInput } from "../contract/parse.ts";
import type { Driver, PreparedEffect, RunView } from "../kernel/effect.ts";

const Args = z.object({
  ms: z
    .number()
    .max(LIMITS.sleepMs, `a sleep is at most ${LIMITS.sleepMs / 86_400_000} days. Sleep in a loop, or use a fiber`),
});

export function prepareSleep(args: unknown, run: RunView): PreparedEffect {
  const { ms } = parseInput(Args, args, "sleep: ");
  if (!run.isDurable && !run.grant.standsForDurable)
    throw new WhittleError(
      "invalid_input",
      "ctx.sleep needs a durable call. Tag this tool, and each tool that calls it, @durable. For a short wait, use setTimeout.",
    );
  // A time that has passed, as in sleep(due - Date.now()), is no wait. Nor does an example wait.
  return { class: "read", delayMs: run.grant.scratch ? 0 : Math.max(0, Math.ceil(ms)), perform: async () => ({}) };
}

export const sleepDriver: Driver = { prepare: (_, args, run) => prepareSleep(args, run) };
