import { ERROR_STATUS, toErrorBody } from "../../contract/errors.ts";
import type { GoodAnswer } from "../../session/link.ts";
import { asDownload } from "./download.ts";

const COMMON = { "x-content-type-options": "nosniff", "cache-control": "no-store", "access-control-allow-origin": "*" };
export const JSON_TYPE = "application/json";

/** A workspace file is a guest's: it is downloaded, never shown as a page on this origin. */
const AS_DOWNLOAD = {
  "content-type": "application/octet-stream",
  "content-disposition": "attachment",
  "content-security-policy": "sandbox; default-src 'none'",
};

export function respond(body: BodyInit | null, status: number, headers: Record<string, string> = {}): Response {
  const isEndless = headers["content-type"]?.startsWith("text/event-stream");
  return new Response(isEndless ? body : asDownload(body), { status, headers: { ...COMMON, ...headers } });
}

export function answerResponse({ status, json, bytes, stream }: GoodAnswer): Response {
  if (stream)
    return respond(stream, status, { "content-type": "text/event-stream", "x-vercel-ai-ui-message-stream": "v1" });
  if (bytes) return respond(bytes, status, AS_DOWNLOAD);
  return json === undefined ? respond(null, status) : respond(json, status, { "content-type": JSON_TYPE });
}

export function errorResponse(thrown: unknown, headers: Record<string, string> = {}): Response {
  const error = toErrorBody(thrown);
  const retryAfter = error.details?.retryAfter as number | undefined;
  return respond(JSON.stringify({ error }), ERROR_STATUS[error.code], {
    "content-type": JSON_TYPE,
    ...(error.code === "unauthorized" && {
      "www-authenticate": "Bearer",
      "access-control-expose-headers": "www-authenticate",
    }),
    ...(retryAfter && { "retry-after": String(retryAfter) }),
    ...headers,
  });
}
