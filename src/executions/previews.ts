// Runs code to see what it would do: a script that has not run, or a paused execution from where it stands.
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import { WhittleError } from "../contract/errors.ts";
import { actorOf, isSameCaller, type Caller } from "../contract/roles.ts";
import type { Preview } from "../contract/shapes.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { MAX_FAULTS } from "../kernel/passes.ts";
import type { Kernel } from "../kernel/perform.ts";
import type { SessionPolicy } from "../kernel/policy.ts";
import { PreviewJournal } from "../kernel/preview-journal.ts";
import { PreviewRecord } from "../kernel/preview.ts";
import { type Run, type Runs, stopped } from "../kernel/run.ts";
import type { Script } from "./compiler.ts";
import { type Executor, newReplay } from "./executor.ts";
import type { Interpretation, Interpreter } from "./interpreter.ts";
import type { Leaves } from "./leaves.ts";
import type { ExecutionStore } from "./store.ts";

export interface PreviewsDependencies {
  audit: AuditLog;
  policy: SessionPolicy;
  kernel: Kernel;
  runs: Runs;
  store: ExecutionStore;
  leaves: Leaves;
  interpreter: Interpreter;
  executor: Executor;
}

type Ending = Pick<Preview, "status" | "result" | "error">;
type Subject = { executionId?: string; code?: string };

interface Attempt {
  preview: Preview;
  record: PreviewRecord;
  /** The platform failed under it, so it does not show what the code would do. */
  fault: WhittleError | undefined;
}

function endingOf(outcome: GuestOutcome, failure: WhittleError | undefined): Ending {
  if (outcome.ok && !failure) return { status: "completed", result: outcome.value };
  const { code = "code_failed", message, stack } = failure ?? (outcome as Extract<GuestOutcome, { ok: false }>).error;
  return {
    status: code === "limit_exceeded" || failure?.code === "unavailable" ? "cut_short" : "failed",
    error: { code, message, stack: failure ? undefined : stack },
  };
}

export class Previews {
  constructor(private readonly deps: PreviewsDependencies) {}

  async dryRun({ code, program }: Script, request: Run): Promise<Preview> {
    const interpretationOf = ({ id }: PreviewRecord): Interpretation => ({
      head: { id, startedAt: Date.now() },
      replay: newReplay({ program }),
      journal: new PreviewJournal(),
      code: () => code,
    });
    return (await this.#run(interpretationOf, request, request, { code })).preview;
  }

  async ofExecution(id: string, request: Run): Promise<Preview> {
    const { runs, store, leaves, executor } = this.deps;
    const viewer = request.caller;
    const { caller } = store.head(id);
    const isOwn = isSameCaller(viewer, caller);
    // It reads with the authority of whoever started the execution.
    if (viewer.role === "agent" && !isOwn)
      throw new WhittleError("forbidden", "An agent previews only the executions that its own token started.");
    this.#checkPaused(id);
    return executor.betweenPasses(id, async () => {
      this.#checkPaused(id);
      const interpretationOf = (): Interpretation => ({
        head: store.head(id),
        replay: store.read(id, "replay")!,
        journal: new PreviewJournal(store.journal(id)),
        code: () => store.read(id, "code"),
      });
      const { preview, record } = await runs
        .startPass({ ...caller, setOffBy: isOwn ? undefined : actorOf(viewer) }, () => true)
        .during((run) => this.#run(interpretationOf, run, request, { executionId: id }));
      this.#checkPaused(id);
      leaves.keep(id, record);
      return preview;
    });
  }

  #checkPaused(id: string): void {
    const { status } = this.deps.store.head(id);
    if (status !== "paused")
      throw new WhittleError("conflict", `Only a paused execution has a preview, and this one is ${status}.`);
  }

  /** A preview keeps no journal to replay. It has changed nothing, so after a fault it starts from its top. */
  async #run(
    interpretationOf: (record: PreviewRecord) => Interpretation,
    parent: Run,
    request: Run,
    subject: Subject,
  ): Promise<Attempt> {
    for (let faults = 1; ; faults++) {
      const attempt = await this.#try(interpretationOf, parent, request, subject);
      if (!attempt.fault) return attempt;
      if (faults === MAX_FAULTS)
        throw new WhittleError("unavailable", `The preview could not be made. Try again. ${attempt.fault.message}`);
      request.checkLive();
    }
  }

  async #try(
    interpretationOf: (record: PreviewRecord) => Interpretation,
    parent: Run,
    request: Run,
    { executionId, code }: Subject,
  ): Promise<Attempt> {
    const { audit, interpreter } = this.deps;
    let cutShort: WhittleError | undefined;
    const stop = (why: string, cause: "limit_exceeded" | "unavailable" = "limit_exceeded"): void => {
      cutShort ??= new WhittleError(cause, why);
      run.stopBelow(stopped(why));
    };
    const record = new PreviewRecord(stop);
    const run = parent.start({ preview: record });
    const ids = { previewId: record.id, executionId };
    const timer = setTimeout(() => stop(`A preview runs for at most ${interpreter.passMs} ms.`), interpreter.passMs);
    request.signal.addEventListener("abort", () => stop((request.signal.reason as Error).message));
    const preview = await run
      .during(async (): Promise<Preview> => {
        audit.append("preview.started", request.caller, ids, code === undefined ? undefined : { code });
        const { outcome, pass } = await interpreter.run(interpretationOf(record), run);
        if (!outcome.ok && outcome.isFault) stop(outcome.error.message, "unavailable");
        const files = await this.#files(run, request.caller);
        return {
          id: record.id,
          ...endingOf(outcome, cutShort ?? pass.failure),
          logs: outcome.logs,
          effects: record.effects,
          files,
        };
      })
      .finally(() => clearTimeout(timer));
    const { status, effects, files } = preview;
    const counts = { status, effects: effects.length, needApproval: record.gated.length, files: files.length };
    audit.append("preview.ended", request.caller, { ...ids, ...counts }, { effects, files });
    return { preview, record, fault: cutShort?.code === "unavailable" ? cutShort : undefined };
  }

  /** A diff shows what a file holds, so an agent gets one only of a file that it may read. */
  async #files(run: Run, viewer: Caller): Promise<Preview["files"]> {
    const { kernel, policy } = this.deps;
    const { value } = await kernel.perform(run, { name: "files.previewed", args: {} });
    const mayRead = (path: string): boolean =>
      viewer.role !== "agent" ||
      policy.verdict({ call: "state.readFile", rules: ["state.read"], args: { path } }, { caller: viewer }).action ===
        "allow";
    return (value as Preview["files"]).map((file) => (mayRead(file.path) ? file : { ...file, diff: undefined }));
  }
}
