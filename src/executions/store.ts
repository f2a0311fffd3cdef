// The executions themselves. Their calls are in the kernel's journal.
import { LIMITS } from "../../capabilities/limits.ts";
import type { Program } from "../../runtime/compiler/protocol.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Caller } from "../contract/roles.ts";
import type { Execution } from "../contract/shapes.ts";
import { Journal } from "../kernel/journal.ts";
import { allOf } from "../storage/conditions.ts";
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
  /** How often the platform has failed under its script. */
  faults?: number;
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
  /** It has called a durable tool or slept. It goes on by itself after any crash, whatever that left in doubt. */
  isDurable?: boolean;
  wakeAt?: number;
  /** The fiber whose run it is. */
  fiberId?: string;
}

export interface Filter {
  status?: Status;
  fiber?: string;
  tokenId?: string;
}

interface Columns {
  code: string;
  outcome: Outcome;
  replay: Replay;
}

export const isOpen = (status: Status): boolean => status === "running" || status === "paused";

export const noExecution = (id: string): WhittleError =>
  new WhittleError(
    "not_found",
    `This session has no execution ${id}. One is kept for ${LIMITS.recordDays} days after it ends.`,
  );

export class ExecutionStore {
  constructor(private readonly db: Database) {}

  get firstWake(): number | undefined {
    return this.db.value("SELECT min(wake_at) FROM executions WHERE wake_at IS NOT NULL");
  }

  get hasDurableRunning(): boolean {
    return this.#ids("status = 'running' AND durable LIMIT 1").length > 0;
  }

  create({ id, caller, startedAt, isResumable, isDurable = false, fiberId }: Head, code: string | undefined): void {
    this.db.run(
      "INSERT INTO executions (id, status, token_id, caller, started_at, resumable, durable, fiber_id, code) VALUES (?, 'running', ?, ?, ?, ?, ?, ?, ?)",
      id,
      caller.tokenId,
      JSON.stringify(caller),
      startedAt,
      Number(isResumable),
      Number(isDurable),
      fiberId,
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
      durable: number;
      wake_at: number | null;
      fiber_id: string | null;
    }>(
      "SELECT status, caller, started_at, ended_at, resumable, durable, wake_at, fiber_id FROM executions WHERE id = ?",
      id,
    );
    if (!row) throw noExecution(id);
    return {
      id,
      status: row.status,
      caller: JSON.parse(row.caller) as Caller,
      startedAt: row.started_at,
      endedAt: row.ended_at ?? undefined,
      isResumable: row.resumable !== 0,
      isDurable: row.durable !== 0,
      wakeAt: row.wake_at ?? undefined,
      fiberId: row.fiber_id ?? undefined,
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

  /** With `wakeAt`, it is to go on by itself then. */
  setStatus(id: string, status: Status, wakeAt?: number): void {
    this.db.run("UPDATE executions SET status = ?, wake_at = ? WHERE id = ?", status, wakeAt, id);
  }

  /** Its next pass acts for `caller`. */
  setCaller(id: string, caller: Caller): void {
    this.db.run(
      "UPDATE executions SET token_id = ?, caller = ? WHERE id = ?",
      caller.tokenId,
      JSON.stringify(caller),
      id,
    );
  }

  makeDurable(id: string): void {
    this.db.run("UPDATE executions SET durable = 1 WHERE id = ?", id);
  }

  due(limit: number): string[] {
    return this.#ids("wake_at <= ? ORDER BY wake_at LIMIT ?", Date.now(), limit);
  }

  end(id: string, status: Status): void {
    this.write(id, "replay", undefined);
    this.db.run("UPDATE executions SET status = ?, ended_at = ?, wake_at = NULL WHERE id = ?", status, Date.now(), id);
  }

  journal(id: string): Journal {
    return new Journal(this.db, id);
  }

  isPaused(id: string): boolean {
    return this.head(id).status === "paused";
  }

  /** Those in which a durable call of the extension is paused. */
  pausedIn(extension: string): string[] {
    const call = "execution_id = id AND calls.status = 'waiting' AND started ->> '$.pinned.extension' = ?";
    return this.#ids(`status = 'paused' AND EXISTS (SELECT 1 FROM calls WHERE ${call})`, extension);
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
  page(before: number, limit: number, { status, fiber, tokenId }: Filter): Map<number, string> {
    const { sql, bindings } = allOf([
      ["seq < ?", before],
      status && ["status = ?", status],
      !!fiber && ["fiber_id = ?", fiber],
      !!tokenId && ["token_id = ?", tokenId],
    ]);
    const rows = this.db.all<{ seq: number; id: string }>(
      `SELECT seq, id FROM executions WHERE ${sql} ORDER BY seq DESC LIMIT ?`,
      ...bindings,
      limit,
    );
    return new Map(rows.map(({ seq, id }) => [seq, id]));
  }

  #ids(condition: string, ...bindings: (string | number)[]): string[] {
    return this.db.all<{ id: string }>(`SELECT id FROM executions WHERE ${condition}`, ...bindings).map(({ id }) => id);
  }
}
