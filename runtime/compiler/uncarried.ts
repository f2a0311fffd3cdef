// The built-in types that JSON cannot carry, and what to write instead of each.

const BYTES = "Use a base64 string.";

const CURES: [names: string, input: string, output?: string][] = [
  ["Date", "Use a string with `@format date-time`, and call new Date(value)."],
  ["URL", "Use a string with `@format uri`, and call new URL(value)."],
  ["Map ReadonlyMap WeakMap", "Use Record<string, T>.", "Return Object.fromEntries(map)."],
  ["Set ReadonlySet WeakSet", "Use an array.", "Return [...set]."],
  ["RegExp", "Use a string, and call new RegExp(value).", "Return regexp.source."],
  ["Promise PromiseLike", "Use the type of its value.", "Await it first; for a list, use await Promise.all(list)."],
  ["ArrayBuffer SharedArrayBuffer DataView Blob File", BYTES, "Return a base64 string."],
  ["Uint8Array Buffer", BYTES],
  [
    "Response Request ReadableStream",
    "Use a string.",
    "Return its content: await response.json() or await response.text().",
  ],
  ["Headers URLSearchParams FormData", "Use Record<string, string>.", "Return Object.fromEntries(value)."],
  [
    "Generator AsyncGenerator IterableIterator AsyncIterable ArrayIterator MapIterator SetIterator IteratorObject",
    "Use an array.",
    "Collect the values into an array.",
  ],
];

/** What to write instead of the built-in `name`, or undefined if it is not known to be lost in that direction. */
export function cureFor(name: string, direction: "input" | "output"): string | undefined {
  const row = CURES.find(([names]) => names.split(" ").includes(name));
  return direction === "input" ? row?.[1] : row?.[2];
}
