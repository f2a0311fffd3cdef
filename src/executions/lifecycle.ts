// The changes of an execution's status: each commits with its audit event.
import { WhittleError } from "../contract/errors.ts";
import { type Actor, SYSTEM } from "../contract/roles.ts";
import type { ApprovalQueue, StoredApproval } from "../kernel/approvals.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Events } from "../kernel/events.ts";
import { markRunningCallsUnknown } from "../kernel/journal.ts";
import type { Retained } from "../kernel/retention.ts";
import type { Database } from "../storage/database.ts";
import type { Undo } from "../storage/files/undo.ts";
import { sha256 } from "../storage/ids.ts";
import { runToEnd } from "../storage/pace.ts";
import { isoTime } from "../storage/time.ts";
import { logCutOff } from "./keeper.ts";
import type { Leaves } from "./leaves.ts";
import { type ExecutionStore, type Head, isOpen, type Outcome, type Status } from "./store.ts";

type Ending = Exclude<Status, "running" | "paused" | "rolled_back">;

export interface ExecutionsDependencies {
  db: Database;
  audit: AuditLog;
  events: Events;
  approvals: ApprovalQueue;
  store: ExecutionStore;
  undo: Undo;
  leaves: Leaves;
}

const INTERRUPTED =
  "The server stopped while this ran, and it was not resumed. A call marked `unknown` may or may not have had its effect.";

export class Executions implements Retained {
  readonly table = "executions";

  constructor(private readonly deps: ExecutionsDependencies) {}

  /** Call within a transaction. */
  open(head: Head, code: string | undefined, call: string | undefined): void {
    const { audit, store } = this.deps;
    store.create(head, code);
    const data = { executionId: head.id, digest: code && sha256(code), call };
    audit.append("execution.started", head.caller, data, code === undefined ? undefined : { code });
  }

  /** Call within the transaction that asks for its approvals, after them. */
  pause({ id, caller }: Head, outcome: Outcome, wakeAt: number | undefined): void {
    const { audit, events, store } = this.deps;
    store.setStatus(id, "paused", wakeAt);
    store.addToOutcome(id, outcome);
    audit.append("execution.paused", caller, { executionId: id, wakeAt: wakeAt && isoTime(wakeAt) });
    events.emit("executionPaused", { id });
  }

  /** The first end stands. */
  end(id: string, status: Ending, outcome: Outcome, by: Actor): void {
    const { db, audit, events, store, approvals } = this.deps;
    db.transaction(() => {
      const { status: before, caller } = store.head(id);
      if (!isOpen(before)) return;
      store.end(id, status);
      store.addToOutcome(id, outcome);
      const why = { code: status, message: `Its execution is ${status}.` };
      logCutOff(this.deps, { id, caller }, store.journal(id).pausedCalls(), why);
      store.journal(id).close();
      this.deps.leaves.dropAll(id);
      const { result, error } = outcome;
      audit.append(
        `execution.${status}`,
        by,
        { executionId: id, code: error?.code },
        error ? { error: error.message } : { result },
      );
      // Whoever rejected one call has decided nothing about the others.
      const withdrawer = status === "cancelled" ? by : SYSTEM;
      const note = error ? `Its execution is ${status}: ${error.message.slice(0, 500).toWellFormed()}` : why.message;
      approvals.endAll(approvals.pendingIds("execution_id", id), "withdrawn", withdrawer, note);
      events.emit("executionEnded", { id, caller, status, result, error });
    });
  }

  cancel(id: string, by: Actor, message = `${by.subject} cancelled it.`): void {
    const { status } = this.deps.store.head(id);
    if (!isOpen(status) && status !== "cancelled")
      throw new WhittleError("conflict", `This execution has already ended: it is ${status}.`);
    this.end(id, "cancelled", { error: { code: "cancelled", message } }, by);
  }

  /** For a call's approval that ended without being approved. */
  refused({ executionId = "", seq = 0, call, status, note }: StoredApproval, by: Actor): void {
    // The call has an outcome already: its code has given it up, or is to hear of the rejection and go on.
    if (!this.deps.store.journal(executionId).isPending(seq)) return;
    const end = (ending: Ending, why: string): void =>
      this.end(executionId, ending, { error: { code: status, message: `${why}${note ? `: ${note}` : "."}` } }, by);
    if (status === "rejected") end(status, `${by.subject} rejected ${call}`);
    else if (status === "expired") end(status, `Nobody decided on ${call} in time`);
    else end("cancelled", `The approval of ${call} was withdrawn`);
  }

  /** For a resumable execution that was cut short. Calls that were running then had no effect, and may run again. */
  interrupt(id: string): void {
    const { db, events, store } = this.deps;
    db.transaction(() => {
      const journal = store.journal(id);
      for (const { seq } of journal.withStatus("running")) journal.setStatus(seq, "again");
      events.emit("executionInterrupted", { id });
    });
  }

  /** At wake-up nothing is running, whatever the tables say. `cutShort` has the calls that may have had an effect. */
  recover(cutShort: ReadonlySet<string>): void {
    const { db, store } = this.deps;
    const lost: string[] = [];
    for (const id of store.running()) {
      if (store.head(id).isDurable) {
        this.#recoverDurable(id, cutShort);
        continue;
      }
      const running = store.journal(id).withStatus("running");
      const isInDoubt = running.some(({ seq, impact }) => impact !== "none" || cutShort.has(`${id}.${seq}`));
      if (store.head(id).isResumable && !isInDoubt) this.interrupt(id);
      else lost.push(id);
    }
    markRunningCallsUnknown(db);
    for (const id of lost) this.end(id, "failed", { error: { code: "interrupted", message: INTERRUPTED } }, SYSTEM);
  }

  blame(id: string, reason: string): void {
    const { db, audit, events, store } = this.deps;
    db.transaction(() => {
      const error = { code: "limit_exceeded", message: `The sandbox had to be killed. ${reason}` };
      events.emit("executionBlamed", { id, error });
      this.end(id, "failed", { error }, SYSTEM);
      store.addToOutcome(id, { error });
      audit.append("execution.blamed", SYSTEM, {
        executionId: id,
        digest: sha256(store.read(id, "code") ?? ""),
        reason,
      });
    });
  }

  drop(id: string): void {
    this.deps.store.delete(id);
    runToEnd(this.deps.undo.forget(id));
  }

  /** What may have left gets the error `outcome_unknown`, and the rest is simply started again. */
  #recoverDurable(id: string, cutShort: ReadonlySet<string>): void {
    const { approvals, events, store } = this.deps;
    const journal = store.journal(id);
    const asked = approvals.pendingSeqs(id);
    for (const { seq } of journal.withStatus("pending")) if (!asked.has(seq)) journal.wake(seq);
    for (const { seq, call } of journal.withStatus("running")) {
      const message = `The server stopped during ${call}, which may or may not have had its effect. It was not tried again.`;
      if (cutShort.has(`${id}.${seq}`))
        journal.settle(seq, undefined, { error: { code: "outcome_unknown", message } }, "unknown");
      else journal.setStatus(seq, "again");
      journal.wake(seq);
    }
    store.setStatus(id, "running", 0);
    events.emit("scheduleChanged", undefined);
  }
}
