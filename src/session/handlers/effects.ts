// The operations that are one effect.
import { WhittleError } from "../../contract/errors.ts";
import { answerForCaller, errorForCaller } from "../../contract/for-caller.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { Executor } from "../../executions/executor.ts";
import type { ExecutionViews } from "../../executions/views.ts";
import type { Effect } from "../../kernel/effect.ts";
import type { Kernel } from "../../kernel/perform.ts";
import type { Run } from "../../kernel/run.ts";
import type { ToolDirectory } from "../../tools/directory.ts";
import type { Access } from "../access.ts";
import { type HandlersOf, named } from "./handler.ts";

/** An execution that fails with one of these passes it on to its direct call. Any other becomes `tool_failed`. */
const OWN_CODES = [
  "limit_exceeded",
  "quota_exceeded",
  "denied",
  "replay_diverged",
  "outcome_unknown",
  "suspended",
] as const;

export function effectHandlers(
  kernel: Kernel,
  tools: ToolDirectory,
  executor: Executor,
  executions: ExecutionViews,
  access: Access,
): HandlersOf<"tools" | "shell" | "files"> {
  /** One call as an execution of its own, which can pause and be rolled back. */
  async function asExecution(effect: Effect, run: Run, isDurable = false): Promise<Output<"tools.call">> {
    const executionId = await executor.startCall(effect, run, { isDurable });
    const { status, approvals, wakeAt, error, result, logs } = executions.standing(executionId, run.caller);
    if (error) {
      run.checkLive();
      const { code, message, stack = message, cause } = error;
      const isUnknown = executions.isInDoubt(executionId);
      const details = { executionId, stack, logs, cause, outcome: isUnknown ? "unknown" : undefined };
      throw new WhittleError(OWN_CODES.find((each) => each === code) ?? "tool_failed", message, details);
    }
    const [approval] = approvals;
    if (approval) return { status: "paused", executionId, approval };
    if (wakeAt) return { status: "paused", executionId, wakeAt };
    return status === "running" ? { status, executionId } : { status: "completed", result, logs };
  }

  async function call({ tool, input }: Input<"tools.call">, run: Run): Promise<Output<"tools.call">> {
    const effect = { name: `tools.${tool}`, args: input };
    const { needsApproval, needsJournal, value, logs = [] } = await kernel.perform(run, effect, { canPause: true });
    return needsApproval || needsJournal
      ? asExecution(effect, run, needsJournal)
      : { status: "completed", result: value, logs };
  }

  async function callAsCaller(input: Input<"tools.call">, run: Run): Promise<Output<"tools.call">> {
    access.authorizeTool(input.tool, run.caller);
    await tools.refresh(input.tool);
    tools.checkExists(input.tool, run.caller);
    try {
      return answerForCaller(await call(input, run));
    } catch (thrown) {
      throw errorForCaller(thrown);
    }
  }

  return {
    "tools.list": (page, { caller }) => named("tools", tools.list(page, caller)),
    "tools.call": (input, run) => (run.caller.role === "caller" ? callAsCaller(input, run) : call(input, run)),
    // A command is never durable.
    "shell.run": (args, run) => asExecution({ name: "shell.run", args }, run) as Promise<Output<"shell.run">>,
    "files.get": async (args, run) =>
      (await kernel.perform(run, { name: "files.get", args })).value as Output<"files.get">,
    "files.put": async (args, run) => void (await kernel.perform(run, { name: "files.put", args })),
    "files.delete": async (args, run) => void (await kernel.perform(run, { name: "files.delete", args })),
  };
}
