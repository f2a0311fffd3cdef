import type { AsyncLocalStorage } from "node:async_hooks";
import { WhittleError } from "../../capabilities/errors.ts";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import type { Budget, Log } from "./protocol.ts";

/** A run's way to the host. `site` was made where the author's code asked. */
export interface Channel {
  readonly isDurable?: boolean;
  issue(call: string, args: unknown, site: Error): Promise<unknown>;
}

/** The guest's side of a run: its budget, its logs and its way to the host. */
export class Run {
  readonly logs: Log[] = [];
  /** Rejects when the run must end although its code has not. */
  readonly stopped: Promise<never>;
  readonly stop: (reason: unknown) => void;
  /** The timers to clear when the run ends. */
  readonly timers = new Set<number>();
  /** Of its budget, and in all. */
  cpuSpentMs = 0;
  cpuMs = 0;
  /** How many modules it is starting. That has a budget of its own. */
  starting = 0;
  startFactor = 1;
  startSpentMs = 0;
  /** The effects that it waits for, in words, each with when it began. */
  readonly waits = new Set<{ what: string; since: number }>();
  /** Set once the CPU budget is spent, and thrown by every guard from then on. */
  exhausted?: Error;
  ended = false;
  #logEntries = 0;
  #logBytes = 0;

  constructor(
    readonly budget: Budget,
    readonly channel: Channel,
    readonly trace: string | undefined,
  ) {
    const { promise, reject } = Promise.withResolvers<never>();
    this.stopped = promise;
    this.stop = reject;
    promise.catch(() => undefined);
  }

  /** So that a run which takes too long can say what for. */
  async waitFor<T>(what: string, work: Promise<T>): Promise<T> {
    const wait = { what, since: Date.now() };
    this.waits.add(wait);
    try {
      return await work;
    } finally {
      this.waits.delete(wait);
    }
  }

  log(level: string, render: () => string): void {
    const room = LIMITS.logBytes - this.#logBytes;
    if (room < 0) return;
    const message = render();
    const full = ++this.#logEntries > LIMITS.logEntries;
    this.#logBytes = full ? Infinity : this.#logBytes + message.length;
    if (!full) this.logs.push({ level, message: message.slice(0, room) });
    if (this.#logBytes <= LIMITS.logBytes) return;
    const limit = `${LIMITS.logEntries} entries or ${formatBytes(LIMITS.logBytes)}`;
    this.logs.push({ level: "warn", message: `Logs are truncated here: a run keeps at most ${limit}.` });
  }
}

let storage: AsyncLocalStorage<Run> | undefined;
let latest: Run | undefined;

/** The run on whose behalf code is running. Work that outlives its own run belongs to the one that woke it. */
export function currentRun(): Run | undefined {
  const own = storage?.getStore();
  return own && !own.ended ? own : latest;
}

/** For a sandbox with several runs at once. A script's has one, and starts sooner without the module. */
export function tellRunsApart(by: AsyncLocalStorage<Run>): void {
  storage = by;
}

export function setLatestRun(run: Run): void {
  latest = run;
}

export function within<T>(run: Run, work: () => T): T {
  return storage ? storage.run(run, work) : work();
}

/** Asks the host to perform an effect for the current run. The host decides; nothing here is a check. */
export async function issue(call: string, args: unknown, site = new Error()): Promise<unknown> {
  const run = currentRun();
  if (!run || run.ended) throw new WhittleError("denied", "The call has ended. Await all work before returning.");
  if (run.exhausted) throw run.exhausted;
  return run.channel.issue(call, args, site);
}
