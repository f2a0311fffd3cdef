// Runs the tool calls of a step, all at once. Each is noted before it starts, so one that a crash cut short is reported
// to the model, and not run again.
import { getToolName } from "ai";
import { toErrorBody } from "../../contract/errors.ts";
import { isUnsettled, type ModelResult } from "../../contract/model-result.ts";
import type { ActiveTurn, ActiveTurns } from "../active-turns.ts";
import { delegateId } from "../agents/store.ts";
import type { ChatHooks } from "../hooks.ts";
import { unwrap } from "../toolbox/offer.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import type { CallPart } from "../transcript/messages.ts";
import type { CallResult } from "../turns.ts";
import type { Waits } from "../waits.ts";
import { type Answer, resultOf } from "./answer.ts";

const CUT_SHORT = "The server restarted while this call ran. It may or may not have taken effect.";

export class ToolCalls {
  constructor(
    private readonly toolbox: Toolbox,
    private readonly hooks: ChatHooks,
    private readonly waits: Waits,
    private readonly active: ActiveTurns,
  ) {}

  async run(active: ActiveTurn, answer: Answer, calls: CallPart[]): Promise<void> {
    const cutShort = new Set(answer.progress.started);
    answer.save({ started: calls.map(({ toolCallId }) => toolCallId) });
    const runOne = async (call: CallPart): Promise<void> => {
      // Starting a sub-agent again only waits for it.
      const result =
        cutShort.has(call.toolCallId) && getToolName(call) !== "whittle_delegate"
          ? { error: CUT_SHORT }
          : await this.#call(active, answer.id, call).then(resultOf, (error: unknown) => ({
              error: toErrorBody(error).message,
            }));
      this.settle(active, answer, call, result);
    };
    await Promise.all(calls.map(runOne));
    answer.save({ interruptions: 0 });
  }

  settle({ turn }: ActiveTurn, answer: Answer, call: CallPart, result: CallResult): void {
    const { toolCallId } = call;
    answer.settle(call, result);
    this.active.emit({
      type: "chunk",
      turn,
      chunk:
        "error" in result
          ? { type: "tool-output-error", toolCallId, errorText: result.error }
          : { type: "tool-output-available", toolCallId, output: result.output },
    });
  }

  async #call({ turn, run }: ActiveTurn, messageId: string, part: CallPart): Promise<ModelResult> {
    const { toolbox, hooks, waits } = this;
    const { conversation, caller } = turn;
    const { toolCallId, input } = part;
    const name = getToolName(part);
    const call = unwrap(name, input);
    await hooks.beforeToolCall(call, run);
    const place = { conversation, agentId: delegateId(messageId, toolCallId) };
    const result = await run.within({ caller: { ...caller, inChat: true } }, (own) =>
      toolbox.call(name, input, own, place),
    );
    if (name === "whittle_status" && !isUnsettled(result))
      waits.markTold(conversation, String((input as { id?: unknown } | null)?.id));
    if (name !== "whittle_status" && isUnsettled(result))
      waits.add({ conversation, messageId, toolCallId, target: result.id!, caller });
    const { status, message } = result;
    await hooks.tell("afterToolCall", { ...call, status, result: result.result, message }, run);
    return result;
  }
}
