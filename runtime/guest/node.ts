// What npm packages expect of Node's globals. The runtime's own `process` would hand out any module, and the host's output.
import { replaceGlobals } from "./globals.ts";

type Callback = (...args: unknown[]) => void;

export function installNodeGlobals(): void {
  const ignore = (): void => undefined;
  const process = {
    env: {},
    argv: [],
    execArgv: [],
    platform: "linux",
    arch: "x64",
    pid: 1,
    version: "v22.0.0",
    versions: { node: "22.0.0" },
    on: ignore,
    once: ignore,
    off: ignore,
    removeListener: ignore,
    emit: ignore,
    emitWarning: ignore,
    stdout: { write: ignore },
    stderr: { write: ignore },
    cwd: () => "/",
    nextTick: (callback: Callback, ...args: unknown[]) => queueMicrotask(() => callback(...args)),
  };
  replaceGlobals({
    process,
    setImmediate: (callback: Callback, ...args: unknown[]) => setTimeout(callback, 0, ...args),
    clearImmediate: clearTimeout,
  });
}
