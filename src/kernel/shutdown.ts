// How `whittle serve` stops. All of its sessions are in one isolate, and share this. On Cloudflare it never begins.

const POLL_MS = 20;

class Shutdown {
  hasBegun = false;
  /** What has work under way: each request, and each session by its name. */
  readonly #busy = new Set<unknown>();
  readonly #listeners = new Set<() => void>();

  setBusy(who: unknown, isBusy: boolean): void {
    if (isBusy) this.#busy.add(who);
    else this.#busy.delete(who);
  }

  /** `listener` runs in the supervisor's request, so it may only settle a promise. The result removes it. */
  onBegin(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Refuses new work from now on, and resolves once the rest has ended. */
  async drain(): Promise<void> {
    this.hasBegun = true;
    for (const listener of this.#listeners) listener();
    // One piece of work can lead to the next with a moment between them, as an approved call does to its chat's turn.
    for (let quiet = 0; quiet < 2; quiet = this.#busy.size === 0 ? quiet + 1 : 0) await scheduler.wait(POLL_MS);
  }
}

export const shutdown = new Shutdown();
