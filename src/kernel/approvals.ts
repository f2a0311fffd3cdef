// The one queue of things that wait for a person. It knows that each is decided once; what a decision then does is
// up to the feature that asked.
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import { approvalForCaller } from "../contract/for-caller.ts";
import type { Input } from "../contract/operations.ts";
import { type Actor, actorOf, type Caller, SYSTEM } from "../contract/roles.ts";
import type { Approval } from "../contract/shapes.ts";
import type { AuditLog } from "./audit/log.ts";
import { allOf } from "../storage/conditions.ts";
import type { Database } from "../storage/database.ts";
import { newId } from "../storage/ids.ts";
import { fillPage, numericCursor, type Page, pageSize } from "../storage/page.ts";
import { isoTime } from "../storage/time.ts";
import type { Events } from "./events.ts";
import type { Retained } from "./retention.ts";
import type { Task } from "./scheduler.ts";

/** An approval as the session keeps it. Its `url` depends on who is looking. */
export type StoredApproval = Omit<Approval, "url" | "session">;
type Request = Omit<StoredApproval, "id" | "status" | "requestedAt" | "requestedBy" | "expiresAt">;
type Ending = Exclude<Approval["status"], "pending">;

/** What people have made of a call's approval so far. */
export type Progress = Pick<StoredApproval, "editedArgs" | "revision" | "approvers" | "approvedBy" | "remember">;

interface Details {
  note?: string;
  previewId?: string;
  /** For a rejection that the code is to hear of, and go on. */
  continues?: boolean;
}

type ListRequest = Partial<Input<"approvals.list">> & Pick<Input<"approvals.list">, "status">;

interface Row {
  status: Approval["status"];
  expires_at: number;
  request: string;
  decision: string | null;
}

