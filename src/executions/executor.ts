// Runs executions: a first pass, and another after each decision or crash. An execution has one pass at a time.
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { permissionsOf } from "../../capabilities/compare.ts";
import type { Program } from "../../runtime/compiler/protocol.ts";
import { decode } from "../../runtime/guest/codec.ts";
import { SCRIPT } from "../../runtime/guest/protocol.ts";
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import type { Guest, Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { mapStack } from "../../runtime/sandbox/stack.ts";
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Effect, Grant, PolicySubject } from "../kernel/effect.ts";
import { shown } from "../kernel/journal.ts";
import { Pass } from "../kernel/pass.ts";
import type { Kernel } from "../kernel/perform.ts";
import type { SessionPolicy } from "../kernel/policy.ts";
import { type Run, type Runs, stopped } from "../kernel/run.ts";
import type { Slots } from "../kernel/slots.ts";
import type { Database } from "../storage/database.ts";
import { newId } from "../storage/ids.ts";
import { Locks } from "../storage/locks.ts";
import type { SnippetSources } from "../tools/snippets.ts";
import type { Script, ScriptCompiler } from "./compiler.ts";
import type { Executions } from "./lifecycle.ts";
import { type ExecutionStore, type Head, isOpen, type Replay } from "./store.ts";

export interface ExecutorDependencies {
  session: string;
  db: Database;
  audit: AuditLog;
  policy: SessionPolicy;
  approvals: ApprovalQueue;
  kernel: Kernel;
  runs: Runs;
  slots: Slots;
  sandboxes: Sandboxes;
  compiler: ScriptCompiler;
  store: ExecutionStore;
  executions: Executions;
}

/** For an execution that is to go on after a crash. */
export interface Resumable {
  input?: unknown;
  /** Runs in the transaction that opens it, or resumes it. */
  onOpened: (id: string) => void;
}

const SCRIPT_FAMILIES = ["state", "tools", "shell", "sandbox", "cdp", "codemode"];

