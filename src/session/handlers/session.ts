import type { Cancellation } from "../../chat/cancel.ts";
import type { SessionContainer } from "../../contract/connectors/sandbox.ts";
import { WhittleError } from "../../contract/errors.ts";
import { streamOf } from "../../contract/stream.ts";
import type { ExecutionStore } from "../../executions/store.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Kernel } from "../../kernel/perform.ts";
import type { Runs } from "../../kernel/run.ts";
import type { HostConnectors } from "../../tools/host-connectors.ts";
import type { McpServers } from "../../tools/mcp/servers.ts";
import { type ExportDependencies, exportSession } from "../export.ts";
import type { HandlersOf } from "./handler.ts";

export interface SessionDependencies extends ExportDependencies {
  audit: AuditLog;
  runs: Runs;
  kernel: Kernel;
  executionStore: ExecutionStore;
  cancellation: Cancellation;
  mcp: McpServers;
  connectors: HostConnectors;
  container?: () => SessionContainer;
}

export function sessionHandlers(deps: SessionDependencies): HandlersOf<"session"> {
  const { session, audit, runs, kernel, executionStore, cancellation, tree, mcp, connectors, container } = deps;
  const checkExists = (): void => {
    if (audit.isEmpty) throw new WhittleError("not_found", `There is no session ${session}. GET /sessions lists them.`);
  };
  return {
    "session.export": (_, { caller }) => {
      checkExists();
      audit.append("session.exported", caller, {});
      return streamOf(async function* () {
        // The stream outlasts its request.
        const run = runs.start(caller);
        try {
          for await (const record of exportSession(deps, run)) yield `${JSON.stringify(record)}\n`;
        } finally {
          run.end();
        }
      });
    },
    "session.end": async () => {
      checkExists();
      const open = executionStore.open();
      runs.stopAll();
      await cancellation.turns(() => true);
      await Promise.all([
        ...open.map((id) => kernel.release(id)),
        ...open.map((id) => connectors.tell(id, "cancelled")),
        tree.contents.emptyBucket(),
        mcp.endSessions(),
        container?.().destroy(),
      ]);
    },
  };
}
