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
import { randomBytes } from "node:crypto";
import { LIMITS } from "../../../capabilities/limits.ts";
import { screenArguments } from "../../contract/refused-input.ts";
import type { Model } from "./model.ts";
import type { ModelRequest } from "./request.ts";

/** With neither `finish` nor `error`, the answer just stopped. */
export interface Reply {
  finish?: "stop" | "length" | "refusal";
  usage?: LanguageModelUsage;
  error?: unknown;
}

type Streamed = Awaited<ReturnType<NonNullable<LanguageModelMiddleware["wrapStream"]>>>["stream"];
type Part = Streamed extends ReadableStream<infer Each> ? Each : never;

const ANY_INPUT = { inputSchema: jsonSchema({ type: "object" }) };

/** Gives each call an id of its own: some providers name one `call_0` in every step, or twice in one. */
function withOwnIds(taken: Set<string>): TransformStream<Part, Part> {
  /** By the provider's id: the ids of the calls that have begun under it, and are not whole yet. */
  const begun = new Map<string, string[]>();
  const claim = (wanted: string): string => {
    const isFree = wanted !== "" && wanted.length <= 200 && wanted.isWellFormed() && !taken.has(wanted);
    // Nine letters and digits suit every provider.
    const id = isFree ? wanted : randomBytes(5).toString("hex").slice(1);
    taken.add(id);
    return id;
  };
  return new TransformStream({
    transform(part, controller): void {
      if (part.type === "tool-input-start") begun.set(part.id, [...(begun.get(part.id) ?? []), claim(part.id)]);
      if (part.type === "tool-call")
        controller.enqueue({ ...part, toolCallId: begun.get(part.toolCallId)?.shift() ?? claim(part.toolCallId) });
      else if (part.type === "tool-input-start" || part.type === "tool-input-delta" || part.type === "tool-input-end")
        controller.enqueue({ ...part, id: begun.get(part.id)?.at(-1) ?? part.id });
      else controller.enqueue(part);
    },
  });
}

function middlewareFor({ tools, ownTools, callIds }: ModelRequest): LanguageModelMiddleware {
  const own = new Set(ownTools);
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
      // This is the last place where a call's arguments are text.
      const screening = new TransformStream<Part, Part>({
        transform(part, controller): void {
          const isOurs = part.type === "tool-call" && own.has(part.toolName);
          controller.enqueue(isOurs ? { ...part, input: screenArguments(part.input) } : part);
        },
      });
      return { ...rest, stream: stream.pipeThrough(withOwnIds(new Set(callIds))).pipeThrough(screening) };
    },
  };
}

function finishOf(reason: FinishReason, raw: string | undefined, isAtLimit: boolean): Reply["finish"] {
  if (reason === "content-filter" || raw === "content_filter") return "refusal";
  // Workers AI's own format gives no reason.
  if (reason === "length" || (reason === "stop" && isAtLimit)) return "length";
  const isCutOff = reason === "error" || reason === "interrupted" || (reason === "other" && raw === undefined);
  return isCutOff ? undefined : "stop";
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
    const { maxOutputTokens } = model;
    const names = [...request.ownTools, ...request.tools.map(({ name }) => name)];
    const tools = Object.fromEntries(names.map((name) => [name, ANY_INPUT]));
    const { stream } = streamText({
      model: wrapLanguageModel({
        model: await model.load(request.asksForTokenCounts),
        middleware: middlewareFor(request),
      }),
      system: request.system,
      messages: request.messages,
      tools,
      maxOutputTokens,
      abortSignal,
      onError: ({ error }) => void (reply.error ??= error),
      onStepEnd({ finishReason, rawFinishReason, usage }) {
        reply.finish = finishOf(finishReason, rawFinishReason, usage.outputTokens === (maxOutputTokens ?? -1));
        reply.usage = usage;
      },
    });
    const write = (chunk: UIMessageChunk): void => {
      clearTimeout(timer);
      timer = watch();
      // The turn may yet try again, and says itself when its answer starts and how it ends.
      if (!abortSignal.aborted && !["start", "error", "abort", "finish"].includes(chunk.type)) hear(chunk);
    };
    await toUIMessageStream({ stream, tools }).pipeTo(new WritableStream({ write }), { signal: abortSignal });
  } catch (error) {
    reply.error ??= error;
  }
  clearTimeout(timer);
  return abortSignal.aborted ? {} : reply;
}
