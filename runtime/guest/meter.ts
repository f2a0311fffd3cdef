// The other half of the guards that the compiler inserts (runtime/guards/insert.ts).
//
// Every so many steps a guard has the meter read the clock. Time since the last reading is charged to the current
// run. Waiting is not: everything that a run can wait for calls `resume` first, which restarts the stopwatch.
import { WhittleError } from "../../capabilities/errors.ts";
import { currentRun, type Run, setLatestRun } from "./run.ts";
import { sayRunning } from "./trace.ts";

const MAX_STEPS = 2048;
/** On Cloudflare the clock stands still while code runs. There, this many steps count as a millisecond. */
const STEPS_PER_MS = 1_000_000;
const HEARTBEAT_MS = 250;

const now = Date.now;

/** How many steps lie between two readings of the clock. */
let tank = 1;
let lastReading = 0;
let lastHeartbeat = 0;
let stepsInStillTime = 0;

/** Says that `run` has the thread again. If the process now hangs, the supervisor knows whom to blame. */
export function resume(run: Run): void {
  setLatestRun(run);
  lastReading = lastHeartbeat = now();
  meter.fuel = stepsInStillTime = 0;
  tank = 2;
  sayRunning(run.trace);
}

/** For work that takes far longer than the one step that it counts as. */
export function addSteps(steps: number): void {
  stepsInStillTime += steps;
}

function spend(run: Run, ms: number): void {
  const isStarting = run.starting > 0;
  const limit = run.budget.cpuMs * (isStarting ? run.startFactor : 1);
  // One long gap may have been another sandbox's turn on the thread, so it alone cannot end a run.
  const counted = Math.min(ms, limit / 3);
  const spent = (run[isStarting ? "startSpentMs" : "cpuSpentMs"] += counted);
  run.cpuMs += counted;
  if (run.exhausted || spent <= limit) return;
  const message = isStarting
    ? `Starting the module was stopped after ${limit} ms of CPU time. Look for a loop at its top level, or use lighter packages.`
    : `The code was stopped after ${limit} ms of CPU time. Look for a loop or recursion that never ends.`;
  run.exhausted = new WhittleError("limit_exceeded", message);
  run.stop(run.exhausted);
}

/** Until the result is called, the current run's time goes to its budget for starting, which is `factor` times a call's. */
export function beginStarting(factor: number): () => void {
  const run = currentRun()!;
  run.startFactor = factor;
  const change = (by: number): void => {
    const time = now();
    spend(run, time - lastReading);
    lastReading = time;
    run.starting += by;
  };
  change(1);
  return () => change(-1);
}

function charge(ms: number): void {
  const run = currentRun();
  if (!run) return;
  spend(run, ms);
  if (run.exhausted) {
    tank = 1;
    meter.fuel = -1;
    throw run.exhausted;
  }
}

/** Reads the clock after `steps` steps, and says how many may come before the next reading: slow ones are checked one by one. */
function read(steps: number): number {
  const time = now();
  let elapsed = time - lastReading;
  lastReading = time;
  stepsInStillTime = elapsed > 0 ? 0 : stepsInStillTime + steps;
  if (stepsInStillTime > 10 * STEPS_PER_MS) {
    elapsed = Math.floor(stepsInStillTime / STEPS_PER_MS);
    stepsInStillTime = 0;
  }
  if (elapsed > 0 || tank === 1) charge(elapsed);
  if (time - lastHeartbeat > HEARTBEAT_MS) {
    lastHeartbeat = time;
    sayRunning(currentRun()?.trace);
  }
  return elapsed > 4 ? (steps >> 6) + 1 : steps * 2 > MAX_STEPS ? MAX_STEPS : steps * 2;
}

/** Stored programs name these members, so none can be renamed. */
export const meter = {
  /** The steps that are left before a function's guard calls `check`. */
  fuel: 0,
  /** For a loop, which counts its own turns. */
  lap: read,

  check(): void {
    tank = read(tank);
    meter.fuel = tank - 1;
  },

  caught(): void {
    const exhausted = meter.fuel < 0 && currentRun()?.exhausted;
    if (exhausted) throw exhausted;
  },
};
