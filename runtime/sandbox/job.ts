// A job is one call of an isolate. `Isolates` is where that happens: on the Worker Loader, or on runners.
import type { Callback } from "../runner/protocol.ts";
import type { IsolateCode } from "./code.ts";

/** Whom a hang or a memory bomb is held against. With `kind: "request"` there is nothing stored to stop. */
export type Suspect = { session: string } & (
  | { kind: "extension"; extension: string; version: number; digest: string }
  | { kind: "examples"; extension: string; digest: string }
  | { kind: "execution"; executionId: string }
  | { kind: "request" }
);

/** The host's side of a job that calls back. */
export interface Host<Exchange extends Callback = Callback> {
  exchange: Exchange;
  /** How the job could start again now. A `replay` has the same clock and randomness. A `doubtful` one has not, and may fail. */
  readonly restart: "harmless" | "replay" | "doubtful" | "impossible";
  /** Time that does not count against the job's `wallMs`. It may grow while the job runs. */
  readonly extraMs?: number;
  /** Called as it starts again. `exchange` hears no more from the try before. */
  rewind(): void;
}

export interface Job {
  /** Guests and the helper have runners. Builds have builders, and large ones leave one of those to small ones. */
  lane: "guest" | "small build" | "large build";
  suspect: Suspect;
  /** Names an isolate that is kept between jobs. Without it, the job has one of its own. */
  isolate?: string;
  /** The isolate runs only Whittle's own code, so it has no state to leave behind when a session moves. */
  isShared?: boolean;
  /** Read only if the isolate has to start. */
  code: () => IsolateCode;
  method: string;
  request: unknown;
  host?: Host;
  /** Its time limit. The host waits a little longer, so that a guest can stop itself and keep its logs. */
  wallMs: number;
}

export interface Isolates {
  /** Rejects with the platform's own error, or with `JobOverLimit`. */
  run(job: Job): Promise<unknown>;
  /** Changes when a session's kept isolates have been left behind. */
  placeOf(session: string): string;
}

export class JobOverLimit extends Error {}

const GRACE_MS = 2000;

export async function withinTime<T>(work: Promise<T>, { wallMs, host }: Pick<Job, "wallMs" | "host">): Promise<T> {
  const { promise: late, reject } = Promise.withResolvers<never>();
  let granted = 0;
  const expire = (): void => {
    const more = (host?.extraMs ?? 0) - granted;
    if (more <= 0) return reject(new JobOverLimit(`it exceeded the time limit of ${wallMs} ms`));
    granted += more;
    timer = setTimeout(expire, more + GRACE_MS);
  };
  let timer = setTimeout(expire, wallMs + GRACE_MS);
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}
