// How the sessions' process is started, started again and stopped. That differs between one machine and a node of a cluster.
import { setTimeout as sleep } from "node:timers/promises";
import type { SessionsProcess } from "./sessions-process.ts";

/** Once the work has ended, this long for its answers to leave and the databases to close. */
export const EXIT_MS = 2000;

/** The supervisor's. */
export interface Launcher {
  /** The last process that was started. */
  readonly sessions: SessionsProcess | undefined;
  readonly isStopping: boolean;
  /** Starts a new one, and resolves once that serves. */
  launch(): Promise<void>;
  kill(): Promise<void>;
}

export interface Hosting {
  /** A process that answers nothing for this long is replaced. */
  readonly hangMs: number;
  start(launcher: Launcher): Promise<void>;
  /** Rejects only if it is no use to try again. */
  restart(launcher: Launcher): Promise<void>;
  /** Lets the work end, unless `hurry` resolves first. The process is killed afterwards. */
  drain(sessions: SessionsProcess, hurry: Promise<unknown>): Promise<void>;
  /** Once every process has ended. */
  cleanUp(): Promise<void>;
}

export function inTime(work: Promise<unknown>, ms: number): Promise<boolean> {
  return Promise.race([work.then(() => true), sleep(ms, false, { ref: false })]);
}
