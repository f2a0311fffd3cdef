// What a runner's own lines show of who has its thread and who takes its memory. Its guests share one thread, and each
// says so as it takes it (runtime/guest/trace.ts). The runner beats whenever the thread is free, so a call that is only
// waiting is never the last to have spoken.
import { IDLE, RUNNING } from "../../runtime/guest/protocol.ts";
import { BEAT, tagOf } from "../../runtime/runner/supervision.ts";

export class Evidence {
  /** The trace of the call that has the thread, if one is known to. */
  holder: string | undefined;
  /** How many calls the runner had at its last beat. */
  calls = 0;
  beatAt: number;
  lineAt: number;
  /** How long each session has had the thread since the last beat, by its tag. */
  readonly #heldMs = new Map<string, number>();
  /** The calls that have had the thread since memory was last read. */
  readonly #ran = new Set<string>();
  /** How much memory grew while each open call, and no other, had the thread. */
  readonly #growth = new Map<string, number>();
  readonly #open = new Set<string>();
  #bytes = 0;

  constructor(now: number) {
    this.beatAt = this.lineAt = now;
  }

  read(line: string, now: number): void {
    const prefix = [BEAT, RUNNING, IDLE].find((each) => line.startsWith(each));
    if (!prefix) return;
    const rest = line.slice(prefix.length);
    if (this.holder) this.#heldMs.set(tagOf(this.holder), this.#msOf(tagOf(this.holder), now));
    this.lineAt = now;
    this.holder = prefix === RUNNING ? rest : undefined;
    if (prefix === RUNNING) {
      this.#ran.add(rest);
      this.#open.add(rest);
    } else if (prefix === IDLE) this.#forget(rest);
    else {
      this.beatAt = now;
      this.calls = Number(rest);
      this.#heldMs.clear();
      if (this.calls === 0) for (const trace of this.#open) this.#forget(trace);
    }
  }

  /** The tag of the session that has had the thread for most of the time since the last beat, if one has. */
  hog(now: number): string | undefined {
    const tags = [...this.#heldMs.keys(), ...(this.holder ? [tagOf(this.holder)] : [])];
    return tags.find((tag) => this.#msOf(tag, now) > (now - this.beatAt) / 2);
  }

  readMemory(bytes: number): void {
    const [only] = this.#ran;
    if (only && this.#ran.size === 1 && this.#open.has(only) && this.#bytes > 0 && bytes > 0)
      this.#growth.set(only, Math.max(0, (this.#growth.get(only) ?? 0) + bytes - this.#bytes));
    this.#bytes = bytes;
    this.#ran.clear();
    if (this.holder) this.#ran.add(this.holder);
  }

  /** The call that has taken most memory, if that is `atLeast`. */
  hungriest(atLeast: number): string | undefined {
    const [trace, bytes = 0] = [...this.#growth].sort(([, a], [, b]) => b - a)[0] ?? [];
    return bytes >= atLeast ? trace : undefined;
  }

  #msOf(tag: string, now: number): number {
    const isHolding = this.holder !== undefined && tagOf(this.holder) === tag;
    return (this.#heldMs.get(tag) ?? 0) + (isHolding ? now - this.lineAt : 0);
  }

  #forget(trace: string): void {
    this.#open.delete(trace);
    this.#growth.delete(trace);
  }
}
