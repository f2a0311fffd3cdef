import canonicalize from "canonicalize";

function wellFormed(_key: string, value: unknown): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key.toWellFormed(), item]));
}

/** RFC 8785 JSON. That has no spelling for half a surrogate pair, so one is recorded as U+FFFD. */
export function canonicalJson(value: unknown): string {
  try {
    return canonicalize(value) ?? "null";
  } catch {
    return canonicalize(JSON.parse(JSON.stringify(value, wellFormed))) ?? "null";
  }
}
