// Durable jobs. Each run is an execution: it is tied to its fiber in the transaction that opens it, and the fiber
// takes its outcome in the transaction that ends it.
import { LIMITS } from "../../../capabilities/limits.ts";
import { toErrorBody, WhittleError } from "../../contract/errors.ts";
import type { EventData } from "../../contract/events.ts";
import type { Input, Output } from "../../contract/operations.ts";
import { type Actor, actorOf, type Caller, isSameCaller, SYSTEM } from "../../contract/roles.ts";
import type { ScriptCompiler } from "../../executions/compiler.ts";
import type { Executor } from "../../executions/executor.ts";
import type { Executions } from "../../executions/lifecycle.ts";
import type { ExecutionStore, Outcome } from "../../executions/store.ts";
import type { ApprovalQueue } from "../../kernel/approvals.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Effect } from "../../kernel/effect.ts";
import type { Events, SessionEvents } from "../../kernel/events.ts";
import type { Kernel } from "../../kernel/perform.ts";
import type { Run, Runs } from "../../kernel/run.ts";
import { HEARTBEAT_MS, LATE_MS, type Task } from "../../kernel/scheduler.ts";
import type { Tokens } from "../../kernel/tokens.ts";
import type { Database } from "../../storage/database.ts";
import { newId } from "../../storage/ids.ts";
import { Locks } from "../../storage/locks.ts";
import { isoTime } from "../../storage/time.ts";
import type { Snippets, SnippetSources } from "../../tools/snippets.ts";
import { adopted, withWarnings } from "./adoption.ts";
import { backOff, nextTick, timeOf } from "./schedule.ts";
import { type FiberStore, hasEnded, isJob, LAPSED, type StoredFiber } from "./store.ts";

export interface FiberDependencies {
  db: Database;
  audit: AuditLog;
  events: Events;
  tokens: Tokens;
  approvals: ApprovalQueue;
  kernel: Kernel;
  runs: Runs;
  store: FiberStore;
  snippets: Snippets;
  compiler: ScriptCompiler;
  executionStore: ExecutionStore;
  executions: Executions;
  executor: Executor;
}

type Answer = Output<"fibers.create">;

const invalid = (message: string): WhittleError => new WhittleError("invalid_input", message);

const callOf = ({ tool, input }: { tool?: string; input?: unknown }): Effect => ({
  name: `tools.${tool}`,
  args: input ?? {},
});

const NOT_RETRIED = "It is not retried, since that could be the effect twice.";

export class Fibers implements Task {
  readonly #locks = new Locks();
  /** Those that have been picked up, and whose execution is not open yet. */
  readonly #starting = new Set<string>();

  constructor(private readonly deps: FiberDependencies) {}

