// The globals that every kind of guest gets in place of the runtime's.
import { renderLine } from "./render.ts";
import { currentRun } from "./run.ts";

const LEVELS = {
  log: "log",
  info: "info",
  warn: "warn",
  error: "error",
  debug: "debug",
  trace: "debug",
  dir: "log",
  table: "log",
};

export function replaceGlobals(replacements: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(replacements)) {
    // The runtime keeps some globals on the prototypes of globalThis, where the originals would still be in reach.
    for (let owner: unknown = globalThis; owner; owner = Object.getPrototypeOf(owner))
      Reflect.deleteProperty(owner, name);
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}

/** Gives each run its own logs. The real console writes to the host's output, so all of its methods go. */
export function captureConsole(): void {
  const silent = Object.keys(console).map((name): [string, unknown] => [name, () => undefined]);
  const captured = Object.entries(LEVELS).map(([name, level]): [string, unknown] => [
    name,
    (...values: unknown[]) => currentRun()?.log(level, () => renderLine(values)),
  ]);
  const assert = (holds: unknown, ...values: unknown[]): void => {
    if (!holds) currentRun()?.log("error", () => renderLine(["Assertion failed:", ...values]));
  };
  replaceGlobals({
    console: { ...Object.fromEntries([...silent, ...captured]), assert },
    caches: undefined,
    reportError: undefined,
  });
}

/** Rebuilds what else waits on a timer on top of the global `setTimeout`, which each kind of guest replaces. */
export function deriveTimers(setTimer: (callback: () => void, ms: number) => unknown): void {
  replaceGlobals({ scheduler: { wait: (ms: number) => new Promise<void>((resolve) => setTimer(resolve, ms)) } });
  AbortSignal.timeout = (ms) => {
    const controller = new AbortController();
    setTimer(() => controller.abort(new DOMException("The operation timed out.", "TimeoutError")), ms);
    return controller.signal;
  };
}
