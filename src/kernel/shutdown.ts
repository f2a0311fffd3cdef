// What work is under way, so that `whittle serve` can stop once there is none. All of its sessions are in
// one isolate, and share this. On Cloudflare a shutdown never begins.

const POLL_MS = 20;

class Shutdown {
  hasBegun = false;
  /** What has work under way: each request, and each session by its name. */
  readonly #busy = new Set<string | Request>();
  #busyAt = 0;
  readonly #listeners = new Set<() => void>();

  setBusy(who: string | Request, isBusy: boolean): void {
    if (isBusy) this.#busy.add(who);
    else if (this.#busy.delete(who)) this.#busyAt = Date.now();
  }

  /** How long there has been no work. */
  get quietMs(): number {
    return this.#busy.size > 0 ? 0 : Math.abs(Date.now() - this.#busyAt);
  }

  /** `listener` runs in the supervisor's request, so it may only settle a promise. The result removes it. */
  onBegin(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Refuses new work from now on, and waits for the rest for up to `ms`. Gives the sessions that still have some. */
  async drain(ms: number): Promise<{ unfinished?: string[] }> {
    this.hasBegun = true;
    for (const listener of this.#listeners) listener();
    // One piece of work can lead to the next with a moment between them, as an approved call does to its chat's turn.
    for (const end = Date.now() + ms; this.quietMs < POLL_MS && Date.now() < end;) await scheduler.wait(POLL_MS);
    return this.#busy.size === 0 ? {} : { unfinished: [...this.#busy].filter((who) => typeof who === "string") };
  }
}

export const shutdown = new Shutdown();
