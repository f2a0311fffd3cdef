// What the loop asks of us at each step: the messages, the request, the tools, and what to do at a turn's end.
import { getToolName, isToolUIPart, jsonSchema, type ToolSet, type UIMessage } from "ai";
import { LIMITS } from "../../capabilities/limits.ts";
import { isFailure, isUnsettled, type ModelResult, modelText } from "../contract/model-result.ts";
import type { ActiveTurns } from "./active-turns.ts";
import type { LoopCallbacks, Store } from "./engine.ts";
import type { ChatHooks } from "./hooks.ts";
import type { Model } from "./models.ts";
import type { Prompts } from "./prompts.ts";
import { requestOf, withNotes } from "./request.ts";
import { type Offer, unwrap } from "./toolbox/offer.ts";
import type { Toolbox } from "./toolbox/toolbox.ts";
import { lastStepOf, type Messages, type Node, textOf } from "./transcript/messages.ts";
import type { Windows } from "./transcript/window.ts";
import type { Turns } from "./turns.ts";
import { asOutput, type Waits } from "./waits.ts";

export interface LoopDependencies {
  hooks: ChatHooks;
  messages: Messages;
  windows: Windows;
  turns: Turns;
  active: ActiveTurns;
  waits: Waits;
  prompts: Prompts;
  model: Model;
  offer: Offer;
  toolbox: Toolbox;
}

const ANY_INPUT = jsonSchema({ type: "object" });

export class ChatLoop implements LoopCallbacks {
  constructor(private readonly deps: LoopDependencies) {}

  store(conversation: string): Store {
    const { messages, windows, turns } = this.deps;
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
    const { offer, toolbox, turns, active, waits, hooks } = this.deps;
    const callTool = async (name: string, input: unknown, toolCallId: string): Promise<ModelResult> => {
      const turn = turns.open(conversation)[0]!;
      const { caller, messageId } = turn;
      const { run } = active.of(turn);
      const call = unwrap(name, input);
      await hooks.beforeToolCall(call, run);
      const place = { conversation, key: `${messageId}/${toolCallId}` };
      const result = await run.within({ caller: { ...caller, inChat: true } }, (own) =>
        toolbox.call(name, input, own, place),
      );
      if (name === "whittle_status" && !isUnsettled(result))
        waits.markTold(conversation, String((input as { id?: unknown } | null)?.id));
      if (isUnsettled(result) && name !== "whittle_status")
        waits.add({ conversation, messageId: messageId!, toolCallId, target: result.id!, caller });
      await hooks.tell(
        "afterToolCall",
        { ...call, status: result.status, result: result.result, message: result.message },
        run,
      );
      if (isFailure(result)) throw new Error(modelText(result));
      return asOutput(result);
    };
    return Object.fromEntries(
      offer.names().map((name) => [
        name,
        {
          inputSchema: ANY_INPUT,
          recovery: name === "whittle_delegate" ? "rerun" : "report",
          execute: (input: unknown, { toolCallId }: { toolCallId: string }) => callTool(name, input, toolCallId),
        },
      ]),
    );
  }

  readonly beforeTurn: LoopCallbacks["beforeTurn"] = async ({
    session: conversation,
    operationId,
    continuation,
    messages: history,
  }) => {
    const { messages, windows, prompts, model, offer, hooks, turns } = this.deps;
    const active = this.deps.active.of(turns.get(operationId)!);
    // With no history, the message to answer has been compacted away, and only its summary is left.
    const leaf = history.length > 0 ? messages.find(history.at(-1)!.id)! : messages.leaf(conversation)!;
    const asked = (continuation && messages.at(leaf.parent)) || leaf;
    active.prompt ??=
      continuation && asked.record === asked.seq
        ? prompts.recorded(asked)
        : prompts.begin(asked, {
            tools: () => offer.listed(active.run.caller),
            ...(await hooks.beforeTurn(textOf(messages.read(asked)), active.run)),
          });
    const { prompt } = active;
    const own = new Set(offer.names());
    const window = windows.of(leaf);
    if (window.summary)
      window.summary.summary = [
        window.summary.summary,
        ...prompts.remindersAbove(messages.at(window.summary.seq)!, asked),
      ].join("\n\n");
    const shown = withNotes(messages, window, (node) =>
      node.seq === asked.seq ? prompt.reminder : prompts.reminderOn(node),
    );
    return {
      model: await model.listing(prompt.tools, (name) => own.has(name)),
      system: prompt.system,
      messages: await requestOf(shown, model.showsImages),
    };
  };

  readonly onStepFinish: LoopCallbacks["onStepFinish"] = async ({ operationId, step, finishReason, message }) => {
    const active = this.deps.active.of(this.deps.turns.get(operationId)!);
    if (step + 1 >= LIMITS.chatSteps && finishReason === "tool-calls") active.isOutOfSteps = true;
    const parts = lastStepOf(message.parts);
    const event = { step, text: textOf({ parts }), tools: parts.filter(isToolUIPart).map(getToolName) };
    await this.deps.hooks.tell("afterStep", event, active.run);
  };

  readonly onError: LoopCallbacks["onError"] = (error, { operationId }) =>
    this.deps.turns.note(operationId, "error", this.deps.model.explain(error));

  readonly onTurnEnd: LoopCallbacks["onTurnEnd"] = (ending) => this.deps.active.finish(ending);
}
