// Durable jobs. Each run is an execution: it is tied to its fiber in the transaction that opens it, and the fiber
// takes its outcome in the transaction that ends it.
import { LIMITS } from "../../../capabilities/limits.ts";
import { toErrorBody, WhittleError } from "../../contract/errors.ts";
import type { Input, Output } from "../../contract/operations.ts";
import { type Actor, type Caller, SYSTEM } from "../../contract/roles.ts";
import type { AuditLog, EventData } from "../../kernel/audit/log.ts";
import type { PreparedCall } from "../../kernel/effect.ts";
import type { Effects } from "../../executions/effects.ts";
import type { Executor } from "../../executions/executor.ts";
import type { Ledger } from "../../executions/lifecycle.ts";
import type { Outcome, Status } from "../../executions/store.ts";
import type { Database } from "../../storage/database.ts";
import { isoTime, newId } from "../../storage/ids.ts";
import { Locks } from "../../storage/locks.ts";
import { backOff, nextTick, timeOf } from "./schedule.ts";
import type { FiberStore, StoredFiber } from "./store.ts";

export interface FiberParts {
  db: Database;
  audit: AuditLog;
  store: FiberStore;
  ledger: Ledger;
  executor: Executor;
  effects: Effects;
  prepareTool(name: string, input: unknown): Promise<PreparedCall>;
  hasEnded(caller: Caller): boolean;
}

type Answer = Output<"fibers.create">;

/** While a run is under way the alarm stays set, so that a session which crashes wakes by itself. */
const HEARTBEAT_MS = 5000;

const invalid = (message: string): WhittleError => new WhittleError("invalid_input", message);
const isJob = ({ tool, code }: { tool?: string; code?: string }): boolean => tool !== undefined || code !== undefined;

export class Fibers {
  readonly #locks = new Locks();
  /** Those that have been picked up, and whose execution is not open yet. */
  readonly #starting = new Set<string>();

  constructor(private readonly parts: FiberParts) {}

