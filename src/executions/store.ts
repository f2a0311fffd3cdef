// The executions themselves. Their calls are in the kernel's journal.
import { LIMITS } from "../../capabilities/limits.ts";
import type { Program } from "../../runtime/compiler/protocol.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Caller } from "../contract/roles.ts";
import type { Execution } from "../contract/shapes.ts";
import { Journal } from "../kernel/journal.ts";
import type { Database } from "../storage/database.ts";

export type Status = Execution["status"];
export type Outcome = Pick<Execution, "result" | "error" | "rollback"> & Partial<Pick<Execution, "logs">>;

/** All that a replay needs beside the journal. It is written once it may be needed, and dropped at the end. */
export interface Replay {
  /** A script, or else the one call of a direct call. */
  program?: Program;
  direct?: { call: string; args: string };
  input?: unknown;
  seed: string;
  /** Running time at the last pause, in milliseconds. */
  elapsed: number;
  /** From format 1: the `seq`, `at` and `elapsed` of each delivery before those of the journal. */
  deliveries?: [number, number, number][];
}

export interface Head {
  id: string;
  status: Status;
  caller: Caller;
  startedAt: number;
  endedAt?: number;
  /** It goes on after a crash, as a fiber's does. */
  isResumable: boolean;
}

interface Columns {
  code: string;
  outcome: Outcome;
  replay: Replay;
}

export const isOpen = (status: Status): boolean => status === "running" || status === "paused";

export class ExecutionStore {
  constructor(private readonly db: Database) {}

  create({ id, caller, startedAt, isResumable }: Head, code: string | undefined): void {
    this.db.run(
      "INSERT INTO executions (id, status, token_id, caller, started_at, resumable, code) VALUES (?, 'running', ?, ?, ?, ?, ?)",
      id,
      caller.tokenId,
      JSON.stringify(caller),
      startedAt,
      Number(isResumable),
      code === undefined ? code : this.db.pack(JSON.stringify(code)),
    );
  }

  head(id: string): Head {
    const row = this.db.one<{
      status: Status;
      caller: string;
      started_at: number;
      ended_at: number | null;
      resumable: number;
    }>("SELECT status, caller, started_at, ended_at, resumable FROM executions WHERE id = ?", id);
    if (!row)
      throw new WhittleError(
        "not_found",
        `This session has no execution ${id}. One is kept for ${LIMITS.recordDays} days after it ends.`,
      );
    return {
      id,
      status: row.status,
      caller: JSON.parse(row.caller) as Caller,
      startedAt: row.started_at,
      endedAt: row.ended_at ?? undefined,
      isResumable: row.resumable !== 0,
    };
  }

  read<Column extends keyof Columns>(id: string, column: Column): Columns[Column] | undefined {
    return this.db.json<Columns[Column]>(`SELECT ${column} FROM executions WHERE id = ?`, id);
  }

  write<Column extends keyof Columns>(id: string, column: Column, value: Columns[Column] | undefined): void {
    this.db.discard(this.db.value<string>(`SELECT ${column} FROM executions WHERE id = ?`, id));
    this.db.run(`UPDATE executions SET ${column} = ? WHERE id = ?`, value && this.db.pack(JSON.stringify(value)), id);
  }

  addToOutcome(id: string, fields: Outcome): void {
    this.write(id, "outcome", { ...this.read(id, "outcome"), ...fields });
  }

  setStatus(id: string, status: Status): void {
    this.db.run("UPDATE executions SET status = ? WHERE id = ?", status, id);
  }

  end(id: string, status: Status): void {
    this.write(id, "replay", undefined);
    this.db.run("UPDATE executions SET status = ?, ended_at = ? WHERE id = ?", status, Date.now(), id);
  }

  journal(id: string): Journal {
    return new Journal(this.db, id);
  }

  isPaused(id: string): boolean {
    return this.head(id).status === "paused";
  }

  running(): string[] {
    return this.#ids("status = 'running'");
  }

  open(): string[] {
    return this.#ids("status IN ('running', 'paused')");
  }

  openFor(tokenId: string): string[] {
    return this.#ids("status IN ('running', 'paused') AND token_id = ?", tokenId);
  }

  delete(id: string): void {
    const row = this.db.one<Record<string, string | null>>(
      "DELETE FROM executions WHERE id = ? RETURNING code, outcome, replay",
      id,
    );
    this.journal(id).delete();
    for (const packed of Object.values(row ?? {})) this.db.discard(packed);
  }

  /** Ids by cursor, newest first. */
  page(before: number, limit: number, status?: Status): Map<number, string> {
    const rows = this.db.all<{ seq: number; id: string }>(
      `SELECT seq, id FROM executions WHERE ${status ? "status = ?" : "? IS NULL"} AND seq < ? ORDER BY seq DESC LIMIT ?`,
      status,
      before,
      limit,
    );
    return new Map(rows.map(({ seq, id }) => [seq, id]));
  }

  #ids(condition: string, ...bindings: (string | number)[]): string[] {
    return this.db.all<{ id: string }>(`SELECT id FROM executions WHERE ${condition}`, ...bindings).map(({ id }) => id);
  }
}
