// Sessions share a thread, and an `await` alone does not give it up. These do, so that no session holds it for long.
import { WhittleError } from "../contract/errors.ts";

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

/**
 * For `using`. The timer of `AbortSignal.timeout` runs on after its work has ended, and until it rings the object counts as
 * busy: it is not put to sleep, nor handed to another node.
 */
export class Timeout implements Disposable {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  readonly #timer: ReturnType<typeof setTimeout>;

  constructor(ms: number) {
    const late = (): void =>
      this.#controller.abort(new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    this.#timer = setTimeout(late, ms);
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer);
  }
}

/** Stops waiting for `work`, which goes on. */
export async function within<T>(
  ms: number,
  work: Promise<T>,
  errorOf = (): Error => new Error(`it did not answer within ${ms} ms`),
): Promise<T> {
  const { promise: late, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(() => reject(errorOf()), ms);
  try {
    return await Promise.race([late, work]);
  } finally {
    clearTimeout(timer);
  }
}

/** For an answer from another object, whose lateness is `unavailable`. */
export function withDeadline<T>(answer: Promise<T>, ms: number): Promise<T> {
  return within(ms, answer, () => new WhittleError("unavailable", `No answer came in ${ms} ms.`));
}
