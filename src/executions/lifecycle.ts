// An execution's life as it is recorded: how it starts, ends, is swept after a crash, is rolled back, and is shown.
import { WhittleError } from "../contract/errors.ts";
import { type Actor, actorOf, type Caller, SYSTEM } from "../contract/roles.ts";
import type { Call, Execution } from "../contract/shapes.ts";
import type { ApprovalQueue, Stored } from "../kernel/approvals.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Gate } from "../kernel/policy.ts";
import type { Database } from "../storage/database.ts";
import { isoTime, sha256 } from "../storage/ids.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import { STATE_METHODS } from "../contract/connectors/state.ts";
import { ANYWHERE, type Files } from "../drivers/files/workspace.ts";
import { Journal, markRunningCallsUnknown } from "../kernel/journal.ts";
import { type Head, isOpen, type Outcome, type Records, type Status } from "./store.ts";
import type { Undo } from "../storage/files/undo.ts";

type Ending = Exclude<Status, "running" | "paused" | "rolled_back">;

export interface LedgerParts {
  db: Database;
  audit: AuditLog;
  gate: Gate;
  approvals: ApprovalQueue;
  records: Records;
  undo: Undo;
  workspace: Files;
  /** Runs in the transaction that ends an execution. */
  onEnding(id: string, status: Status, outcome: Outcome): void;
  /** Called once an execution's end is committed. */
  onEnded(id: string): void;
}

const INTERRUPTED =
  "The server stopped while this ran, and it was not resumed. A call marked `unknown` may or may not have had its effect.";

export class Ledger {
  constructor(private readonly parts: LedgerParts) {}

  journal(id: string): Journal {
    return new Journal(this.parts.db, id);
  }

  open(head: Head, code: string | undefined): void {
    const { db, audit, records, undo } = this.parts;
    db.transaction(() => {
      for (const id of records.stale()) {
        records.delete(id);
        this.journal(id).delete();
        undo.forget(id);
      }
      records.create(head, code);
      audit.append(
        "execution.started",
        head.caller,
        { executionId: head.id, digest: code && sha256(code) },
        code === undefined ? code : { code },
      );
    });
  }

  /** The first end stands. Whatever had not started by then never will. */
  end(id: string, status: Ending, outcome: Outcome, by: Actor): void {
    const { db, audit, records, approvals } = this.parts;
    db.transaction(() => {
      if (!isOpen(records.head(id).status)) return;
      records.end(id, status);
      records.addToOutcome(id, outcome);
      this.journal(id).moveAll(["pending", "approved", "again"], "rejected");
      const { result, error } = outcome;
      audit.append(
        `execution.${status}`,
        by,
        { executionId: id, code: error?.code },
        error ? { error: error.message } : { result },
      );
      approvals.dropAll(approvals.pendingIds("execution_id", id), "withdrawn", by, `Its execution is ${status}.`);
      this.parts.onEnding(id, status, outcome);
      db.afterCommit(() => this.parts.onEnded(id));
    });
  }

  cancel(id: string, by: Actor, message = `${by.subject} cancelled it.`): void {
    const { status } = this.parts.records.head(id);
    if (!isOpen(status) && status !== "cancelled")
      throw new WhittleError("conflict", `This execution has already ended: it is ${status}.`);
    this.end(id, "cancelled", { error: { code: "cancelled", message } }, by);
  }

  /** For a call's approval that ended without being approved. */
  dropped({ executionId = "", call, status, note }: Stored, by: Actor): void {
    const why = { rejected: `${by.subject} rejected ${call}`, expired: `Nobody decided on ${call} in time` }[
      status as string
    ];
    const message = `${why ?? `The approval of ${call} was withdrawn`}${note ? `: ${note}` : "."}`;
    this.end(
      executionId,
      status === "rejected" || status === "expired" ? status : "cancelled",
      { error: { code: status, message } },
      by,
    );
  }

