// A session, like the account, acts only on a request that the main Worker has signed: for it, lately, and with exactly this content.
import { Buffer } from "node:buffer";
import { createHmac, timingSafeEqual } from "node:crypto";
import { type ErrorBody, WhittleError } from "../contract/errors.ts";
import type { OperationName } from "../contract/operations.ts";
import type { Caller } from "../contract/roles.ts";

/** Long enough to wait out other sessions' work on a shared thread. */
const MAX_AGE_MS = 5 * 60_000;

/** Carries a signed request on a WebSocket upgrade, which cannot go by RPC. */
export const SIGNED_HEADER = "whittle-signed-request";

export interface SessionRequest {
  session: string;
  operation: OperationName;
  caller: Caller;
  input: Record<string, unknown>;
  idempotencyKey?: string;
  /** The session that the caller addressed, where that is not its own. The request is then only recorded and refused. */
  addressed?: string;
  /** The request is only authorized, and nothing is run. */
  admitOnly?: true;
}

export interface SignedRequest {
  json: string;
  /** The input's `content`, which JSON cannot carry. */
  content?: Uint8Array;
  signature: string;
}

/** A good answer is JSON text, bytes, server-sent events or nothing. Errors cross RPC as data. */
export type Answer =
  { status: number; json?: string; bytes?: Uint8Array; stream?: ReadableStream<Uint8Array> } | { error: ErrorBody };

function signatureOf(key: Uint8Array, { json, content }: Omit<SignedRequest, "signature">): Buffer {
  return createHmac("sha256", key)
    .update(json)
    .update(content ? "\n" : "")
    .update(content ?? "")
    .digest();
}

/** `at` is the time by the session's clock. */
export function signRequest(key: Uint8Array, request: SessionRequest, at = Date.now()): SignedRequest {
  const { content: bytes, ...rest } = request.input;
  const content = bytes instanceof Uint8Array ? bytes : undefined;
  const body = { json: JSON.stringify({ ...request, input: content ? rest : request.input, at }), content };
  return { ...body, signature: signatureOf(key, body).toString("hex") };
}

export function openRequest(key: Uint8Array, session: string, signed: SignedRequest): SessionRequest {
  const refusal = (): WhittleError =>
    new WhittleError("unauthorized", "A session takes only requests that the main Worker signed for it.");
  if (typeof signed?.json !== "string" || !/^[0-9a-f]{64}$/.test(signed.signature)) throw refusal();
  if (!timingSafeEqual(signatureOf(key, signed), Buffer.from(signed.signature, "hex"))) throw refusal();
  const request = JSON.parse(signed.json) as SessionRequest & { at: number };
  if (request.session !== session) throw refusal();
  // The two clocks may differ. Whoever has the key can sign again with this one's time, and a replay cannot.
  if (Math.abs(Date.now() - request.at) > MAX_AGE_MS)
    throw new WhittleError("unavailable", "The server's clock has just been changed. Try again.", {
      sessionTime: Date.now(),
    });
  if (signed.content) request.input.content = signed.content;
  return request;
}
