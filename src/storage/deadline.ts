// Deadlines whose timers end with their work.
import { WhittleError } from "../contract/errors.ts";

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
