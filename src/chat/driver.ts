// What the loop asks of us at each step: the messages, the request, the tools, and what to do at a turn's end.
import { getToolName, isToolUIPart, jsonSchema, type ToolSet, type UIMessage } from "ai";
import { LIMITS } from "../../capabilities/limits.ts";
import { isFailure, isUnsettled, type ModelResult, modelText } from "../contract/model-result.ts";
import type { ModelTool } from "../contract/operations/model.ts";
import type { Caller } from "../contract/roles.ts";
import type { Approval } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";
import { lastStepOf, type Messages, type Node, textOf } from "./transcript/messages.ts";
import type { Window, Windows } from "./transcript/window.ts";
import { type Driver, type Ending, PRUNE_HARNESS, type Store } from "./engine.ts";
import type { Model } from "./models.ts";
import type { Additions, Prompt, Prompts } from "./prompts.ts";
import { note, requestOf } from "./request.ts";
import type { TurnRow, Turns } from "./turns.ts";
import { asOutput, type Waits } from "./waits.ts";

/** Where a call stands. Its `key` is the same if a crash has it made again. */
export interface Place {
  conversation: string;
  key?: string;
}

/** The session's tools, as a model has them. They live a layer above. */
export interface ChatTools {
  /** Those that a new snapshot lists. */
  listed(caller: Caller): ModelTool[];
  names(): string[];
  /** The tool that a call is really for: whittle_call only passes it on. */
  unwrap(name: string, input: unknown): { tool: string; input: unknown };
  /** Neither of these rejects: a failure is a result. */
  call(name: string, input: unknown, caller: Caller, place: Place): Promise<ModelResult>;
  outcome(id: string, caller: Caller): ModelResult;
  isSettled(id: string, caller: Caller): boolean;
  /** Takes back what a paused result waits for. */
  drop(id: string, caller: Caller, why: string): void;
  /** Cancels the jobs that a sub-agent scheduled. */
  dropJobs(conversation: string, caller: Caller, why: string): void;
  /** The pending approvals behind a paused result. */
  approvalsOf(id: string, viewer: Caller): Approval[];
}

/** Extensions' part in a turn. Only `beforeToolCall` rejects, to block the call. */
export interface ChatHooks {
  beforeTurn(message: string, caller: Caller): Promise<Omit<Additions, "tools">>;
  beforeToolCall(tool: string, input: unknown, caller: Caller): Promise<void>;
  tell(name: "afterToolCall" | "afterStep", event: object, caller: Caller): Promise<void>;
}

export interface DriverParts {
  hooks: ChatHooks;
  db: Database;
  messages: Messages;
  windows: Windows;
  turns: Turns;
  waits: Waits;
  prompts: Prompts;
  model: Model;
  tools: ChatTools;
  onTurnEnd: (turn: TurnRow) => Promise<void>;
}

const REASONS: Record<string, string> = {
  interrupted: "The model's answer was cut off several times over. Send a message to try again.",
  not_waiting: "No client tool call with that id is waiting.",
  not_client_tool: "That call is not a client tool's.",
  not_found: "There is no such user message to answer.",
  empty: "That message was already sent. Give a new one a new id.",
};

const ANY_INPUT = jsonSchema({ type: "object" });

export class ChatDriver implements Driver {
  /** The prompt of each turn that is running. One that is not recorded lives only here. */
  readonly #prompts = new Map<string, Prompt>();
  readonly #outOfSteps = new Set<string>();

  constructor(private readonly parts: DriverParts) {}

  store(conversation: string): Store {
    const { messages, windows, turns } = this.parts;
    const read = (node: Node | undefined): UIMessage | undefined => node && messages.read(node);
    return {
      get: (id) => read(messages.find(id)),
      latest: () => read(messages.leaf(conversation)),
      window: (leafId) =>
        windows
          .of(leafId ? messages.find(leafId) : messages.leaf(conversation))
          .nodes.map((node) => messages.read(node)),
      halve: () => windows.halve(messages.leaf(conversation)),
      put(message, parentId) {
        const [turn] = turns.open(conversation);
        if (turn && message.role === "assistant") turns.note(turn.id, "message_id", message.id);
        const known = messages.find(message.id);
        if (known) return messages.update(known, message.parts);
        const whole = (turn && message.parts.length === 0 && turns.release(turn.id)) || message;
        messages.append(conversation, whole, parentId ? messages.find(parentId) : messages.leaf(conversation));
      },
    };
  }

