// The sandbox has no network. Its `fetch` hands the request to the host, which checks it and makes it.
import { WhittleError } from "../../capabilities/errors.ts";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { resume } from "./meter.ts";
import { warnOfMisplacedSecret } from "./misplaced-secrets.ts";
import type { FetchReply, FetchRequest } from "./protocol.ts";
import { currentRun, issue, type Run } from "./run.ts";

export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** A query may hold a credential. */
export function labelOf({ method, url }: { method: string; url: string }): string {
  return `${method} ${url.replace(/[?#].*/s, "").slice(0, 300)}`;
}

/** The same bytes, with the wait for each chunk kept off the run's CPU budget. */
function metered(
  body: ReadableStream<Uint8Array>,
  run: Run,
  request: Request,
  beforeFailing: () => Promise<unknown> | undefined,
  onChunk: (bytes: number) => void,
): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  const what = `the rest of the answer to ${labelOf(request)}`;
  return new ReadableStream({
    async pull(controller): Promise<void> {
      const { done, value } = await run
        .waitFor(what, unlessAborted(reader.read(), request.signal))
        .catch(async (error: unknown) => {
          await beforeFailing();
          throw error;
        })
        .finally(() => resume(run));
      if (done) return controller.close();
      onChunk(value.length);
      controller.enqueue(value);
    },
    cancel: (reason) => reader.cancel(reason),
  });
}

/** For `response.json()`, which must go on as it does everywhere else. */
export function warnOfLongIntegers(json: string): void {
  const integers = json.matchAll(/(?:"\s?:|[,[])\s{0,20}(-?\d{16,300})\s{0,20}[,}\]]/g);
  const [, changed] = integers.find(([, digits]) => String(Number(digits)) !== digits) ?? [];
  if (!changed) return;
  const cure =
    'To keep it, parse response.text() with a reviver: (key, value, { source }) => key === "id" ? source : value.';
  currentRun()?.log(
    "warn",
    () => `The response has the number ${changed}, which json() turns into ${Number(changed)}. ${cure}`,
  );
}

/** A few kilobytes of gzip can inflate to more than a sandbox may hold. That is no fault of the author's, so it is an error and not a kill. */
class WholeLimit {
  #isReadWhole = false;
  #bytes = 0;

  readonly count = (bytes: number): void => {
    this.#bytes += bytes;
    if (!this.#isReadWhole || this.#bytes <= LIMITS.wholeResponseBytes) return;
    const limit = formatBytes(LIMITS.wholeResponseBytes);
    throw new WhittleError(
      "limit_exceeded",
      `The response is over ${limit}. Ask for less, or read response.body in parts.`,
    );
  };

  watch(response: Response): void {
    for (const name of ["text", "json", "arrayBuffer", "bytes", "blob", "formData"] as const) {
      const value = (): Promise<unknown> => {
        this.#isReadWhole = true;
        if (name !== "json") return Response.prototype[name].call<Response, [], Promise<unknown>>(response);
        return Response.prototype.text.call(response).then((text) => {
          warnOfLongIntegers(text);
          return JSON.parse(text) as unknown;
        });
      };
      Object.defineProperty(response, name, { value, writable: true, configurable: true });
    }
  }
}

/** Ids are not counted, since a call that starts again in another isolate must not repeat one. */
const { random } = Math;

export function requestOf(input: RequestInfo | URL, init?: RequestInit): { request: Request; redirect: string } {
  // The runtime's Request knows no `redirect: "error"`, and refuses most values of `cache`.
  const request = new Request(input, init && { ...init, redirect: undefined, cache: undefined });
  request.signal.throwIfAborted();
  return { request, redirect: init?.redirect ?? request.redirect };
}

export function responseOf(body: BodyInit | null, reply: Omit<FetchReply, "body">): Response {
  const { status, statusText, headers, url, redirected, isStandIn } = reply;
  const response = new Response(body, { status, statusText, headers });
  // Most code reads an answer as JSON, and a preview that stopped there would show one request of many.
  if (isStandIn) response.json = <T>() => Promise.resolve({} as T);
  return Object.defineProperties(response, { url: { value: url }, redirected: { value: redirected } });
}

let lentSite: Error | undefined;

/** Until it is taken back, a request counts as made there. */
export function lendSite(site: Error | undefined): void {
  lentSite = site;
}

export const siteOfRequest = (): Error => lentSite ?? new Error();

export async function hostFetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const site = siteOfRequest();
  const run = currentRun()!;
  const { request, redirect } = requestOf(input, init);
  const { signal } = request;
  const sent: FetchRequest = {
    id: random(),
    url: request.url,
    method: request.method,
    headers: [...request.headers],
    body: request.body && (await request.arrayBuffer()),
    redirect,
  };
  warnOfMisplacedSecret(sent.url, sent.body);
  // A body fails only once the host has heard of the abort, or the call could end with its lost answer unnoticed.
  let hostHeard: Promise<unknown> | undefined;
  signal.addEventListener("abort", () => {
    hostHeard = issue("fetch.abort", sent.id).catch(() => undefined);
  });
  const { body, ...head } = (await unlessAborted(issue("fetch", sent, site), signal)) as FetchReply;
  const limit = new WholeLimit();
  const response = responseOf(body && metered(body, run, request, () => hostHeard, limit.count), head);
  if (body) limit.watch(response);
  return response;
}
