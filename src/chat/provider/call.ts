// One streamed call of the model, through the AI SDK. It runs no tool.
import {
  type FinishReason,
  jsonSchema,
  type LanguageModelMiddleware,
  type LanguageModelUsage,
  streamText,
  toUIMessageStream,
  type UIMessageChunk,
  wrapLanguageModel,
} from "ai";
import { LIMITS } from "../../../capabilities/limits.ts";
import { didYouMean } from "../../../runtime/json/nearest.ts";
import type { Model } from "./model.ts";
import type { ModelRequest } from "./request.ts";
import { withOwnIds, withRealNames, withScreenedArguments, withWholeCalls } from "./streamed-calls.ts";

/** With neither `finish` nor `error`, the answer just stopped. */
export interface Reply {
  finish?: "stop" | "length" | "refusal";
  usage?: LanguageModelUsage;
  error?: unknown;
}

const ANY_INPUT = { inputSchema: jsonSchema({ type: "object" }) };

function middlewareFor({ tools, ownTools, realNames, callIds }: ModelRequest, model: Model): LanguageModelMiddleware {
  return {
    // The SDK knows every tool that can be called. The provider is sent exactly the list.
    transformParams: ({ params }) =>
      Promise.resolve({
        ...params,
        tools: tools.map(({ name, description, inputSchema }) => ({
          type: "function",
          name,
          description,
          inputSchema,
        })),
        providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } },
      }),
    async wrapStream({ doStream }) {
      const { stream, ...rest } = await doStream();
      const whole = withWholeCalls(
        ({ finishReason: { unified, raw }, usage }) =>
          finishOf(model, unified, raw, usage.outputTokens.total) === "stop",
      );
      const named = stream.pipeThrough(withOwnIds(new Set(callIds))).pipeThrough(withRealNames(realNames));
      return { ...rest, stream: named.pipeThrough(whole).pipeThrough(withScreenedArguments(new Set(ownTools))) };
    },
  };
}

function finishOf(model: Model, reason: FinishReason, raw: string | undefined, outputTokens = -1): Reply["finish"] {
  if (reason === "content-filter" || raw === "content_filter") return "refusal";
  // Workers AI's own format gives no reason.
  if (reason === "length" || (reason === "stop" && outputTokens === model.maxOutputTokens)) return "length";
  const isCutOff = reason === "error" || reason === "interrupted" || (reason === "other" && raw === undefined);
  return isCutOff ? undefined : "stop";
}

/** The SDK's words for a call of an unknown tool name every tool that there is. */
function withShortErrors(names: string[]): TransformStream<UIMessageChunk, UIMessageChunk> {
  const errors = new Map<string, string>();
  return new TransformStream({
    transform(chunk, controller): void {
      if (chunk.type === "tool-input-error" && !names.includes(chunk.toolName)) {
        const name = chunk.toolName.slice(0, 100);
        errors.set(
          chunk.toolCallId,
          `There is no tool "${name}".${didYouMean(name, names)} whittle_describe finds tools.`,
        );
      }
      const isError = chunk.type === "tool-input-error" || chunk.type === "tool-output-error";
      controller.enqueue(isError ? { ...chunk, errorText: errors.get(chunk.toolCallId) ?? chunk.errorText } : chunk);
    },
  });
}

/** Never rejects. It ends at once when `signal` aborts, whether or not the provider's package heeds that. */
export async function callModel(
  model: Model,
  request: ModelRequest,
  signal: AbortSignal,
  hear: (chunk: UIMessageChunk) => void,
): Promise<Reply> {
  const reply: Reply = {};
  const silence = new AbortController();
  const abortSignal = AbortSignal.any([signal, silence.signal]);
  const watch = (): ReturnType<typeof setTimeout> =>
    setTimeout(() => silence.abort(), LIMITS.modelSilenceSeconds * 1000);
  let timer = watch();
  try {
    const names = [...request.ownTools, ...request.realNames.values()];
    const tools = Object.fromEntries(names.map((name) => [name, ANY_INPUT]));
    const { stream } = streamText({
      model: wrapLanguageModel({
        model: await model.load(request.asksForTokenCounts),
        middleware: middlewareFor(request, model),
      }),
      system: request.system,
      messages: request.messages,
      tools,
      maxOutputTokens: model.maxOutputTokens,
      abortSignal,
      onError: ({ error }) => void (reply.error ??= error),
      onStepEnd({ finishReason, rawFinishReason, usage }) {
        reply.finish = finishOf(model, finishReason, rawFinishReason, usage.outputTokens);
        reply.usage = usage;
      },
    });
    const write = (chunk: UIMessageChunk): void => {
      clearTimeout(timer);
      timer = watch();
      // The turn may yet try again, and says itself when its answer starts and how it ends.
      if (!abortSignal.aborted && !["start", "error", "abort", "finish"].includes(chunk.type)) hear(chunk);
    };
    await toUIMessageStream({ stream, tools })
      .pipeThrough(withShortErrors(names))
      .pipeTo(new WritableStream({ write }), { signal: abortSignal });
  } catch (error) {
    reply.error ??= error;
  }
  clearTimeout(timer);
  return abortSignal.aborted ? {} : reply;
}
