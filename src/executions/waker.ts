// Has durable executions go on by themselves: when a sleep ends, and after a crash.
import type { Events } from "../kernel/events.ts";
import { HEARTBEAT_MS, type Task } from "../kernel/scheduler.ts";
import type { Executor } from "./executor.ts";
import type { ExecutionStore } from "./store.ts";

/** More would only wait for a sandbox, with their journals in memory. */
const AT_ONCE = 16;

export class Waker implements Task {
  #awake = 0;

  constructor(
    private readonly events: Events,
    private readonly store: ExecutionStore,
    private readonly executor: Executor,
  ) {}

  get nextDue(): number | undefined {
    const { store } = this;
    const soon = Date.now() + HEARTBEAT_MS;
    if (this.#awake >= AT_ONCE) return soon;
    return store.hasDurableRunning ? Math.min(soon, store.firstWake ?? soon) : store.firstWake;
  }

  runDue(): void {
    for (const id of this.store.due(AT_ONCE - this.#awake)) {
      const woken = this.executor.wake(id);
      this.#awake++;
      void woken.catch(console.error).finally(() => {
        this.#awake--;
        this.events.emit("scheduleChanged", undefined);
      });
    }
  }
}
