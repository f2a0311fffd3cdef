// A durable call's `fetch`. Its request and its response are whole values, which a journal can keep and a person read.
import { WhittleError } from "../../capabilities/errors.ts";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { bytesOfBody, wholeBody } from "./codec.ts";
import type { DurableChannel } from "./durable.ts";
import { requestOf, responseOf, siteOfRequest, unlessAborted, warnOfLongIntegers } from "./fetch.ts";
import { warnOfMisplacedSecret } from "./misplaced-secrets.ts";
import type { WholeBody, WholeReply, WholeRequest } from "./protocol.ts";

async function send(
  channel: DurableChannel,
  request: Omit<WholeRequest, "id">,
  signal: AbortSignal,
  site: Error,
): Promise<WholeReply> {
  signal.throwIfAborted();
  const id = channel.count + 1;
  const abandon = (): void => void channel.issue("fetch.abort", id, site, id).catch(() => undefined);
  signal.addEventListener("abort", abandon);
  try {
    return (await unlessAborted(channel.issue("fetch", { ...request, id }, site), signal)) as WholeReply;
  } finally {
    signal.removeEventListener("abort", abandon);
  }
}

async function bodyOf(request: Request): Promise<WholeBody> {
  const bytes = new Uint8Array(await request.arrayBuffer());
  warnOfMisplacedSecret(request.url, bytes.buffer);
  if (bytes.length <= LIMITS.requestBytes) return wholeBody(bytes);
  throw new WhittleError("invalid_input", `fetch: body: at most ${formatBytes(LIMITS.requestBytes)}.`);
}

/** A Response that is given bytes keeps a copy that the garbage collector does not count, so a long call would hold them all. */
function streamOf(body: WholeBody): ReadableStream {
  const pull = (controller: ReadableByteStreamController): void => {
    const bytes = bytesOfBody(body)!;
    body = null;
    if (bytes.length > 0) controller.enqueue(bytes);
    controller.close();
    controller.byobRequest?.respond(0);
  };
  return new ReadableStream({ type: "bytes", pull });
}

function wholeResponse(body: WholeBody, head: Omit<WholeReply, "body">): Response {
  const response = responseOf(body === null ? null : streamOf(body), head);
  const suspect = typeof body === "string" && /\d{16}/.test(body) && body;
  if (!suspect) return response;
  const json = (): Promise<unknown> => {
    warnOfLongIntegers(suspect);
    return Response.prototype.json.call(response);
  };
  return Object.assign(response, { json });
}

export function durableFetch(
  channel: DurableChannel,
): (input: RequestInfo | URL, init?: RequestInit) => Promise<Response> {
  return async (input, init) => {
    const site = siteOfRequest();
    const { request, redirect } = requestOf(input, init);
    const { method, url, headers, signal } = request;
    if (!request.body) warnOfMisplacedSecret(url, null);
    let hop = { method, url, headers: Object.fromEntries(headers), body: request.body && (await bodyOf(request)) };
    for (let redirects = 0; redirects <= LIMITS.redirects; redirects++) {
      const { body, next, ...head } = await send(channel, { ...hop, redirect }, signal, site);
      if (!next) return wholeResponse(body, { ...head, redirected: redirects > 0 });
      hop = next;
    }
    throw new WhittleError("limit_exceeded", `The request was redirected more than ${LIMITS.redirects} times.`);
  };
}
