import { LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Input } from "../../contract/operations.ts";
import type { Fiber } from "../../contract/operations/work.ts";
import { actorOf, type Caller } from "../../contract/roles.ts";
import type { ExecutionStore } from "../../executions/store.ts";
import type { Retained } from "../../kernel/retention.ts";
import { allOf } from "../../storage/conditions.ts";
import type { Database } from "../../storage/database.ts";
import { isoTime } from "../../storage/ids.ts";
import { fillPage, numericCursor, type Page, pageSize } from "../../storage/page.ts";
import type { SnippetSources } from "../../tools/snippets.ts";

/** A paused fiber is stored as `running`: its execution knows which it is. */
export interface StoredFiber extends Omit<Fiber, "nextRunAt" | "createdBy"> {
  caller: Caller;
  due?: number;
  /** Since the last run that went well: application errors, and faults of the platform. */
  failures: number;
  faults: number;
  /** Its execution was cut short before anything was left in doubt, and goes on at `due`. */
  resumes?: boolean;
}

const OPEN = "status IN ('pending', 'scheduled', 'running')";
const IS_PAUSED = "EXISTS (SELECT 1 FROM executions e WHERE e.id = fibers.execution_id AND e.status = 'paused')";

export const hasEnded = ({ status }: StoredFiber): boolean => /^(completed|failed|cancelled)$/.test(status);

export class FiberStore implements Retained {
  readonly table = "fibers";

  constructor(
    private readonly db: Database,
    private readonly executions: ExecutionStore,
  ) {}

  get openCount(): number {
    return this.db.value(`SELECT count(*) FROM fibers WHERE ${OPEN}`)!;
  }

  get firstDue(): number | undefined {
    return this.db.value("SELECT min(due) FROM fibers WHERE status = 'scheduled'");
  }

  find(column: "id" | "key" | "execution_id" | "seq", value: string | number): StoredFiber | undefined {
    return this.db.json<StoredFiber>(`SELECT json FROM fibers WHERE ${column} = ?`, value);
  }

  get(id: string): StoredFiber {
    const fiber = this.find("id", id);
    if (!fiber)
      throw new WhittleError(
        "not_found",
        `This session has no fiber ${id}. GET /fibers lists them. One is kept for ${LIMITS.recordDays} days after it ends.`,
      );
    return fiber;
  }

  due(limit: number): string[] {
    return this.#ids("status = 'scheduled' AND due <= ? ORDER BY due LIMIT ?", Date.now(), limit);
  }

  scheduled(): string[] {
    return this.#ids("status = 'scheduled'");
  }

  /** Those that are running and do not wait for a person. */
  active(): string[] {
    const rows = this.db.all<{ id: string; execution_id: string }>(
      "SELECT id, execution_id FROM fibers WHERE status = 'running'",
    );
    return rows.filter((row) => !this.executions.isPaused(row.execution_id)).map(({ id }) => id);
  }

  openFor(tokenId: string): string[] {
    return this.#ids(`${OPEN} AND token_id = ?`, tokenId);
  }

  openUnder(keyPrefix: string): string[] {
    return this.#ids(`${OPEN} AND instr(key, ?) = 1`, keyPrefix);
  }

  save(fiber: StoredFiber): void {
    const { db } = this;
    const { id, idempotencyKey, status, due, caller, executionId } = fiber;
    db.discard(db.value("SELECT json FROM fibers WHERE id = ? AND json LIKE '@%'", id));
    db.run(
      "INSERT INTO fibers VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT (id) DO UPDATE SET status = ?3, due = ?4, execution_id = ?6, json = ?7, ended_at = ?8",
      id,
      idempotencyKey,
      status,
      due,
      caller.tokenId,
      executionId,
      db.pack(JSON.stringify(fiber)),
      hasEnded(fiber) ? Date.now() : undefined,
      fiber.tool,
      Number(fiber.cron !== undefined),
    );
    if (hasEnded(fiber)) this.keepSnippets(id, {});
  }

  /** The snippets that its code was last compiled with. */
  snippets(id: string): SnippetSources {
    const rows = this.db.all<{ name: string; code: string }>(
      "SELECT name, code FROM fiber_snippets WHERE fiber_id = ?",
      id,
    );
    return Object.fromEntries(rows.map(({ name, code }) => [name, code]));
  }

  keepSnippets(id: string, snippets: SnippetSources): void {
    this.db.run("DELETE FROM fiber_snippets WHERE fiber_id = ?", id);
    for (const [name, code] of Object.entries(snippets))
      this.db.run("INSERT INTO fiber_snippets VALUES (?, ?, ?)", id, name, code);
  }

  drop(id: string): void {
    this.db.discard(this.db.value("DELETE FROM fibers WHERE id = ? RETURNING json", id));
  }

  view({ caller, due, failures: _, faults: __, resumes: ___, ...fiber }: StoredFiber): Fiber {
    const status = fiber.status === "running" && this.executions.isPaused(fiber.executionId!) ? "paused" : fiber.status;
    return {
      ...fiber,
      status,
      createdBy: actorOf(caller),
      nextRunAt: status === "scheduled" ? isoTime(due!) : undefined,
    };
  }

  list(request: Input<"fibers.list">): Page<Fiber> {
    const { status, query, recurring } = request;
    const size = pageSize(request, 100);
    const { sql, bindings } = allOf([
      ["seq < ?", numericCursor(request) ?? Number.MAX_SAFE_INTEGER],
      status && ["status = ?", status === "paused" ? "running" : status],
      status === "paused" && [IS_PAUSED],
      status === "running" && [`NOT ${IS_PAUSED}`],
      recurring && ["recurring"],
      !!query && ["instr(lower(key || ' ' || id || ' ' || ifnull(tool, '')), lower(?))", query],
    ]);
    const rows = this.db.all<{ seq: number }>(
      `SELECT seq FROM fibers WHERE ${sql} ORDER BY seq DESC LIMIT ?`,
      ...bindings,
      size + 1,
    );
    return fillPage(
      rows.map(({ seq }) => seq),
      size,
      (seq) => this.view(this.find("seq", seq)!),
    );
  }

  #ids(condition: string, ...bindings: (string | number)[]): string[] {
    return this.db.all<{ id: string }>(`SELECT id FROM fibers WHERE ${condition}`, ...bindings).map(({ id }) => id);
  }
}
