// Tool calls of a conversation that paused. Once a call's outcome is in, it takes the place of the paused output and
// the wait is deleted, in the transaction that queues the turn which goes on. So that happens exactly once.
import { isToolUIPart } from "ai";
import type { ModelResult } from "../contract/model-result.ts";
import type { Caller } from "../contract/roles.ts";
import type { Database } from "../storage/database.ts";
import { resultOf, withResult } from "./loop/answer.ts";
import type { Messages } from "./transcript/messages.ts";
import type { PausedCalls } from "./transcript/paused-calls.ts";

export interface Wait {
  conversation: string;
  messageId: string;
  toolCallId: string;
  /** The approval, execution or sub-agent that it waits for. */
  target: string;
  caller: Caller;
  /** The model has had the outcome from whittle_status, so it needs no turn. */
  told?: number;
}

export class Waits {
  constructor(
    private readonly db: Database,
    private readonly messages: Messages,
    private readonly paused: PausedCalls,
  ) {}

  add({ conversation, messageId, toolCallId, target, caller }: Wait): void {
    this.db.run(
      "INSERT INTO waits VALUES (NULL, ?, ?, ?, ?, ?, 0)",
      conversation,
      messageId,
      toolCallId,
      target,
      JSON.stringify(caller),
    );
  }

  markTold(conversation: string, target: string): void {
    this.db.run("UPDATE waits SET told = 1 WHERE conversation = ? AND target = ?", conversation, target);
  }

  isOnActiveBranch({ conversation, messageId }: Wait): boolean {
    const { messages } = this;
    return messages.isOnBranch(messages.find(messageId)!.seq, messages.leaf(conversation));
  }

  all(conversation?: string): Wait[] {
    return this.db
      .all<Omit<Wait, "caller"> & { caller: string }>(
        "SELECT conversation, message_id AS messageId, tool_call_id AS toolCallId, target, caller, told FROM waits WHERE conversation = ifnull(?, conversation) ORDER BY seq",
        conversation,
      )
      .map((row) => ({ ...row, caller: JSON.parse(row.caller) as Caller }));
  }

  /** Call within a transaction. */
  settle({ messageId, toolCallId, target, told }: Wait, outcome: ModelResult): void {
    const { db, messages, paused } = this;
    db.run("DELETE FROM waits WHERE message_id = ? AND tool_call_id = ? AND target = ?", messageId, toolCallId, target);
    const node = messages.find(messageId)!;
    const { parts } = messages.read(node);
    // Up to format 4, calls of one message could share an id, and then the latest output too.
    const alike = parts.filter(isToolUIPart).filter((part) => part.toolCallId === toolCallId);
    const call =
      alike.find((part) => (Object(part.output) as ModelResult).id === target) ??
      alike.find((part) => (Object(part.output) as ModelResult).status === "paused") ??
      alike.at(-1)!;
    paused.keep(node, parts.indexOf(call), call, !!told);
    messages.update(node, withResult(parts, call, resultOf(outcome)));
  }
}
