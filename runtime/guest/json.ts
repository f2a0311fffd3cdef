import { type ErrorCode, WhittleError } from "../../capabilities/errors.ts";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";

/** What JSON.stringify would turn into `{}` without a word. */
const LOST: [{ prototype: object }, string, string][] = [
  [Map, "a Map", "Use Object.fromEntries(map)."],
  [Set, "a Set", "Use [...set]."],
  [WeakMap, "a WeakMap", "Use a plain object."],
  [WeakSet, "a WeakSet", "Use an array."],
  [Promise, "a Promise", "Await it first."],
  [RegExp, "a RegExp", "Use regexp.source."],
  [Error, "an Error", "Use error.message."],
  [ArrayBuffer, "an ArrayBuffer", "Use a base64 string."],
  [Blob, "a Blob", "Use its text, or a base64 string."],
  [Response, "a Response", "Use await response.json() or await response.text()."],
  [ReadableStream, "a stream", "Read it first."],
  [Headers, "a Headers", "Use Object.fromEntries(headers)."],
  [URLSearchParams, "a URLSearchParams", "Use Object.fromEntries(params)."],
  [Iterator, "an iterator", "Use [...iterator]."],
];

const { stringify } = JSON;

interface Options {
  limit?: number;
  /** Sees each value first, and may give another in its place. */
  replace?: (value: unknown) => unknown;
}

/** `JSON.stringify`, except that it refuses, naming the place, what that would silently lose. */
export function toJson(
  root: unknown,
  name: string,
  code: "invalid_input" | "invalid_result",
  { limit = LIMITS.valueBytes, replace }: Options = {},
): string {
  const path: (string | number)[] = [];
  const parents = new Set<object>();
  /** A value that has the same object many times over would take as long to refuse as to write. */
  const large = new Map<object, { copy: unknown; size: number }>();
  let size = 0;

  const refuse = (what: string, cure: string): WhittleError => {
    const place = path.map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`)).join("");
    // `invalid_result` never has a status: it reaches a caller as the cause of `tool_failed`.
    return new WhittleError(code as ErrorCode, `${name}${place} is ${what}, which JSON cannot carry. ${cure}`);
  };
  const overLimit = (limit: string): WhittleError =>
    new WhittleError(
      "limit_exceeded",
      `The ${name} is ${limit}. Send less, or write it to the workspace and pass its path.`,
    );

  const child = (key: string | number, value: unknown): unknown => {
    path.push(key);
    const copy = plain(replace ? replace(value) : value, String(key));
    path.pop();
    return copy;
  };

  const plain = (original: unknown, key: string): unknown => {
    if (original instanceof Date && Number.isNaN(original.getTime()))
      throw refuse("an invalid Date", "Check what it was made from.");
    const convert = (original as { toJSON?: unknown } | null | undefined)?.toJSON;
    const value: unknown = typeof convert === "function" ? convert.call(original, key) : original;
    const known = large.get(value as object);
    size += known?.size ?? (typeof value === "string" ? value.length + 1 : 1);
    if (size > limit) throw overLimit(`over the limit of ${formatBytes(limit)}`);
    if (known) return known.copy;
    if (typeof value === "number" && !Number.isFinite(value))
      throw refuse(String(value), "Use null or a string, or check the arithmetic.");
    if (typeof value === "bigint") throw refuse("a bigint", "Use String(value) or Number(value).");
    if (typeof value === "function") return undefined;
    if (typeof value !== "object" || value === null) return value;
    if (parents.has(value)) throw refuse("a circular reference", "Use an id in its place.");
    if (parents.size >= LIMITS.jsonDepth) throw overLimit(`nested more than ${LIMITS.jsonDepth} deep`);
    if (!Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype) {
      if (value instanceof Number || value instanceof String || value instanceof Boolean)
        return plain(value.valueOf(), key);
      const lost = LOST.find(([kind]) => Object.prototype.isPrototypeOf.call(kind.prototype, value));
      if (lost) throw refuse(lost[1], lost[2]);
    }
    const before = size;
    parents.add(value);
    const copy = Array.isArray(value)
      ? Array.from(value, (item, index) => child(index, item))
      : Object.fromEntries(Object.entries(value).map(([property, item]) => [property, child(property, item)]));
    parents.delete(value);
    if (size - before > 1000) large.set(value, { copy, size: size - before + 1 });
    return copy;
  };

  return stringify(plain(replace ? replace(root) : root, "")) ?? "null";
}
