/** Runs work for one key at a time, in the order it arrived. */
export class Locks {
  readonly #tails = new Map<string, Promise<unknown>>();

  with<T>(key: string, work: () => T | Promise<T>): Promise<T> {
    const result = (this.#tails.get(key) ?? Promise.resolve()).then(work);
    const release = (): void => {
      if (this.#tails.get(key) === tail) this.#tails.delete(key);
    };
    const tail = result.then(release, release);
    this.#tails.set(key, tail);
    return result;
  }
}
