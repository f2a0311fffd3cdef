// Ends a session's object: for good, or so that it can be moved. Either way the object restarts, which is the only sure end
// of its timers and sockets. Every request in flight then fails with the reason, which link.ts knows.
import type { Connection } from "agents/lifecycle";
import { LIMITS } from "../../capabilities/limits.ts";
import { pool } from "../../runtime/sandbox/pool.ts";
import { WhittleError } from "../contract/errors.ts";
import { shutdown } from "../kernel/shutdown.ts";
import { STOPPED } from "./link.ts";

/** WebSocket's code for "the service is restarting". */
const RESTARTING = 1012;

export interface StopperHost {
  ctx: DurableObjectState;
  lifecycle: { readonly name: string; disableAlarms(): Promise<void> };
  connections(): Iterable<Connection>;
}

export function turnAway(connection: Connection): void {
  connection.close(RESTARTING, "The session is being moved.");
}

export class Stopper {
  /** New requests are to be refused. Unlike what `shutdown` knows of the session, a wake-up does not clear it. */
  isStopping = false;

  constructor(private readonly host: StopperHost) {}

  /** Waits for the session's work. `last` then stores why it stopped. If either fails, the session goes on. */
  async stop(last: () => void | Promise<void>): Promise<never> {
    const session = this.host.lifecycle.name;
    this.isStopping = true;
    try {
      if (!(await shutdown.drainSession(session, LIMITS.moveDrainSeconds * 1000)))
        throw new WhittleError(
          "conflict",
          `${session} was still at work after ${LIMITS.moveDrainSeconds} s, and goes on. Try again later, or cancel its running executions and its chat's turn.`,
        );
      await last();
    } catch (error) {
      this.isStopping = false;
      shutdown.resume(session);
      throw error;
    }
    for (const connection of this.host.connections()) turnAway(connection);
    await this.host.ctx.storage.sync();
    return this.#restart(STOPPED);
  }

  /** Nothing else runs meanwhile. */
  async erase(reason: string, tellAccount: () => Promise<void>): Promise<never> {
    const { ctx, lifecycle } = this.host;
    await ctx.blockConcurrencyWhile(async () => {
      await tellAccount();
      await lifecycle.disableAlarms();
      await ctx.storage.deleteAll();
      await ctx.storage.sync();
    });
    // Not within that: workerd does not expect an object to end while it blocks.
    return this.#restart(reason);
  }

  /** Whatever has not been synced is lost. */
  #restart(reason: string): never {
    const { ctx, lifecycle } = this.host;
    // No `finally` runs after an abort, so what the process holds of the session's work is dropped first.
    shutdown.forget(lifecycle.name);
    pool.forget(lifecycle.name);
    ctx.abort(reason);
    throw new Error(reason);
  }
}
