// Where the clock stands still, the meter counts steps, and one call of a built-in can be worth a million of them.
// These add what such a call costs at the least, so code that would have ended in time still does.
import { addSteps } from "./meter.ts";

/** Nanoseconds for a call, and for each item or character of the longest of its subject, first argument and result. */
type Weight = [call: number, item: number];

const WEIGHTS: [owner: object, names: string, weight: Weight][] = [
  [JSON, "stringify parse", [60, 1.5]],
  [globalThis, "structuredClone", [1000, 10]],
  [globalThis, "atob btoa encodeURIComponent decodeURIComponent", [60, 0.5]],
  [Object, "entries fromEntries", [40, 15]],
  [Array, "from", [30, 1]],
  [Array.prototype, "sort toSorted join flat", [30, 8]],
  [String.prototype, "split replaceAll normalize", [30, 0.1]],
  [TextEncoder.prototype, "encode", [200, 0.2]],
  [TextDecoder.prototype, "decode", [100, 0.1]],
  [Date.prototype, "toISOString toLocaleString toLocaleDateString", [300, 0]],
  [Number.prototype, "toLocaleString", [300, 0]],
];

function lengthOf(value: unknown): number {
  return typeof value === "string" || Array.isArray(value) ? value.length : 0;
}

export function weighBuiltins(): void {
  for (const [owner, names, [call, item]] of WEIGHTS) {
    for (const name of names.split(" ")) {
      const apply = (builtin: () => unknown, subject: unknown, args: unknown[]): unknown => {
        const result: unknown = Reflect.apply(builtin, subject, args);
        addSteps(call + item * Math.max(lengthOf(subject), lengthOf(args[0]), lengthOf(result)));
        return result;
      };
      const value = new Proxy(Reflect.get(owner, name) as () => unknown, { apply });
      Object.defineProperty(owner, name, { value, writable: true, configurable: true });
    }
  }
}