  get nextDue(): number | undefined {
    const { store } = this.deps;
    const busy = store.active().length + this.#starting.size;
    const soon = Date.now() + HEARTBEAT_MS;
    if (this.#starting.size > 0 || busy >= LIMITS.fibersAtOnce) return soon;
    return busy > 0 ? Math.min(soon, store.firstDue ?? soon) : store.firstDue;
  }

  create({ runAt, result, idempotencyKey: key, ...job }: Input<"fibers.create">, run: Run): Promise<Answer> {
    const { db, store, kernel, compiler } = this.deps;
    const idempotencyKey = key.toWellFormed();
    return this.#locks.with(`key ${idempotencyKey}`, async () => {
      const first = store.find("key", idempotencyKey);
      if (first) return withWarnings(store.view(first), true);
      const { tool, code, cron, timezone, input } = job;
      if (tool !== undefined && code !== undefined) throw invalid("Send `tool` or `code`, not both.");
      if (!isJob(job) && (runAt ?? cron) !== undefined)
        throw invalid("A fiber with `runAt` or `cron` needs a `tool` or `code` to run.");
      if (isJob(job) && result !== undefined) throw invalid("A fiber that runs a tool or code makes its own `result`.");
      if (store.openCount("jobs") >= LIMITS.openFibers)
        throw new WhittleError(
          "limit_exceeded",
          `A session has at most ${LIMITS.openFibers} fibers that have not ended. Cancel some.`,
        );
      const tick = cron === undefined ? undefined : nextTick(cron, timezone);
      if (cron !== undefined && !tick) throw invalid("cron: that time never comes.");
      const due = runAt === undefined ? tick : timeOf(runAt, timezone);
      if (tool !== undefined) await kernel.validate(run, callOf(job));
      const script = code === undefined ? undefined : await compiler.compile(code);
      run.checkLive();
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
        caller: run.caller,
        createdAt: isoTime(Date.now()),
      };
      db.transaction(() => {
        store.keepSnippets(fiber.id, script?.snippets ?? {});
        this.#save(fiber, "created", run.caller, { tool, cron }, { idempotencyKey, code, input, result });
      });
      return withWarnings(store.view(fiber), false);
    });
  }

  /** Answers once the run has ended or paused. A cron fiber runs once more each time. */
  execute({ id, result, error }: Input<"fibers.execute">, request: Run): Promise<Answer> {
    const { store } = this.deps;
    const by = request.caller;
    return this.#locks.with(id, async () => {
      request.checkLive();
      const fiber = store.get(id);
      if (isJob(fiber) && (result !== undefined || error !== undefined))
        throw invalid("This fiber runs a tool or code, and makes its own result. Send no body.");
      if (fiber.status !== "pending" && fiber.status !== "scheduled") return { fiber: store.view(fiber), reused: true };
      if (isJob(fiber)) {
        const isCreator = isSameCaller(by, fiber.caller);
        const caller = { ...fiber.caller, setOffBy: isCreator ? undefined : actorOf(by) };
        // The run is the creator's, and does not end with the token that set it off.
        await this.deps.runs.start(caller).during((run) => this.#run(fiber, run));
      } else if (error !== undefined) {
        this.#save(
          { ...fiber, status: "failed", error: { code: "failed", message: error } },
          "failed",
          by,
          {},
          { error },
        );
      } else {
        this.#save({ ...fiber, status: "completed", result: result ?? null }, "completed", by, {}, { result });
      }
      return { fiber: store.view(store.get(id)), reused: false };
    });
  }

  cancel(id: string, by: Actor, why = `${by.subject} cancelled it.`): void {
    const { db, store, executions } = this.deps;
    const fiber = store.get(id);
    if (fiber.status === "cancelled") return;
    if (hasEnded(fiber)) throw new WhittleError("conflict", `This fiber has already ended: it is ${fiber.status}.`);
    db.transaction(() => {
      this.#save({ ...fiber, status: "cancelled", error: { code: "cancelled", message: why } }, "cancelled", by);
      if (fiber.status === "running" || fiber.resumes) executions.cancel(fiber.executionId!, by, why);
    });
  }

  /** It waits for a run that is starting, which would store the fiber as it found it. */
  adopt(id: string, request: Run): Promise<Output<"fibers.adopt">> {
    const { db, store, executionStore, approvals } = this.deps;
    return this.#locks.with(id, () => {
      request.checkLive();
      const before = store.get(id);
      if (before.adoptedBy) return { fiber: store.view(before) };
      const fiber = adopted(before, request.caller);
      db.transaction(() => {
        if (fiber.status === "running" || fiber.resumes) {
          executionStore.setCaller(fiber.executionId!, fiber.caller);
          approvals.disown(fiber.executionId!);
        }
        this.#save(fiber, "adopted", request.caller, { createdBy: fiber.creator, tool: fiber.tool, cron: fiber.cron });
      });
      return { fiber: store.view(fiber) };
    });
  }

  runDue(): void {
    const { runs, store } = this.deps;
    const room = Math.max(0, LIMITS.fibersAtOnce - store.active().length);
    for (const id of store.due(room).filter((each) => !this.#starting.has(each))) {
      this.#starting.add(id);
      const start = async (): Promise<void> => {
        const fiber = store.get(id);
        if (fiber.status === "scheduled" && fiber.due! <= Date.now())
          await runs.start(fiber.caller).during((run) => this.#run(fiber, run));
      };
      void this.#locks
        .with(id, start)
        .catch(console.error)
        .finally(() => this.#starting.delete(id));
    }
  }

  executionInterrupted(executionId: string): void {
    const fiber = this.deps.store.find("execution_id", executionId);
    if (fiber?.status === "running") this.#defer({ ...fiber, resumes: true });
  }

  /** Its next run would cost other sessions a runner too, so it has none, by `retries` or by `cron`. */
  executionBlamed({ id, error: { code, message } }: SessionEvents["executionBlamed"]): void {
    const fiber = this.deps.store.find("execution_id", id);
    if (!fiber || hasEnded(fiber)) return;
    const error = { code, message: `${message} The fiber will not run again. Mend its code, and make a new one.` };
    const stopped: StoredFiber = { ...fiber, status: "failed", error, due: undefined, resumes: false };
    this.#save({ ...stopped, runs: fiber.runs + Number(fiber.status === "running") }, "failed", SYSTEM, {
      executionId: id,
      code,
    });
  }

  /** A run starts again from its top only if it is known what it did, and it failed by its own doing. */
  executionEnded({ id, caller, status, result, error }: SessionEvents["executionEnded"]): void {
    const { store, executionStore } = this.deps;
    const fiber = store.find("execution_id", id);
    if (!fiber || hasEnded(fiber)) return;
    const isRejected = error?.code === "rejected" || error?.cause === "rejected";
    if (status !== "failed" || !error || isRejected) return this.#conclude(fiber, { result, error }, caller, false);
    const { impact } = executionStore.journal(id);
    if (error.code === "unavailable" && impact === "none") return this.#defer({ ...fiber, resumes: false });
    if (impact === "unknown" && error.code !== "interrupted" && error.code !== "limit_exceeded")
      return this.#conclude(
        fiber,
        { error: { code: "outcome_unknown", message: `${error.message} ${NOT_RETRIED}` } },
        caller,
        false,
      );
    const isOwnDoing = error.code !== "unavailable" && error.code !== "replay_diverged";
    this.#conclude(fiber, { error }, caller, impact === "none" || (impact === "some" && isOwnDoing));
  }

  /** What was planned by a clock that was ahead is planned again. A time that someone gave stands. */
  clockWentBack(): void {
    const { store } = this.deps;
    for (const fiber of store.scheduled().map((id) => store.get(id))) {
      const { cron, timezone, runs, failures, faults, resumes } = fiber;
      const isTick = cron !== undefined && failures === 0 && !resumes;
      const wasPlanned = runs + faults > 0 || (isTick && Date.parse(fiber.createdAt) > Date.now());
      const due = isTick ? nextTick(cron, timezone) : Date.now() + backOff(failures);
      if (wasPlanned && due && due < fiber.due!) store.save({ ...fiber, due });
    }
  }

  async #run(fiber: StoredFiber, run: Run): Promise<void> {
    const { store, executor, snippets, tokens } = this.deps;
    const { id, code, input, due = Date.now() } = fiber;
    if (tokens.hasEnded(fiber.caller)) {
      // A cancel is for good, and a clock that has just leapt may be put right. So a run this late is looked at again.
      if (Date.now() - due > LATE_MS && fiber.faults === 0) return this.#defer(fiber, LATE_MS);
      return this.#lapse(fiber);
    }
    const onOpened = (executionId: string, used?: SnippetSources): void => {
      if (store.get(id).status === "cancelled") throw new WhittleError("conflict", "It was cancelled as it started.");
      this.#starting.delete(id);
      if (used) store.keepSnippets(id, used);
      this.#save({ ...fiber, status: "running", executionId, resumes: false }, "started", run.caller, { executionId });
    };
    try {
      if (fiber.resumes) {
        await executor.resume(fiber.executionId!, run, onOpened);
      } else if (code !== undefined) {
        const script = await executor.compile(code, run, () => snippets.sourcesFor(fiber.caller, store.snippets(id)));
        await executor.startScript(script, run, {
          fiberId: id,
          input,
          onOpened: (opened) => onOpened(opened, script.snippets),
        });
      } else {
        await this.deps.kernel.validate(run, callOf(fiber));
        await executor.startCall(callOf(fiber), run, { resumable: { fiberId: id, onOpened } });
      }
    } catch (thrown) {
      const { code: cause, message } = toErrorBody(thrown);
      this.#starting.delete(id);
      if (store.get(id).status !== fiber.status) return;
      // Being stopped is no failure of the fiber's.
      if (run.isStopped) throw thrown;
      if (cause === "unavailable" || cause === "storage_full") this.#defer(fiber);
      else this.#conclude({ ...fiber, executionId: undefined }, { error: { code: cause, message } }, run.caller, true);
    }
  }

  /** It is a failure too, so that whoever listens for those hears that the job has stopped. */
  #lapse({ id }: StoredFiber): void {
    const { db, audit } = this.deps;
    db.transaction(() => {
      this.cancel(id, SYSTEM, LAPSED);
      audit.append("fiber.failed", SYSTEM, { fiberId: id, code: "token_expired" });
    });
  }

  /** A fault of the platform uses nothing up. */
  #defer(fiber: StoredFiber, waitMs = backOff(fiber.faults)): void {
    this.#save(
      { ...fiber, status: "scheduled", due: Date.now() + waitMs, faults: fiber.faults + 1 },
      "deferred",
      SYSTEM,
    );
  }

  #conclude(fiber: StoredFiber, { result, error }: Outcome, by: Caller, mayRetry: boolean): void {
    const { cron, timezone, failures, retries, runs, executionId } = fiber;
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
    this.#save(next, ending, by, { executionId, code: error?.code, nextRunAt: due && isoTime(due) });
  }

  #save(
    fiber: StoredFiber,
    verb: "created" | "started" | "deferred" | "completed" | "failed" | "cancelled" | "adopted",
    by: Actor,
    data: EventData = {},
    payload?: object,
  ): void {
    const { db, audit, events, store } = this.deps;
    db.transaction(() => {
      store.save(fiber);
      audit.append(`fiber.${verb}`, by, { fiberId: fiber.id, trigger: fiber.trigger, ...data }, payload);
      events.emit("fiberChanged", undefined);
    });
  }
}
