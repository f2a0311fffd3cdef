// Each turn of a conversation: who asked for it, and how it ended.
import type { UIMessage } from "ai";
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Caller } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Events } from "../kernel/events.ts";
import type { Retained } from "../kernel/retention.ts";
import type { Database } from "../storage/database.ts";

export interface TurnRow {
  id: string;
  conversation: string;
  caller: Caller;
  status: "open" | "completed" | "cancelled" | "failed";
  /** The answer, once any of it is stored. */
  messageId: string | null;
  error: string | null;
}

export class Turns implements Retained {
  readonly table = "turns";
  /** A conversation's latest turn says how it stands. */
  readonly droppable =
    "EXISTS (SELECT 1 FROM turns later WHERE later.conversation = turns.conversation AND later.seq > turns.seq)";

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly events: Events,
  ) {}

  get(id: string): TurnRow | undefined {
    return this.#rows("id = ?", id)[0];
  }

  latest(conversation: string): TurnRow | undefined {
    return this.#rows("conversation = ? ORDER BY seq DESC LIMIT 1", conversation)[0];
  }

  /** Oldest first, so the first of a conversation is the one that is running. */
  open(conversation?: string): TurnRow[] {
    return this.#rows("status = 'open' AND conversation = ifnull(?, conversation) ORDER BY +seq", conversation);
  }

  /** A message is `held` here until its turn starts, since the harness's queue has room for one row's worth. */
  add(id: string, conversation: string, caller: Caller, held?: UIMessage): void {
    const { db } = this;
    if (this.open(conversation).length >= LIMITS.queuedTurns)
      throw new WhittleError(
        "limit_exceeded",
        `${LIMITS.queuedTurns} turns are already waiting. Let them finish, or cancel them.`,
      );
    db.transaction(() => {
      db.run(
        "INSERT INTO turns VALUES (NULL, ?, ?, ?, 'open', NULL, NULL, ?, NULL)",
        id,
        conversation,
        JSON.stringify(caller),
        held && db.pack(JSON.stringify(held)),
      );
      this.audit.append("chat.started", caller, { turnId: id, agentId: conversation || undefined });
    });
  }

  held(id: string): UIMessage | undefined {
    return this.db.json<UIMessage>("SELECT held FROM turns WHERE id = ?", id);
  }

  release(id: string): UIMessage | undefined {
    const message = this.held(id);
    this.db.discard(this.db.value("SELECT held FROM turns WHERE id = ?", id));
    this.db.run("UPDATE turns SET held = NULL WHERE id = ?", id);
    return message;
  }

  note(id: string, column: "message_id" | "error", value: string): void {
    this.db.run(`UPDATE turns SET ${column} = ? WHERE id = ?`, value, id);
  }

  end({ id, conversation, caller }: TurnRow, status: Exclude<TurnRow["status"], "open">, error?: string): void {
    this.db.transaction(() => {
      this.release(id);
      this.db.run("UPDATE turns SET status = ?, error = ?, ended_at = ? WHERE id = ?", status, error, Date.now(), id);
      this.audit.append(
        "chat.ended",
        caller,
        { turnId: id, agentId: conversation || undefined, status },
        error && { error },
      );
      this.events.emit("turnEnded", { caller });
    });
  }

  drop(id: string): void {
    this.db.run("DELETE FROM turns WHERE id = ?", id);
  }

  #rows(condition: string, value: string | undefined): TurnRow[] {
    return this.db
      .all<Omit<TurnRow, "caller"> & { caller: string }>(
        `SELECT id, conversation, caller, status, message_id AS messageId, error FROM turns WHERE ${condition}`,
        value,
      )
      .map((row) => ({ ...row, caller: JSON.parse(row.caller) as Caller }));
  }
}
