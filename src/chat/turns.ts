// Each turn of a conversation: who asked for it, how far it has got, and how it ended. The open ones are the queue.
import type { LanguageModelUsage, UIMessage } from "ai";
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Usage } from "../contract/operations/chat.ts";
import type { Caller } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Events } from "../kernel/events.ts";
import type { Retained } from "../kernel/retention.ts";
import type { Database } from "../storage/database.ts";
import { addUsage } from "./provider/usage.ts";

export type CallResult = { output: unknown } | { error: string };

/** What a client sends back for a call of one of its tools. */
export interface ClientResult {
  toolCallId: string;
  result: CallResult;
  /** Whether the model is then called, if no other call waits. */
  goesOn: boolean;
}

/** What a turn starts from: a new message, a message to answer again, or a client's result. */
export type Opening = UIMessage | { askedId: string } | ClientResult;

/** With the stored answer, this says what a turn does next, also after a crash. */
export interface Progress {
  askedId: string;
  answerId: string;
  /** Model calls that came to their end. */
  steps: number;
  /** How often in a row it was cut off. */
  interruptions: number;
  /** The model has no more to say. */
  isAnswered: boolean;
  /** Why the turn fails, if its last step ended so. That step's calls must not run. */
  error?: string;
  /** The tool calls that have begun, and have no result yet. */
  started: string[];
}

export type Ending = { status: "completed" | "cancelled" } | { status: "failed"; error: string; said?: string };

export interface TurnRow {
  id: string;
  conversation: string;
  caller: Caller;
  status: "open" | Ending["status"];
  /** The message that it answers, once it has started. */
  askedId: string | null;
  /** The answer, once any of it is stored. */
  messageId: string | null;
  error: string | null;
  endedAt: number | null;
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

  /** One that was cancelled in the queue has left nothing in the transcript. */
  latestStarted(conversation: string): TurnRow | undefined {
    return this.#rows("conversation = ? AND asked_id IS NOT NULL ORDER BY seq DESC LIMIT 1", conversation)[0];
  }

  /** Ids by cursor, newest first. */
  page(conversation: string, before: number, limit: number): Map<number, string> {
    const rows = this.db.all<{ seq: number; id: string }>(
      "SELECT seq, id FROM turns WHERE conversation = ? AND seq < ? ORDER BY seq DESC LIMIT ?",
      conversation,
      before,
      limit,
    );
    return new Map(rows.map(({ seq, id }) => [seq, id]));
  }

  /** Oldest first, so the first of a conversation is the one that is running. */
  open(conversation?: string): TurnRow[] {
    return this.#rows("status = 'open' AND conversation = ifnull(?, conversation) ORDER BY +seq", conversation);
  }

  add(id: string, conversation: string, caller: Caller, opening: Opening): void {
    const { db } = this;
    if (this.open(conversation).length >= LIMITS.queuedTurns)
      throw new WhittleError(
        "limit_exceeded",
        `${LIMITS.queuedTurns} turns are already waiting. Let them finish, or cancel them.`,
      );
    db.transaction(() => {
      db.run(
        "INSERT INTO turns (id, conversation, caller, status, held) VALUES (?, ?, ?, 'open', ?)",
        id,
        conversation,
        JSON.stringify(caller),
        db.pack(JSON.stringify(opening)),
      );
      this.audit.append("chat.started", caller, { turnId: id, agentId: conversation || undefined });
      this.events.emit("turnQueued", { conversation });
    });
  }

  /** Gives what the turn starts from, once. Call within the transaction that puts it into the transcript. */
  takeOpening(id: string): Opening | undefined {
    const { db } = this;
    const opening = db.json<Opening>("SELECT held FROM turns WHERE id = ?", id);
    db.discard(db.value("SELECT held FROM turns WHERE id = ?", id));
    db.run("UPDATE turns SET held = NULL WHERE id = ?", id);
    return opening;
  }

  /** Undefined until it has started. */
  progress(id: string): Progress | undefined {
    return this.db.json<Progress>("SELECT progress FROM turns WHERE id = ?", id);
  }

  setProgress(id: string, progress: Progress): void {
    const sql = "UPDATE turns SET progress = ?, asked_id = ? WHERE id = ?";
    this.db.run(sql, JSON.stringify(progress), progress.askedId, id);
  }

  setAnswer(id: string, messageId: string): void {
    this.db.run("UPDATE turns SET message_id = ? WHERE id = ?", messageId, id);
  }

  usage(id: string): Usage | undefined {
    return this.db.json<Usage>("SELECT usage FROM turns WHERE id = ?", id);
  }

  /** Counts one call of the model. */
  addUsage(id: string, reported: LanguageModelUsage | undefined): void {
    this.db.run("UPDATE turns SET usage = ? WHERE id = ?", JSON.stringify(addUsage(this.usage(id), reported)), id);
  }

  end({ id, conversation, caller }: TurnRow, ending: Ending): void {
    const { db } = this;
    const { status } = ending;
    const error = ending.status === "failed" ? ending.error : undefined;
    db.transaction(() => {
      this.takeOpening(id);
      db.run(
        "UPDATE turns SET status = ?, error = ?, ended_at = ?, progress = NULL WHERE id = ?",
        status,
        error,
        Date.now(),
        id,
      );
      this.audit.append(
        "chat.ended",
        caller,
        { turnId: id, agentId: conversation || undefined, status, ...this.usage(id) },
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
        `SELECT id, conversation, caller, status, asked_id AS askedId, message_id AS messageId, error, ended_at AS endedAt FROM turns WHERE ${condition}`,
        value,
      )
      .map((row) => ({ ...row, caller: JSON.parse(row.caller) as Caller }));
  }
}
