// Runs the hooks of the session's extensions, in the order of their names. A hook is an effect like a tool's call. What
// it answers can add words or block a call, and can allow nothing.
import type { Hook } from "../../capabilities/schema.ts";
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import type { HookAnswer } from "../contract/hooks.ts";
import type { AuditLog } from "./audit/log.ts";
import type { Effect } from "./effect.ts";
import type { Kernel } from "./perform.ts";
import type { Run } from "./run.ts";

export interface HookIndex {
  /** The live extensions that have this hook, by name. */
  withHook(hook: Hook): string[];
}

type Answer<Name extends Hook> = { extension: string } & ({ value: HookAnswer<Name> } | { failure: string });

/** The chat asks the hooks about the model's own calls. These are the calls that its code and its jobs make. */
export function isSeenByHooks({ caller, depth }: Run, { name }: Effect): boolean {
  return (caller.inChat === "later" || (caller.inChat === true && depth > 0)) && name.startsWith("tools.");
}

/** Never rejects: a hook's failure is its answer. */
export async function runHooks<Name extends Hook>(
  kernel: Kernel,
  index: HookIndex,
  run: Run,
  hook: Name,
  event: object,
): Promise<Answer<Name>[]> {
  // What a hook does is not the model's doing, so no hook sees it and a sub-agent's list of tools does not bind it.
  const options = { caller: { ...run.caller, inChat: undefined, tools: undefined }, depth: Math.min(run.depth, 1) };
  const answers: Answer<Name>[] = [];
  for (const extension of index.withHook(hook)) {
    if (run.isStopped || !index.withHook(hook).includes(extension)) continue;
    try {
      const effect = { name: `hook.${hook}`, args: { extension, event } };
      const { value } = await run.within(options, (own) => kernel.perform(own, effect));
      answers.push({ extension, value: value as HookAnswer<Name> });
    } catch (error) {
      answers.push({ extension, failure: toErrorBody(error).message });
    }
  }
  return answers;
}

/** Throws if a hook blocks the call, or fails. A run that has stopped is left for its own check to refuse. */
export async function askBeforeToolCall(
  kernel: Kernel,
  index: HookIndex,
  audit: AuditLog,
  run: Run,
  call: { tool: string; input: unknown },
): Promise<void> {
  for (const answer of await runHooks(kernel, index, run, "beforeToolCall", call)) {
    const why = "failure" in answer ? `its check failed: ${answer.failure}` : answer.value?.block;
    if (why === undefined || run.isStopped) continue;
    const reason = `The extension ${answer.extension} blocked ${call.tool}: ${why}`;
    const data = { call: call.tool.slice(0, 100), extension: answer.extension, code: "denied" };
    audit.append("call.denied", run.caller, data, { reason });
    throw new WhittleError("denied", reason);
  }
}
