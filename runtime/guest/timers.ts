// An extension's timers: metered, and cleared when their call ends.
import { deriveTimers, replaceGlobals } from "./globals.ts";
import { resume } from "./meter.ts";
import { currentRun, type Run } from "./run.ts";

type Callback = (...args: unknown[]) => void;
type Schedule = (callback: Callback, ms?: number, ...args: unknown[]) => number;

export const realSetTimeout = setTimeout.bind(globalThis) as Schedule;
const realSetInterval = setInterval.bind(globalThis) as Schedule;
const realClear = clearTimeout.bind(globalThis) as (id: number) => void;

function metered(schedule: Schedule, once: boolean): Schedule {
  return (callback, ms, ...args) => {
    const run = currentRun();
    if (!run || run.ended) return 0;
    const fire = (): void => {
      if (once) run.timers.delete(id);
      resume(run);
      try {
        callback(...args);
      } catch (error) {
        run.stop(error);
      }
    };
    const id = Number(schedule(fire, ms));
    run.timers.add(id);
    return id;
  };
}

export function installTimers(): void {
  // A handle is the runtime's, and good only within its own call.
  const clear = (handle: unknown): void => {
    const id = Number(handle);
    if (currentRun()?.timers.delete(id)) realClear(id);
  };
  const setTimer = metered(realSetTimeout, true);
  replaceGlobals({
    setTimeout: setTimer,
    setInterval: metered(realSetInterval, false),
    clearTimeout: clear,
    clearInterval: clear,
  });
  deriveTimers(setTimer);
}

export function clearTimers(run: Run): void {
  run.timers.forEach((id) => realClear(id));
}
