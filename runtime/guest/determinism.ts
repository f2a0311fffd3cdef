// A durable run's clock, timers and randomness. They depend on nothing but its seed and its deliveries, so that a replay of
// the same deliveries is the same run.
import { rngChacha20 } from "@noble/ciphers/chacha.js";
import { deriveTimers, replaceGlobals } from "./globals.ts";

interface Timer {
  due: number;
  every?: number;
  fire: () => void;
}

/** Time moves only when something is delivered, as it moves in a Worker only with I/O. */
export class Clock {
  elapsed = 0;
  readonly #timers = new Map<number, Timer>();
  #lastId = 0;

  constructor(public now: number) {}

  get wakeAt(): number | undefined {
    return this.#next()?.[1].due;
  }

  fireNext(): void {
    const [id, timer] = this.#next() ?? [];
    if (!id || !timer) return;
    if (timer.every === undefined) this.#timers.delete(id);
    else timer.due = this.elapsed + Math.max(1, timer.every);
    timer.fire();
  }

  install(): void {
    const now = (): number => this.now;
    const RealDate = Date;
    const FixedDate = new Proxy(RealDate, {
      apply: () => new RealDate(now()).toString(),
      construct: (target, args, subclass) =>
        Reflect.construct(target, args.length > 0 ? args : [now()], subclass) as object,
    });
    Object.assign(RealDate, { now }).prototype.constructor = FixedDate;
    const formats = Intl.DateTimeFormat.prototype;
    const realFormat = Object.getOwnPropertyDescriptor(formats, "format") as {
      get: (this: unknown) => (date: unknown) => string;
    };
    Object.defineProperty(formats, "format", {
      get(this: unknown) {
        return (date: unknown = now()): string => realFormat.get.call(this)(date);
      },
    });
    const schedule =
      (repeats: boolean) =>
      (callback: (...args: unknown[]) => void, ms?: number, ...args: unknown[]): number => {
        const delay = Math.max(0, Number(ms) || 0);
        this.#timers.set(++this.#lastId, {
          due: this.elapsed + delay,
          every: repeats ? delay : undefined,
          fire: () => callback(...args),
        });
        return this.#lastId;
      };
    const clear = (handle: unknown): void => void this.#timers.delete(Number(handle));
    replaceGlobals({
      Date: FixedDate,
      performance: { now, timeOrigin: 0 },
      Temporal: undefined,
      setTimeout: schedule(false),
      setInterval: schedule(true),
      clearTimeout: clear,
      clearInterval: clear,
    });
    deriveTimers(schedule(false));
  }

  #next(): [number, Timer] | undefined {
    let first: [number, Timer] | undefined;
    for (const entry of this.#timers) if (!first || entry[1].due < first[1].due) first = entry;
    return first;
  }
}

/** A stream cipher, so that values from `crypto` are still fit for keys and ids. */
export function seedRandomness(seed: Uint8Array): void {
  let source: ReturnType<typeof rngChacha20> | undefined;
  const bytes = (length: number): Uint8Array => (source ??= rngChacha20(seed)).randomBytes(length);
  let pool: Uint32Array = new Uint32Array(0);
  let used = 0;
  Math.random = () => {
    if (used === pool.length) {
      pool = new Uint32Array(bytes(1024).buffer);
      used = 0;
    }
    return ((pool[used++]! >>> 5) * 2 ** 26 + (pool[used++]! >>> 6)) / 2 ** 53;
  };
  const getRandomValues = (view: ArrayBufferView): ArrayBufferView => {
    new Uint8Array(view.buffer, view.byteOffset, view.byteLength).set(bytes(view.byteLength));
    return view;
  };
  const randomUUID = (): string => {
    const hex = Array.from(bytes(16), (byte) => byte.toString(16).padStart(2, "0")).join("");
    const variant = "89ab"[parseInt(hex[16]!, 16) % 4];
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-${variant}${hex.slice(17, 20)}-${hex.slice(20)}`;
  };
  replaceGlobals({ crypto: { subtle: crypto.subtle, getRandomValues, randomUUID } });
}
