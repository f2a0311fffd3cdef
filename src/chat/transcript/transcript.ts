// Changes to the transcript that no turn makes.
import type { UIMessage } from "ai";
import { LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { Message } from "../../contract/operations/transcript.ts";
import type { Actor, Caller } from "../../contract/roles.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Database } from "../../storage/database.ts";
import type { Events } from "../../kernel/events.ts";
import type { Run } from "../../kernel/run.ts";
import { newId } from "../../storage/ids.ts";
import type { ContextBlocks } from "../context-blocks.ts";
import type { Model } from "../provider/model.ts";
import { addUsage } from "../provider/usage.ts";
import type { Turns } from "../turns.ts";
import type { MediaMover } from "./media.ts";
import { MAIN, type Messages } from "./messages.ts";
import type { TranscriptReader } from "./reader.ts";
import { summarize, transcriptOf } from "./summary.ts";
import type { Windows } from "./window.ts";

export interface TranscriptDependencies {
  db: Database;
  audit: AuditLog;
  events: Events;
  messages: Messages;
  windows: Windows;
  reader: TranscriptReader;
  media: MediaMover;
  turns: Turns;
  blocks: ContextBlocks;
  model: Model;
}

export function partsOf(content: Input<"messages.append">["content"]): UIMessage["parts"] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

export class Transcript {
  constructor(private readonly deps: TranscriptDependencies) {}

  async append({ role, content, parentId }: Input<"messages.append">, by: Caller): Promise<Message> {
    const { db, audit, events, messages, media } = this.deps;
    this.#checkIdle();
    const parent =
      parentId === undefined ? messages.leaf(MAIN) : parentId === null ? undefined : messages.get(parentId);
    const node = db.transaction(() => {
      const id = newId("msg");
      audit.append("message.appended", by, { messageId: id, role });
      events.emit("transcriptChanged", undefined);
      return messages.append(MAIN, { id, role, parts: partsOf(content) }, parent);
    });
    if (node.media > 0) await media.moveOld(by);
    return this.deps.reader.view(node);
  }

  /** With no message, the next one starts a new tree. Nothing is deleted. */
  branch(messageId: string | undefined, by: Actor): void {
    const { db, audit, events, messages } = this.deps;
    this.#checkIdle();
    db.transaction(() => {
      messages.setLeaf(MAIN, messageId === undefined ? null : messages.get(messageId).seq);
      audit.append("transcript.forked", by, { messageId });
      events.emit("transcriptChanged", undefined);
    });
  }

  import({ from, first, messages: copied }: Input<"messages.import">, by: Actor): void {
    const { db, audit, events, messages } = this.deps;
    if (first && !audit.isEmpty)
      throw new WhittleError("conflict", "The target session already exists. Name a new one.");
    db.transaction(() => {
      for (const { id, role, parts, createdAt } of copied)
        messages.append(
          MAIN,
          { id, role, parts: parts as UIMessage["parts"] },
          messages.leaf(MAIN),
          Date.parse(createdAt),
        );
      audit.append("transcript.copied", by, { from, messages: copied.length });
      events.emit("transcriptChanged", undefined);
    });
  }

  async compact(
    { upToMessageId, summary: given }: Input<"messages.compact">,
    run: Run,
  ): Promise<Output<"messages.compact">> {
    const { db, audit, events, messages, windows, model, blocks } = this.deps;
    this.#checkIdle();
    const node = upToMessageId ? messages.get(upToMessageId) : messages.leaf(MAIN);
    if (!node) throw new WhittleError("conflict", "There are no messages to compact yet.");
    const window = windows.of(node);
    const written =
      given === undefined
        ? await summarize(model, transcriptOf(messages, window.cut?.summary, windows.pieces(window)), run.signal)
        : undefined;
    const summary = (given ?? written!.summary).slice(0, LIMITS.summaryCharacters).toWellFormed();
    const usage = written && addUsage(undefined, written.usage);
    run.checkLive();
    db.transaction(() => {
      windows.cut({ seq: node.seq, keptFrom: null, summary }, true);
      blocks.outdateSnapshots();
      audit.append("transcript.compacted", run.caller, { messageId: node.id, ...usage }, { summary });
      events.emit("transcriptChanged", undefined);
    });
    return { summary, upToMessageId: node.id };
  }

  /** A turn writes on from where it began, so a change meanwhile would be lost to it. */
  #checkIdle(): void {
    if (this.deps.turns.open(MAIN).length > 0)
      throw new WhittleError(
        "conflict",
        "A turn is running. Wait for it with GET /chat, or stop it with POST /chat/cancel.",
      );
  }
}
