import { Command } from "commander";
import { version } from "../../package.json";
import { addAgents } from "./commands/agents.ts";
import { addApis } from "./commands/apis.ts";
import { addApprovals } from "./commands/approvals.ts";
import { addAudit } from "./commands/audit.ts";
import { addBackup } from "./commands/backup.ts";
import { addConductor } from "./commands/conductor.ts";
import { addExecutions } from "./commands/executions.ts";
import { addExtensions } from "./commands/extensions.ts";
import { addInit } from "./commands/init.ts";
import { addKeys } from "./commands/keys.ts";
import { addFibers } from "./commands/fibers.ts";
import { addFiles } from "./commands/files.ts";
import { addLibrary } from "./commands/library.ts";
import { addLogs } from "./commands/logs.ts";
import { addMcp } from "./commands/mcp.ts";
import { addMcpServers } from "./commands/mcp-servers.ts";
import { addPolicy } from "./commands/policy.ts";
import { addRun } from "./commands/run.ts";
import { addSecrets } from "./commands/secrets.ts";
import { addServe } from "./commands/serve.ts";
import { addSessions } from "./commands/sessions.ts";
import { addShell } from "./commands/shell.ts";
import { addTemplates } from "./commands/templates.ts";
import { addTest } from "./commands/test.ts";
import { addTokens } from "./commands/tokens.ts";
import { addTriggers } from "./commands/triggers.ts";
import { addUsage } from "./commands/usage.ts";
import { addWebhook } from "./commands/webhook.ts";

export const program = new Command("whittle")
  .description("TypeScript in; a checked, sandboxed, audited tool out.")
  .version(version)
  .exitOverride()
  .addHelpText(
    "after",
    "\nExample:\n  whittle init counter && whittle deploy counter\n\nExit codes: 0 done, 1 refused or failed, 2 wrong usage, 3 not finished (it waits for a person, sleeps or still runs), 4 no server or no valid key.",
  );
for (const add of [
  addServe,
  addInit,
  addExtensions,
  addTest,
  addRun,
  addLogs,
  addExecutions,
  addFiles,
  addShell,
  addFibers,
  addTriggers,
  addApis,
  addMcpServers,
  addAgents,
  addLibrary,
  addSessions,
  addTemplates,
  addUsage,
  addConductor,
  addApprovals,
  addPolicy,
  addWebhook,
  addSecrets,
  addTokens,
  addKeys,
  addAudit,
  addBackup,
  addMcp,
])
  add(program);
