// One operation as an HTTP request, tried again where that is safe.
import { type ErrorBody, WhittleError } from "../contract/errors.ts";
import { type Route, ROUTES } from "./routes.ts";

/** A takeover needs up to 30 s, and the account's may follow a session's. */
const TAKEOVER_MS = 60_000;

/** The details of an error that is not Whittle's own answer. */
const NOT_REACHED = { reached: false };

export interface ClientOptions {
  /** Where Whittle listens, such as http://127.0.0.1:8787. */
  url: string;
  /** The admin key, or a token. */
  key: string;
  /** By default the token's own, or `default` for the admin key. */
  session?: string;
  fetch?: typeof fetch;
  /**
   * How often a request is tried again after a lost connection, a 429 or a 503. The default is 4. Unless it is 0, a
   * request is also tried for up to a minute while a cluster takes a lost node's sessions over.
   */
  retries?: number;
}

export interface RequestOptions {
  signal?: AbortSignal;
  /** By default a new one for each call, which its retries share. */
  idempotencyKey?: string;
}

export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", end);
  });
}

function segment(value: unknown): string {
  // A URL would resolve these, and address another route.
  if (typeof value !== "number" && (typeof value !== "string" || /^\.{0,2}$/.test(value)))
    throw new WhittleError("invalid_input", `${JSON.stringify(value)} cannot be part of a path.`);
  return encodeURIComponent(String(value).toWellFormed());
}

function requestOf(
  { url, session }: ClientOptions,
  route: Route,
  input: object,
): { target: string; body?: string | Uint8Array } {
  const fields: Record<string, unknown> = { ...input };
  const path = route.path.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = fields[name];
    delete fields[name];
    return name === "path"
      ? ((value ?? "") as string).split("/").filter(Boolean).map(segment).join("/")
      : segment(value);
  });
  const target = `${url.replace(/\/+$/, "")}${route.inSession && session ? `/sessions/${segment(session)}` : ""}${path}`;
  if (route.body === "content") return { target, body: fields.content as Uint8Array };
  if (route.method !== "GET" && route.method !== "DELETE")
    return { target, body: JSON.stringify(route.body === "input" ? (fields.input ?? {}) : fields) };
  const query = String(
    new URLSearchParams(
      Object.entries(fields).flatMap(([name, value]) =>
        value === undefined ? [] : [[name, value] as [string, string]],
      ),
    ),
  );
  return { target: query ? `${target}?${query}` : target };
}

async function errorOf(response: Response): Promise<WhittleError> {
  const { error } = Object(await response.json().catch(() => undefined)) as { error?: ErrorBody };
  if (error?.code) return new WhittleError(error.code, error.message, error.details);
  return new WhittleError(
    response.status >= 502 ? "unavailable" : "internal",
    `${response.url} answered ${response.status}, and not as Whittle does. Check the URL.`,
    NOT_REACHED,
  );
}

/** Resolves with a good response, or rejects with a `WhittleError`. */
export async function send(
  options: ClientOptions,
  name: string,
  input: object,
  { signal, idempotencyKey }: RequestOptions = {},
): Promise<Response> {
  const { key, retries = 4, fetch: request = fetch } = options;
  const route = ROUTES[name]!;
  const { target, body } = requestOf(options, route, input);
  const headers: Record<string, string> = { authorization: `Bearer ${key}` };
  if (route.keyed && (idempotencyKey || retries > 0))
    headers["idempotency-key"] = idempotencyKey ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  const repeatable = route.method === "POST" ? route.keyed : !(input as { append?: boolean }).append;

  let takeoverEndsAt: number | undefined;
  let tries = 0;
  for (;;) {
    let error: WhittleError;
    try {
      const response = await request(target, { method: route.method, headers, body: body as string, signal });
      if (response.ok) return response;
      error = await errorOf(response);
    } catch (thrown) {
      signal?.throwIfAborted();
      const { message, cause } = thrown as Error & { cause?: Error };
      error = new WhittleError(
        "unavailable",
        `Could not reach Whittle at ${options.url}: ${cause?.message || message}.`,
        NOT_REACHED,
      );
    }
    const mayRepeat = error.code === "rate_limited" || (error.code === "unavailable" && repeatable);
    if (!mayRepeat || tries >= retries) throw error;
    await pause(Number(error.details?.retryAfter ?? 0) * 1000 || 100 * 2 ** tries * (1 + Math.random()), signal);
    const isTakeover = !!error.details?.takeover && Date.now() < (takeoverEndsAt ??= Date.now() + TAKEOVER_MS);
    if (!isTakeover) tries++;
  }
}
