// Runs executions: a first pass, and another after each decision. An execution has one pass at a time, under its lock.
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import pLimit from "p-limit";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import type { Program } from "../../runtime/compiler/protocol.ts";
import { decode } from "../../runtime/guest/codec.ts";
import { type Issued, SCRIPT } from "../../runtime/guest/protocol.ts";
import type { Checked } from "../../runtime/sandbox/outcome.ts";
import type { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { mapStack } from "../../runtime/sandbox/stack.ts";
import type { Trace } from "../../runtime/sandbox/trace.ts";
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import type { Caller } from "../contract/roles.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { compileFailed } from "../extensions/builder.ts";
import { cleanCode } from "../extensions/source.ts";
import type { Gate } from "../kernel/policy.ts";
import type { Database } from "../storage/database.ts";
import { newId } from "../storage/ids.ts";
import { Locks } from "../storage/locks.ts";
import type { Connector, PreparedCall } from "../kernel/effect.ts";
import { shown } from "../kernel/journal.ts";
import type { Ledger } from "./lifecycle.ts";
import { Pass } from "../kernel/pass.ts";
import { type Head, isOpen, type Records, type Replay } from "./store.ts";
import type { Snippets } from "../tools/snippets.ts";
import type { Undo } from "../storage/files/undo.ts";

export interface ExecutorParts {
  session: string;
  db: Database;
  audit: AuditLog;
  gate: Gate;
  approvals: ApprovalQueue;
  sandboxes: Sandboxes;
  records: Records;
  ledger: Ledger;
  undo: Undo;
  snippets: Snippets;
  connectors: readonly Connector[];
}

/** For an execution that is to go on after a crash. */
export interface Durable {
  input?: unknown;
  /** Runs in the transaction that opens it, or resumes it. */
  onOpened: (id: string) => void;
}

export class Executor {
  readonly #locks = new Locks();
  /** Scripts can sleep for long, so they never take the last slot from direct calls. */
  readonly #fewAtOnce = pLimit(LIMITS.topLevelSlots - 1);
  readonly #passes = new Map<string, Pass>();
  readonly #traces = new Map<string, Trace>();

  constructor(private readonly parts: ExecutorParts) {}

  /** Gives the cleaned code and its program, or throws `compile_failed`. */
  async compile(sent: string): Promise<{ code: string; program: Program }> {
    const { sandboxes, snippets } = this.parts;
    if (Buffer.byteLength(sent) > LIMITS.codeBytes) {
      throw new WhittleError(
        "too_large",
        `Code is at most ${formatBytes(LIMITS.codeBytes)}. Put data in the workspace, and read it from there.`,
      );
    }
    const code = cleanCode(sent);
    const connectors = Object.fromEntries(
      this.parts.connectors.map((connector) => [connector.name, connector.typeFor(code)]),
    );
    const compiled = await sandboxes.compile((compiler) =>
      compiler.script({ code, connectors, snippets: snippets.reachableFrom(code) }),
    );
    if (!compiled.ok) throw compileFailed(compiled.diagnostics);
    return { code, program: compiled.program };
  }

  /** Resolves with the execution's id once it has ended or paused. */
  async start(sent: string, caller: Caller, durable?: Durable): Promise<string> {
    const { code, program } = await this.compile(sent).catch((error: unknown) => {
      if (error instanceof WhittleError)
        this.parts.audit.append("execution.refused", caller, { code: error.code }, { message: error.message });
      throw error;
    });
    return this.#begin(caller, { code, program }, durable);
  }

  /** A direct call that needs a person is an execution of that one call. */
  startCall({ call, args }: PreparedCall, caller: Caller, durable?: Durable): Promise<string> {
    return this.#begin(caller, { direct: { call, args: JSON.stringify(args) } }, durable);
  }

  /** Replays a durable execution that a crash cut short. Calls that had ended are not made again. */
  resume(id: string, onOpened: Durable["onOpened"]): Promise<void> {
    const { records } = this.parts;
    return this.#locks.with(id, async () => {
      if (!isOpen(records.head(id).status)) return;
      onOpened(id);
      if (records.head(id).status === "running") await this.#run(records.head(id), records.read(id, "replay")!);
    });
  }

  /** Approves calls of one execution, and runs them together. If one cannot be approved, none is. */
  approve(executionId: string, decisions: Input<"approvals.approve">[], by: Caller): Promise<void> {
    const { db, gate, approvals, records, ledger } = this.parts;
    return this.#locks.with(executionId, async () => {
      approvals.expireDue();
      const journal = ledger.journal(executionId);
      const checked: (Input<"approvals.approve"> & { seq: number; edited?: string; prepared: PreparedCall })[] = [];
      for (const decision of decisions) {
        const { call = "", seq = 0 } = approvals.pending(decision.id);
        const edited = decision.args === undefined ? undefined : JSON.stringify(decision.args);
        checked.push({
          ...decision,
          seq,
          edited,
          prepared: await this.#prepare(call, decodeEdited(call, edited ?? journal.args(seq))),
        });
      }
      db.transaction(() => {
        for (const { id, note, remember, args, seq, edited, prepared } of checked) {
          approvals.decide(id, "approved", by, { note, remember, editedArgs: args });
          if (edited !== undefined) journal.replaceArgs(seq, edited);
          if (remember) gate.remember(prepared);
          journal.setStatus(seq, "approved");
        }
        records.setStatus(executionId, "running");
      });
      await this.#run(records.head(executionId), records.read(executionId, "replay")!);
    });
  }

  traceOf(id: string): Trace | undefined {
    return this.#traces.get(id);
  }

  /** For an execution that has ended, by itself or from outside. */
  release(id: string): void {
    this.#passes.get(id)?.stop();
    for (const connector of this.parts.connectors) connector.release?.(id).catch(console.error);
  }

  /** For a session that is being deleted. */
  async releaseAll(): Promise<void> {
    const { records, connectors } = this.parts;
    for (const pass of this.#passes.values()) pass.stop();
    for (const id of records.open()) for (const connector of connectors) await connector.release?.(id);
  }

  async #begin(
    caller: Caller,
    { code, program, direct }: { code?: string; program?: Program; direct?: Issued },
    durable?: Durable,
  ): Promise<string> {
    const head: Head = { id: newId("exe"), status: "running", caller, startedAt: Date.now() };
    const { db, ledger, records } = this.parts;
    const replay: Replay = {
      program,
      direct,
      input: durable?.input,
      seed: randomBytes(32).toString("hex"),
      elapsed: 0,
      deliveries: [],
    };
    db.transaction(() => {
      ledger.open(head, code);
      if (durable) records.write(head.id, "replay", replay);
      durable?.onOpened(head.id);
    });
    await this.#locks.with(head.id, () => this.#run(head, replay));
    return head.id;
  }

  async #prepare(call: string, args: unknown): Promise<PreparedCall> {
    const [name, ...method] = call.split(".");
    const connector = this.parts.connectors.find((each) => each.name === name);
    if (!connector) throw new WhittleError("not_found", `This server has no connector ${name}.`);
    return connector.prepare(method.join("."), args);
  }

  async #run(head: Head, replay: Replay): Promise<void> {
    const { gate, ledger, sandboxes, undo, approvals } = this.parts;
    let asked: (number | undefined)[] | undefined;
    const { id, caller } = head;
    const { program } = replay;
    const pass = new Pass({
      journal: ledger.journal(id),
      gate,
      replay,
      limitMs: sandboxes.passMs,
      scope: { caller, executionId: id, depth: program ? 1 : 0, onChanges: (changes) => undo.record(id, changes) },
      prepare: (call, args) => this.#prepare(call, args),
      wasAsked: (seq) =>
        (asked ??= approvals.pendingIds("execution_id", id).map((each) => approvals.get(each).seq)).includes(seq),
      lineOf: (stack) =>
        Number(program && new RegExp(`[( ]${SCRIPT}:(\\d+)`).exec(mapStack(program, "", stack))?.[1]) || undefined,
    });
    this.#passes.set(id, pass);
    try {
      const outcome = await (program
        ? this.#runScript(head, replay, program, pass)
        : this.#runDirect(id, replay.direct!, pass));
      await pass.finish(outcome.ok);
      this.#conclude(head, replay, pass, outcome);
    } catch (error) {
      pass.stop();
      const { code, message } = toErrorBody(error);
      ledger.end(id, "failed", { error: { code, message } }, caller);
    } finally {
      this.#passes.delete(id);
      this.#traces.delete(id);
    }
  }

  #runScript({ id, startedAt }: Head, { seed, input }: Replay, program: Program, pass: Pass): Promise<Checked> {
    const { sandboxes, session, connectors, records } = this.parts;
    const guest = sandboxes.guest(id, { kind: "execution", session, executionId: id }, () => program);
    this.#traces.set(id, guest.trace);
    const request = {
      connectors: connectors.map(({ name }) => name),
      seed: new Uint8Array(Buffer.from(seed, "hex")),
      startedAt,
      input,
    };
    return this.#fewAtOnce(() =>
      sandboxes.withSlot(guest, false, async () =>
        isOpen(records.head(id).status)
          ? sandboxes.pass(guest, request, pass.exchange)
          : { ok: true, value: null, logs: [] },
      ),
    );
  }

  async #runDirect(id: string, direct: Issued, pass: Pass): Promise<Checked> {
    await pass.exchange({ issued: [direct], state: "waiting" });
    const { result, error, logs = [] } = this.parts.ledger.journal(id).view(1) ?? {};
    return error ? { ok: false, error, logs } : { ok: true, value: result, logs };
  }

  #conclude({ id, caller }: Head, replay: Replay, pass: Pass, outcome: Checked): void {
    const { db, audit, approvals, records, ledger } = this.parts;
    const { logs } = outcome;
    const failure = pass.failure ?? (outcome.ok ? undefined : outcome.error);
    if (!isOpen(records.head(id).status)) return records.addToOutcome(id, { logs });
    if (failure) {
      const stack = failure === pass.failure ? undefined : failure.stack;
      return ledger.end(
        id,
        "failed",
        {
          error: {
            code: outcome.isFault ? "unavailable" : (failure.code ?? "code_failed"),
            message: failure.message,
            stack,
          },
          logs,
        },
        caller,
      );
    }
    if (!pass.awaitsPerson)
      return ledger.end(id, "completed", { result: outcome.ok ? outcome.value : null, logs }, caller);
    db.transaction(() => {
      records.setStatus(id, "paused");
      records.write(id, "replay", { ...replay, elapsed: pass.elapsed });
      records.addToOutcome(id, { logs });
      for (const { seq, reason, prepared } of pass.asking) {
        const { call, extension, digest } = prepared;
        approvals.request(
          {
            kind: "call",
            executionId: id,
            seq,
            call,
            args: shown(call, ledger.journal(id).args(seq)),
            extension,
            digest,
            reason,
          },
          caller,
        );
      }
      audit.append("execution.paused", caller, { executionId: id });
    });
  }
}

function decodeEdited(call: string, text: string): unknown {
  try {
    return decode(call, text);
  } catch {
    throw new WhittleError("invalid_input", 'In `args`, { "$bytes": ... } must hold base64.');
  }
}
