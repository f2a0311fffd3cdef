// The host's side of a warm run: each report is one effect, which is performed at once. Nothing that the sandbox says
// about itself is believed.
import { LIMITS } from "../../capabilities/limits.ts";
import { isAlwaysText } from "../../runtime/guest/codec.ts";
import type { Exchange, Issued } from "../../runtime/guest/protocol.ts";
import { nestsDeeperThan } from "../../runtime/json/depth.ts";
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import type { Kernel } from "./perform.ts";
import type { Run } from "./run.ts";

const EXAMPLES_NOTE = " Examples run with a scratch kv and workspace and no other capability, whatever is declared.";

export function warmExchange(kernel: Kernel, run: Run): Exchange {
  let uses = 0;

  async function perform({ call, args }: Issued): Promise<unknown> {
    const name = String(call).slice(0, 120);
    // An update is two effects, and one use of `ctx`.
    if (name !== "kv.update" && ++uses > LIMITS.hostCalls)
      throw new WhittleError("limit_exceeded", `One call uses ctx at most ${LIMITS.hostCalls} times.`);
    if (!isAlwaysText(name)) return (await kernel.perform(run, { name, args })).value;
    if (typeof args !== "string" || nestsDeeperThan(args, LIMITS.jsonDepth))
      throw new WhittleError("invalid_input", "A tool's input must be JSON.");
    return JSON.stringify((await kernel.perform(run, { name, args: JSON.parse(args) })).value);
  }

  return async ({ issued }) => {
    try {
      return { reply: { ok: true, value: await perform(issued[0]!) } };
    } catch (error) {
      const { code, message } = toErrorBody(error);
      const note = code === "denied" && run.grant.scratch ? EXAMPLES_NOTE : "";
      return { reply: { ok: false, error: { code, message: message + note } } };
    }
  };
}
