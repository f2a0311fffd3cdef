/** Lets one holder at a time have each key, in the order in which they asked. */
export class Locks {
  readonly #tails = new Map<string, Promise<void>>();

  /** Gives the function that lets the key go. Calling that again does nothing. */
  async acquire(key: string): Promise<() => void> {
    const before = this.#tails.get(key);
    const { promise: tail, resolve } = Promise.withResolvers<void>();
    this.#tails.set(key, tail);
    await before;
    return () => {
      if (this.#tails.get(key) === tail) this.#tails.delete(key);
      resolve();
    };
  }

  async with<T>(key: string, work: () => T | Promise<T>): Promise<T> {
    const release = await this.acquire(key);
    try {
      return await work();
    } finally {
      release();
    }
  }
}
