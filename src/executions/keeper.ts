// What the passes of a real execution store beside its journal.
import { SYSTEM } from "../contract/roles.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { NeedsApproval } from "../kernel/checks.ts";
import type { Events } from "../kernel/events.ts";
import type { JournalEntry } from "../kernel/journal.ts";
import type { Keeper } from "../kernel/passes.ts";
import { countOthers } from "../kernel/policy.ts";
import { identityOf } from "../kernel/preview.ts";
import { shutdown } from "../kernel/shutdown.ts";
import type { Database } from "../storage/database.ts";
import type { Leaves } from "./leaves.ts";
import type { ExecutionStore, Head, Replay } from "./store.ts";

export interface KeeperDependencies {
  session: string;
  db: Database;
  audit: AuditLog;
  events: Events;
  approvals: ApprovalQueue;
  store: ExecutionStore;
  leaves: Leaves;
}

/** What the request that set a pass off, if any, and that pass know of each other. */
export interface Watch {
  /** Whether the request is still waiting to be told of a sleep. */
  isWatching: boolean;
  onDurable(): void;
}

/** Logs the durable calls among `entries`, which end while they are paused. */
export function logCutOff(
  { audit, store }: Pick<KeeperDependencies, "audit" | "store">,
  { id, caller }: Pick<Head, "id" | "caller">,
  entries: JournalEntry[],
  { code, message }: { code: string; message: string },
): void {
  for (const { seq, call, started } of entries) {
    if (!started?.pinned) continue;
    const { pinned, callId } = started;
    const data = { tool: call.slice("tools.".length), ...pinned, callId, executionId: id, status: "failed", code };
    const input: unknown = JSON.parse(store.journal(id).args(seq));
    const trace = { logs: store.journal(id).notes(seq).logs, error: { message } };
    audit.write({ type: "tool.invoked", by: caller, data, payload: { input, error: message }, trace });
  }
}

export class ExecutionKeeper implements Keeper {
  readonly asked: ReadonlySet<number>;
  isDurable: boolean;
  decisions = 0;
  readonly #listeners = new Set<() => void>();

  constructor(
    private readonly deps: KeeperDependencies,
    private readonly head: Head,
    private readonly replay: Replay,
    private readonly watch: Watch,
  ) {
    this.asked = new Set(deps.approvals.pendingSeqs(head.id).keys());
    this.isDurable = !!head.isDurable;
  }

  get isUnwatched(): boolean {
    return !this.watch.isWatching;
  }

  get isStopping(): boolean {
    return shutdown.covers(this.deps.session);
  }

  onDecision(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** What was approved starts in this pass. If it waited for the next, a rejection meanwhile would end it unrun. */
  noteDecision(): void {
    this.decisions++;
    for (const listener of this.#listeners) listener();
  }

  makeDurable(): void {
    const { db, events, store } = this.deps;
    const { id } = this.head;
    if (this.isDurable) return;
    db.transaction(() => {
      store.makeDurable(id);
      store.write(id, "replay", this.replay);
      events.emit("scheduleChanged", undefined);
      db.afterCommit(() => (this.isDurable = true));
    });
    this.watch.onDurable();
  }

  takeLeave({ subject, verdict, args }: NeedsApproval, seq: number): number | undefined {
    const { db, audit, store, leaves } = this.deps;
    const { id, caller } = this.head;
    const { call, extension, digest } = subject;
    const fingerprint = identityOf({ call, args, extension, digest });
    const leave = leaves.find(id, fingerprint, verdict.approvers ?? 0);
    const approvers = countOthers(leave?.approvedBy ?? [], caller);
    if (!leave || approvers < (verdict.approvers ?? 0)) return undefined;
    db.transaction(() => {
      leaves.use(id, fingerprint);
      store.journal(id).start(seq, { digest, approvers });
      audit.append("preview.used", caller, { ...leave, executionId: id, seq, call, extension, digest }, { args });
    });
    return approvers;
  }

  closeUnder(seq: number): void {
    const { db, store } = this.deps;
    const closed = store.journal(this.head.id).closeUnder(seq);
    if (closed.length === 0) return;
    db.transaction(() => {
      this.logCutOff(closed, { code: "cancelled", message: "The call that made it has ended." });
      this.dropApprovals();
    });
  }

  logCutOff(calls: JournalEntry[], why: { code: string; message: string }): void {
    logCutOff(this.deps, this.head, calls, why);
  }

  dropApprovals(): void {
    const { approvals, store } = this.deps;
    const journal = store.journal(this.head.id);
    const unwanted = [...approvals.pendingSeqs(this.head.id)].filter(([seq]) => !journal.isPending(seq));
    approvals.endAll(
      unwanted.map(([, id]) => id),
      "withdrawn",
      SYSTEM,
      "The code that asked for it has given it up.",
    );
  }
}
