// How one feature hears of another's changes. session/reactions.ts says who listens to what.
import type { EventType } from "../contract/events.ts";
import type { Actor, Caller } from "../contract/roles.ts";
import type { Execution } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";
import type { StoredApproval } from "./approvals.ts";
import type { AuditEntry } from "./audit/log.ts";
import { shutdown } from "./shutdown.ts";

/** A wait ends when the server begins to stop. One that starts after that is this short. */
const STOPPING_WAIT_MS = 500;

export interface SessionEvents {
  /** For what follows the log itself. */
  audited: { seq: number; type: EventType; entry: AuditEntry };
  clockWentBack: undefined;
  /** Something is due at another time than it was. */
  scheduleChanged: undefined;
  templateApplied: undefined;
  tokenRevoked: { tokenId: string; by: Actor };
  approvalRequested: StoredApproval;
  approvalEnded: { approval: StoredApproval; by: Actor };
  extensionDeleted: { name: string; by: Actor };
  executionPaused: { id: string };
  /** A crash or a fault of the platform cut it short, with no effect in doubt. It is open, and can be resumed. */
  executionInterrupted: { id: string };
  /** A runner had to be killed because of it. This comes before it is ended, if it is still open. */
  executionBlamed: { id: string; error: { code: string; message: string } };
  executionEnded: { id: string; caller: Caller } & Pick<Execution, "status" | "result" | "error">;
  fiberChanged: undefined;
  turnQueued: { conversation: string };
  turnEnded: { caller: Caller };
  agentCancelled: undefined;
  /** By a request, and not by a turn. */
  transcriptChanged: undefined;
}

export type EventName = keyof SessionEvents;
type Listener<Name extends EventName> = (event: SessionEvents[Name]) => void;

export class Events {
  readonly #listeners = new Map<EventName, Set<Listener<never>>>();

  constructor(
    private readonly db: Database,
    private readonly session: string,
  ) {}

  /** Call within the transaction of the change. */
  emit<Name extends EventName>(name: Name, event: SessionEvents[Name]): void {
    for (const listener of this.#listeners.get(name) ?? []) listener(event as never);
  }

  /** `listener` runs within the transaction of the change, and commits with it. The result removes it. */
  on<Name extends EventName>(name: Name, listener: Listener<Name>): () => void {
    const listeners = this.#listeners.get(name) ?? new Set();
    this.#listeners.set(name, listeners.add(listener));
    return () => listeners.delete(listener);
  }

  /** `listener` runs once the change has committed. */
  after<Name extends EventName>(name: Name, listener: Listener<Name>): () => void {
    const hear = (event: SessionEvents[Name]): void => {
      // The change stands, so whoever made it must not be told that it failed.
      try {
        listener(event);
      } catch (error) {
        console.error(error);
      }
    };
    return this.on(name, (event) => this.db.afterCommit(() => hear(event)));
  }

  /** Resolves once `holds` does, the time is up, or `signal` aborts. It is asked again after each of the events. */
  async until<Name extends EventName>(
    names: Name[],
    timeoutMs: number,
    holds: (event?: SessionEvents[Name]) => boolean,
    signal?: AbortSignal,
  ): Promise<void> {
    if (timeoutMs <= 0 || signal?.aborted || holds()) return;
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(
      () => resolve(),
      shutdown.covers(this.session) ? Math.min(timeoutMs, STOPPING_WAIT_MS) : timeoutMs,
    );
    const stops = names.map((name) =>
      this.after(name, (event) => {
        if (holds(event)) resolve();
      }),
    );
    stops.push(shutdown.onBegin(this.session, resolve));
    signal?.addEventListener("abort", () => resolve());
    await promise;
    clearTimeout(timer);
    for (const stop of stops) stop();
  }
}
