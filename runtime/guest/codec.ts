// An effect's arguments and result as text: the one form that leaves a durable run's sandbox, is shown to an
// approver and is recorded. A replay decodes the same text as the first run did, so the two cannot differ.
import { LIMITS } from "../../capabilities/limits.ts";
import { toJson } from "./json.ts";
import type { WholeBody } from "./protocol.ts";

type Base64 = { toBase64(): string };
export const toBase64 = (bytes: Uint8Array): string => (bytes as unknown as Base64).toBase64();
export const fromBase64 = (text: string): Uint8Array =>
  (Uint8Array as unknown as { fromBase64(text: string): Uint8Array }).fromBase64(text);

/** Tools take and give plain JSON. These also carry bytes, dates and `undefined`. */
export const isRich = (call: string): boolean => /^(state|codemode|kv|transcript|fetch|sleep|hmac)(\.|$)/.test(call);
/** Whether a warm run sends it as text too. These take only JSON, so that is checked where it is made. */
export const isAlwaysText = (call: string): boolean => /^(tools\.|state\.(write|update)Json$)/.test(call);
const TAGS = ["$bytes", "$date", "$entries", "$undefined"];

const tagOf = (value: unknown): string | undefined =>
  typeof value === "object" && value !== null ? TAGS.find((tag) => Object.hasOwn(value, tag)) : undefined;

function tagged(value: unknown): unknown {
  if (value instanceof Uint8Array) return { $bytes: toBase64(value) };
  if (value instanceof Date && !Number.isNaN(value.getTime())) return { $date: value.toISOString() };
  return tagOf(value) ? { $entries: Object.entries(value as object) } : value;
}

/** A file's content may be an ArrayBuffer. Elsewhere one is refused, since it would come back as another type. */
const taggedForState = (value: unknown): unknown =>
  tagged(value instanceof ArrayBuffer ? new Uint8Array(value) : value);

export function encode(call: string, value: unknown, name: string): string {
  if (!isRich(call)) return toJson(value, name, "invalid_input");
  if (value === undefined) return '{"$undefined":true}';
  const replace = call.startsWith("state.") ? taggedForState : tagged;
  return toJson(value, name, "invalid_input", { limit: LIMITS.crossingBytes, replace });
}

export function decode(call: string, text: string): unknown {
  if (!isRich(call) || !text.includes('"$')) return JSON.parse(text);
  return JSON.parse(text, (_key, value: unknown) => {
    const tag = tagOf(value);
    const content = tag && (value as Record<string, unknown>)[tag];
    if (tag === "$bytes") return fromBase64(content as string);
    if (tag === "$date") return new Date(content as string);
    if (tag === "$entries") return Object.fromEntries(content as [string, unknown][]);
    return tag ? undefined : value;
  });
}

const STRICT_UTF8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
/** Escapes could make a larger text too large to cross. */
const MAX_TEXT_BYTES = LIMITS.crossingBytes / 2;

/** Text only if that is exactly these bytes, and a person could read it. */
export function wholeBody(bytes: Uint8Array): Exclude<WholeBody, null> {
  if (bytes.length >= MAX_TEXT_BYTES) return bytes;
  try {
    const text = STRICT_UTF8.decode(bytes);
    return /[^\t\n\r -\uffff]/.test(text) ? bytes : text;
  } catch {
    return bytes;
  }
}

export function bytesOfBody(body: WholeBody | ArrayBuffer): Uint8Array | null {
  if (typeof body === "string") return new TextEncoder().encode(body);
  return body instanceof ArrayBuffer ? new Uint8Array(body) : body;
}
