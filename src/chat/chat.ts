// Starts turns, and says how they ended. A turn is first a row of ours and then an operation of the harness under the same
// id, so either step can be made again after a crash.
import { getToolName, isToolUIPart, type UIMessage } from "ai";
import { WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import type { ClientTools, Turn } from "../contract/operations/chat.ts";
import { asAgent, type Caller } from "../contract/roles.ts";
import { newId } from "../storage/ids.ts";
import type { ActiveTurns } from "./active-turns.ts";
import type { Harness } from "./engine.ts";
import type { Model } from "./models.ts";
import type { Outcomes } from "./outcomes.ts";
import { streamTurn } from "./stream.ts";
import type { Offer } from "./toolbox/offer.ts";
import { MAIN, type Messages, textOf } from "./transcript/messages.ts";
import { partsOf } from "./transcript/transcript.ts";
import type { Windows } from "./transcript/window.ts";
import type { TurnRow, Turns } from "./turns.ts";
import type { Waits } from "./waits.ts";

export interface ChatDependencies {
  harness: Harness;
  model: Model;
  messages: Messages;
  windows: Windows;
  turns: Turns;
  active: ActiveTurns;
  waits: Waits;
  offer: Offer;
  outcomes: Outcomes;
}

/** What the harness queues in place of a held message. */
export const stubOf = ({ id, role }: Pick<UIMessage, "id" | "role">): UIMessage => ({ id, role, parts: [] });

export class Chat {
  constructor(private readonly deps: ChatDependencies) {}

  /** Makes the turn's row, unless it has one. The chat acts with an agent's authority, whoever started it. */
  admit(id: string, caller: Caller, held?: UIMessage, conversation = MAIN): void {
    const { turns, model, messages } = this.deps;
    const known = turns.get(id);
    if (known && known.conversation !== conversation)
      throw new WhittleError("conflict", "That turnId is taken. Use a new one.");
    if (known) return;
    model.checkSettings();
    if (held && messages.find(held.id))
      throw new WhittleError(
        "conflict",
        `The message ${held.id} was already sent. Give a new one a new id, or regenerate.`,
      );
    turns.add(id, conversation, asAgent(caller), held);
  }

  send(
    { turnId = newId("turn"), message, clientTools }: Omit<Input<"chat.send">, "stream">,
    by: Caller,
    conversation = MAIN,
  ): Promise<string> {
    const { id = newId("msg"), parts } =
      typeof message === "string" || Array.isArray(message) ? { parts: partsOf(message) } : message;
    return this.#submit(turnId, by, { id, role: "user", parts }, conversation, clientTools);
  }

  regenerate({ turnId = newId("turn"), messageId }: Input<"chat.regenerate">, by: Caller): Promise<string> {
    const { messages, windows, harness } = this.deps;
    let asked = messageId
      ? messages.get(messageId)
      : windows.of(messages.leaf(MAIN)).nodes.findLast(({ role }) => role !== "assistant");
    while (asked?.role === "assistant") asked = messages.at(asked.parent);
    if (!asked || windows.of(asked).nodes.length === 0)
      throw new WhittleError("conflict", "There is no user message to answer again, or it has been compacted.");
    return this.#start(turnId, by, undefined, MAIN, () =>
      harness.session().regenerate(asked.id, { operationId: turnId }),
    );
  }

  toolResult(
    { turnId = newId("turn"), toolCallId, output = null, error }: Input<"chat.toolResult">,
    by: Caller,
  ): Promise<string> {
    if (!this.deps.turns.get(turnId) && !this.awaitedCalls(MAIN).some((call) => call.toolCallId === toolCallId))
      throw new WhittleError(
        "conflict",
        "The latest message waits for no client tool call with that id. GET /chat lists those that it does.",
      );
    const result =
      error === undefined ? { ok: true as const, output: output as never } : { ok: false as const, errorText: error };
    return this.#start(turnId, by, undefined, MAIN, () =>
      this.deps.harness
        .session()
        .submit({ type: "tool-result", toolCallId, result }, { operationId: turnId, source: "client" }),
    );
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
    const { harness, messages, waits, outcomes } = this.deps;
    if (this.row(id).status === "open")
      this.deps.active.finish(await harness.session(this.row(id).conversation).wait(id));
    const { status, messageId, error, conversation } = this.row(id);
    const node = messageId ? messages.find(messageId) : undefined;
    const parts = node ? messages.read(node).parts : [];
    const toolCalls = this.#clientCalls(parts);
    const waiting = waits.all(conversation).filter((wait) => wait.messageId === messageId);
    return {
      id,
      text: textOf({ parts }),
      messageId: node?.id,
      toolCalls,
      status:
        status === "failed" || status === "cancelled"
          ? status
          : toolCalls.length > 0
            ? "needs_input"
            : waiting.length > 0
              ? "paused"
              : "completed",
      approvals: waiting.flatMap(({ target }) => outcomes.approvalsOf(target, viewer)),
      error: status === "failed" ? { code: "model_failed", message: error ?? "" } : undefined,
    };
  }

  /** The turn once it has ended, or its stream. */
  answer(id: string, stream: boolean, viewer: Caller): Promise<Turn | ReadableStream<Uint8Array>> {
    const { harness, messages } = this.deps;
    const ended = this.ended(id, viewer);
    const stored = (): UIMessage | undefined => {
      const node = messages.find(this.row(id).messageId ?? "");
      return node && messages.read(node);
    };
    return stream ? streamTurn({ id, conversation: harness.session(this.row(id).conversation), stored, ended }) : ended;
  }

  /** At wake-up: brings our rows and the harness's queue back in step, and goes on at once with what was running. */
  async recover(): Promise<void> {
    const { turns, harness } = this.deps;
    for (const turn of turns.open()) {
      const conversation = harness.session(turn.conversation);
      const known = await conversation.inspect(turn.id);
      const held = turns.held(turn.id);
      if (known?.status === "done" || known?.status === "unanswered") this.deps.active.finish(known);
      else if (known) await conversation.continue({ operationId: turn.id });
      else if (held) await conversation.submit(stubOf(held), { operationId: turn.id });
      else turns.end(turn, "failed", "The server stopped before this turn began. Send it again.");
    }
  }

  #clientCalls(parts: UIMessage["parts"]): Turn["toolCalls"] {
    const own = new Set(this.deps.offer.names());
    return parts
      .filter(isToolUIPart)
      .filter((part) => part.state === "input-available" && !own.has(getToolName(part)))
      .map((part) => ({ toolCallId: part.toolCallId, tool: getToolName(part), input: part.input }));
  }

  /** The client tool calls that the latest message waits for. */
  awaitedCalls(conversation: string): Turn["toolCalls"] {
    const { messages } = this.deps;
    const leaf = messages.leaf(conversation);
    return this.#clientCalls(leaf ? messages.read(leaf).parts : []);
  }

  #submit(
    id: string,
    by: Caller,
    message: UIMessage,
    conversation: string,
    clientTools?: ClientTools,
  ): Promise<string> {
    return this.#start(id, by, message, conversation, () =>
      this.deps.harness.session(conversation).submit(stubOf(message), { operationId: id, clientTools }),
    );
  }

  async #start(
    id: string,
    by: Caller,
    held: UIMessage | undefined,
    conversation: string,
    enqueue: () => Promise<unknown>,
  ): Promise<string> {
    this.admit(id, by, held, conversation);
    if (this.row(id).status === "open") await enqueue();
    return id;
  }
}
