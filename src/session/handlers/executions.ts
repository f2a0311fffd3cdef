import { WhittleError } from "../../contract/errors.ts";
import type { ScriptCompiler } from "../../executions/compiler.ts";
import type { Executor } from "../../executions/executor.ts";
import type { Executions } from "../../executions/lifecycle.ts";
import type { Previews } from "../../executions/previews.ts";
import type { Rollbacks } from "../../executions/rollback.ts";
import type { ExecutionViews } from "../../executions/views.ts";
import type { Snippets } from "../../tools/snippets.ts";
import { type HandlersOf, named } from "./handler.ts";

export function executionHandlers(
  executor: Executor,
  executions: Executions,
  views: ExecutionViews,
  rollbacks: Rollbacks,
  previews: Previews,
): HandlersOf<"executions"> {
  return {
    "executions.start": async ({ code, dryRun }, run) => {
      const script = await executor.compile(code, run);
      if (dryRun) return { preview: await previews.dryRun(script, run) };
      return { execution: views.of(await executor.startScript(script, run), run.caller) };
    },
    "executions.preview": async ({ id }, run) => ({ preview: await previews.ofExecution(id, run) }),
    "executions.list": (request, { caller }) => named("executions", views.list(request, caller)),
    "executions.get": ({ id }, { caller }) => ({ execution: views.of(id, caller) }),
    "executions.call": ({ id, seq }) => ({ call: views.call(id, seq) }),
    "executions.cancel": ({ id }, { caller }) => {
      executions.cancel(id, caller);
      return { execution: views.of(id, caller) };
    },
    "executions.rollback": async ({ id }, run) => {
      await rollbacks.rollBack(id, run);
      return { execution: views.of(id, run.caller) };
    },
    "executions.blame": ({ id, reason }) => executions.blame(id, reason),
  };
}

export function snippetHandlers(
  snippets: Snippets,
  compiler: ScriptCompiler,
  executions: ExecutionViews,
): HandlersOf<"snippets"> {
  return {
    "snippets.save": async ({ executionId, code: given, ...snippet }, run) => {
      const sent = executionId === undefined ? given : executions.of(executionId, run.caller).code;
      if (sent === undefined || (executionId !== undefined && given !== undefined))
        throw new WhittleError(
          "invalid_input",
          "Send either `code`, or the `executionId` of an execution that has code.",
        );
      const { code } = await compiler.compile(sent);
      run.checkLive();
      return { snippet: snippets.save({ ...snippet, code }, run.caller) };
    },
    "snippets.list": (page) => named("snippets", snippets.list(page)),
    "snippets.delete": ({ name }, { caller }) => snippets.delete(name, caller),
  };
}
