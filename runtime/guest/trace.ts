// Tells the supervisor of `whittle serve` whose work has a runner's thread. Where there is none, calls have no trace.
import { IDLE, RUNNING } from "./protocol.ts";

const print = console.log.bind(console);

export function sayRunning(trace: string | undefined): void {
  if (trace) print(RUNNING + trace);
}

export function sayIdle(trace: string | undefined): void {
  if (trace) print(IDLE + trace);
}

/** For work that is done in one turn of the thread. */
export function traced<T>(trace: string | undefined, work: () => T): T {
  sayRunning(trace);
  try {
    return work();
  } finally {
    sayIdle(trace);
  }
}
