import { Buffer } from "node:buffer";

interface Needle {
  bytes: Buffer;
  replacement: Buffer;
}

/** Replaces secrets with their placeholders in text and in streams. */
export class Scrubber {
  readonly #needles = new Map<string, Needle>();

  get isEmpty(): boolean {
    return this.#needles.size === 0;
  }

  /** An echo is often inside JSON or a URL, so those spellings count as exact too. */
  add(secret: string, placeholder: string): void {
    const json = JSON.stringify(secret).slice(1, -1);
    for (const spelling of [secret, json, json.replaceAll("/", "\\/"), encodeURIComponent(secret)]) {
      this.#needles.set(spelling, { bytes: Buffer.from(spelling), replacement: Buffer.from(placeholder) });
    }
  }

  text(text: string): string {
    return this.isEmpty ? text : this.#scan(Buffer.from(text), true).output.toString();
  }

  /** Holds back only what could be the start of a secret, so a slow stream is not delayed. */
  stream(): TransformStream<Uint8Array, Uint8Array> {
    let held: Buffer = Buffer.alloc(0);
    const pass = (data: Buffer, last: boolean, controller: TransformStreamDefaultController<Uint8Array>): void => {
      const { output, rest } = this.#scan(data, last);
      held = rest;
      if (output.length > 0) controller.enqueue(new Uint8Array(output));
    };
    return new TransformStream({
      transform: (chunk, controller) => pass(Buffer.concat([held, chunk]), false, controller),
      flush: (controller) => pass(held, true, controller),
    });
  }

  /** The first position, at or after `from`, where the data ends in the middle of what may be a secret. */
  #undecided(data: Buffer, from: number): number {
    let first = data.length;
    for (const { bytes } of this.#needles.values()) {
      let at = data.indexOf(bytes[0]!, Math.max(from, data.length - bytes.length + 1));
      while (at !== -1 && at < first && !data.subarray(at).equals(bytes.subarray(0, data.length - at)))
        at = data.indexOf(bytes[0]!, at + 1);
      if (at !== -1) first = Math.min(first, at);
    }
    return first;
  }

  /** Leftmost match first, and of those the longest, so that the result does not depend on where chunks end. */
  #scan(data: Buffer, last: boolean): { output: Buffer; rest: Buffer } {
    const searches = [...this.#needles.values()].map((needle) => ({ ...needle, at: data.indexOf(needle.bytes) }));
    const parts: Buffer[] = [];
    let position = 0;
    let end = last ? data.length : this.#undecided(data, 0);
    for (;;) {
      let found: (typeof searches)[number] | undefined;
      for (const search of searches) {
        if (search.at !== -1 && search.at < position) search.at = data.indexOf(search.bytes, position);
        if (search.at === -1) continue;
        if (!found || search.at < found.at || (search.at === found.at && search.bytes.length > found.bytes.length))
          found = search;
      }
      if (!found || found.at >= end) break;
      parts.push(data.subarray(position, found.at), found.replacement);
      position = found.at + found.bytes.length;
      if (position > end) end = this.#undecided(data, position);
    }
    return { output: Buffer.concat([...parts, data.subarray(position, end)]), rest: data.subarray(end) };
  }
}
