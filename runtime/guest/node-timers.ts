// Node's timers, over the guest's own. Their handles are objects, on which packages call `unref`.

type Callback = (...args: unknown[]) => void;

class Timeout {
  #id: number;

  constructor(private readonly start: () => number) {
    this.#id = start();
  }

  // Every timer ends with its call, so none keeps anything alive.
  ref = (): this => this;
  unref = (): this => this;
  hasRef = (): boolean => true;

  refresh(): this {
    this.close();
    this.#id = this.start();
    return this;
  }

  close(): this {
    clearTimeout(this.#id);
    return this;
  }

  [Symbol.toPrimitive](): number {
    return this.#id;
  }
}

function wait(ms?: number, value?: unknown, { signal }: { signal?: AbortSignal } = {}): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      clearTimeout(timer);
      const error = new Error("The operation was aborted", { cause: signal?.reason });
      reject(Object.assign(error, { name: "AbortError", code: "ABORT_ERR" }));
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    }, ms);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort, { once: true });
  });
}

async function* ticks(ms?: number, value?: unknown, options?: { signal?: AbortSignal }): AsyncGenerator<unknown> {
  for (;;) yield await wait(ms, value, options);
}

export const timerPromises = {
  setTimeout: wait,
  setImmediate: (value?: unknown, options?: { signal?: AbortSignal }) => wait(0, value, options),
  setInterval: ticks,
};

const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");
const clear = (timer: Timeout | number | undefined): void => clearTimeout(Number(timer));
const after = (callback: Callback, ms?: number, ...args: unknown[]): Timeout =>
  new Timeout(() => Number(setTimeout(callback, ms, ...args)));
const soon = (callback: Callback, ...args: unknown[]): Timeout => after(callback, 0, ...args);

export const timers = {
  setTimeout: Object.assign(after, { [PROMISIFIED]: timerPromises.setTimeout }),
  setImmediate: Object.assign(soon, { [PROMISIFIED]: timerPromises.setImmediate }),
  setInterval: (callback: Callback, ms?: number, ...args: unknown[]) =>
    new Timeout(() => Number(setInterval(callback, ms, ...args))),
  clearTimeout: clear,
  clearImmediate: clear,
  clearInterval: clear,
};