  /** At wake-up nothing is running, whatever the tables say. Those that someone `keeps` are theirs to resume. */
  sweep(keeps: (id: string) => boolean): void {
    const { db, records } = this.parts;
    db.transaction(() => {
      const lost = records.running().filter((id) => !keeps(id));
      markRunningCallsUnknown(db);
      for (const id of lost) this.end(id, "failed", { error: { code: "interrupted", message: INTERRUPTED } }, SYSTEM);
    });
  }

  blame(id: string, reason: string): void {
    const { db, audit, records } = this.parts;
    db.transaction(() => {
      const error = { code: "limit_exceeded", message: `The server had to restart. ${reason}` };
      this.end(id, "failed", { error }, SYSTEM);
      records.addToOutcome(id, { error });
      audit.append("execution.blamed", SYSTEM, {
        executionId: id,
        digest: sha256(records.read(id, "code") ?? ""),
        reason,
      });
    });
  }

  /** Doing it twice is doing it once. The caller may decide approvals, so of the policy only `deny` stands in the way. */
  async rollback(id: string, by: Actor): Promise<void> {
    const { audit, gate, records, undo, workspace } = this.parts;
    const journal = this.journal(id);
    await workspace.transact({
      access: ANYWHERE,
      work: (draft) => {
        const { status } = records.head(id);
        if (isOpen(status) || journal.entries().some((entry) => entry.status === "running")) {
          throw new WhittleError(
            "conflict",
            "This execution has not ended. Cancel it, or wait for it, and then roll it back.",
          );
        }
        if (status === "rolled_back") return undefined;
        gate.enforce({ call: "the rollback", rules: ["state.write"] }, by, true);
        return undo.revert(id, draft);
      },
      record: (report) => {
        if (!report) return;
        const irreversible: { seq: number; call: string }[] = [];
        for (const { seq, call, status } of journal.entries()) {
          const [connector = "", method = ""] = call.split(".");
          const wrote =
            connector === "state" && status === "done" && STATE_METHODS.get(method)?.rules.includes("state.write");
          if (wrote && report.refused.length === 0) journal.setStatus(seq, "reverted");
          if (!["state", "shell", "codemode"].includes(connector) && status !== "rejected")
            irreversible.push({ seq, call });
        }
        records.setStatus(id, "rolled_back");
        records.addToOutcome(id, { rollback: { ...report, irreversible } });
        undo.forget(id);
        audit.append(
          "execution.rolled_back",
          by,
          { executionId: id, restored: report.restored.length, refused: report.refused.length },
          report,
        );
      },
    });
  }

  isPaused(id: string): boolean {
    return this.parts.records.head(id).status === "paused";
  }

  view(id: string, viewer: Caller): Execution {
    const { records, approvals } = this.parts;
    const { status, caller, startedAt, endedAt } = records.head(id);
    const pending = isOpen(status) ? approvals.pendingIds("execution_id", id) : [];
    return {
      id,
      status,
      logs: [],
      ...records.read(id, "outcome"),
      calls: this.journal(id).views(),
      approvals: pending.map((approval) => approvals.present(approvals.get(approval), viewer)),
      code: records.read(id, "code"),
      startedBy: actorOf(caller),
      startedAt: isoTime(startedAt),
      endedAt: endedAt === undefined ? undefined : isoTime(endedAt),
    };
  }

  call(id: string, seq: number): Call {
    const call = this.journal(this.parts.records.head(id).id).view(seq);
    if (!call) throw new WhittleError("not_found", `This execution has no call ${seq}.`);
    return call;
  }

  list(request: PageRequest & { status?: Status }, viewer: Caller): Page<Execution> {
    const size = pageSize(request, 100);
    const ids = this.parts.records.page(numericCursor(request) ?? Number.MAX_SAFE_INTEGER, size + 1, request.status);
    return fillPage([...ids.keys()], size, (seq) => this.view(ids.get(seq)!, viewer));
  }
}
