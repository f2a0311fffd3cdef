// What a session does by itself. The time of the next round is always derived from the tables, so a lost or late
// alarm loses nothing, and a session with nothing due never wakes.
import type { AuditLog } from "./audit/log.ts";
import { shutdown } from "./shutdown.ts";

/** An alarm that is this late means that the server was off, or that its clock has leapt. */
export const LATE_MS = 5 * 60_000;
/** While work that goes on after a crash is under way, the alarm stays set, so that its session wakes by itself. */
export const HEARTBEAT_MS = 5000;
/** For how many seconds a clock that may have leapt is watched. */
const WATCH_SECONDS = 600;

export interface Task {
  readonly nextDue: number | undefined;
  /** Starts what is due, and does not wait for it: no task can hold up another. */
  runDue(): void;
}

export class Scheduler {
  #arming: Promise<unknown> = Promise.resolve();
  #armedFor = Infinity;

  constructor(
    private readonly session: string,
    private readonly tasks: readonly Task[],
    private readonly audit: AuditLog,
    private readonly setAlarm: (time: number) => Promise<unknown>,
  ) {}

  /** Brings the alarm forward, if something is now due before it. */
  rearm(): void {
    const time = this.#nextRound();
    if (time >= this.#armedFor) return;
    this.#armedFor = time;
    this.#arming = this.setAlarm(time).catch(console.error);
  }

  /** Resolves once the alarm knows of what has been committed. */
  async settled(): Promise<void> {
    await this.#arming;
  }

  /** For the alarm that was set for `dueAt`. Gives the time of the next round, if there is to be one. */
  round(dueAt: number): number | undefined {
    // What is due is started after the restart.
    if (shutdown.covers(this.session)) return Date.now() + 1000;
    this.audit.checkClock();
    // The alarm that is running needs no bringing forward.
    this.#armedFor = -Infinity;
    try {
      for (const task of this.tasks) task.runDue();
    } finally {
      this.#armedFor = this.#nextRound();
    }
    if (Date.now() - dueAt > LATE_MS) this.#watchClock().catch(console.error);
    return this.#armedFor === Infinity ? undefined : this.#armedFor;
  }

  #nextRound(): number {
    return Math.max(Date.now(), Math.min(...this.tasks.map(({ nextDue }) => nextDue ?? Infinity)));
  }

  /** An alarm that is set by a clock that is ahead does not ring once the clock is put right. A timer does. */
  async #watchClock(): Promise<void> {
    const leaptTo = Date.now();
    for (let seconds = 0; seconds < WATCH_SECONDS && this.#armedFor < Infinity; seconds++) {
      await scheduler.wait(1000);
      if (Date.now() >= leaptTo) continue;
      this.audit.checkClock();
      return this.rearm();
    }
  }
}