export class Executor {
  readonly #locks = new Locks();
  /** The run of each pass that is under way. */
  readonly #passes = new Map<string, Run>();
  /** A script has the whole workspace and every tool. Its browser has the hosts of the policy, as that is now. */
  readonly #grant: Grant = {
    families: SCRIPT_FAMILIES,
    permissions: () =>
      permissionsOf({ state: { write: ["/"] }, tools: ["*"], net: this.deps.policy.current.capabilities.net }),
  };

  constructor(private readonly deps: ExecutorDependencies) {}

  /** For code that is to run now, so a refusal is logged. */
  async compile(sent: string, run: Run, snippets?: () => SnippetSources): Promise<Script> {
    try {
      return await this.deps.compiler.compile(sent, snippets);
    } catch (error) {
      if (error instanceof WhittleError)
        this.deps.audit.append("execution.refused", run.caller, { code: error.code }, { message: error.message });
      throw error;
    }
  }

  /** Resolves with the execution's id once it has ended or paused. Until then, stopping `run` cancels it. */
  startScript({ code, program }: Script, run: Run, resumable?: Resumable): Promise<string> {
    return this.#start(run, code, { program }, resumable);
  }

  /** The same, for an execution of one call. That is how a direct call pauses. */
  startCall({ name, args }: Effect, run: Run, resumable?: Resumable): Promise<string> {
    return this.#start(run, undefined, { direct: { call: name, args: JSON.stringify(args) } }, resumable);
  }

  /** Replays an execution that was interrupted. Calls that had ended are not made again. */
  resume(id: string, run: Run, onOpened: Resumable["onOpened"]): Promise<void> {
    const { store } = this.deps;
    return this.#locks.with(id, async () => {
      if (!isOpen(store.head(id).status)) return;
      onOpened(id);
      if (store.head(id).status === "running") await this.#pass(store.head(id), store.read(id, "replay")!, run);
    });
  }

  /** Approves calls of one execution, and runs them together. If one cannot be approved, none is. */
  approve(id: string, decisions: Input<"approvals.approve">[], approver: Run): Promise<void> {
    const { db, kernel, policy, approvals, runs, store } = this.deps;
    return this.#locks.with(id, async () => {
      approvals.runDue();
      const journal = store.journal(id);
      const valid: { decision: Input<"approvals.approve">; seq: number; subject?: PolicySubject }[] = [];
      for (const decision of decisions) {
        const { call = "", seq = 0 } = approvals.pending(decision.id);
        const args = decodeArgs(call, decision.args === undefined ? journal.args(seq) : JSON.stringify(decision.args));
        valid.push({ decision, seq, subject: await kernel.validate(approver, { name: call, args }) });
      }
      approver.checkLive();
      db.transaction(() => {
        for (const { decision, seq, subject } of valid) {
          const { note, remember, args } = decision;
          approvals.decide(decision.id, "approved", approver.caller, { note, remember, editedArgs: args });
          if (args !== undefined) journal.replaceArgs(seq, JSON.stringify(args));
          if (remember && subject) policy.remember(subject);
          journal.setStatus(seq, "approved");
        }
        store.setStatus(id, "running");
      });
      const head = store.head(id);
      await runs.startApproved(head.caller).during((run) => this.#pass(head, store.read(id, "replay")!, run));
    });
  }

  /** For an execution that has ended, by itself or from outside. */
  ended(id: string, status: string): void {
    this.#passes.get(id)?.stop(stopped(`Its execution is ${status}.`));
    this.deps.kernel.release(id).catch(console.error);
  }

  async #start(
    run: Run,
    code: string | undefined,
    what: Pick<Replay, "program" | "direct">,
    resumable?: Resumable,
  ): Promise<string> {
    const { db, executions, store } = this.deps;
    const head: Head = {
      id: newId("exe"),
      status: "running",
      caller: run.caller,
      startedAt: Date.now(),
      isResumable: !!resumable,
    };
    const replay: Replay = { ...what, input: resumable?.input, seed: randomBytes(32).toString("hex"), elapsed: 0 };
    return this.#locks.with(head.id, async () => {
      run.checkLive();
      db.transaction(() => {
        executions.open(head, code);
        if (resumable) store.write(head.id, "replay", replay);
        resumable?.onOpened(head.id);
      });
      await this.#pass(head, replay, run);
      return head.id;
    });
  }

  async #pass(head: Head, replay: Replay, parent: Run): Promise<void> {
    const { session, sandboxes, executions } = this.deps;
    const { id, caller } = head;
    const { program } = replay;
    const suspect = { kind: "execution", session, executionId: id } as const;
    const guest = program && sandboxes.guest(id, suspect, () => program);
    const run = parent.start({
      caller,
      grant: this.#grant,
      executionId: id,
      depth: guest ? 1 : 0,
      suspect,
    });
    const cancel = (): void => {
      const { message } = parent.signal.reason as Error;
      executions.end(id, "cancelled", { error: { code: "cancelled", message } }, caller);
    };
    if (parent.isStopped) cancel();
    parent.signal.addEventListener("abort", cancel);
    this.#passes.set(id, run);
    try {
      const pass = this.#passOf(id, replay, run);
      const outcome = await (guest ? this.#runScript(head, replay, guest, pass, run) : this.#runCall(id, replay, pass));
      await pass.finish(outcome.ok);
      this.#conclude(head, replay, pass, outcome);
    } catch (error) {
      const { code, message } = toErrorBody(error);
      executions.end(id, "failed", { error: { code, message } }, caller);
    } finally {
      parent.signal.removeEventListener("abort", cancel);
      this.#passes.delete(id);
      run.end();
    }
  }

  #passOf(id: string, replay: Replay, run: Run): Pass {
    const { db, kernel, approvals, sandboxes, store } = this.deps;
    const journal = store.journal(id);
    const earlier = replay.deliveries?.map(([seq, at, elapsed]) => ({ seq, at, elapsed })) ?? [];
    const deliveries = [...earlier, ...journal.deliveries()];
    return new Pass({
      db,
      kernel,
      run,
      journal,
      deliveries,
      elapsed: Math.max(replay.elapsed, deliveries.at(-1)?.elapsed ?? 0),
      asked: new Set(approvals.pendingIds("execution_id", id).map((each) => approvals.get(each).seq)),
      limitMs: sandboxes.passMs,
      isOnCloudflare: sandboxes.isOnCloudflare,
      lineOf: (stack) => replay.program && lineOf(replay.program, stack),
    });
  }

  async #runScript(
    { startedAt }: Head,
    { seed, input }: Replay,
    guest: Guest,
    pass: Pass,
    run: Run,
  ): Promise<GuestOutcome> {
    const { slots, sandboxes, compiler } = this.deps;
    const slot = (run.slot = await slots.take(guest.id, run, { isScript: true }));
    try {
      if (run.isStopped) return { ok: true, value: null, logs: [] };
      const entry = { connectors: compiler.connectors.map(({ name }) => name), input };
      const start = { seed: new Uint8Array(Buffer.from(seed, "hex")), startedAt };
      return await sandboxes.runScript(guest, entry, start, pass);
    } finally {
      slot?.release();
    }
  }

  async #runCall(id: string, { direct }: Replay, pass: Pass): Promise<GuestOutcome> {
    await pass.exchange({ issued: [direct!], state: "waiting" });
    await pass.finish(false);
    const { result, error, logs = [] } = this.deps.store.journal(id).view(1) ?? {};
    return error ? { ok: false, error, logs } : { ok: true, value: result, logs };
  }

  #conclude(head: Head, replay: Replay, pass: Pass, outcome: GuestOutcome): void {
    const { executions, store } = this.deps;
    const { id, caller } = head;
    const { logs } = outcome;
    const fail = (code: string, message: string, stack?: string): void =>
      executions.end(id, "failed", { error: { code, message, stack }, logs }, caller);
    if (!isOpen(store.head(id).status)) store.addToOutcome(id, { logs });
    else if (pass.failure) fail(pass.failure.code, pass.failure.message);
    else if (outcome.ok && pass.awaitsPerson) this.#pause(head, replay, pass, outcome);
    else if (outcome.ok) executions.end(id, "completed", { result: outcome.value, logs }, caller);
    else if (outcome.isFault && head.isResumable) executions.interrupt(id);
    else
      fail(
        outcome.isFault ? "unavailable" : (outcome.error.code ?? "code_failed"),
        outcome.error.message,
        outcome.error.stack,
      );
  }

  #pause(head: Head, replay: Replay, pass: Pass, { logs }: GuestOutcome): void {
    const { db, approvals, executions, store } = this.deps;
    const { id, caller } = head;
    db.transaction(() => {
      store.write(id, "replay", { ...replay, elapsed: pass.elapsed });
      for (const { seq, subject, reason } of pass.asking.toSorted((a, b) => a.seq - b.seq)) {
        const { call, extension, digest } = subject;
        const args = shown(call, store.journal(id).args(seq));
        approvals.request({ kind: "call", executionId: id, seq, call, args, extension, digest, reason }, caller);
      }
      executions.pause(head, { logs });
    });
  }
}

function lineOf(program: Program, stack: string): number | undefined {
  return Number(new RegExp(`[( ]${SCRIPT}:(\\d+)`).exec(mapStack(program, "", stack))?.[1]) || undefined;
}

function decodeArgs(call: string, text: string): unknown {
  try {
    return decode(call, text);
  } catch {
    throw new WhittleError("invalid_input", 'In `args`, { "$bytes": ... } must hold base64.');
  }
}
