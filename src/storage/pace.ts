// Sessions share a thread, and an `await` alone does not give it up. These do, so that no session holds it for long.

/** A neighbour's call needs a few turns of the thread, and waits this long for each. */
const SLICE_MS = 2;
/** On Cloudflare the clock stands still while code runs. */
const SLICE_STEPS = 1000;
/** About a slice's worth of ordinary requests or effects. */
const STARTS_PER_TURN = 6;

/** For one long piece of work. */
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

/** For many small pieces of work that arrive together. Only a few start in each turn, in the order of their arrival. */
export class Throttle {
  #turn: Promise<void> = Promise.resolve();
  #started = 0;

  /** Await this before the work starts. */
  admit(): Promise<void> {
    if (++this.#started > STARTS_PER_TURN) {
      this.#started = 1;
      this.#turn = this.#turn.then(() => scheduler.wait(0));
    }
    return this.#turn;
  }
}

/** Does work that comes in steps all at once. */
export function runToEnd(steps: Iterable<unknown>): void {
  for (const _ of steps);
}
