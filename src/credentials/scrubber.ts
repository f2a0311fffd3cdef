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

/** Where the longest spelling of `pattern` that starts at `start` ends, or 0 if none does. */
function endOfMatch(pattern: Pattern, data: string, start: number, isLast: boolean): number {
  let positions = [start];
  for (const spellings of pattern) {
    const next: number[] = [];
    for (const at of positions) {
      for (const spelling of spellings) {
        const end = at + spelling.length;
        if (end > data.length && !isLast && spelling.startsWith(data.slice(at))) return UNDECIDED;
        if (data.startsWith(spelling, at) && !next.includes(end)) next.push(end);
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
    const data = Buffer.from(text).toString("latin1");
    const { output } = this.#scan(data, true);
    return output === data ? text : Buffer.from(output, "latin1").toString();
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
    let held = "";
    const pass = (data: string, isLast: boolean, controller: TransformStreamDefaultController<Uint8Array>): void => {
      const { output, rest } = this.#scan(data, isLast);
      held = rest;
      if (output.length > 0) controller.enqueue(new Uint8Array(Buffer.from(output, "latin1")));
    };
    return new TransformStream({
      transform: (chunk, controller) => pass(held + Buffer.from(chunk).toString("latin1"), false, controller),
      flush: (controller) => pass(held, true, controller),
    });
  }

  /** Leftmost match first, and of those the longest, so that the result does not depend on where chunks end. */
  #scan(data: string, isLast: boolean): { output: string; rest: string } {
    const opens = this.#opens;
    let output = "";
    let copied = 0;
    let at = 0;
    for (; at < data.length; at++) {
      if (at + 1 < data.length && opens[data.charCodeAt(at) * 256 + data.charCodeAt(at + 1)] !== 1) continue;
      let longest = { end: 0, replacement: "" };
      for (const { pattern, replacement } of this.#patterns) {
        const end = endOfMatch(pattern, data, at, isLast);
        if (end > longest.end) longest = { end, replacement };
      }
      if (longest.end === UNDECIDED) break;
      if (longest.end === 0) continue;
      output += data.slice(copied, at) + longest.replacement;
      copied = longest.end;
      at = copied - 1;
    }
    return { output: output + data.slice(copied, at), rest: data.slice(at) };
  }
}
