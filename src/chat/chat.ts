// Queues turns, and says how they ended.
import { getToolName, type UIMessage, type UIMessageChunk } from "ai";
import { WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import type { ClientTools, ListedTurn, Turn } from "../contract/operations/chat.ts";
import { actorOf, asAgent, type Caller } from "../contract/roles.ts";
import type { Database } from "../storage/database.ts";
import { newId } from "../storage/ids.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import type { ActiveTurns } from "./active-turns.ts";
import type { ClientToolStore } from "./client-tools.ts";
import { openCallsIn } from "./loop/answer.ts";
import type { Outcomes } from "./outcomes.ts";
import type { Model } from "./provider/model.ts";
import { chunksSoFar, streamTurn } from "./stream.ts";
import type { Offer } from "./toolbox/offer.ts";
import { MAIN, type Messages, noteToModel, textOf } from "./transcript/messages.ts";
import { partsOf } from "./transcript/transcript.ts";
import type { Windows } from "./transcript/window.ts";
import type { Opening, TurnRow, Turns } from "./turns.ts";
import type { Wait, Waits } from "./waits.ts";

export interface ChatDependencies {
  db: Database;
  model: Model;
  messages: Messages;
  windows: Windows;
  turns: Turns;
  active: ActiveTurns;
  clientTools: ClientToolStore;
  waits: Waits;
  offer: Offer;
  outcomes: Outcomes;
}

const GO_ON =
  "Your answer above ended early. Go on from where it stopped. The calls that have a result have been made: do not repeat them.";

function errorOf({ status, error }: TurnRow): Turn["error"] {
  return status === "failed" ? { code: "model_failed", message: error ?? "" } : undefined;
}

/** For a turn that has ended. */
function statusOf({ status }: TurnRow, clientCalls: Turn["toolCalls"], waiting: Wait[]): Turn["status"] {
  if (status === "failed" || status === "cancelled") return status;
  if (clientCalls.length > 0) return "needs_input";
  return waiting.length > 0 ? "paused" : "completed";
}

export class Chat {
  constructor(private readonly deps: ChatDependencies) {}

  /** Queues a turn, unless there is one of that id. The chat acts with an agent's authority, whoever started it. */
  queue(id: string, caller: Caller, opening: Opening, conversation = MAIN, tools?: ClientTools): string {
    const { db, turns, model, messages, clientTools } = this.deps;
    const known = turns.get(id);
    if (known && known.conversation !== conversation)
      throw new WhittleError("conflict", "That turnId is taken. Use a new one.");
    if (known) return id;
    model.checkSettings();
    model.checkQuota();
    if ("role" in opening && messages.find(opening.id))
      throw new WhittleError(
        "conflict",
        `The message ${opening.id} was already sent. Give a new one a new id, or regenerate.`,
      );
    db.transaction(() => {
      if (tools) clientTools.set(conversation, tools);
      turns.add(id, conversation, asAgent(caller), opening);
    });
    return id;
  }

  send({ turnId = newId("turn"), message, clientTools }: Omit<Input<"chat.send">, "stream">, by: Caller): string {
    const { id = newId("msg"), parts } =
      typeof message === "string" || Array.isArray(message) ? { parts: partsOf(message) } : message;
    return this.queue(turnId, by, { id, role: "user", parts }, MAIN, clientTools);
  }

  regenerate({ turnId = newId("turn"), messageId }: Omit<Input<"chat.regenerate">, "stream">, by: Caller): string {
    const { messages, windows } = this.deps;
    let asked = messageId ? messages.get(messageId) : messages.leaf(MAIN);
    const compacted = windows.cutAbove(asked, true)?.seq ?? 0;
    while (asked?.role === "assistant") asked = messages.at(asked.parent);
    if (!asked || asked.seq <= compacted)
      throw new WhittleError("conflict", "There is no user message to answer again, or it has been compacted.");
    return this.queue(turnId, by, { askedId: asked.id });
  }

  /** Goes on with a turn that failed or was stopped. Its finished calls stand, and what waits for a person still does. */
  retry({ turnId = newId("turn"), of }: Omit<Input<"chat.retry">, "stream">, by: Caller): string {
    const { turns, messages, windows } = this.deps;
    if (turns.get(turnId)) return this.queue(turnId, by, { askedId: "" });
    const last = turns.latestStarted(MAIN);
    const hasEndedBadly = last?.status === "failed" || last?.status === "cancelled";
    if (!last || !hasEndedBadly || turns.open(MAIN).length > 0 || last.id !== (of ?? last.id))
      throw new WhittleError(
        "conflict",
        "Only the latest turn can be retried, once it has failed or been stopped. GET /chat/turns says how each stands.",
      );
    const leaf = messages.leaf(MAIN);
    const reached = messages.find(last.messageId ?? last.askedId!);
    const isCurrent = reached && (last.messageId ? reached.seq === leaf?.seq : messages.isOnBranch(reached.seq, leaf));
    const isFollowed = leaf?.seq !== reached?.seq && (leaf?.createdAt ?? 0) >= last.endedAt!;
    if (!isCurrent || isFollowed || reached.seq <= (windows.cutAbove(leaf, true)?.seq ?? 0))
      throw new WhittleError("conflict", "The conversation has moved on since that turn. Send a message instead.");
    return this.queue(turnId, by, last.messageId ? noteToModel(GO_ON) : { askedId: reached.id });
  }

  list(request: PageRequest): Page<ListedTurn> {
    const { turns, active } = this.deps;
    const size = pageSize(request, 100);
    const ids = turns.page(MAIN, numericCursor(request) ?? Number.MAX_SAFE_INTEGER, size + 1);
    return fillPage([...ids.keys()], size, (seq): ListedTurn => {
      const turn = this.row(ids.get(seq));
      const { id, status, askedId, messageId, caller } = turn;
      return {
        id,
        status: status !== "open" ? status : active.find(turn) ? "running" : "queued",
        askedId: askedId ?? undefined,
        messageId: messageId ?? undefined,
        startedBy: actorOf(caller),
        error: errorOf(turn),
        usage: turns.usage(id),
      };
    });
  }

  toolResult(
    { turnId = newId("turn"), toolCallId, output = null, error }: Input<"chat.toolResult">,
    by: Caller,
  ): string {
    if (!this.deps.turns.get(turnId) && !this.awaitedCalls(MAIN).some((call) => call.toolCallId === toolCallId))
      throw new WhittleError(
        "conflict",
        "The latest message waits for no client tool call with that id. GET /chat lists those that it does. If it has been compacted, send the result as a message.",
      );
    return this.queue(turnId, by, { toolCallId, result: error === undefined ? { output } : { error }, goesOn: true });
  }

  row(id: string | undefined): TurnRow {
    const { turns } = this.deps;
    const turn = id === undefined ? (turns.open(MAIN)[0] ?? turns.latest(MAIN)) : turns.get(id);
    if (!turn)
      throw new WhittleError(
        "not_found",
        id ? `There is no turn ${id}.` : "This session has had no turn yet. POST /chat starts one.",
      );
    return turn;
  }

  async ended(id: string, viewer: Caller): Promise<Turn> {
    const { turns, active, waits, outcomes } = this.deps;
    await active.ended(id);
    const turn = this.row(id);
    const { messageId, conversation } = turn;
    const { id: answerId, parts = [] } = this.#answerOf(id) ?? {};
    const toolCalls = this.#clientCalls(parts);
    const waiting = waits.all(conversation).filter((wait) => wait.messageId === messageId);
    return {
      id,
      text: textOf({ parts }),
      messageId: answerId,
      toolCalls,
      status: statusOf(turn, toolCalls, waiting),
      approvals: waiting.flatMap(({ target }) => outcomes.approvalsOf(target, viewer)),
      error: errorOf(turn),
      usage: turns.usage(id),
    };
  }

  /** The turn once it has ended, or its stream. */
  answer(id: string, stream: boolean, viewer: Caller): Promise<Turn> | ReadableStream<Uint8Array> {
    const ended = this.ended(id, viewer);
    if (!stream) return ended;
    return streamTurn({ turn: this.row(id), active: this.deps.active, soFar: this.soFar(id), ended });
  }

  /** What a follower who joins now has missed. */
  soFar(id: string): UIMessageChunk[] {
    return chunksSoFar(this.#answerOf(id), this.deps.active.find(this.row(id))?.chunks);
  }

  /** The client tool calls that the latest message waits for. */
  awaitedCalls(conversation: string): Turn["toolCalls"] {
    const { messages, windows } = this.deps;
    const leaf = messages.leaf(conversation);
    if (!leaf || windows.cutAbove(leaf, true)?.seq === leaf.seq) return [];
    return this.#clientCalls(messages.read(leaf).parts);
  }

  /** The latest messages, as a client of the socket is to show them. */
  recent(): UIMessage[] {
    const { messages, windows } = this.deps;
    return windows.recent(messages.leaf(MAIN)).map((node) => messages.read(node));
  }

  #answerOf(id: string): UIMessage | undefined {
    const { messages } = this.deps;
    const node = messages.find(this.row(id).messageId ?? "");
    return node && messages.read(node);
  }

  #clientCalls(parts: UIMessage["parts"]): Turn["toolCalls"] {
    const open = openCallsIn(parts);
    const own = new Set(open.length > 0 ? this.deps.offer.names() : []);
    return open
      .filter((part) => !own.has(getToolName(part)))
      .map((part) => ({ toolCallId: part.toolCallId, tool: getToolName(part), input: part.input }));
  }
}
