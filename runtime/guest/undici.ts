// What packages get for undici, Node's own HTTP client, which needs sockets and WebAssembly. This sends with `fetch`.
import type * as Stream from "node:stream";
import type * as Consumers from "node:stream/consumers";
import { requireNode } from "./node.ts";

interface Options {
  origin?: string | URL;
  path?: string;
  method?: string;
  query?: Record<string, string>;
  /** A list has names and values in turn. */
  headers?: Record<string, unknown> | string[] | Headers;
  body?: BodyInit | AsyncIterable<Uint8Array> | null;
  signal?: unknown;
}

const ERRORS =
  "UndiciError ConnectTimeoutError HeadersTimeoutError BodyTimeoutError RequestAbortedError ResponseError SocketError";

function headersOf(given: Options["headers"] = {}): [string, string][] {
  if (given instanceof Headers) return [...given];
  if (Array.isArray(given)) return given.flatMap((name, n) => (n % 2 === 0 ? [[name, given[n + 1]!]] : []));
  return Object.entries(given ?? {}).flatMap(([name, values]) =>
    [values ?? []].flat().map((value): [string, string] => [name, value as string]),
  );
}

function bodyOf({ body }: Response): object {
  const { Readable } = requireNode("stream") as typeof Stream;
  const { arrayBuffer, blob, json, text } = requireNode("stream/consumers") as typeof Consumers;
  const stream = Readable.from(body ?? [], { objectMode: false });
  return Object.assign(stream, {
    arrayBuffer: () => arrayBuffer(stream),
    bytes: async () => new Uint8Array(await arrayBuffer(stream)),
    blob: () => blob(stream),
    json: () => json(stream),
    text: () => text(stream),
    dump: async () => void stream.destroy(),
  });
}

async function request(to: string | URL, options: Options = {}): Promise<object> {
  const { query, body, signal, method = body ? "PUT" : "GET" } = options;
  const url = new URL(to);
  if (query) url.search = new URLSearchParams(query).toString();
  const { buffer } = requireNode("stream/consumers") as typeof Consumers;
  const response = await fetch(url, {
    method,
    headers: headersOf(options.headers),
    body: (Symbol.asyncIterator in Object(body) ? await buffer(body as AsyncIterable<Uint8Array>) : body) as BodyInit,
    signal: signal instanceof AbortSignal ? signal : undefined,
    redirect: "manual",
  });
  const { status: statusCode, statusText } = response;
  const cookies = response.headers.getSetCookie();
  const headers = { ...Object.fromEntries(response.headers), ...(cookies.length > 1 && { "set-cookie": cookies }) };
  return { statusCode, statusText, headers, body: bodyOf(response), trailers: {} };
}

/** Connections are the host's to keep, so every kind of dispatcher is this one, and its settings do nothing. */
class Dispatcher {
  constructor(private readonly origin?: unknown) {}

  request(options: Options): Promise<object> {
    return request(new URL(String(options.origin ?? this.origin)).origin + (options.path ?? "/"), options);
  }

  on = (): this => this;
  close = (): Promise<void> => Promise.resolve();
  destroy = this.close;
}

export function undici(): object {
  const kinds = "Dispatcher Agent Client Pool ProxyAgent EnvHttpProxyAgent".split(" ");
  return {
    ...Object.fromEntries(kinds.map((name) => [name, Dispatcher])),
    errors: Object.fromEntries(ERRORS.split(" ").map((name) => [name, class extends Error {}])),
    getGlobalDispatcher: () => new Dispatcher(),
    setGlobalDispatcher: () => undefined,
    fetch: (input: RequestInfo, init?: RequestInit) => fetch(input, init),
    request,
    Headers,
    Request,
    Response,
    FormData,
    File,
  };
}
