import { LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Input } from "../../contract/operations.ts";
import type { Fiber } from "../../contract/operations/fibers.ts";
import { type Actor, actorOf, type Caller } from "../../contract/roles.ts";
import type { ExecutionStore } from "../../executions/store.ts";
import type { Erasable } from "../../kernel/erasure.ts";
import type { Retained } from "../../kernel/retention.ts";
import type { Tokens } from "../../kernel/tokens.ts";
import { allOf } from "../../storage/conditions.ts";
import type { Database } from "../../storage/database.ts";
import { fillPage, numericCursor, type Page, pageSize } from "../../storage/page.ts";
import { isoTime } from "../../storage/time.ts";
import type { SnippetSources } from "../../tools/snippets.ts";

/** A paused fiber is stored as `running`: its execution knows which it is. */
export interface StoredFiber extends Omit<Fiber, "nextRunAt" | "createdBy" | "tokenExpiresAt" | "canAdopt"> {
  caller: Caller;
  /** Once it is adopted, its `caller` is no longer who made it. */
  creator?: Actor;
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

export const isJob = ({ tool, code }: { tool?: string; code?: string }): boolean =>
  tool !== undefined || code !== undefined;

/** Why a fiber is cancelled when its token has expired. Stored fibers are known by these words. */
export const LAPSED = "The token that made it no longer works.";

/** A run that was cut short cannot start from its top, so only a cron has a way on from that. */
export function hasLapsed({ status, error, resumes, cron }: StoredFiber): boolean {
  return status === "cancelled" && error?.message === LAPSED && (!resumes || cron !== undefined);
}

export function canAdopt(fiber: StoredFiber): boolean {
  return isJob(fiber) && !fiber.erased && !fiber.adoptedBy && !fiber.trigger && (!hasEnded(fiber) || hasLapsed(fiber));
}

export class FiberStore implements Retained, Erasable {
  readonly table = "fibers";

  constructor(
    private readonly db: Database,
    private readonly executions: ExecutionStore,
    private readonly tokens: Tokens,
  ) {}

  /** Jobs and deliveries are counted apart, so that neither can crowd the other out. */
  openCount(kind: "jobs" | "deliveries"): number {
    const isOfKind = `trigger_name IS ${kind === "jobs" ? "" : "NOT"} NULL`;
    return this.db.value(`SELECT count(*) FROM fibers WHERE ${OPEN} AND ${isOfKind}`)!;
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
    return this.#ids(`status = 'running' AND NOT ${IS_PAUSED}`);
  }

  openFor(tokenId: string): string[] {
    return this.#ids(`${OPEN} AND token_id = ?`, tokenId);
  }

  openUnder(keyPrefix: string): string[] {
    return this.#ids(`${OPEN} AND instr(key, ?) = 1`, keyPrefix);
  }

  save(fiber: StoredFiber, endedAt = Date.now()): void {
    const { db } = this;
    const { id, idempotencyKey, status, due, caller, executionId } = fiber;
    db.discard(db.value("SELECT json FROM fibers WHERE id = ? AND json LIKE '@%'", id));
    db.run(
      "INSERT INTO fibers VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT (id) DO UPDATE SET status = ?3, due = ?4, token_id = ?5, tool = ?9, execution_id = ?6, json = ?7, ended_at = ?8, erased = ?12",
      id,
      idempotencyKey,
      status,
      due,
      caller.tokenId,
      executionId,
      db.pack(JSON.stringify(fiber)),
      hasEnded(fiber) ? endedAt : undefined,
      fiber.tool,
      Number(fiber.cron !== undefined),
      fiber.trigger,
      Number(!!fiber.erased),
    );
    if (hasEnded(fiber) && !hasLapsed(fiber)) this.keepSnippets(id, {});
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
    this.keepSnippets(id, {});
  }

  /** The row stays, so that its key still starts nothing new. A job that goes on loses the outcome of its last run. */
  eraseUpTo(time: number, most: number): number {
    const ended = this.db.all<{ id: string; ended_at: number }>(
      "SELECT id, ended_at FROM fibers WHERE ended_at <= ? AND NOT erased LIMIT ?",
      time,
      most,
    );
    for (const { id, ended_at } of ended) {
      const { input: _, code: __, result: ___, error, ...fiber } = this.get(id);
      this.save({ ...fiber, error: error && { code: error.code, message: "" }, erased: true }, ended_at);
    }
    const hasRun = "execution_id IS NOT NULL AND execution_id NOT IN (SELECT id FROM executions)";
    const repeating = this.#ids(`status = 'scheduled' AND ${hasRun} LIMIT ?`, most);
    for (const id of repeating)
      this.save({ ...this.get(id), executionId: undefined, result: undefined, error: undefined });
    return Math.max(ended.length, repeating.length);
  }

  view(stored: StoredFiber): Fiber {
    const { caller, creator, due, failures: _, faults: __, resumes: ___, ...fiber } = stored;
    const status = fiber.status === "running" && this.executions.isPaused(fiber.executionId!) ? "paused" : fiber.status;
    const expiry = caller.tokenId && !hasEnded(stored) ? this.tokens.expiryOf(caller.tokenId) : undefined;
    const outlives = expiry !== undefined && (fiber.cron !== undefined || (due ?? 0) >= expiry);
    return {
      ...fiber,
      status,
      createdBy: creator ?? actorOf(caller),
      nextRunAt: status === "scheduled" ? isoTime(due!) : undefined,
      tokenExpiresAt: outlives ? isoTime(expiry) : undefined,
      canAdopt: canAdopt(stored) || undefined,
    };
  }

  list(request: Partial<Input<"fibers.list">> & { trigger?: string }): Page<Fiber> {
    const { status, query, recurring, trigger } = request;
    const size = pageSize(request, 100);
    const { sql, bindings } = allOf([
      ["seq < ?", numericCursor(request) ?? Number.MAX_SAFE_INTEGER],
      status && ["status = ?", status === "paused" ? "running" : status],
      status === "paused" && [IS_PAUSED],
      status === "running" && [`NOT ${IS_PAUSED}`],
      !!recurring && ["recurring"],
      trigger !== undefined && ["trigger_name = ?", trigger],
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
