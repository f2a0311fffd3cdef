// The operations that are one effect.
import { toWhittleError, WhittleError } from "../../contract/errors.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { Executor } from "../../executions/executor.ts";
import type { ExecutionViews } from "../../executions/views.ts";
import type { Effect } from "../../kernel/effect.ts";
import type { Kernel } from "../../kernel/perform.ts";
import type { Run } from "../../kernel/run.ts";
import type { ToolDirectory } from "../../tools/directory.ts";
import type { Access } from "../access.ts";
import { type HandlersOf, named } from "./handler.ts";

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

  return {
    "tools.list": (page, { caller }) => named("tools", tools.list(page, caller)),
    "tools.call": async (input, run) => {
      if (run.caller.role !== "caller") return call(input, run);
      access.authorizeTool(input.tool, run.caller);
      await tools.refresh(input.tool);
      tools.checkExists(input.tool, run.caller);
      // A caller gets what a tool returns or says, and nothing of its insides.
      const answer = await call(input, run).catch((thrown: unknown) => {
        const { code, message, details } = toWhittleError(thrown);
        throw new WhittleError(code, message, details && { ...details, stack: undefined, logs: undefined });
      });
      return answer.status === "completed" ? { ...answer, logs: [] } : answer;
    },
    // A command is never durable.
    "shell.run": (args, run) => asExecution({ name: "shell.run", args }, run) as Promise<Output<"shell.run">>,
    "files.get": async (args, run) =>
      (await kernel.perform(run, { name: "files.get", args })).value as Output<"files.get">,
    "files.put": async (args, run) => void (await kernel.perform(run, { name: "files.put", args })),
    "files.delete": async (args, run) => void (await kernel.perform(run, { name: "files.delete", args })),
  };
}
