// The `fetch` under the SDK's transports.
//
// The SDK throws a whole answer away over one field that is out of place, and rounds its long numbers. So the answer to
// a request about tools passes through the SDK as text, within a result that it accepts, and `answerIn` reads it.
import { createParser } from "eventsource-parser";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { nestsDeeperThan } from "../../../runtime/json/depth.ts";
import { parseKeepingDigits, rawNumber } from "../../../runtime/json/numbers.ts";
import { type Fields, isObject } from "../../../runtime/json/schema.ts";
import { ServerError } from "./errors.ts";

/** What the SDK takes for a list and for a call's result alike, in every revision. */
const WRAPPER = { resultType: "complete", ttlMs: 0, cacheScope: "private", tools: [], content: [] };

interface Sent {
  id?: number | string;
  method?: string;
  params?: { requestId?: number; requestState?: string };
}

const isAnswer = (message: unknown): message is Fields =>
  isObject(message) && !message.method && ("result" in message || "error" in message);

const withoutNulls = (value: unknown): unknown =>
  JSON.parse(JSON.stringify(value), (_, each: unknown) => each ?? undefined);

/** The server wants the same request again, with the state that it gave. The SDK does that. */
function asksAgain(result: unknown): boolean {
  return isObject(result) && result.resultType === "input_required" && !Object.keys(result.inputRequests ?? {}).length;
}

/** Parses JSON, with each number that a double cannot hold as a string. What is too deep for that is refused later. */
export function parseWhole(json: string): unknown {
  return nestsDeeperThan(json, 2 * LIMITS.jsonDepth) ? JSON.parse(json) : parseKeepingDigits(json);
}

/** The result in an answer's text. Throws its error. */
export function answerIn(text: string, parse: (json: string) => unknown): unknown {
  const { result, error } = [parse(text)].flat().find(isAnswer)!;
  if (error && (!result || Object.values(error).some(Boolean))) throw new ServerError(error);
  return result ?? null;
}

function errorIn(body: string): unknown {
  try {
    const { error } = parseWhole(body) as Fields;
    return isObject(error) ? error : body;
  } catch {
    return body;
  }
}

/** No one message may fill memory. */
function bounded(): TransformStream<Uint8Array, Uint8Array> {
  let size = 0;
  return new TransformStream({
    transform(chunk, controller): void {
      if ((size += chunk.length) > LIMITS.bodyBytes)
        throw new Error(`its answer is over ${formatBytes(LIMITS.bodyBytes)}`);
      if (chunk.at(-1) === 10 && (chunk.at(-2) === 10 || chunk.at(-3) === 10)) size = 0;
      controller.enqueue(chunk);
    },
  });
}

function mapEvents(change: (data: string) => string[]): TransformStream<string, string> {
  let output = "";
  const parser = createParser({
    onRetry: (ms) => (output += `retry: ${ms}\n\n`),
    onEvent({ id, event = "message", data }) {
      for (const each of event === "message" ? change(data) : [data])
        output += `${id ? `id: ${id}\n` : ""}event: ${event}\ndata: ${each.replaceAll("\n", "\ndata: ")}\n\n`;
    },
  });
  return new TransformStream({
    transform(text, controller): void {
      parser.feed(text);
      if (output) controller.enqueue(output);
      output = "";
    },
  });
}

/** For one connection. */
export class Wire {
  /** The ids of the requests about tools that have no answer yet. */
  readonly #waiting = new Set<number>();

  /** The SDK counts its requests from 0. In a session that has seen those ids, `firstId` is added to them. */
  constructor(
    private readonly send: typeof fetch,
    private readonly firstId = 0,
  ) {}

  readonly fetch: typeof fetch = async (input, init) => {
    const sent = typeof init?.body === "string" ? (parseKeepingDigits(init.body, rawNumber) as Sent) : undefined;
    const isAboutTools = !!sent?.method?.startsWith("tools/");
    if (isAboutTools) this.#waiting.add(sent!.id as number);
    const body = sent && this.firstId ? JSON.stringify(this.#renumbered(sent)) : init?.body;
    // The headers must not follow a redirect to another host.
    const response = await this.send(input, { ...init, body, redirect: "manual", cache: undefined });
    const { ok, status, headers } = response;
    const stream = response.body?.pipeThrough(bounded());
    if (isAboutTools && status >= 400) {
      this.#waiting.delete(sent!.id as number);
      const error = new ServerError(errorIn(await new Response(stream).text()), status);
      // That a later round was refused does not say that the first did nothing.
      throw sent!.params?.requestState === undefined ? error : new Error(error.message);
    }
    if (!ok || !stream) return new Response(stream, response);
    if (/^text\/event-stream/i.test(headers.get("content-type") ?? "")) {
      const events = stream
        .pipeThrough(new TextDecoderStream())
        .pipeThrough(mapEvents((data) => this.#mend(data, sent)));
      return new Response(events.pipeThrough(new TextEncoderStream()), response);
    }
    const messages = this.#mend(await new Response(stream).text(), sent);
    return new Response(messages.length === 1 ? messages[0] : `[${messages.join()}]`, response);
  };

  #renumbered(sent: Sent): Sent {
    const { id, method, params } = sent;
    if (method === "notifications/cancelled")
      return { ...sent, params: { ...params, requestId: params!.requestId! + this.firstId } };
    return method && typeof id === "number" ? { ...sent, id: id + this.firstId } : sent;
  }

  /** The messages in a text, as the SDK is to get them. */
  #mend(text: string, sent: Sent | undefined): string[] {
    try {
      return [JSON.parse(text) as unknown]
        .flat()
        .map((message) => JSON.stringify(isAnswer(message) ? this.#mendAnswer(message, text, sent) : message));
    } catch {
      // The SDK says what is wrong with it.
      return [text];
    }
  }

  #mendAnswer({ id: given, result, error }: Fields, text: string, sent: Sent | undefined): Fields {
    const number = Number(given ?? NaN) - this.firstId;
    const id = Number.isNaN(number) ? (given ?? sent?.id) : number;
    if (this.#waiting.delete(id as number) && !asksAgain(result))
      return { jsonrpc: "2.0", id, result: { ...WRAPPER, text } };
    return { jsonrpc: "2.0", id, ...(withoutNulls(error ? { error } : { result }) as Fields) };
  }
}
