import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";

/** About what structured cloning makes of a value. A string with one wide character takes two bytes for each. */
function clonedSize(value: unknown): number {
  if (typeof value === "string") return value.length * (value.length > 100_000 && /[^\0-\xff]/.test(value) ? 2 : 1) + 4;
  if (value instanceof Uint8Array) return value.length;
  if (typeof value !== "object" || value === null) return 8;
  return Object.entries(value).reduce((sum, [key, item]) => sum + key.length + clonedSize(item), 4);
}

/** The platform would refuse a larger RPC value too, but with no word on what to do. */
export function checkResultSize<T>(value: T): T {
  if (clonedSize(value) <= LIMITS.crossingBytes) return value;
  throw new WhittleError(
    "limit_exceeded",
    `At most ${formatBytes(LIMITS.crossingBytes)} enters a sandbox at once. Ask for less, or use readFileBytes.`,
  );
}
