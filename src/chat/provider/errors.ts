// What a provider's failure means for a turn. Providers share no codes for this, so their words are read.
import { APICallError, RetryError } from "ai";

const OVERFLOW = [
  /(prompt|input|request|conversation)( is|'s)? too (long|large)/,
  /context[_ ](length|window|size|limit)/,
  /(maximum|max) (context|prompt|model|input|sequence)[_ ](len|size|tokens)/,
  /exceed\w* (the )?(model's )?(max\w* |available )?(allowed )?(number of )?(input )?(tokens|token limit|context)/,
  /input tokens? (count|exceed)|too many (input )?tokens(?!, please wait)|reduce the length of|request_too_large|too large for model/,
  /`inputs` tokens \+ `max_new_tokens`/,
];
const BUSY =
  /overloaded|rate[_ ]limit|too many requests|too many tokens, please wait|capacity|unavailable|timed? ?out|(re)?try your request/;
const DROPPED = /connection lost|disconnected|without a finish|ended prematurely|no output generated/;
const INTERNAL = /api_error|server_error|internal[_ ](server[_ ])?error/;

export const lastErrorOf = (thrown: unknown): unknown => (RetryError.isInstance(thrown) ? thrown.lastError : thrown);

export function statusOf(thrown: unknown): number {
  return Number((Object(lastErrorOf(thrown)) as { statusCode?: unknown }).statusCode) || 0;
}

/** All that the provider said, in lower case. */
export function wordsOf(thrown: unknown): string {
  const error = lastErrorOf(thrown);
  const { message = JSON.stringify(error), type, code, cause } = Object(error) as Record<string, unknown>;
  const body = APICallError.isInstance(error) ? error.responseBody : undefined;
  return [message, type, code, body, cause instanceof Error ? wordsOf(cause) : undefined]
    .filter((each) => typeof each === "string")
    .map((each) => each.slice(0, 4000).toLowerCase())
    .join(" ");
}

/** Whether the request was too long for the model. A limit on tokens a minute is often worded alike. */
export function isOverflow(error: unknown): boolean {
  const words = wordsOf(error);
  if (statusOf(error) === 413) return true;
  return statusOf(error) !== 429 && OVERFLOW.some((pattern) => pattern.test(words));
}

/**
 * Whether it is worth calling again. The SDK has already retried what failed before the answer began. An internal
 * error in the middle of an answer may come of what was being written, and is reported.
 */
export function isPassing(error: unknown, hasWritten: boolean): boolean {
  if (RetryError.isInstance(error)) return false;
  const status = statusOf(error);
  const words = wordsOf(error);
  if ([408, 429, 502, 503, 504, 529].includes(status)) return true;
  if (status >= 400 && status < 500) return false;
  return BUSY.test(words) || DROPPED.test(words) || (!hasWritten && (status >= 500 || INTERNAL.test(words)));
}
