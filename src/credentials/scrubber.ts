// The one scrubber: it takes secrets out of what a host, an MCP server, a page or a model's provider says.
import { LRUCache } from "lru-cache";
import { Buffer } from "node:buffer";
import { type Pattern, patternsOf } from "./spellings.ts";

export interface Needle {
  value: string;
  replacement: string;
}

interface Compiled {
  patterns: Pattern[];
  /** The first two bytes of every spelling, each as one number. */
  openings: number[];
}

/** The data ends in what may yet be a secret. */
const UNDECIDED = Infinity;

function openingsOf([first = [], second]: Pattern): number[] {
  const anyByte = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(byte));
  const pairs = first.flatMap((start) => (start.length > 1 ? start : (second ?? anyByte).map((next) => start + next)));
  return pairs.map((pair) => pair.charCodeAt(0) * 256 + pair.charCodeAt(1));
}

const compiled = new LRUCache<string, Compiled>({
  maxSize: 500_000,
  sizeCalculation: (_, value) => value.length + 200,
});

function compile(value: string): Compiled {
  let found = compiled.get(value);
  if (!found) {
    const patterns = patternsOf(value);
    found = { patterns, openings: [...new Set(patterns.flatMap(openingsOf))] };
    compiled.set(value, found);
  }
  return found;
}

/** How many of a spelling's bytes stand at `at`. */
function matchingBytes(spelling: string, data: Uint8Array, at: number): number {
  let count = 0;
  while (count < spelling.length && data[at + count] === spelling.charCodeAt(count)) count++;
  return count;
}

/** Where the longest spelling of `pattern` that starts at `start` ends, or 0 if none does. */
function endOfMatch(pattern: Pattern, data: Uint8Array, start: number, isLast: boolean): number {
  let positions = [start];
  for (const spellings of pattern) {
    const next: number[] = [];
    for (const at of positions) {
      for (const spelling of spellings) {
        const end = at + matchingBytes(spelling, data, at);
        if (end - at < spelling.length) {
          if (end === data.length && !isLast) return UNDECIDED;
        } else if (!next.includes(end)) next.push(end);
      }
    }
    if (next.length === 0) return 0;
    positions = next;
  }
  return Math.max(...positions);
}

export class Scrubber {
  readonly #patterns: { pattern: Pattern; replacement: string }[] = [];
  /** For each pair of bytes, whether a secret can start with it. Nearly all data is passed over by this alone. */
  readonly #opens: Uint8Array;

  constructor(needles: readonly Needle[]) {
    this.#opens = new Uint8Array(needles.length > 0 ? 256 * 256 : 0);
    for (const { value, replacement } of needles) {
      const { patterns, openings } = compile(value);
      for (const pattern of patterns) this.#patterns.push({ pattern, replacement });
      for (const opening of openings) this.#opens[opening] = 1;
    }
  }

  get isEmpty(): boolean {
    return this.#patterns.length === 0;
  }

  text(text: string): string {
    if (this.isEmpty) return text;
    const { parts } = this.#scan(Buffer.from(text), true);
    return parts.length === 1 ? text : Buffer.concat(parts).toString();
  }

  /** Within strings and keys alone, so that it stays JSON. */
  json(json: string): string {
    if (this.text(json) === json) return json;
    return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, (quoted) =>
      JSON.stringify(this.text(JSON.parse(quoted) as string)),
    );
  }

  /** Holds back only what could be the start of a secret, so a slow stream is not delayed. */
  stream(): TransformStream<Uint8Array, Uint8Array> {
    let held: Uint8Array = new Uint8Array(0);
    const pass = (
      data: Uint8Array,
      isLast: boolean,
      controller: TransformStreamDefaultController<Uint8Array>,
    ): void => {
      const { parts, rest } = this.#scan(data, isLast);
      const output = parts.length === 1 ? parts[0]! : Buffer.concat(parts);
      held = rest;
      // A copy, so that what is sent on shares no memory with a secret.
      if (output.length > 0) controller.enqueue(new Uint8Array(output));
    };
    return new TransformStream({
      transform: (chunk, controller) => pass(held.length > 0 ? Buffer.concat([held, chunk]) : chunk, false, controller),
      flush: (controller) => pass(held, true, controller),
    });
  }

  /** Leftmost match first, and of those the longest, so that the result does not depend on where chunks end. */
  #scan(data: Uint8Array, isLast: boolean): { parts: Uint8Array[]; rest: Uint8Array } {
    const opens = this.#opens;
    const parts: Uint8Array[] = [];
    const last = data.length - 1;
    let copied = 0;
    let at = 0;
    for (; at <= last; at++) {
      if (at < last && opens[data[at]! * 256 + data[at + 1]!] !== 1) continue;
      let longest = { end: 0, replacement: "" };
      for (const { pattern, replacement } of this.#patterns) {
        const end = endOfMatch(pattern, data, at, isLast);
        if (end > longest.end) longest = { end, replacement };
      }
      if (longest.end === UNDECIDED) break;
      if (longest.end === 0) continue;
      parts.push(data.subarray(copied, at), Buffer.from(longest.replacement));
      copied = longest.end;
      at = copied - 1;
    }
    parts.push(data.subarray(copied, at));
    return { parts, rest: data.subarray(at) };
  }
}
