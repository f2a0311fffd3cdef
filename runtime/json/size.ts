import { WhittleError } from "../../capabilities/errors.ts";
import { CLOUDFLARE_LIMITS, formatBytes, LIMITS, ON_CLOUDFLARE } from "../../capabilities/limits.ts";

/** A string with one wide character takes two bytes for each. */
function textSize(text: string): number {
  return text.length * (text.length > 100_000 && /[^\0-\xff]/.test(text) ? 2 : 1);
}

/**
 * About how many bytes a value takes when it is written out. The count stops once it passes `limit`, so it also ends
 * for a value that holds itself, or holds the same part many times over.
 */
export function sizeOf(value: unknown, limit: number): number {
  const pending: unknown[] = [value];
  let size = 0;
  while (pending.length > 0 && size <= limit) {
    const next = pending.pop();
    if (typeof next === "string") size += textSize(next);
    else if (typeof next !== "object" || next === null) continue;
    else if (next instanceof ArrayBuffer || ArrayBuffer.isView(next)) size += next.byteLength;
    else if (next instanceof Map || next instanceof Set) pending.push([...next]);
    else if (Array.isArray(next) && next.length > limit) return Infinity;
    else {
      const parts: unknown[] = Array.isArray(next) ? next : Object.entries(next).flat();
      size += 2 + 2 * parts.length;
      for (const part of parts) if (typeof part !== "number") pending.push(part);
    }
  }
  return size;
}

/** The platform would refuse a larger RPC value too, but with no word on what to do. */
export function checkResultSize<T>(value: T): T {
  if (sizeOf(value, LIMITS.crossingBytes) <= LIMITS.crossingBytes) return value;
  throw new WhittleError(
    "limit_exceeded",
    `At most ${formatBytes(LIMITS.crossingBytes)} enters a sandbox at once. Ask for less, or use readFileBytes.`,
  );
}

/** A script's values are also kept as text in its journal, which takes several times their size in the session's isolate. */
export function checkFitsCloudflare(bytes: number): void {
  if (bytes <= CLOUDFLARE_LIMITS.scriptValueBytes) return;
  const limit = formatBytes(CLOUDFLARE_LIMITS.scriptValueBytes);
  throw new WhittleError(
    "limit_exceeded",
    `A script reads or writes at most ${limit} in one call ${ON_CLOUDFLARE}. Use a tool for larger files.`,
  );
}
