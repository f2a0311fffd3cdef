// Follows workerd's trace lines (runtime/sandbox/trace.ts). All guests share one thread, so the last to say that it
// has the thread is the one that is running; a call that is merely waiting has said nothing since.
import { TRACE_PREFIX } from "../../runtime/guest/protocol.ts";
import type { Suspect } from "../../runtime/sandbox/trace.ts";

export class Blame {
  readonly #suspects = new Map<string, string>();
  /** Memory growth seen while each id had the thread, since its last call ended. */
  readonly #growth = new Map<string, number>();
  #running: string | undefined;
  #lastBytes = 0;

  /** Whether the line was a trace line. */
  read(line: string): boolean {
    if (!line.startsWith(TRACE_PREFIX)) return false;
    const [verb, id = "", ...rest] = line.slice(TRACE_PREFIX.length).split(" ");
    if (verb === "name") this.#suspects.set(id, rest.join(" "));
    else if (verb === "run") this.#running = id;
    else {
      this.#growth.delete(id);
      if (this.#running === id) this.#running = undefined;
    }
    return true;
  }

  sampleMemory(bytes: number): void {
    const grown = this.#lastBytes > 0 && bytes > 0 ? bytes - this.#lastBytes : 0;
    this.#lastBytes = bytes;
    if (this.#running) this.#growth.set(this.#running, (this.#growth.get(this.#running) ?? 0) + grown);
  }

  running(): Suspect | undefined {
    return this.#suspect(this.#running);
  }

  /** Whoever grew memory most, if by `atLeast`. An innocent call that runs as the limit is crossed is not it. */
  hungriest(atLeast: number): Suspect | undefined {
    const [id, bytes = 0] = [...this.#growth].sort(([, a], [, b]) => b - a)[0] ?? [];
    return bytes >= atLeast ? this.#suspect(id) : undefined;
  }

  #suspect(id: string | undefined): Suspect | undefined {
    const json = id && this.#suspects.get(id);
    return json ? (JSON.parse(json) as Suspect) : undefined;
  }
}
