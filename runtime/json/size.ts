import { WhittleError } from "../../capabilities/errors.ts";
import { CLOUDFLARE_LIMITS, formatBytes, LIMITS, ON_CLOUDFLARE } from "../../capabilities/limits.ts";

/** Nothing deeper can be written out, so this ends a value that holds itself sooner. */
const MAX_DEPTH = 20_000;

/** A string with one wide character takes two bytes for each. */
function textSize(text: string): number {
  return text.length * (text.length > 100_000 && /[^\0-\xff]/.test(text) ? 2 : 1);
}

function partsOf(value: object): { parts: unknown[]; keyBytes: number } {
  if (Array.isArray(value)) return { parts: value, keyBytes: 0 };
  if (value instanceof Map || value instanceof Set) return { parts: [...value], keyBytes: 0 };
  const keys = Object.keys(value);
  return {
    parts: keys.map((key) => (value as Record<string, unknown>)[key]),
    keyBytes: keys.reduce((sum, key) => sum + key.length, 0),
  };
}

/**
 * About how many bytes a value takes when it is written out. The count stops once it passes `limit`, so it also ends
 * for a value that holds itself, or holds the same part many times over.
 */
export function sizeOf(value: unknown, limit: number, indent = 0): number {
  let size = 0;
  let level = [value];
  for (let depth = 1; level.length > 0; depth++) {
    if (depth > MAX_DEPTH) return Infinity;
    const below: unknown[] = [];
    for (const each of level) {
      if (typeof each === "string") size += textSize(each);
      else if (each instanceof ArrayBuffer || ArrayBuffer.isView(each)) size += each.byteLength;
      else if (typeof each === "object" && each !== null) {
        const { parts, keyBytes } = partsOf(each);
        size += 2 + keyBytes + parts.length * (2 + indent * depth);
        if (size <= limit) for (const part of parts) if (typeof part !== "number") below.push(part);
      }
      if (size > limit) return size;
    }
    level = below;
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
