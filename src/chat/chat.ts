// Starts, resumes and ends turns. A turn is first a row of ours and then an operation of the harness under the same
// id, so either step can be made again after a crash.
import { generateText, getToolName, isToolUIPart, type UIMessage } from "ai";
import pLimit from "p-limit";
import { WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import type { ClientTools, Turn } from "../contract/operations/chat.ts";
import { asAgent, type Caller } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { newId } from "../storage/ids.ts";
import type { MediaMover } from "./transcript/media.ts";
import { MAIN, textOf } from "./transcript/messages.ts";
import { partsOf } from "./transcript/transcript.ts";
import type { Window } from "./transcript/window.ts";
import { ChatDriver, type DriverParts } from "./driver.ts";
import type { Harness } from "./engine.ts";
import { requestOf } from "./request.ts";
import { streamTurn } from "./stream.ts";
import type { TurnRow } from "./turns.ts";

export interface ChatParts extends Omit<DriverParts, "onTurnEnd"> {
  audit: AuditLog;
  media: MediaMover;
  harness: Harness;
  isRevoked(caller: Caller): boolean;
  /** Cancels the sub-agents that a conversation has started. */
  cancelBelow(conversation: string, by: Caller): Promise<unknown>;
}

const SUMMARIZE =
  "Summarize the conversation so far for an assistant who will go on with it and see nothing else. Keep the goals, decisions, names of tools and files, open questions and anything that waits for a person. Write only the summary.";

/** What the harness queues in place of a held message. */
export const stubOf = ({ id, role }: Pick<UIMessage, "id" | "role">): UIMessage => ({ id, role, parts: [] });

export class Chat {
  readonly driver: ChatDriver;
  readonly #inTurn = pLimit(1);

  constructor(private readonly parts: ChatParts) {
    this.driver = new ChatDriver({
      ...parts,
      onTurnEnd: async () => void (await Promise.all([this.resumeDue(), parts.media.moveOld()])),
    });
    parts.audit.listen((type) => {
      if (
        /^(approval\.(?!requested)|execution\.(?!started|refused)|agent\.|transcript\.forked)/.test(type) &&
        parts.waits.all().length > 0
      )
        void this.resumeDue();
    });
  }

  /** Makes the turn's row, unless it has one. The chat acts with an agent's authority, whoever started it. */
  admit(id: string, caller: Caller, held?: UIMessage, conversation = MAIN): void {
    const { turns, model, messages } = this.parts;
    const known = turns.get(id);
    if (known && known.conversation !== conversation)
      throw new WhittleError("conflict", "That turnId is taken. Use a new one.");
    if (known) return;
    model.plain();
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
    const { messages, windows, harness } = this.parts;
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
    if (!this.parts.turns.get(turnId) && !this.#awaited(MAIN).some((call) => call.toolCallId === toolCallId))
      throw new WhittleError(
        "conflict",
        "The latest message waits for no client tool call with that id. GET /chat lists those that it does.",
      );
    const result =
      error === undefined ? { ok: true as const, output: output as never } : { ok: false as const, errorText: error };
    return this.#start(turnId, by, undefined, MAIN, () =>
      this.parts.harness
        .session()
        .submit({ type: "tool-result", toolCallId, result }, { operationId: turnId, source: "client" }),
    );
  }

  async cancel(which: (turn: TurnRow) => boolean): Promise<boolean> {
    const open = this.parts.turns.open().filter(which);
    // The queued ones go first, or each would start as the one before it stops.
    for (const { id, conversation } of open.toReversed()) await this.parts.harness.session(conversation).abort(id);
    for (const { conversation, caller } of open) await this.parts.cancelBelow(conversation, caller);
    await Promise.all(open.map(({ id, caller }) => this.ended(id, caller)));
    return open.length > 0;
  }

  row(id: string | undefined): TurnRow {
    const { turns } = this.parts;
    const turn = id === undefined ? (turns.open(MAIN)[0] ?? turns.latest(MAIN)) : turns.get(id);
    if (!turn)
      throw new WhittleError(
        "not_found",
        id ? `There is no turn ${id}.` : "This session has had no turn yet. POST /chat starts one.",
      );
    return turn;
  }

  async ended(id: string, viewer: Caller): Promise<Turn> {
    const { harness, messages, waits, tools } = this.parts;
    if (this.row(id).status === "open")
      await this.driver.onTurnEnd(await harness.session(this.row(id).conversation).wait(id));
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
      approvals: waiting.flatMap(({ target }) => tools.approvalsOf(target, viewer)),
      error: status === "failed" ? { code: "model_failed", message: error ?? "" } : undefined,
    };
  }

  /** The turn once it has ended, or its stream. */
  answer(id: string, stream: boolean, viewer: Caller): Promise<Turn | ReadableStream<Uint8Array>> {
    const { harness, messages } = this.parts;
    const ended = this.ended(id, viewer);
    const stored = (): UIMessage | undefined => {
      const node = messages.find(this.row(id).messageId ?? "");
      return node && messages.read(node);
    };
    return stream ? streamTurn({ id, conversation: harness.session(this.row(id).conversation), stored, ended }) : ended;
  }

  async summarize(window: Window): Promise<string> {
    const { model } = this.parts;
    const plain = model.plain();
    // As one text: a provider refuses tool calls in a request that defines no tools.
    const told = JSON.stringify(
      await requestOf(this.driver.shown(window), false),
      (_key, value: { type?: string } | null) => (value?.type === "file" ? "(a file)" : value),
    );
    try {
      const { text } = await generateText({ model: plain, prompt: `${told}\n\n${SUMMARIZE}` });
      if (text.trim()) return text;
    } catch (error) {
      throw new WhittleError("model_failed", `${model.explain(error)} Try again, or send a \`summary\`.`);
    }
    throw new WhittleError("model_failed", "The model wrote no summary. Try again, or send a `summary`.");
  }

  /** Goes on with each idle conversation whose paused calls have an outcome. Never rejects. */
  resumeDue(): Promise<void> {
    const { db, waits, turns, tools, harness } = this.parts;
    return this.#inTurn(async () => {
      for (const [conversation, waiting] of Map.groupBy(waits.all(), (wait) => wait.conversation)) {
        // The loop rewrites the message that it is working on, so that is left alone until its turn ends.
        if (turns.open(conversation).length > 0) continue;
        const left = waiting.filter((wait) => !waits.isOnActiveBranch(wait));
        for (const { target, caller } of left)
          if (!tools.isSettled(target, caller))
            tools.drop(target, caller, "The conversation has left the branch that asked for it.");
        if (this.#awaited(conversation).length > 0) continue;
        const due = waiting.filter(({ target, caller }) => tools.isSettled(target, caller));
        const id = newId("turn");
        const goesOn = db.transaction(() => {
          const settled = due.map((wait) => ({
            ...wait,
            text: waits.settle(wait, tools.outcome(wait.target, wait.caller)),
          }));
          const news = settled.filter(({ told }, index) => !told && !left.includes(due[index]!));
          const caller = news.map((wait) => wait.caller).findLast((each) => !this.parts.isRevoked(each));
          if (caller)
            turns.add(id, conversation, caller, {
              id,
              role: "system",
              parts: [{ type: "text", text: news.map(({ text }) => text).join("\n\n") }],
            });
          return !!caller;
        });
        if (goesOn) await harness.session(conversation).submit(stubOf({ id, role: "system" }), { operationId: id });
      }
    }).catch(console.error);
  }

  /** At wake-up: brings our rows and the harness's queue back in step, and goes on at once with what was running. */
  async recover(): Promise<void> {
    const { turns, harness } = this.parts;
    for (const turn of turns.open()) {
      const conversation = harness.session(turn.conversation);
      const known = await conversation.inspect(turn.id);
      const held = turns.held(turn.id);
      if (known?.status === "done" || known?.status === "unanswered") await this.driver.onTurnEnd(known);
      else if (known) await conversation.continue({ operationId: turn.id });
      else if (held) await conversation.submit(stubOf(held), { operationId: turn.id });
      else turns.end(turn, "failed", "The server stopped before this turn began. Send it again.");
    }
    await this.resumeDue();
  }

  #clientCalls(parts: UIMessage["parts"]): Turn["toolCalls"] {
    const own = new Set(this.parts.tools.names());
    return parts
      .filter(isToolUIPart)
      .filter((part) => part.state === "input-available" && !own.has(getToolName(part)))
      .map((part) => ({ toolCallId: part.toolCallId, tool: getToolName(part), input: part.input }));
  }

  /** The client tool calls that the latest message waits for. */
  #awaited(conversation: string): Turn["toolCalls"] {
    return this.#clientCalls(this.driver.store(conversation).latest()?.parts ?? []);
  }

  #submit(
    id: string,
    by: Caller,
    message: UIMessage,
    conversation: string,
    clientTools?: ClientTools,
  ): Promise<string> {
    return this.#start(id, by, message, conversation, () =>
      this.parts.harness.session(conversation).submit(stubOf(message), { operationId: id, clientTools }),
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
