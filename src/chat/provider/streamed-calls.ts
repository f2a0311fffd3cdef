// Mends the tool calls in a provider's stream, before the SDK parses them.
import type { LanguageModelMiddleware } from "ai";
import { randomBytes } from "node:crypto";
import { screenArguments } from "../../contract/refused-input.ts";

type Streamed = Awaited<ReturnType<NonNullable<LanguageModelMiddleware["wrapStream"]>>>["stream"];
type Part = Streamed extends ReadableStream<infer Each> ? Each : never;
type Of<Type> = Extract<Part, { type: Type }>;

/** Gives each call an id of its own: some providers name one `call_0` in every step, or twice in one. */
export function withOwnIds(taken: Set<string>): TransformStream<Part, Part> {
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

export function withRealNames(names: Map<string, string>): TransformStream<Part, Part> {
  return new TransformStream({
    transform(part, controller): void {
      const isNamed = part.type === "tool-input-start" || part.type === "tool-call";
      controller.enqueue(isNamed ? { ...part, toolName: names.get(part.toolName) ?? part.toolName } : part);
    },
  });
}

/** This is the last place where a call's arguments are text. */
export function withScreenedArguments(own: Set<string>): TransformStream<Part, Part> {
  return new TransformStream({
    transform(part, controller): void {
      const isOurs = part.type === "tool-call" && own.has(part.toolName);
      controller.enqueue(isOurs ? { ...part, input: screenArguments(part.input) } : part);
    },
  });
}

/**
 * A call that was cut off before its arguments looks like one that has none. So such a call, and those after it, wait for
 * the end of the answer. If that is not whole, it gets arguments that do not parse, like any other that was cut off.
 */
export function withWholeCalls(isWhole: (finish: Of<"finish">) => boolean): TransformStream<Part, Part> {
  const isBare = ({ input }: Of<"tool-call">): boolean => /^(\{\s*\})?$/.test(input.trim());
  const held: Of<"tool-call">[] = [];
  let hasFailed = false;
  return new TransformStream({
    transform(part, controller): void {
      if (part.type === "tool-call" && (held.length > 0 || isBare(part))) return void held.push(part);
      hasFailed ||= part.type === "error";
      if (part.type === "finish") {
        const isCutOff = hasFailed || !isWhole(part);
        for (const call of held.splice(0))
          controller.enqueue(isCutOff && isBare(call) ? { ...call, input: "{" } : call);
      }
      controller.enqueue(part);
    },
  });
}
