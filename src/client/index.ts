/**
 * The typed client, for Node, browsers and Workers.
 *
 *     const whittle = createClient({ url: "http://127.0.0.1:8787", key });
 *     await whittle.extensions.deploy({ name: "hello", source });
 *     const answer = await whittle.tools.call({ tool: "hello_greet", input: { name: "world" } });
 */
import { EventSourceParserStream } from "eventsource-parser/stream";
import { WhittleError } from "../contract/errors.ts";
import type { OperationName, Output, RoutedOperation, Sent } from "../contract/operations.ts";
import type { AuditEvent, Execution, Preview } from "../contract/shapes.ts";
import { ROUTES } from "./routes.ts";
import { type ClientOptions, pause, type RequestOptions, send } from "./transport.ts";

export { type ErrorCode, WhittleError } from "../contract/errors.ts";
export type { Output, Sent } from "../contract/operations.ts";
export type { Turn } from "../contract/operations/chat.ts";
export type { Template } from "../contract/operations/templates.ts";
export type { Message } from "../contract/operations/transcript.ts";
export type {
  Approval,
  AuditEvent,
  Call,
  Diagnostic,
  Execution,
  Extension,
  PastCall,
  Preview,
  Remembered,
  Tool,
} from "../contract/shapes.ts";
export { cancelMove, type MoveOptions, moveSession } from "./move.ts";
export type { ClientOptions, RequestOptions } from "./transport.ts";

type Stream = ReadableStream<Uint8Array>;
type Whole<Name extends OperationName> = [Exclude<Output<Name>, Stream>] extends [never]
  ? Stream
  : Exclude<Output<Name>, Stream>;

/** An operation that can stream does so when it is sent `stream: true`. */
type Method<Name extends OperationName> = ("stream" extends keyof Sent<Name>
  ? (input: Sent<Name> & { stream: true }, options?: RequestOptions) => Promise<Stream>
  : unknown) &
  (Record<never, never> extends Sent<Name>
    ? (input?: Sent<Name>, options?: RequestOptions) => Promise<Whole<Name>>
    : (input: Sent<Name>, options?: RequestOptions) => Promise<Whole<Name>>);

/** With `dryRun: true` it gives a preview, and without that an execution. */
interface Start {
  (input: { code: string; dryRun: true }, options?: RequestOptions): Promise<{ preview: Preview }>;
  (input: { code: string; dryRun?: false }, options?: RequestOptions): Promise<{ execution: Execution }>;
}

type Noun<Name> = Name extends `${infer Noun}.${string}` ? Noun : never;
type Methods = {
  [N in Noun<RoutedOperation>]: {
    [Name in RoutedOperation as Name extends `${N}.${infer Verb}` ? Verb : never]: Name extends "executions.start"
      ? Start
      : Method<Name>;
  };
} & { [Name in Exclude<RoutedOperation, `${string}.${string}` | "events">]: Method<Name> };

export type Listing = { [Name in RoutedOperation]: "next" extends keyof Output<Name> ? Name : never }[RoutedOperation];
type Fields<Name extends Listing> = Output<Name>[Exclude<keyof Output<Name>, "unavailable" | "behind">];
export type Item<Name extends Listing> = Extract<Fields<Name>, unknown[]>[number];

export type Client = Methods & {
  readonly options: ClientOptions;
  /** Every item of a list, a page at a time. */
  all<Name extends Listing>(name: Name, input?: Sent<Name>, options?: RequestOptions): AsyncGenerator<Item<Name>>;
  /** Live events, with no gap across lost connections. It ends when `signal` aborts. */
  events(options?: { after?: number; signal?: AbortSignal }): AsyncGenerator<AuditEvent>;
  /** The same credential, for another session. */
  in(session: string): Client;
};

async function answerOf(response: Response): Promise<unknown> {
  const type = response.headers.get("content-type") ?? "";
  if (response.status === 204) return undefined;
  if (type.startsWith("application/json")) return response.json();
  if (type.startsWith("application/octet-stream")) return new Uint8Array(await response.arrayBuffer());
  return type.startsWith("text/plain") ? response.text() : response.body;
}

async function* chunks<T>(stream: ReadableStream<T>): AsyncGenerator<T> {
  const reader = stream.getReader();
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
  } finally {
    reader.cancel().catch(() => undefined);
  }
}

/** The messages of a stream of server-sent events. */
export function serverEvents(stream: Stream): AsyncGenerator<{ id?: string; data: string }> {
  return chunks(
    stream
      .pipeThrough(new TextDecoderStream() as TransformStream<Uint8Array, string>)
      .pipeThrough(new EventSourceParserStream()),
  );
}

export async function* lines(stream: Stream): AsyncGenerator<string> {
  let rest = "";
  for await (const text of chunks(stream.pipeThrough(new TextDecoderStream() as TransformStream<Uint8Array, string>))) {
    const parts = text.split("\n");
    parts[0] = rest + parts[0];
    rest = parts.pop()!;
    yield* parts;
  }
  if (rest) yield rest;
}

export function createClient(options: ClientOptions): Client {
  const call = async (name: string, input: object = {}, more?: RequestOptions): Promise<unknown> =>
    answerOf(await send(options, name, input, more));
  const client: Record<string, unknown> = { options, in: (session: string) => createClient({ ...options, session }) };
  for (const name of Object.keys(ROUTES)) {
    const [noun = "", verb] = name.split(".");
    const method = (input?: object, more?: RequestOptions): Promise<unknown> => call(name, input, more);
    client[noun] = verb ? { ...(client[noun] as object), [verb]: method } : method;
  }

  client.all = async function* (name: string, input: { after?: string } = {}, more?: RequestOptions) {
    for (let { after } = input; ;) {
      const page = (await call(name, { ...input, after }, more)) as { next: string | null };
      yield* Object.values<unknown>(page).find(Array.isArray) as unknown[];
      if (page.next === null) return;
      after = page.next;
    }
  };

  client.events = async function* ({ after, signal }: { after?: number; signal?: AbortSignal } = {}) {
    while (!signal?.aborted) {
      try {
        const response = await send(options, "events", { after }, { signal });
        after ??= Number(response.headers.get("whittle-cursor"));
        for await (const { data } of serverEvents(response.body as Stream)) {
          const event = JSON.parse(data) as AuditEvent;
          after = event.seq;
          yield event;
        }
      } catch (error) {
        if (error instanceof WhittleError && error.code !== "unavailable" && error.code !== "rate_limited") throw error;
      }
      await pause(500, signal);
    }
  };
  return client as Client;
}
