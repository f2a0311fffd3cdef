// Node's globals and modules, for a guest that has packages or imports one of those modules. Most modules are the
// runtime's. Its `process`, `module`, `console` and timers would hand out any module, the host's output or unmetered time.
import { replaceGlobals } from "./globals.ts";
import { watchKey } from "./misplaced-secrets.ts";
import { completeHttp } from "./node-http.ts";
import { NODE_MODULES, nodeModuleOf } from "./node-modules.ts";
import { outputStream, withOutput } from "./node-output.ts";
import { timerPromises, timers } from "./node-timers.ts";

type Callback = (...args: unknown[]) => void;

const realProcess = globalThis.process as NodeJS.Process | undefined;

/** Whether the sandbox was started with them. */
export const hasNode = !!realProcess;

const realModule = (name: string): never => realProcess!.getBuiltinModule(`node:${name}`) as never;

/** What is given in place of the runtime's module. It is made when it is first imported. */
const standIns = new Map<string, () => unknown>([
  ["http", () => completeHttp(realModule("http"), realModule("events"))],
  ["https", () => completeHttp(realModule("https"), realModule("events"))],
  ["crypto", () => ({ ...(realModule("crypto") as object), createHmac: watchKey(realModule("crypto"), "createHmac") })],
  ["fs", () => withOutput(realModule("fs"))],
  ["process", () => globalThis.process],
  ["console", () => console],
  ["timers", () => ({ ...timers, promises: timerPromises })],
  ["timers/promises", () => timerPromises],
  ["module", () => ({ builtinModules: NODE_MODULES, isBuiltin, createRequire: () => requireNode })],
]);
const loaded = new Map<string, unknown>();

const isBuiltin = (specifier: string): boolean => !!nodeModuleOf(specifier);

/** Call before any guest code runs. */
export function replaceNodeModule(name: string, replace: (real: never) => unknown): void {
  const before = standIns.get(name) ?? (() => realModule(name));
  standIns.set(name, () => replace(before() as never));
}

export function requireNode(specifier: string): unknown {
  const name = nodeModuleOf(String(specifier));
  if (!name) throw Object.assign(new Error(`Cannot find module '${specifier}'`), { code: "MODULE_NOT_FOUND" });
  if (!loaded.has(name)) loaded.set(name, standIns.get(name)?.() ?? realModule(name));
  return loaded.get(name);
}

/** Both read the guest's clock, so that a replay finds the same time. */
function hrtime([seconds, nanoseconds] = [0, 0]): [number, number] {
  const ms = Date.now() - seconds * 1000 - nanoseconds / 1e6;
  return [Math.floor(ms / 1000), Math.round((ms % 1000) * 1e6)];
}
hrtime.bigint = (): bigint => BigInt(Date.now()) * 1_000_000n;

export function installNodeGlobals(): void {
  const ignore = (): unknown => globalThis.process;
  const events =
    "on once off addListener prependListener removeListener removeAllListeners setMaxListeners emit emitWarning";
  const process = {
    ...Object.fromEntries(events.split(" ").map((name) => [name, ignore])),
    [Symbol.toStringTag]: "process",
    listeners: () => [],
    listenerCount: () => 0,
    env: { NODE_ENV: "production" },
    argv: [],
    execArgv: [],
    execPath: "/node",
    title: "node",
    platform: "linux",
    arch: "x64",
    pid: 1,
    version: "v22.0.0",
    versions: { node: "22.0.0" },
    release: { name: "node" },
    features: {},
    stdout: outputStream(1),
    stderr: outputStream(2),
    getBuiltinModule: (specifier: string) => (isBuiltin(specifier) ? requireNode(specifier) : undefined),
    exit: (code = 0) => {
      throw new Error(`process.exit(${code}) was called. A tool ends by returning or throwing.`);
    },
    cwd: () => "/",
    umask: () => 0o22,
    uptime: () => 0,
    hrtime,
    memoryUsage: () => ({ rss: 0, heapTotal: 0, heapUsed: 0, external: 0, arrayBuffers: 0 }),
    nextTick: (callback: Callback, ...args: unknown[]) => queueMicrotask(() => callback(...args)),
  };
  replaceGlobals({ process, setImmediate: timers.setImmediate, clearImmediate: timers.clearImmediate });
}
