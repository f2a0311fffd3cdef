// What a redirect keeps of a request, and what of a response a guest is given.
import { Buffer } from "node:buffer";
import type { FetchReply } from "../../../runtime/guest/protocol.ts";
import { secretsNamedIn } from "../../credentials/placeholders.ts";
import type { Scrubber } from "../../credentials/scrubber.ts";
import type { OutgoingRequest } from "./request.ts";

const CREDENTIALS = new Set(["authorization", "cookie", "proxy-authorization"]);
export const REDIRECTS = new Set([301, 302, 303, 307, 308]);

export function afterRedirect(
  request: OutgoingRequest,
  status: number,
  to: URL,
  mayFollow: (secret: string) => boolean,
): OutgoingRequest {
  const toGet = status === 303 ? request.method !== "HEAD" : status < 303 && request.method === "POST";
  const headers = Object.entries(request.headers).filter(
    ([name, value]) =>
      !(toGet && name.startsWith("content-")) &&
      !(to.origin !== request.url.origin && CREDENTIALS.has(name)) &&
      secretsNamedIn(value).every(mayFollow),
  );
  return { ...request, url: to, headers: Object.fromEntries(headers), ...(toGet && { method: "GET", body: null }) };
}

/** The same bytes. `onBroken` hears, once, if they break off or `signal` aborts before their end. */
export function watched(
  body: ReadableStream<Uint8Array>,
  signal: AbortSignal,
  onBroken: () => void,
): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  let isOver = false;
  const breakOff = (): void => {
    if (!isOver) onBroken();
    isOver = true;
  };
  signal.addEventListener("abort", breakOff);
  let isCancelled = false;
  return new ReadableStream({
    async pull(controller): Promise<void> {
      const { done, value } = await reader.read().catch((error: unknown) => {
        breakOff();
        throw error;
      });
      if (isCancelled) return;
      isOver ||= done;
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel(reason): Promise<void> {
      isCancelled = true;
      isOver = true;
      return reader.cancel(reason);
    },
  });
}

/** `onChunk` is given the size of each chunk and the size so far, and stops the read by throwing. */
export async function readWhole(
  body: ReadableStream<Uint8Array>,
  onChunk: (bytes: number, total: number) => void,
): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let total = 0;
  for await (const chunk of body as AsyncIterable<Uint8Array>) {
    onChunk(chunk.length, (total += chunk.length));
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export function toReply(response: Response, url: URL, redirected: boolean, scrubber: Scrubber): FetchReply {
  // The runtime decodes gzip and Brotli, but not this.
  const deflated = response.headers.get("content-encoding")?.toLowerCase() === "deflate";
  const body = (
    deflated ? response.body?.pipeThrough(new DecompressionStream("deflate")) : response.body
  ) as FetchReply["body"];
  // Decoding and scrubbing change the body's length.
  const resized = response.body !== null && (!scrubber.isEmpty || response.headers.has("content-encoding"));
  const headers = [...response.headers]
    .filter(
      ([name]) =>
        name !== "content-encoding" && !(resized && name === "content-length") && scrubber.text(name) === name,
    )
    .map(([name, value]): [string, string] => [name, scrubber.text(value)]);
  return {
    status: response.status,
    statusText: scrubber.text(response.statusText),
    headers,
    url: scrubber.text(url.href),
    redirected,
    body: body && (scrubber.isEmpty ? body : body.pipeThrough(scrubber.stream())),
  };
}
