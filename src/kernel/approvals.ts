// The one queue of things that wait for a person. It knows that each is decided once; what a decision then does is
// up to the feature that asked.
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import { type Actor, actorOf, type Caller, SYSTEM } from "../contract/roles.ts";
import type { Approval } from "../contract/shapes.ts";
import type { AuditLog } from "./audit/log.ts";
import type { Database } from "../storage/database.ts";
import { isoTime, newId } from "../storage/ids.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../storage/page.ts";

/** An approval as the session keeps it. Its `url` depends on who is looking. */
export type Stored = Omit<Approval, "url" | "session">;
type Request = Omit<Stored, "id" | "status" | "requestedAt" | "requestedBy" | "expiresAt">;
type Ending = Exclude<Approval["status"], "pending">;

interface Row {
  status: Approval["status"];
  request: string;
  decision: string | null;
}

export interface QueueOptions {
  session: string;
  lifeSeconds: number;
  /** Runs in the transaction that makes an approval. */
  onRequested: (approval: Stored) => void;
  /** Runs in the transaction that ends an approval in any way but approving it. */
  onDropped: (approval: Stored, by: Actor) => void;
}

export class ApprovalQueue {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly options: QueueOptions,
  ) {}

  get pendingCount(): number {
    return this.db.value("SELECT count(*) FROM approvals WHERE status = 'pending'")!;
  }

  get nextExpiry(): number | undefined {
    return this.db.value("SELECT min(expires_at) FROM approvals WHERE status = 'pending'");
  }

  present(approval: Stored, { origin }: Caller): Approval {
    const { session } = this.options;
    return { ...approval, session, url: `${origin}/#/sessions/${session}/approvals/${approval.id}` };
  }

  request(request: Request, by: Caller): Stored {
    if (this.pendingCount >= LIMITS.pendingApprovals) {
      throw new WhittleError(
        "limit_exceeded",
        `${LIMITS.pendingApprovals} approvals are already waiting in this session. Have some decided.`,
      );
    }
    const expires = Date.now() + this.options.lifeSeconds * 1000;
    const id = newId("apr");
    const approval: Stored = {
      id,
      status: "pending",
      ...request,
      requestedAt: isoTime(Date.now()),
      requestedBy: actorOf(by),
      expiresAt: isoTime(expires),
    };
    this.db.transaction(() => {
      this.db.run(
        "INSERT INTO approvals VALUES (NULL, ?, 'pending', ?, ?, ?, ?, ?, NULL)",
        id,
        expires,
        by.tokenId,
        request.extension,
        request.executionId,
        this.db.pack(JSON.stringify(approval)),
      );
      const { reason, capabilities, args } = request;
      this.audit.append(
        "approval.requested",
        by,
        { ...subjectOf(approval), reason, capabilities },
        args === undefined ? undefined : { args },
      );
      this.options.onRequested(approval);
    });
    return approval;
  }

  get(id: string): Stored {
    const row = this.db.one<Row>("SELECT status, request, decision FROM approvals WHERE id = ?", id);
    if (!row) throw new WhittleError("not_found", `This session has no approval ${id}.`);
    const [request, decision] = [row.request, row.decision ?? "{}"].map(
      (packed) => JSON.parse(this.db.unpack(packed)) as Stored,
    );
    return { ...request!, ...decision, status: row.status };
  }

  /** The approval, if it can still be decided. */
  pending(id: string): Stored {
    const approval = this.get(id);
    if (approval.status === "pending") return approval;
    const { status, decidedBy, decidedAt, note } = approval;
    const message = `This approval was already ${status} by ${decidedBy?.subject} at ${decidedAt}.${note ? ` Note: ${note}` : ""}`;
    throw new WhittleError("already_decided", message, { status, decidedBy, decidedAt });
  }

  list(request: PageRequest & { status: Approval["status"] | "all" }): Page<Stored> {
    const size = pageSize(request, 100);
    const filter = request.status === "all" ? "? IS NOT NULL" : "status = ?";
    const rows = this.db.all<{ seq: number; id: string }>(
      `SELECT seq, id FROM approvals WHERE ${filter} AND seq > ? ORDER BY seq LIMIT ?`,
      request.status,
      numericCursor(request) ?? 0,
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

  pendingIdsOfCall(call: string): string[] {
    const rows = this.db.all<{ id: string }>("SELECT id FROM approvals WHERE status = 'pending' AND extension IS NULL");
    return rows.map(({ id }) => id).filter((id) => this.get(id).call === call);
  }

  /** Throws `already_decided` for all but the first to call it. */
  decide(
    id: string,
    status: Ending,
    by: Actor,
    details: Pick<Stored, "note" | "editedArgs"> & { remember?: boolean } = {},
  ): Stored {
    return this.db.transaction(() => {
      const { note, editedArgs, remember } = details;
      const decision = { decidedAt: isoTime(Date.now()), decidedBy: actorOf(by), note, editedArgs };
      const approval: Stored = { ...this.pending(id), ...decision, status };
      this.db.run(
        "UPDATE approvals SET status = ?, decision = ? WHERE id = ?",
        status,
        this.db.pack(JSON.stringify(decision)),
        id,
      );
      const payload = editedArgs === undefined ? undefined : { args: approval.args, editedArgs };
      this.audit.append(`approval.${status}`, by, { ...subjectOf(approval), note, remember }, payload);
      if (status !== "approved") this.options.onDropped(approval, by);
      return approval;
    });
  }

  withdraw(id: string, by: Caller): Stored {
    this.pending(id);
    if (by.tokenId && !this.pendingIds("token_id", by.tokenId).includes(id)) {
      throw new WhittleError("forbidden", "Only the token that asked for an approval, or the admin, can withdraw it.");
    }
    return this.decide(id, "withdrawn", by);
  }

  /** Ending one can end others, so each is looked at afresh. */
  dropAll(ids: string[], status: "withdrawn" | "expired", by: Actor, note?: string): void {
    for (const id of ids) {
      if (this.db.value("SELECT status FROM approvals WHERE id = ?", id) === "pending")
        this.decide(id, status, by, { note });
    }
  }

  /** The alarm calls this, and so does every request first: a late alarm never lets a stale approval through. */
  expireDue(): void {
    const due = this.db.all<{ id: string }>(
      "SELECT id FROM approvals WHERE status = 'pending' AND expires_at <= ?",
      Date.now(),
    );
    this.dropAll(
      due.map(({ id }) => id),
      "expired",
      SYSTEM,
    );
  }
}

function subjectOf({
  id,
  kind,
  action,
  extension,
  digest,
  executionId,
  call,
}: Stored): Record<string, string | undefined> {
  return { approvalId: id, kind, action, extension, digest, executionId, call };
}