  get nextDue(): number | undefined {
    const { store } = this.parts;
    const busy = store.active().length + this.#starting.size;
    const soon = Date.now() + HEARTBEAT_MS;
    if (this.#starting.size > 0 || busy >= LIMITS.fibersAtOnce) return soon;
    return busy > 0 ? Math.min(soon, store.firstDue ?? soon) : store.firstDue;
  }

  create({ runAt, result, idempotencyKey: key, ...job }: Input<"fibers.create">, by: Caller): Promise<Answer> {
    const { store, executor } = this.parts;
    const idempotencyKey = key.toWellFormed();
    return this.#locks.with(`key ${idempotencyKey}`, async () => {
      const first = store.find("key", idempotencyKey);
      if (first) return { fiber: store.view(first), reused: true };
      const { tool, code, cron, timezone, input } = job;
      if (tool !== undefined && code !== undefined) throw invalid("Send `tool` or `code`, not both.");
      if (!isJob(job) && (runAt ?? cron) !== undefined)
        throw invalid("A fiber with `runAt` or `cron` needs a `tool` or `code` to run.");
      if (isJob(job) && result !== undefined) throw invalid("A fiber that runs a tool or code makes its own `result`.");
      if (store.openCount >= LIMITS.openFibers)
        throw new WhittleError(
          "limit_exceeded",
          `A session has at most ${LIMITS.openFibers} fibers that have not ended. Cancel some.`,
        );
      const tick = cron === undefined ? undefined : nextTick(cron, timezone);
      if (cron !== undefined && !tick) throw invalid("cron: that time never comes.");
      const due = runAt === undefined ? tick : timeOf(runAt, timezone);
      if (tool !== undefined) await this.parts.prepareTool(tool, input ?? {});
      if (code !== undefined) await executor.compile(code);
      const status = result !== undefined ? "completed" : due === undefined ? "pending" : "scheduled";
      const fiber: StoredFiber = {
        id: newId("fib"),
        idempotencyKey,
        status,
        ...job,
        result,
        due,
        runs: 0,
        failures: 0,
        faults: 0,
        caller: by,
        createdAt: isoTime(Date.now()),
      };
      this.#save(fiber, "created", by, { tool, cron }, { idempotencyKey, code, input, result });
      return { fiber: store.view(fiber), reused: false };
    });
  }

  /** Answers once the run has ended or paused. A cron fiber runs once more each time. */
  execute({ id, result, error }: Input<"fibers.execute">, by: Caller): Promise<Answer> {
    const { store } = this.parts;
    return this.#locks.with(id, async () => {
      const fiber = store.get(id);
      const reused = fiber.status !== "pending" && fiber.status !== "scheduled";
      if (isJob(fiber) && (result !== undefined || error !== undefined))
        throw invalid("This fiber runs a tool or code, and makes its own result. Send no body.");
      if (!reused && isJob(fiber)) await this.#run(fiber);
      else if (!reused && error !== undefined)
        this.#save(
          { ...fiber, status: "failed", error: { code: "failed", message: error } },
          "failed",
          by,
          {},
          { error },
        );
      else if (!reused)
        this.#save({ ...fiber, status: "completed", result: result ?? null }, "completed", by, {}, { result });
      return { fiber: store.view(store.get(id)), reused };
    });
  }

  cancel(id: string, by: Actor, why = `${by.subject} cancelled it.`): void {
    const { db, store, ledger } = this.parts;
    const fiber = store.get(id);
    if (fiber.status === "cancelled") return;
    if (fiber.status === "completed" || fiber.status === "failed")
      throw new WhittleError("conflict", `This fiber has already ended: it is ${fiber.status}.`);
    db.transaction(() => {
      this.#save({ ...fiber, status: "cancelled", error: { code: "cancelled", message: why } }, "cancelled", by);
      if (fiber.status === "running" || fiber.resumes) ledger.cancel(fiber.executionId!, by, why);
    });
  }

  /** For the alarm. The runs go on after it returns. */
  startDue(): void {
    const { store } = this.parts;
    for (const id of store
      .due(Math.max(0, LIMITS.fibersAtOnce - store.active().length))
      .filter((each) => !this.#starting.has(each))) {
      this.#starting.add(id);
      const run = async (): Promise<void> => {
        const fiber = store.get(id);
        if (fiber.status === "scheduled" && fiber.due! <= Date.now()) await this.#run(fiber);
      };
      void this.#locks
        .with(id, run)
        .catch(console.error)
        .finally(() => this.#starting.delete(id));
    }
  }

  /** At wake-up, for an execution that was running. Gives whether it is to go on, which it may if no effect is in doubt. */
  keepsAfterCrash(executionId: string): boolean {
    const { store, effects } = this.parts;
    const fiber = store.find("execution_id", executionId);
    if (!fiber || !effects.reopenCutShort(executionId)) return false;
    if (fiber.status === "running") this.#defer({ ...fiber, resumes: true });
    return true;
  }

  /** Runs in the transaction that ends an execution. */
  ended(executionId: string, status: Status, outcome: Outcome): void {
    const { store, effects } = this.parts;
    const fiber = store.find("execution_id", executionId);
    if (!fiber || fiber.status === "cancelled") return;
    if (outcome.error?.code === "unavailable" && effects.hadNone(executionId))
      return this.#defer({ ...fiber, resumes: false });
    this.#conclude(fiber, outcome, status === "failed" && !effects.isInDoubt(executionId));
  }

  async #run(fiber: StoredFiber): Promise<void> {
    const { store, executor } = this.parts;
    const { id, tool, code, input, caller } = fiber;
    if (this.parts.hasEnded(caller)) return this.cancel(id, SYSTEM, "The token that made it no longer works.");
    const onOpened = (executionId: string): void => {
      if (store.get(id).status === "cancelled") throw new WhittleError("conflict", "It was cancelled as it started.");
      this.#starting.delete(id);
      this.#save({ ...fiber, status: "running", executionId, resumes: false }, "started", caller, { executionId });
    };
    try {
      if (fiber.resumes) await executor.resume(fiber.executionId!, onOpened);
      else if (code !== undefined) await executor.start(code, caller, { input, onOpened });
      else await executor.startCall(await this.parts.prepareTool(tool!, input ?? {}), caller, { onOpened });
    } catch (thrown) {
      const { code: cause, message } = toErrorBody(thrown);
      this.#starting.delete(id);
      if (store.get(id).status !== fiber.status) return;
      if (cause === "unavailable" || cause === "storage_full") this.#defer(fiber);
      else this.#conclude({ ...fiber, executionId: undefined }, { error: { code: cause, message } }, true);
    }
  }

  /** A fault of the platform uses nothing up. */
  #defer(fiber: StoredFiber): void {
    this.#save(
      { ...fiber, status: "scheduled", due: Date.now() + backOff(fiber.faults), faults: fiber.faults + 1 },
      "deferred",
      SYSTEM,
    );
  }

  #conclude(fiber: StoredFiber, { result, error }: Outcome, mayRetry: boolean): void {
    const { cron, timezone, failures, retries, runs, caller, executionId } = fiber;
    const isRetried = !!error && mayRetry && failures < retries;
    const due = isRetried ? Date.now() + backOff(failures) : cron === undefined ? undefined : nextTick(cron, timezone);
    const ending = error ? "failed" : "completed";
    const progress = { due, runs: runs + 1, failures: isRetried ? failures + 1 : 0, faults: 0, resumes: false };
    const next: StoredFiber = {
      ...fiber,
      ...progress,
      status: due ? "scheduled" : ending,
      result,
      error: error && { code: error.code, message: error.message },
    };
    this.#save(next, ending, caller, { executionId, code: error?.code, nextRunAt: due && isoTime(due) });
  }

  #save(
    fiber: StoredFiber,
    verb: "created" | "started" | "deferred" | "completed" | "failed" | "cancelled",
    by: Actor,
    data: EventData = {},
    payload?: object,
  ): void {
    const { db, audit, store } = this.parts;
    db.transaction(() => {
      store.save(fiber);
      audit.append(`fiber.${verb}`, by, { fiberId: fiber.id, ...data }, payload);
    });
  }
}
