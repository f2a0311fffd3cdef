// Isolates in other processes, under `whittle serve`. A job whose runner is blocked by another session, or is killed,
// starts again on another runner if its host says that it can.
import type { Callback, IsolateCall, RunnerApi } from "../runner/protocol.ts";
import { bindingOf } from "../runner/supervision.ts";
import { isPlatformFault } from "./faults.ts";
import { type Isolates, type Job, JobOverLimit, withinTime } from "./job.ts";
import { pool, type Runner, type Try } from "./pool.ts";

/** A job that has lost this many runners may be the cause, though nothing shows it. */
const MAX_LOSSES = 5;
/** A try that is given up still runs. So on a machine that is short of CPU, more moves would only make it shorter. */
const MAX_MOVES = { guest: 6, "small build": 1, "large build": 1 };
/** A replay takes time, so a job that needs one first waits for this long. A doubtful one is tried only after a kill. */
const REPLAY_PATIENCE_MS = 1000;
const RECHECK_MS = 100;
/** After a connection breaks, how long the supervisor may take to say why. */
const NOTICE_MS = 2000;

type Ending = { result: unknown } | "blocked" | "lost";

function fault(message: string): Error {
  return Object.assign(new Error(message), { retryable: true });
}

/** Resolves at the supervisor's next notice, once `ms` have passed, or with `other`. */
async function nextNotice(job: Job, ms: number | undefined, other?: Promise<unknown>): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const stopListening = pool.onUpdate(job.suspect.session, resolve);
  const timer = ms === undefined ? undefined : setTimeout(() => resolve(), ms);
  await (other ? Promise.race([promise, other]) : promise).finally(() => {
    stopListening();
    clearTimeout(timer);
  });
}

export class OnRunners implements Isolates {
  /** `bindings` has one for each runner that the supervisor may start. */
  constructor(private readonly bindings: Record<string, RunnerApi>) {}

  async run(job: Job): Promise<unknown> {
    let losses = 0;
    let moves = 0;
    for (;;) {
      const runner = pool.choose(job) ?? (await this.#waitForRunner(job));
      const ending = await this.#try(job, runner, moves < MAX_MOVES[job.lane]);
      if (typeof ending === "object") return ending.result;
      if (ending === "lost") losses++;
      else moves++;
      if (losses === MAX_LOSSES || job.host?.restart === "impossible")
        throw fault("the process that ran it was restarted, for a reason that was not this code's");
      job.host?.rewind();
    }
  }

  placeOf(session: string): string {
    return pool.placeOf(session);
  }

  async #waitForRunner(job: Job): Promise<Runner> {
    for (const end = Date.now() + Math.max(job.wallMs, 30_000); Date.now() < end;) {
      await nextNotice(job, end - Date.now());
      const runner = pool.choose(job);
      if (runner) return runner;
    }
    throw fault("no process was free to run it");
  }

  async #try(job: Job, runner: Runner, mayMove: boolean): Promise<Ending> {
    const { host } = job;
    const attempt = pool.begin(job.suspect, runner);
    const state = { isOver: false, mayMove };
    // A try that was given up may still be running. Nothing that it asks for is done.
    const callback: Callback | undefined =
      host && ((message) => (state.isOver ? Promise.reject(fault("The call has ended.")) : host.exchange(message)));
    const sent = this.#send(job, runner, attempt, callback);
    try {
      return await withinTime(this.#follow(job, runner, attempt, sent, state), job);
    } finally {
      state.isOver = true;
      // Until it ends there, it can still hang its runner, and be blamed in the notice that follows.
      const forget = (): void => pool.end(attempt);
      sent.then(forget, () => setTimeout(forget, NOTICE_MS));
    }
  }

  async #send(
    job: Job,
    { state, isolates }: Runner,
    { trace }: Try,
    callback?: Callback,
  ): Promise<{ result: unknown }> {
    const { method, request, code } = job;
    const api = this.bindings[bindingOf(state.pool, state.index)]!;
    const isOwn = job.isolate !== undefined && !job.isShared;
    const isolate = isOwn ? `${job.isolate}/${pool.placeOf(job.suspect.session)}` : job.isolate;
    const call: IsolateCall = { isolate, method, request, trace };
    const mayHaveStarted = isolate !== undefined && isolates.get(isolate);
    if (isolate !== undefined && !mayHaveStarted) isolates.set(isolate, true);
    const answer = mayHaveStarted ? await api.call(call, callback) : undefined;
    return answer ?? (await api.call({ ...call, code: code() }, callback))!;
  }

  async #follow(
    job: Job,
    runner: Runner,
    attempt: Try,
    sent: Promise<{ result: unknown }>,
    state: { isOver: boolean; mayMove: boolean },
  ): Promise<Ending> {
    let answer: { result: unknown } | undefined;
    const answered = sent.then((given) => (answer = given));
    try {
      while (!answer && !runner.hasEnded && !state.isOver) {
        const isBlocked = state.mayMove && pool.isBlockedFor(job.suspect.session, runner);
        if (isBlocked && this.#shouldMove(job, runner)) return "blocked";
        await nextNotice(job, isBlocked ? RECHECK_MS : undefined, answered);
      }
    } catch (error) {
      if (!isPlatformFault(error) && !(error as Error).message.startsWith("internal error")) throw error;
      for (const end = Date.now() + NOTICE_MS; !runner.hasEnded && Date.now() < end;) await nextNotice(job, RECHECK_MS);
    }
    if (answer) return answer;
    if (attempt.blamed) throw new JobOverLimit(await attempt.blamed);
    return "lost";
  }

  #shouldMove(job: Job, { state }: Runner): boolean {
    const restart = job.host?.restart ?? "harmless";
    const hasWaited = Date.now() - state.blocked!.since > REPLAY_PATIENCE_MS;
    return (restart === "harmless" || (restart === "replay" && hasWaited)) && pool.choose(job) !== undefined;
  }
}
