// Runs executions: a first pass, and another after each decision, sleep or crash. An execution has one pass at a time.
import { randomBytes } from "node:crypto";
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import type { Effect } from "../kernel/effect.ts";
import { TOP } from "../kernel/journal.ts";
import { type Ask, MAX_FAULTS } from "../kernel/passes.ts";
import type { Kernel } from "../kernel/perform.ts";
import { type Run, type Runs, stopped } from "../kernel/run.ts";
import { shutdown } from "../kernel/shutdown.ts";
import type { Usage } from "../kernel/usage.ts";
import { newId } from "../storage/ids.ts";
import { Locks } from "../storage/locks.ts";
import type { SnippetSources } from "../tools/snippets.ts";
import type { Script, ScriptCompiler } from "./compiler.ts";
import type { Interpreted, Interpreter } from "./interpreter.ts";
import { ExecutionKeeper, type KeeperDependencies, type Watch } from "./keeper.ts";
import type { Executions } from "./lifecycle.ts";
import { type Head, isOpen, type Replay } from "./store.ts";

export interface ExecutorDependencies extends KeeperDependencies {
  session: string;
  kernel: Kernel;
  usage: Usage;
  runs: Runs;
  compiler: ScriptCompiler;
  interpreter: Interpreter;
  executions: Executions;
}

/** For an execution that is to go on after a crash. */
export interface Resumable {
  fiberId: string;
  input?: unknown;
  /** Runs in the transaction that opens it, or resumes it. */
  onOpened: (id: string) => void;
}

interface Opening {
  resumable?: Resumable;
  isDurable?: boolean;
}

export function newReplay(what: Pick<Replay, "program" | "direct" | "input">): Replay {
  return { ...what, seed: randomBytes(32).toString("hex"), elapsed: 0 };
}

export class Executor {
  readonly #locks = new Locks();
  /** The pass of each execution that is under way. */
  readonly #passes = new Map<string, { run: Run; keeper: ExecutionKeeper }>();

  constructor(private readonly deps: ExecutorDependencies) {}

  /** For code that is to run now, so a refusal is logged. */
  async compile(sent: string, run: Run, snippets?: () => SnippetSources): Promise<Script> {
    try {
      this.deps.usage.check("cpuMs");
      return await this.deps.compiler.compile(sent, snippets);
    } catch (error) {
      if (error instanceof WhittleError)
        this.deps.audit.append("execution.refused", run.caller, { code: error.code }, { message: error.message });
      throw error;
    }
  }

  /**
   * Resolves with the execution's id once it has ended or paused, or is durable and has outlasted a usual call. Until
   * then, stopping `run` cancels it.
   */
  startScript({ code, program }: Script, run: Run, resumable?: Resumable): Promise<string> {
    return this.#start(run, code, newReplay({ program, input: resumable?.input }), { resumable });
  }

  /** The same, for an execution of one call. That is how a direct call pauses. */
  startCall({ name, args }: Effect, run: Run, opening: Opening): Promise<string> {
    return this.#start(run, undefined, newReplay({ direct: { call: name, args: JSON.stringify(args) } }), opening);
  }

  /** Replays a fiber's execution that was interrupted. Calls that had ended are not made again. */
  async resume(id: string, run: Run, onOpened: Resumable["onOpened"]): Promise<void> {
    if (!isOpen(this.deps.store.head(id).status)) return;
    onOpened(id);
    await this.#follow(id, run, (watch) => this.#drive(id, watch));
  }

  /** After a decision. Resolves as `startScript` does. */
  goOn(id: string): Promise<void> {
    this.#passes.get(id)?.keeper.noteDecision();
    return this.#follow(id, undefined, (watch) => this.#drive(id, watch));
  }

  /** After a sleep or a crash. Resolves once it has ended or paused. */
  wake(id: string): Promise<void> {
    const { db, audit, store } = this.deps;
    const { status, caller } = store.head(id);
    db.transaction(() => {
      store.setStatus(id, "running");
      audit.append("execution.resumed", caller, { executionId: id, after: status === "paused" ? "sleep" : "restart" });
    });
    return this.#drive(id, { isWatching: false, onDurable: () => undefined });
  }

  /** `work` runs between two passes, and the next waits for it. */
  betweenPasses<T>(id: string, work: () => Promise<T>): Promise<T> {
    return this.#locks.with(id, work);
  }

  /** For an execution that has ended, by itself or from outside. */
  ended(id: string, status: string): void {
    this.#passes.get(id)?.run.stop(stopped(`Its execution is ${status}.`));
    this.deps.kernel.release(id).catch(console.error);
  }