export class ApprovalQueue implements Task, Retained {
  readonly table = "approvals";
  /** None expires before this, so most requests need not look. */
  #quietUntil = 0;

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly events: Events,
    private readonly options: { session: string; lifeSeconds: number },
  ) {}

  get pendingCount(): number {
    return this.db.value("SELECT count(*) FROM approvals WHERE status = 'pending'")!;
  }

  get nextDue(): number | undefined {
    return this.db.value("SELECT min(expires_at) FROM approvals WHERE status = 'pending'");
  }

  present(approval: StoredApproval, { origin, role }: Caller): Approval {
    const { session } = this.options;
    const shown = role === "caller" ? approvalForCaller(approval) : approval;
    return { ...shown, session, url: `${origin}/#/sessions/${session}/approvals/${approval.id}` };
  }

  request(request: Request, by: Caller): StoredApproval {
    if (this.pendingCount >= LIMITS.pendingApprovals) {
      throw new WhittleError(
        "limit_exceeded",
        `${LIMITS.pendingApprovals} approvals are already waiting in this session. Have some decided.`,
      );
    }
    const expires = Date.now() + this.options.lifeSeconds * 1000;
    this.#quietUntil = Math.min(this.#quietUntil, expires);
    const id = newId("apr");
    const approval: StoredApproval = {
      id,
      status: "pending",
      ...request,
      requestedAt: isoTime(Date.now()),
      requestedBy: actorOf(by),
      expiresAt: isoTime(expires),
    };
    this.db.transaction(() => {
      this.db.run(
        "INSERT INTO approvals VALUES (NULL, ?, 'pending', ?, ?, ?, ?, ?, NULL, NULL)",
        id,
        expires,
        by.tokenId,
        request.extension,
        request.executionId,
        this.db.pack(JSON.stringify(approval)),
      );
      const { reason, capabilities, args, approvers } = request;
      this.audit.append(
        "approval.requested",
        by,
        { ...subjectOf(approval), reason, capabilities, approvers },
        args === undefined ? undefined : { args, diff: request.diff },
      );
      this.events.emit("approvalRequested", approval);
    });
    return approval;
  }

  get(id: string): StoredApproval {
    const row = this.db.one<Row>("SELECT status, expires_at, request, decision FROM approvals WHERE id = ?", id);
    if (!row)
      throw new WhittleError(
        "not_found",
        `This session has no approval ${id}. One is kept for ${LIMITS.recordDays} days after it ends.`,
      );
    const request = JSON.parse(this.db.unpack(row.request)) as StoredApproval;
    const decision = JSON.parse(this.db.unpack(row.decision ?? "{}")) as Partial<StoredApproval>;
    return { ...request, ...decision, status: row.status, expiresAt: isoTime(row.expires_at) };
  }

  /** The approval, if it can still be decided. */
  pending(id: string): StoredApproval {
    const approval = this.get(id);
    if (approval.status === "pending") return approval;
    const { status, decidedBy, decidedAt, note } = approval;
    const message = `This approval was already ${status} by ${decidedBy?.subject} at ${decidedAt}.${note ? ` Note: ${note}` : ""}`;
    throw new WhittleError("already_decided", message, { status, decidedBy, decidedAt });
  }

  list(request: ListRequest): Page<StoredApproval> {
    const { status, kind, extension, executionId, order } = request;
    const size = pageSize(request, 100);
    const after = numericCursor(request);
    const { sql, bindings } = allOf([
      status === "ended" ? ["status != 'pending'"] : status !== "all" && ["status = ?", status],
      kind && [kind === "call" ? "execution_id IS NOT NULL" : "execution_id IS NULL"],
      !!extension && ["extension = ?", extension],
      !!executionId && ["execution_id = ?", executionId],
      after !== undefined && [order === "newest" ? "seq < ?" : "seq > ?", after],
    ]);
    const rows = this.db.all<{ seq: number; id: string }>(
      `SELECT seq, id FROM approvals WHERE ${sql} ORDER BY seq ${order === "newest" ? "DESC" : ""} LIMIT ?`,
      ...bindings,
      size + 1,
    );
    const ids = new Map(rows.map(({ seq, id }) => [seq, id]));
    return fillPage([...ids.keys()], size, (seq) => this.get(ids.get(seq)!));
  }

  pendingIds(column: "token_id" | "extension" | "execution_id", value: string): string[] {
    const rows = this.db.all<{ id: string }>(
      `SELECT id FROM approvals WHERE status = 'pending' AND ${column} = ? ORDER BY seq`,
      value,
    );
    return rows.map(({ id }) => id);
  }

  /** The ids of an execution's pending approvals, by the `seq` of their calls. */
  pendingSeqs(executionId: string): Map<number, string> {
    const rows = this.db.all<{ id: string; seq: number | null }>(
      `SELECT id, iif(request LIKE '@%', NULL, request ->> 'seq') AS seq FROM approvals
       WHERE status = 'pending' AND execution_id = ? ORDER BY approvals.seq`,
      executionId,
    );
    return new Map(rows.map(({ id, seq }) => [seq ?? this.get(id).seq!, id]));
  }

  pendingIdsOfCalls(calls: ReadonlySet<string>): string[] {
    const rows = this.db.all<{ id: string }>("SELECT id FROM approvals WHERE status = 'pending' AND extension IS NULL");
    return rows.map(({ id }) => id).filter((id) => calls.has(this.get(id).call ?? ""));
  }

  /** Notes one more person's yes, or an edit, on an approval that stays pending. */
  endorse(id: string, progress: Progress, by: Actor, { note, previewId }: Details): StoredApproval {
    return this.db.transaction(() => {
      const approval = { ...this.pending(id), ...progress };
      this.#addToDecision(id, progress);
      const { approvers, approvedBy } = approval;
      const data = { ...subjectOf(approval), note, previewId, approvers, approvedBy };
      this.audit.append("approval.endorsed", by, data, editOf(approval));
      return approval;
    });
  }

  /** Throws `already_decided` for all but the first to call it. */
  decide(id: string, status: Ending, by: Actor, details: Details & Progress = {}): StoredApproval {
    return this.db.transaction(() => {
      const approval = this.#record(id, status, by, details);
      this.events.emit("approvalEnded", { approval, by });
      return approval;
    });
  }

  /** All are on record as rejected before the first of them ends their execution, which would withdraw the rest. */
  rejectAll(ids: string[], by: Actor, note: string | undefined): void {
    this.db.transaction(() => {
      const rejected = ids.map((id) => this.#record(id, "rejected", by, { note }));
      for (const approval of rejected) this.events.emit("approvalEnded", { approval, by });
    });
  }

  withdraw(id: string, by: Caller): StoredApproval {
    this.pending(id);
    if (by.tokenId && !this.pendingIds("token_id", by.tokenId).includes(id)) {
      throw new WhittleError("forbidden", "Only the token that asked for an approval, or the admin, can withdraw it.");
    }
    return this.decide(id, "withdrawn", by);
  }

  /** For an execution that no token owns any more: the one that asked can no longer withdraw its approvals. */
  disown(executionId: string): void {
    this.db.run("UPDATE approvals SET token_id = NULL WHERE execution_id = ?", executionId);
  }

  /** Ending one can end others, so each is looked at afresh. */
  endAll(ids: string[], status: "withdrawn" | "expired", by: Actor, note?: string): void {
    for (const id of ids) {
      if (this.db.value("SELECT status FROM approvals WHERE id = ?", id) === "pending")
        this.decide(id, status, by, { note });
    }
  }

  /** Expires what is due. The alarm calls this, and so does every request first: a late alarm never lets a stale approval through. */
  runDue(): void {
    if (Date.now() < this.#quietUntil) return;
    const due = this.db.all<{ id: string }>(
      "SELECT id FROM approvals WHERE status = 'pending' AND expires_at <= ?",
      Date.now(),
    );
    this.endAll(
      due.map(({ id }) => id),
      "expired",
      SYSTEM,
    );
    this.#quietUntil = this.nextDue ?? Infinity;
  }

  /** One that was asked for while the clock was ahead gets its life from now. */
  clockWentBack(): void {
    this.#quietUntil = 0;
    const latest = Date.now() + this.options.lifeSeconds * 1000;
    const rows = this.db.all<{ id: string }>(
      "SELECT id FROM approvals WHERE status = 'pending' AND expires_at > ?",
      latest,
    );
    for (const { id } of rows)
      if (Date.parse(this.get(id).requestedAt) > Date.now())
        this.db.run("UPDATE approvals SET expires_at = ? WHERE id = ?", latest, id);
  }

  drop(id: string): void {
    const row = this.db.one<Row>("DELETE FROM approvals WHERE id = ? RETURNING request, decision", id);
    this.db.discard(row?.request);
    this.db.discard(row?.decision);
  }

  #record(id: string, status: Ending, by: Actor, details: Details & Progress): StoredApproval {
    const { previewId, continues, ...given } = details;
    const decision = { ...given, decidedAt: isoTime(Date.now()), decidedBy: actorOf(by) };
    const approval: StoredApproval = { ...this.pending(id), ...decision, status };
    this.db.run("UPDATE approvals SET status = ?, ended_at = ? WHERE id = ?", status, Date.now(), id);
    this.#addToDecision(id, decision);
    const { note, remember } = details;
    const approvedBy = approval.approvers ? approval.approvedBy : undefined;
    const data = { ...subjectOf(approval), note, remember, previewId, continues, approvedBy };
    this.audit.append(`approval.${status}`, by, data, editOf(approval));
    return approval;
  }

  #addToDecision(id: string, fields: object): void {
    const { db } = this;
    const packed = db.value<string>("SELECT decision FROM approvals WHERE id = ?", id);
    const decision = { ...(JSON.parse(db.unpack(packed ?? "{}")) as object), ...fields };
    db.discard(packed);
    db.run("UPDATE approvals SET decision = ? WHERE id = ?", db.pack(JSON.stringify(decision)), id);
  }
}

function editOf({ args, editedArgs }: StoredApproval): object | undefined {
  return editedArgs === undefined ? undefined : { args, editedArgs };
}

function subjectOf({
  id,
  kind,
  action,
  extension,
  digest,
  executionId,
  call,
}: StoredApproval): Record<string, string | undefined> {
  return { approvalId: id, kind, action, extension, digest, executionId, call };
}
