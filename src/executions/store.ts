// The executions themselves. Their calls are in journal.ts.
import { LIMITS } from "../../capabilities/limits.ts";
import type { Program } from "../../runtime/compiler/protocol.ts";
import type { Issued } from "../../runtime/guest/protocol.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Caller } from "../contract/roles.ts";
import type { Execution } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";

export type Status = Execution["status"];
export type Outcome = Pick<Execution, "result" | "error" | "rollback"> & Partial<Pick<Execution, "logs">>;

/** All that a replay needs beside the calls. It is written at a pause, and dropped at the end. */
export interface Replay {
  /** A script, or else the one call of a direct call. */
  program?: Program;
  direct?: Issued;
  input?: unknown;
  seed: string;
  /** Running time so far, in milliseconds. */
  elapsed: number;
  /** Each delivery's `seq`, `at` and `elapsed`, in order. */
  deliveries: [number, number, number][];
}

export interface Head {
  id: string;
  status: Status;
  caller: Caller;
  startedAt: number;
  endedAt?: number;
}

interface Parts {
  code: string;
  outcome: Outcome;
  replay: Replay;
}

export const isOpen = (status: Status): boolean => status === "running" || status === "paused";

export class Records {
  constructor(private readonly db: Database) {}

  create({ id, caller, startedAt }: Head, code: string | undefined): void {
    this.db.run(
      "INSERT INTO executions (id, status, token_id, caller, started_at, code) VALUES (?, 'running', ?, ?, ?, ?)",
      id,
      caller.tokenId,
      JSON.stringify(caller),
      startedAt,
      code === undefined ? code : this.db.pack(JSON.stringify(code)),
    );
  }

  head(id: string): Head {
    const row = this.db.one<{ status: Status; caller: string; started_at: number; ended_at: number | null }>(
      "SELECT status, caller, started_at, ended_at FROM executions WHERE id = ?",
      id,
    );
    if (!row)
      throw new WhittleError(
        "not_found",
        `This session has no execution ${id}. One is kept for ${LIMITS.executionDays} days after it ends.`,
      );
    return {
      id,
      status: row.status,
      caller: JSON.parse(row.caller) as Caller,
      startedAt: row.started_at,
      endedAt: row.ended_at ?? undefined,
    };
  }

  read<Part extends keyof Parts>(id: string, part: Part): Parts[Part] | undefined {
    return this.db.json<Parts[Part]>(`SELECT ${part} FROM executions WHERE id = ?`, id);
  }

  write<Part extends keyof Parts>(id: string, part: Part, value: Parts[Part] | undefined): void {
    this.db.discard(this.db.value<string>(`SELECT ${part} FROM executions WHERE id = ?`, id));
    this.db.run(`UPDATE executions SET ${part} = ? WHERE id = ?`, value && this.db.pack(JSON.stringify(value)), id);
  }

  addToOutcome(id: string, fields: Outcome): void {
    this.write(id, "outcome", { ...this.read(id, "outcome"), ...fields });
  }

  setStatus(id: string, status: Status): void {
    this.db.run("UPDATE executions SET status = ? WHERE id = ?", status, id);
  }

  /** `ended` numbers executions in the order of their ends, so a long pause does not make one old. */
  end(id: string, status: Status): void {
    this.write(id, "replay", undefined);
    this.db.run(
      "UPDATE executions SET status = ?, ended_at = ?, ended = 1 + ifnull((SELECT max(ended) FROM executions WHERE ended IS NOT NULL), 0) WHERE id = ?",
      status,
      Date.now(),
      id,
    );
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

  /** The few oldest, if they are past keeping. Each new execution clears more than it adds. */
  stale(): string[] {
    return this.#ids(
      `seq IN (SELECT seq FROM executions WHERE ended IS NOT NULL ORDER BY ended LIMIT 3)
       AND (ended_at < ? OR ended <= (SELECT max(ended) FROM executions WHERE ended IS NOT NULL) - ?)`,
      Date.now() - LIMITS.executionDays * 86_400_000,
      LIMITS.executionsKept,
    );
  }

  delete(id: string): void {
    const row = this.db.one<Record<string, string | null>>(
      "DELETE FROM executions WHERE id = ? RETURNING code, outcome, replay",
      id,
    );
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
