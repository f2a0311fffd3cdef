// An effect's arguments and result as text: the one form that leaves a durable run's sandbox, is shown to an
// approver and is recorded. A replay decodes the same text as the first run did, so the two cannot differ.
import { LIMITS } from "../../capabilities/limits.ts";
import { toJson } from "./json.ts";

type Base64 = { toBase64(): string };
const fromBase64 = (text: string): Uint8Array =>
  (Uint8Array as unknown as { fromBase64(text: string): Uint8Array }).fromBase64(text);

/** Tools take and give plain JSON. These also carry bytes, dates and `undefined`. */
export const isRich = (call: string): boolean => /^(state|codemode)\./.test(call);
/** Whether a warm run sends it as text too. JSON is all that a tool takes, so that is checked where it is made. */
export const isAlwaysText = (call: string): boolean => call.startsWith("tools.");
const TAGS = ["$bytes", "$date", "$entries", "$undefined"];

const tagOf = (value: unknown): string | undefined =>
  typeof value === "object" && value !== null ? TAGS.find((tag) => Object.hasOwn(value, tag)) : undefined;

function tagged(value: unknown): unknown {
  if (value instanceof Uint8Array) return { $bytes: (value as unknown as Base64).toBase64() };
  if (value instanceof Date && !Number.isNaN(value.getTime())) return { $date: value.toISOString() };
  return tagOf(value) ? { $entries: Object.entries(value as object) } : value;
}

export function encode(call: string, value: unknown, name: string): string {
  if (!isRich(call)) return toJson(value, name, "invalid_input");
  if (value === undefined) return '{"$undefined":true}';
  return toJson(value, name, "invalid_input", { limit: LIMITS.crossingBytes, replace: tagged });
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
