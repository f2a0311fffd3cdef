// What a runner's own lines show of who has its thread and who takes its memory. Its guests share one thread, and each
// says so as it takes it (runtime/guest/trace.ts). The runner beats whenever the thread is free, so a call that is only
// waiting is never the last to have spoken.
import { IDLE, RUNNING } from "../../runtime/guest/protocol.ts";
import { BEAT, suspectTagOf, tagOf } from "../../runtime/runner/supervision.ts";

const TAG_OF = { suspect: suspectTagOf, session: tagOf };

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
  /** Each open call's share of the growth while only its suspect had the thread, and while only its session had. */
  readonly #growth = { suspect: new Map<string, number>(), session: new Map<string, number>() };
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
    const ran = [...this.#ran];
    const share = this.#bytes > 0 && bytes > 0 ? (bytes - this.#bytes) / ran.length : 0;
    for (const kind of ["suspect", "session"] as const) {
      if (new Set(ran.map(TAG_OF[kind])).size !== 1) continue;
      const growth = this.#growth[kind];
      for (const trace of ran.filter((each) => this.#open.has(each)))
        growth.set(trace, Math.max(0, (growth.get(trace) ?? 0) + share));
    }
    this.#bytes = bytes;
    this.#ran.clear();
    if (this.holder) this.#ran.add(this.holder);
  }

  /** A call of the suspect, or of the session, whose open calls have taken most memory, if that is `atLeast`. */
  hungriest(kind: keyof typeof TAG_OF, atLeast: number): string | undefined {
    const groups = new Map<string, { trace: string; bytes: number }>();
    for (const [trace, bytes] of this.#growth[kind]) {
      const tag = TAG_OF[kind](trace);
      groups.set(tag, { trace, bytes: bytes + (groups.get(tag)?.bytes ?? 0) });
    }
    const [most] = [...groups.values()].sort((a, b) => b.bytes - a.bytes);
    return most && most.bytes >= atLeast ? most.trace : undefined;
  }

  #msOf(tag: string, now: number): number {
    const isHolding = this.holder !== undefined && tagOf(this.holder) === tag;
    return (this.#heldMs.get(tag) ?? 0) + (isHolding ? now - this.lineAt : 0);
  }

  #forget(trace: string): void {
    this.#open.delete(trace);
    this.#growth.suspect.delete(trace);
    this.#growth.session.delete(trace);
  }
}
