// How many runners there are and how large each may grow, by the machine's cores and memory.
import os from "node:os";
import { Problem } from "./problem.ts";

export const MiB = 1024 * 1024;

export interface PoolSize {
  /** So many are kept free: for each that is blocked or retiring, another is started. */
  free: number;
  most: number;
}

export interface Sizes {
  runner: PoolSize;
  builder: PoolSize;
  /** A runner or builder that has grown to this is replaced, once its calls have ended. */
  retireBytes: number;
  idleMs: number;
  drainMs: number;
  /** V8 takes dozens of compiles to bring the compiler up to speed. */
  warmUpRounds: number;
}

export interface Machine {
  cores: number;
  bytes: number;
}

export function thisMachine(): Machine {
  return { cores: os.availableParallelism(), bytes: Math.min(os.totalmem(), process.constrainedMemory() || Infinity) };
}

const clamp = (value: number, least: number, most: number): number =>
  Math.max(least, Math.min(most, Math.floor(value)));

export function sizesFor({ cores, bytes }: Machine, given: Record<string, string | undefined>): Sizes {
  const setting = (name: string, least: number, most: number, otherwise: number): number => {
    const value = Number(given[name] ?? otherwise);
    if (value >= least && value <= most) return value;
    throw new Problem(`${name} must be a number, ${least} or more, and at most ${most}.`);
  };
  const gibibytes = bytes / 1024 / MiB;
  const free = Math.floor(setting("WHITTLE_RUNNERS", 1, 256, clamp(Math.min(cores, gibibytes), 2, 32)));
  const builder = { free: 2, most: gibibytes >= 4 ? 3 : 2 };
  // Half of the memory is left for the sessions, the spare runners and everything else.
  const megabytes = clamp(bytes / MiB / 2 / (free + builder.free), 400, 4000);
  return {
    runner: { free, most: free + clamp(gibibytes / 2, 1, 8) },
    builder,
    retireBytes: setting("WHITTLE_MEMORY_MB", 300, 1_000_000, megabytes) * MiB,
    idleMs: setting("WHITTLE_IDLE_SECONDS", 1, 86_400, 120) * 1000,
    drainMs: setting("WHITTLE_DRAIN_SECONDS", 0, 3600, 30) * 1000,
    warmUpRounds: setting("WHITTLE_WARM_UP", 0, 1000, 80),
  };
}
