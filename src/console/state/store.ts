// A value that lives outside any component, and that components follow.
import { useLayoutEffect, useState } from "preact/hooks";

export class Store<T> {
  readonly #listeners = new Set<(value: T) => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.#listeners) listener(value);
  }

  /** The result removes `listener`. */
  subscribe(listener: (value: T) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, setSeen] = useState({ value: store.value });
  const { value } = store;
  useLayoutEffect(() => {
    if (store.value !== value) setSeen({ value: store.value });
    return store.subscribe((next) => setSeen({ value: next }));
  }, [store]);
  return value;
}
