import { unwrap, WhittleError } from "./errors.ts";
import { resume } from "./meter.ts";
import type { Capability } from "./protocol.ts";
import { currentRun } from "./run.ts";

/** Asks the host to use a capability for the current call. The host decides; nothing here is a check. */
export async function askHost(
  capability: Capability,
  method: string,
  args: unknown,
  site = new Error(),
): Promise<unknown> {
  const run = currentRun();
  if (!run?.host || run.ended) throw new WhittleError("denied", "The call has ended. Await all work before returning.");
  if (run.exhausted) throw run.exhausted;
  const reply = await run.host(capability, method, args);
  resume(run);
  return unwrap(reply, site);
}
