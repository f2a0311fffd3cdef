// The operations that are one effect.
import { WhittleError } from "../../contract/errors.ts";
import type { Output } from "../../contract/operations.ts";
import type { Executor } from "../../executions/executor.ts";
import type { ExecutionViews } from "../../executions/views.ts";
import type { Effect } from "../../kernel/effect.ts";
import type { Kernel } from "../../kernel/perform.ts";
import type { Run } from "../../kernel/run.ts";
import type { ToolDirectory } from "../../tools/directory.ts";
import { type HandlersOf, named } from "./handler.ts";

export function effectHandlers(
  kernel: Kernel,
  tools: ToolDirectory,
  executor: Executor,
  executions: ExecutionViews,
): HandlersOf<"tools" | "shell" | "files"> {
  /** One call as an execution of its own, which can pause and be rolled back. */
  async function asExecution(effect: Effect, run: Run): Promise<Output<"tools.call">> {
    const { id, approvals, error, result, logs } = executions.of(await executor.startCall(effect, run), run.caller);
    if (error) {
      run.checkLive();
      throw new WhittleError(
        error.code === "limit_exceeded" || error.code === "denied" ? error.code : "tool_failed",
        error.message,
      );
    }
    const [approval] = approvals;
    return approval ? { status: "paused", executionId: id, approval } : { status: "completed", result, logs };
  }

  return {
    "tools.list": (page) => named("tools", tools.list(page)),
    "tools.call": async ({ tool, input }, run) => {
      const effect = { name: `tools.${tool}`, args: input };
      const { needsApproval, value, logs = [] } = await kernel.perform(run, effect, { canPause: true });
      return needsApproval ? asExecution(effect, run) : { status: "completed", result: value, logs };
    },
    "shell.run": (args, run) => asExecution({ name: "shell.run", args }, run),
    "files.get": async (args, run) =>
      (await kernel.perform(run, { name: "files.get", args })).value as Output<"files.get">,
    "files.put": async (args, run) => void (await kernel.perform(run, { name: "files.put", args })),
    "files.delete": async (args, run) => void (await kernel.perform(run, { name: "files.delete", args })),
  };
}
