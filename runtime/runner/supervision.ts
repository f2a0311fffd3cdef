// What the supervisor of `whittle serve` hears from a runner, and tells the sessions' process.

/** A runner prints this, with how many calls it has, whenever its thread is free. */
export const BEAT = "whittle-beat ";
export const BEAT_MS = 50;

export type PoolName = "runner" | "builder";

export const bindingOf = (pool: PoolName, index: number): string => `${pool.toUpperCase()}_${index}`;

/** A trace is "<session>.<suspect>.<call>". Each part is random, so none can be guessed. A tag is the first. */
export const tagOf = (trace: string): string => trace.slice(0, trace.indexOf("."));
export const suspectTagOf = (trace: string): string => trace.slice(0, trace.lastIndexOf("."));

/** A runner that has started, and has not ended. */
export interface RunnerState {
  pool: PoolName;
  index: number;
  /** Tells it from those that had its index before. */
  generation: number;
  /** It finishes its calls, and takes no more. */
  isRetiring: boolean;
  /** Its thread is held, by the session with this tag if that is known. */
  blocked?: { since: number; by?: string };
}

export interface Blame {
  trace: string;
  reason: string;
  /** The evidence names that call's session, and not which of its calls. */
  isSessionOnly?: boolean;
}

/** The supervisor sends this at each change. */
export interface Notice {
  runners: RunnerState[];
  /** For a runner that is no longer among them. */
  blame?: Blame;
}
