// Tool calls of a conversation that paused. Once a call's outcome is in, it takes the place of the paused output and
// the wait is deleted, in the transaction that queues the turn which goes on. So that happens exactly once.
import { isToolUIPart, type ToolUIPart, type UIMessage } from "ai";
import { isFailure, type ModelResult, modelText } from "../contract/model-result.ts";
import type { Caller } from "../contract/roles.ts";
import { clip } from "./toolbox/results.ts";
import type { Database } from "../storage/database.ts";
import type { Messages } from "./transcript/messages.ts";
import type { Windows } from "./transcript/window.ts";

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

/** Marked, so that a client tool's output is never read as one of ours. */
export const asOutput = (result: ModelResult): ModelResult => ({ ...result, whittle: true });

export class Waits {
  constructor(
    private readonly db: Database,
    private readonly messages: Messages,
    private readonly windows: Windows,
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
    const { seq } = messages.find(messageId)!;
    return messages.runs(messages.leaf(conversation)).some(([first, last]) => first <= seq && seq <= last);
  }

  all(conversation?: string): Wait[] {
    return this.db
      .all<Omit<Wait, "caller"> & { caller: string }>(
        "SELECT conversation, message_id AS messageId, tool_call_id AS toolCallId, target, caller, told FROM waits WHERE conversation = ifnull(?, conversation) ORDER BY seq",
        conversation,
      )
      .map((row) => ({ ...row, caller: JSON.parse(row.caller) as Caller }));
  }

  /** Call within a transaction. Gives what the model is to be told: the outcome too, if it cannot see the call any more. */
  settle({ conversation, messageId, toolCallId, target }: Wait, outcome: ModelResult): string {
    const { messages } = this;
    this.db.run("DELETE FROM waits WHERE message_id = ? AND tool_call_id = ?", messageId, toolCallId);
    const node = messages.find(messageId)!;
    const settled = isFailure(outcome)
      ? { state: "output-error", errorText: modelText(outcome), output: undefined }
      : { state: "output-available", output: asOutput(outcome), errorText: undefined };
    const parts = messages
      .read(node)
      .parts.map((part) => (isToolUIPart(part) && part.toolCallId === toolCallId ? { ...part, ...settled } : part));
    const call = parts
      .filter(isToolUIPart as (part: object) => part is ToolUIPart)
      .find((part) => part.toolCallId === toolCallId);
    messages.update(node, parts as UIMessage["parts"]);
    return this.windows.of(messages.leaf(conversation)).nodes.some(({ seq }) => seq === node.seq)
      ? `The call ${toolCallId} waits no longer. Its result above is now its outcome. Go on from there.`
      : `An earlier call, ${call?.type.replace("tool-", "") ?? target}(${clip(JSON.stringify(call?.input ?? {}), 500)}), waits no longer. Its outcome is: ${outcome.status}.\n${modelText(outcome)}`;
  }
}