  tools(conversation: string): ToolSet {
    const { tools, turns, waits, hooks } = this.parts;
    const run = async (name: string, input: unknown, toolCallId: string): Promise<ModelResult> => {
      const { caller, messageId } = turns.open(conversation)[0]!;
      const call = tools.unwrap(name, input);
      await hooks.beforeToolCall(call.tool, call.input, caller);
      const result = await tools.call(
        name,
        input,
        { ...caller, inChat: true },
        { conversation, key: `${messageId}/${toolCallId}` },
      );
      if (name === "whittle_status" && !isUnsettled(result))
        waits.markTold(conversation, String((input as { id?: unknown } | null)?.id));
      if (isUnsettled(result) && name !== "whittle_status")
        waits.add({ conversation, messageId: messageId!, toolCallId, target: result.id!, caller });
      await hooks.tell(
        "afterToolCall",
        { ...call, status: result.status, result: result.result, message: result.message },
        caller,
      );
      if (isFailure(result)) throw new Error(modelText(result));
      return asOutput(result);
    };
    return Object.fromEntries(
      tools.names().map((name) => [
        name,
        {
          inputSchema: ANY_INPUT,
          recovery: name === "whittle_delegate" ? "rerun" : "report",
          execute: (input: unknown, { toolCallId }: { toolCallId: string }) => run(name, input, toolCallId),
        },
      ]),
    );
  }

  readonly beforeTurn: Driver["beforeTurn"] = async ({
    session: conversation,
    operationId,
    continuation,
    messages: history,
  }) => {
    const { messages, windows, prompts, model, tools, hooks, turns } = this.parts;
    // With no history, the message to answer has been compacted away, and only its summary is left.
    const leaf = history.length > 0 ? messages.find(history.at(-1)!.id)! : messages.leaf(conversation)!;
    const asked = (continuation && messages.at(leaf.parent)) || leaf;
    const prompt =
      this.#prompts.get(operationId) ??
      (continuation && asked.record === asked.seq
        ? prompts.recorded(asked)
        : prompts.begin(asked, {
            tools: () => tools.listed(turns.get(operationId)!.caller),
            ...(await hooks.beforeTurn(textOf(messages.read(asked)), turns.get(operationId)!.caller)),
          }));
    this.#prompts.set(operationId, prompt);
    const own = new Set(tools.names());
    const window = windows.of(leaf);
    if (window.summary)
      window.summary.summary = [
        window.summary.summary,
        ...prompts.remindersAbove(messages.at(window.summary.seq)!, asked),
      ].join("\n\n");
    const shown = this.shown(window, (node) => (node.seq === asked.seq ? prompt.reminder : prompts.reminderOn(node)));
    return {
      model: model.listing(prompt.tools, (name) => own.has(name)),
      system: prompt.system,
      messages: await requestOf(shown, model.showsImages),
    };
  };

  /** A window with its summary and reminders in their places. */
  shown({ summary, nodes }: Window, reminderOn: (node: Node) => string | undefined = () => undefined): UIMessage[] {
    const opening: UIMessage[] = summary
      ? [{ id: "summary", role: "system", parts: [{ type: "text", text: `What came before:\n${summary.summary}` }] }]
      : [];
    return opening.concat(
      nodes.map((node) => {
        const message = this.parts.messages.read(node);
        const reminder = reminderOn(node);
        return reminder
          ? {
              ...message,
              parts: [...message.parts, { type: "text", text: node.role === "system" ? reminder : note(reminder) }],
            }
          : message;
      }),
    );
  }

  readonly onStepFinish: Driver["onStepFinish"] = async ({ operationId, step, finishReason, message }) => {
    if (step + 1 >= LIMITS.chatSteps && finishReason === "tool-calls") this.#outOfSteps.add(operationId);
    const parts = lastStepOf(message.parts);
    const event = { step, text: textOf({ parts }), tools: parts.filter(isToolUIPart).map(getToolName) };
    await this.parts.hooks.tell("afterStep", event, this.parts.turns.get(operationId)!.caller);
  };

  readonly onError: Driver["onError"] = (error, { operationId }) =>
    this.parts.turns.note(operationId, "error", this.parts.model.explain(error));

  readonly onTurnEnd = async (ending: Ending): Promise<void> => {
    const { db, turns } = this.parts;
    const { operationId, status } = ending;
    const reason = (status === "unanswered" && ending.reason) || "";
    const turn = turns.get(operationId);
    this.#prompts.delete(operationId);
    if (turn?.status !== "open") return;
    const ranOut = this.#outOfSteps.delete(operationId);
    if (status === "done" && ranOut)
      turns.end(
        turn,
        "failed",
        `The turn was stopped after ${LIMITS.chatSteps} model calls. Send a message to have it go on.`,
      );
    else if (status === "done") turns.end(turn, "completed");
    else if (reason === "aborted" || reason === "withdrawn") turns.end(turn, "cancelled");
    else turns.end(turn, "failed", turn.error ?? REASONS[reason] ?? reason);
    db.run(PRUNE_HARNESS);
    await this.parts.onTurnEnd(turn);
  };
}
