// What work is under way, so that `whittle serve`, or one session that is moving away, can stop once there is none. All
// the sessions of a process are in one isolate, and share this. On Cloudflare only a single session is ever stopped.
import { WhittleError } from "../contract/errors.ts";

const POLL_MS = 20;

export const STOPPING = new WhittleError("unavailable", "The server is stopping, and nothing was done. Try again.", {
  retryAfter: 1,
});

class Shutdown {
  hasBegun = false;
  /** A node of a cluster goes on taking requests, since the other nodes can answer them. */
  isRefusing = false;
  readonly #stoppedSessions = new Set<string>();
  /** What has work under way: requests, answers that are being sent, and sessions, which have their names. */
  readonly #busy = new Map<object, string | undefined>();
  #busyAt = 0;
  readonly #listeners = new Map<() => void, string>();

  setBusy(who: object, isBusy: boolean, session?: string): void {
    if (isBusy) this.#busy.set(who, session);
    else if (this.#busy.delete(who)) this.#busyAt = Date.now();
  }

  /** Whether the session is to start nothing that it could as well start later. */
  covers(session: string): boolean {
    return this.hasBegun || this.#stoppedSessions.has(session);
  }

  /** For a session that wakes: whatever it was doing before has gone. */
  forget(session: string): void {
    this.resume(session);
    for (const [who, name] of this.#busy) if (name === session) this.#busy.delete(who);
    for (const [listener, name] of this.#listeners) if (name === session) this.#listeners.delete(listener);
  }

  /** How long there has been no work. */
  get quietMs(): number {
    return this.#busy.size > 0 ? 0 : Math.abs(Date.now() - this.#busyAt);
  }

  /** `listener` runs in the supervisor's request, so it may only settle a promise. The result removes it. */
  onBegin(session: string, listener: () => void): () => void {
    this.#listeners.set(listener, session);
    return () => this.#listeners.delete(listener);
  }

  begin(): void {
    this.hasBegun = true;
    for (const listener of this.#listeners.keys()) listener();
  }

  /** Refuses new work from now on, and waits for the rest for up to `ms`. Gives the sessions that still have some. */
  async drain(ms: number): Promise<{ unfinished?: string[] }> {
    this.isRefusing = true;
    this.begin();
    const end = Date.now() + ms;
    // One piece of work can lead to the next with a moment between them, as an approved call does to its chat's turn.
    while (this.quietMs < POLL_MS && Date.now() < end) await scheduler.wait(POLL_MS);
    return this.#busy.size === 0
      ? {}
      : { unfinished: [...this.#busy.values()].filter((session) => session !== undefined) };
  }

  /** The same for one session, which must refuse new work itself. Gives whether it came to rest. */
  async drainSession(session: string, ms: number): Promise<boolean> {
    this.#stoppedSessions.add(session);
    for (const [listener, name] of this.#listeners) if (name === session) listener();
    const isBusy = (): boolean => this.#busy.values().some((name) => name === session);
    const end = Date.now() + ms;
    let quietLooks = 0;
    while (Date.now() < end) {
      quietLooks = isBusy() ? 0 : quietLooks + 1;
      if (quietLooks > 1) return true;
      await scheduler.wait(POLL_MS);
    }
    return false;
  }

  resume(session: string): void {
    this.#stoppedSessions.delete(session);
  }
}

export const shutdown = new Shutdown();
