/** A neighbour's call needs a few turns of the thread, and waits this long for each. */
const SLICE_MS = 2;
/** On Cloudflare the clock stands still while code runs. */
const SLICE_STEPS = 1000;

/** For a long piece of work. Sessions share a thread, and an `await` alone does not give it up. */
export class Pace {
  #since = Date.now();
  #steps = 0;

  /** Await this before each small part of the work. */
  async step(): Promise<void> {
    if (++this.#steps < SLICE_STEPS && Date.now() - this.#since < SLICE_MS) return;
    await scheduler.wait(0);
    this.#since = Date.now();
    this.#steps = 0;
  }
}
