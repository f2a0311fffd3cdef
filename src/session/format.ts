// The storage format of a session. A released step is never edited: a change is a new step, with a test that opens
// a data folder from before it.
import { PAGE_TABLES } from "../connectors/cdp/connector.ts";
import { MCP_TABLES } from "../connectors/mcp/servers.ts";
import { WhittleError } from "../contract/errors.ts";
import { AGENT_TABLES } from "../features/agents/agents.ts";
import { APPROVAL_TABLES } from "../features/approvals/queue.ts";
import { AUDIT_TABLES } from "../features/audit/log.ts";
import { PROMPT_TABLES } from "../features/chat/prompts.ts";
import { TURN_TABLES } from "../features/chat/turns.ts";
import { WAIT_TABLES } from "../features/chat/waits.ts";
import { CONTEXT_TABLES } from "../features/context/blocks.ts";
import { WEBHOOK_TABLES } from "../features/events/webhook.ts";
import { JOURNAL_TABLES } from "../features/executions/journal.ts";
import { EXECUTION_TABLES } from "../features/executions/records.ts";
import { SNIPPET_TABLES } from "../features/executions/snippets.ts";
import { UNDO_TABLES } from "../features/executions/undo.ts";
import { EXTENSION_TABLES } from "../features/extensions/catalog.ts";
import { DRAFT_TABLES } from "../features/extensions/drafts.ts";
import { FIBER_TABLES } from "../features/fibers/store.ts";
import { KV_TABLES } from "../features/kv/kv.ts";
import { OVERFLOW_TABLES } from "../features/model/overflow.ts";
import { BUNDLE_TABLES } from "../features/packages/bundles.ts";
import { POLICY_TABLES } from "../features/policy/gate.ts";
import { SECRET_TABLES } from "../features/secrets/secrets.ts";
import { CHUNK_TABLES, type Database } from "../features/storage/database.ts";
import { TOKEN_TABLES } from "../features/tokens/tokens.ts";
import { MESSAGE_TABLES } from "../features/transcript/messages.ts";
import { WINDOW_TABLES } from "../features/transcript/window.ts";
import { WORKSPACE_TABLES } from "../features/workspace/tree.ts";
import { IDEMPOTENCY_TABLES } from "./idempotency.ts";
import { LISTING_TABLES } from "./listing.ts";

export const SESSION_FORMAT: string[][] = [
  [
    ...[CHUNK_TABLES, AUDIT_TABLES, TOKEN_TABLES, POLICY_TABLES, SECRET_TABLES, KV_TABLES, WORKSPACE_TABLES],
    ...[APPROVAL_TABLES, EXTENSION_TABLES, IDEMPOTENCY_TABLES, LISTING_TABLES],
    ...[EXECUTION_TABLES, JOURNAL_TABLES, UNDO_TABLES, SNIPPET_TABLES, PAGE_TABLES, WEBHOOK_TABLES],
    ...[DRAFT_TABLES, BUNDLE_TABLES, FIBER_TABLES, AGENT_TABLES, MCP_TABLES, OVERFLOW_TABLES],
    ...[MESSAGE_TABLES, WINDOW_TABLES, CONTEXT_TABLES, PROMPT_TABLES, TURN_TABLES, WAIT_TABLES],
  ],
];

/** Brings a database to the last of `steps`; step n makes format n. Refuses one that a later release wrote. */
export function migrate(db: Database, steps: string[][]): void {
  db.run("CREATE TABLE IF NOT EXISTS storage_format (version INTEGER PRIMARY KEY)");
  const found = db.value<number>("SELECT max(version) FROM storage_format") ?? 0;
  if (found > steps.length) {
    throw new WhittleError(
      "not_configured",
      `This data is in storage format ${found}, and this release reads up to ${steps.length}. Upgrade Whittle.`,
    );
  }
  for (const [index, step] of [...steps.entries()].slice(found)) {
    db.transaction(() => {
      for (const sql of step) db.run(sql);
      db.run("INSERT INTO storage_format VALUES (?)", index + 1);
    });
  }
}
