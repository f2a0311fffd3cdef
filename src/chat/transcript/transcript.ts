// The transcript's operations.
import type { UIMessage } from "ai";
import { LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { Message } from "../../contract/operations/transcript.ts";
import type { Actor } from "../../contract/roles.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Database } from "../../storage/database.ts";
import { isoTime, newId } from "../../storage/ids.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../../storage/page.ts";
import type { MediaMover } from "./media.ts";
import { MAIN, type Messages, type Node, textOf } from "./messages.ts";
import type { Window, Windows } from "./window.ts";

export interface TranscriptParts {
  db: Database;
  audit: AuditLog;
  messages: Messages;
  windows: Windows;
  media: MediaMover;
  summarize(window: Window): Promise<string>;
  /** Whether a turn is running or queued. */
  isBusy(): boolean;
  /** Runs in a compaction's transaction. */
  onCompacted(): void;
}

export function partsOf(content: Input<"messages.append">["content"]): UIMessage["parts"] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

export class Transcript {
  constructor(private readonly parts: TranscriptParts) {}

  async append({ role, content, parentId }: Input<"messages.append">, by: Actor): Promise<Message> {
    const { db, audit, messages, media } = this.parts;
    this.#checkIdle();
    const parent =
      parentId === undefined ? messages.leaf(MAIN) : parentId === null ? undefined : messages.get(parentId);
    const node = db.transaction(() => {
      const id = newId("msg");
      audit.append("message.appended", by, { messageId: id, role });
      return messages.append(MAIN, { id, role, parts: partsOf(content) }, parent);
    });
    if (node.media > 0) await media.moveOld();
    return this.#view(node);
  }

  list(request: Input<"messages.list">, conversation = MAIN): Page<Message> {
    const { messages, windows } = this.parts;
    const leaf = request.leafId ? messages.get(request.leafId) : messages.leaf(conversation);
    const cut = request.compacted ? undefined : windows.cutAbove(leaf, true);
    const size = pageSize(request, 100);
    const after = numericCursor(request);
    const newest = request.order === "newest";
    const low = Math.max(cut?.seq ?? 0, newest ? 0 : (after ?? 0) + 1);
    const high = newest && after !== undefined ? after - 1 : Infinity;
    const seqs: number[] = [];
    for (const [first, last] of newest ? messages.runs(leaf) : [...messages.runs(leaf)].reverse()) {
      const from = Math.max(first, low);
      const to = Math.min(last, high);
      for (let n = 0; n <= to - from && seqs.length <= size; n++) seqs.push(newest ? to - n : from + n);
      if (seqs.length > size) break;
    }
    return fillPage(seqs, size, (seq): Message => {
      const node = messages.at(seq)!;
      if (seq !== cut?.seq) return this.#view(node);
      const { summary: text } = cut;
      return {
        id: node.id,
        role: "system",
        content: text,
        parts: [{ type: "text", text }],
        parentId: null,
        createdAt: isoTime(node.createdAt),
        summary: true,
      };
    });
  }

  tree(request: PageRequest): Output<"messages.tree"> {
    const { messages } = this.parts;
    const size = pageSize(request);
    const seqs = messages.after(MAIN, numericCursor(request) ?? 0, size + 1).map(({ seq }) => seq);
    const { items, next } = fillPage(seqs, size, (seq) => {
      const node = messages.at(seq)!;
      const { parts: _, content, ...message } = this.#view(node);
      return {
        ...message,
        content: content.slice(0, 200).toWellFormed(),
        children: messages.children(node).map(({ id }) => id),
      };
    });
    return { tree: items, leafId: messages.leaf(MAIN)?.id ?? null, next };
  }

  /** Every branch, in the order written. */
  *everything(conversation: string): Generator<Message> {
    const { messages } = this.parts;
    for (
      let nodes = messages.after(conversation, 0, 1000);
      nodes.length > 0;
      nodes = messages.after(conversation, nodes.at(-1)!.seq, 1000)
    )
      for (const node of nodes) yield this.#view(node);
  }

  search(request: Input<"messages.search">, conversation = MAIN): Page<Message> {
    const size = pageSize(request, 20);
    const offset = numericCursor(request) ?? 0;
    const nodes = this.parts.messages.search(conversation, request.query, offset, size + 1);
    return fillPage(
      nodes.map((_, index) => offset + index + 1),
      size,
      (place) => this.#view(nodes[place - offset - 1]!),
    );
  }

  /** With no message, the next one starts a new tree. Nothing is deleted. */
  branch(messageId: string | undefined, by: Actor): void {
    const { db, audit, messages } = this.parts;
    this.#checkIdle();
    db.transaction(() => {
      messages.setLeaf(MAIN, messageId === undefined ? null : messages.get(messageId).seq);
      audit.append("transcript.forked", by, { messageId });
    });
  }

  import({ from, first, messages: copied }: Input<"messages.import">, by: Actor): void {
    const { db, audit, messages } = this.parts;
    if (first && audit.head().seq > 0)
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
    });
  }

  async compact(
    { upToMessageId, summary: given }: Input<"messages.compact">,
    by: Actor,
  ): Promise<Output<"messages.compact">> {
    const { db, audit, messages, windows } = this.parts;
    this.#checkIdle();
    const node = upToMessageId ? messages.get(upToMessageId) : messages.leaf(MAIN);
    if (!node) throw new WhittleError("conflict", "There are no messages to compact yet.");
    const summary = (given ?? (await this.parts.summarize(windows.of(node))))
      .slice(0, LIMITS.summaryCharacters)
      .toWellFormed();
    db.transaction(() => {
      windows.compact(node, summary);
      this.parts.onCompacted();
      audit.append("transcript.compacted", by, { messageId: node.id }, { summary });
    });
    return { summary, upToMessageId: node.id };
  }

  /** A turn writes on from where it began, so a change meanwhile would be lost to it. */
  #checkIdle(): void {
    if (this.parts.isBusy())
      throw new WhittleError(
        "conflict",
        "A turn is running. Wait for it with GET /chat, or stop it with POST /chat/cancel.",
      );
  }

  #view(node: Node): Message {
    const { messages } = this.parts;
    const { id, role, parts } = messages.read(node);
    return {
      id,
      role,
      content: textOf({ parts }),
      parts,
      parentId: messages.at(node.parent)?.id ?? null,
      createdAt: isoTime(node.createdAt),
    };
  }
}
