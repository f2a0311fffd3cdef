// The transcript, as the API shows it.
import { getToolName, isToolUIPart, type UIMessage } from "ai";
import type { Input, Output } from "../../contract/operations.ts";
import type { Message } from "../../contract/operations/transcript.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../../storage/page.ts";
import { isoTime } from "../../storage/time.ts";
import { delegateId } from "../agents/store.ts";
import { isNoteToModel, MAIN, type Messages, type Node, textOf } from "./messages.ts";
import type { Windows } from "./window.ts";

export class TranscriptReader {
  constructor(
    private readonly messages: Messages,
    private readonly windows: Windows,
  ) {}

  list(request: Input<"messages.list">, conversation = MAIN): Page<Message> {
    const { messages, windows } = this;
    const leaf = this.#leafOf(request, conversation);
    const cut = request.compacted ? undefined : windows.cutAbove(leaf, true);
    const size = pageSize(request, 100);
    const after = numericCursor(request);
    const newest = request.order === "newest";
    const low = Math.max(cut?.seq ?? 0, newest ? 0 : (after ?? 0) + 1);
    const high = newest && after !== undefined ? after - 1 : Infinity;
    const seqs: number[] = [];
    for (const [first, last] of newest ? messages.ranges(leaf) : [...messages.ranges(leaf)].reverse()) {
      const from = Math.max(first, low);
      const to = Math.min(last, high);
      for (let n = 0; n <= to - from && seqs.length <= size; n++) seqs.push(newest ? to - n : from + n);
      if (seqs.length > size) break;
    }
    return fillPage(seqs, size, (seq): Message => {
      const node = messages.at(seq)!;
      if (seq !== cut?.seq) return this.#inBranch(node);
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
    const { messages } = this;
    const size = pageSize(request);
    const seqs = messages.after(MAIN, numericCursor(request) ?? 0, size + 1).map(({ seq }) => seq);
    const { items, next } = fillPage(seqs, size, (seq) => {
      const node = messages.at(seq)!;
      const { parts: _, content, ...message } = this.view(node);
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
    const { messages } = this;
    for (
      let nodes = messages.after(conversation, 0, 1000);
      nodes.length > 0;
      nodes = messages.after(conversation, nodes.at(-1)!.seq, 1000)
    )
      for (const node of nodes) yield this.view(node);
  }

  search(request: Input<"messages.search">, conversation = MAIN): Page<Message> {
    const size = pageSize(request, 20);
    const offset = numericCursor(request) ?? 0;
    const nodes = this.messages.search(conversation, request.query, offset, size + 1);
    return fillPage(
      nodes.map((_, index) => offset + index + 1),
      size,
      (place) => this.view(nodes[place - offset - 1]!),
    );
  }

  view(node: Node): Message {
    const { messages } = this;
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

  #leafOf({ leafId, through }: Input<"messages.list">, conversation: string): Node | undefined {
    const { messages } = this;
    if (leafId) return messages.get(leafId);
    const active = messages.leaf(conversation);
    const node = through ? messages.get(through) : undefined;
    return !node || messages.isOnBranch(node.seq, active) ? active : messages.newestBelow(node);
  }

  /** With what leads away from it: to other branches, and to the work of its calls. */
  #inBranch(node: Node): Message {
    const message = this.view(node);
    const siblings = this.messages.siblingIds(node);
    const waitedFor = this.messages.waitedFor(node);
    const links = (message.parts as UIMessage["parts"]).flatMap((part, index) => {
      if (!isToolUIPart(part)) return [];
      const agentId = getToolName(part) === "whittle_delegate" && delegateId(node.id, part.toolCallId);
      const id = agentId && this.messages.leaf(agentId) ? agentId : waitedFor.get(index);
      return id ? { toolCallId: part.toolCallId, id } : [];
    });
    return {
      ...message,
      note: isNoteToModel(node) || undefined,
      branches: siblings.length > 1 ? siblings : undefined,
      links: links.length > 0 ? links : undefined,
    };
  }
}