  async #start(run: Run, code: string | undefined, replay: Replay, { resumable, isDurable }: Opening): Promise<string> {
    const { db, events, executions, store } = this.deps;
    const id = newId("exe");
    run.checkLive();
    db.transaction(() => {
      const head: Head = {
        id,
        status: "running",
        caller: run.caller,
        startedAt: Date.now(),
        isResumable: !!resumable,
        isDurable,
        fiberId: resumable?.fiberId,
      };
      executions.open(head, code, replay.direct?.call);
      if (resumable || isDurable) store.write(id, "replay", replay);
      if (isDurable) events.emit("scheduleChanged", undefined);
      resumable?.onOpened(id);
    });
    await this.#follow(id, run, (watch) => this.#drive(id, watch, replay));
    return id;
  }

  /** Waits for `work`, but for a durable execution no longer than a call usually takes. That then goes on by itself. */
  async #follow(id: string, request: Run | undefined, work: (watch: Watch) => Promise<void>): Promise<void> {
    const { store, interpreter } = this.deps;
    const { promise: outlasted, resolve } = Promise.withResolvers<void>();
    let isLate = false;
    const letGo = (): void => {
      if (isLate && store.head(id).isDurable) resolve();
    };
    const runOut = (): void => {
      isLate = true;
      letGo();
    };
    const watch: Watch = { isWatching: true, onDurable: letGo };
    const timer = setTimeout(runOut, interpreter.callMs);
    const stopping = Promise.withResolvers<void>();
    const stopListening = shutdown.onBegin(this.deps.session, stopping.resolve);
    void stopping.promise.then(runOut);
    const stopCancelling = request && this.#cancelWith(id, request);
    const done = work(watch);
    try {
      await Promise.race([done, outlasted]);
    } finally {
      watch.isWatching = false;
      clearTimeout(timer);
      stopListening();
      stopCancelling?.();
    }
    done.catch(console.error);
  }

  /** Cancels the execution if `run` stops. The result undoes that. */
  #cancelWith(id: string, { signal, caller }: Run): () => void {
    const cancel = (): void => {
      const { message } = signal.reason as Error;
      this.deps.executions.end(id, "cancelled", { error: { code: "cancelled", message } }, caller);
    };
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    return () => signal.removeEventListener("abort", cancel);
  }

  /** Makes passes for as long as it is running. `first` is for a new execution, whose replay may not be stored. */
  #drive(id: string, watch: Watch, first?: Replay): Promise<void> {
    const { store } = this.deps;
    return this.#locks.with(id, async () => {
      let head = store.head(id);
      for (let replay = first; head.status === "running" && head.wakeAt === undefined; replay = undefined) {
        if (!(await this.#pass(head, replay ?? store.read(id, "replay")!, watch))) return;
        head = store.head(id);
      }
    });
  }

  /** Gives whether another is due at once. */
  #pass(head: Head, replay: Replay, watch: Watch): Promise<boolean> {
    const { runs, interpreter, executions, store } = this.deps;
    const { id, caller } = head;
    const journal = store.journal(id);
    let isApproved = journal.hasApproval;
    return runs
      .startPass(caller, () => isApproved)
      .during(async (run) => {
        const stopCancelling = this.#cancelWith(id, run);
        try {
          const keeper = new ExecutionKeeper(this.deps, head, replay, watch);
          keeper.onDecision(() => (isApproved ||= journal.hasApproval));
          this.#passes.set(id, { run, keeper });
          const code = (): string | undefined => store.read(id, "code");
          return this.#conclude(id, replay, await interpreter.run({ head, replay, journal, code, keeper }, run));
        } catch (error) {
          const { code, message } = toErrorBody(error);
          executions.end(id, "failed", { error: { code, message } }, caller);
          return false;
        } finally {
          stopCancelling();
          this.#passes.delete(id);
        }
      });
  }

  /** Ends, pauses or puts off the execution, as its pass came out. Gives whether another pass is due at once. */
  #conclude(id: string, replay: Replay, { outcome, pass, asking }: Interpreted): boolean {
    const { executions, store } = this.deps;
    const head = store.head(id);
    const { caller } = head;
    const { logs } = outcome;
    const fail = (code: string, message: string, more?: object): void =>
      executions.end(id, "failed", { error: { ...more, code, message }, logs }, caller);
    if (!isOpen(head.status)) store.addToOutcome(id, { logs });
    else if (pass.failure) fail(pass.failure.code, pass.failure.message);
    else if (outcome.ok && pass.pause) return this.#pause(head, { ...replay, elapsed: pass.elapsed }, asking, logs);
    else if (outcome.ok) executions.end(id, "completed", { result: outcome.value, logs }, caller);
    else if (outcome.isFault && head.isDurable && (replay.faults ?? 0) < MAX_FAULTS) this.#retry(head, replay);
    else if (outcome.isFault && head.isResumable && !head.isDurable) executions.interrupt(id);
    else if (outcome.isFault) fail("unavailable", outcome.error.message, outcome.error);
    else fail(outcome.error.code ?? "code_failed", outcome.error.message, outcome.error);
    return false;
  }

  #retry({ id }: Head, { faults = 0, ...replay }: Replay): void {
    const { db, events, store } = this.deps;
    db.transaction(() => {
      store.write(id, "replay", { ...replay, faults: faults + 1 });
      store.setStatus(id, "running", Date.now() + 500 * (faults + 1));
      events.emit("scheduleChanged", undefined);
    });
  }

  /** Gives whether it is not to pause after all, since something was decided or fell due meanwhile. */
  #pause(head: Head, replay: Replay, asking: Ask[], logs: Interpreted["outcome"]["logs"]): boolean {
    const { db, events, approvals, executions, store } = this.deps;
    const { id, caller } = head;
    const journal = store.journal(id);
    return db.transaction(() => {
      store.write(id, "replay", replay);
      for (const ask of asking.filter(({ seq }) => journal.isPending(seq)).sort((a, b) => a.seq - b.seq)) {
        const { seq, subject, verdict, args, origin } = ask;
        const { call, extension, digest, request, sends, diff } = subject;
        const { reason, approvers, isAlwaysAsked } = verdict;
        const more = { origin, secrets: (request ?? sends)?.secrets, approvers, approvedBy: [], diff, isAlwaysAsked };
        approvals.request(
          { kind: "call", executionId: id, seq, call, args, extension, digest, reason, ...more },
          caller,
        );
      }
      const wakeAt = journal.earliestWake(TOP);
      const isDue = wakeAt !== undefined && wakeAt <= Date.now();
      if (!isDue) {
        executions.pause(head, { logs }, wakeAt);
        return false;
      }
      const goesOnAfterRestart = shutdown.covers(this.deps.session) && head.isDurable;
      if (!goesOnAfterRestart) return true;
      store.setStatus(id, "running", 0);
      events.emit("scheduleChanged", undefined);
      return false;
    });
  }
}
