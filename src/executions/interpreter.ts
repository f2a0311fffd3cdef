// Runs an execution's code once, from its top until it ends or can do nothing more: for real, or as a preview.
import { Buffer } from "node:buffer";
import { permissionsOf } from "../../capabilities/compare.ts";
import { SCRIPT } from "../../runtime/guest/protocol.ts";
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import type { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { locate } from "../../runtime/sandbox/stack.ts";
import type { Grant } from "../kernel/effect.ts";
import { type PassJournal, TOP } from "../kernel/journal.ts";
import { Pass } from "../kernel/pass.ts";
import { type Ask, type Keeper, Passes } from "../kernel/passes.ts";
import type { Kernel } from "../kernel/perform.ts";
import type { SessionPolicy } from "../kernel/policy.ts";
import type { Run } from "../kernel/run.ts";
import type { Slots } from "../kernel/slots.ts";
import type { Database } from "../storage/database.ts";
import type { ScriptCompiler } from "./compiler.ts";
import type { Head, Replay } from "./store.ts";

export interface InterpreterDependencies {
  session: string;
  db: Database;
  policy: SessionPolicy;
  kernel: Kernel;
  slots: Slots;
  sandboxes: Sandboxes;
  compiler: ScriptCompiler;
}

export interface Interpretation {
  head: Pick<Head, "id" | "startedAt">;
  replay: Replay;
  journal: PassJournal;
  code: () => string | undefined;
  /** Absent for a preview. */
  keeper?: Keeper;
}

export interface Interpreted {
  outcome: GuestOutcome;
  pass: Pass;
  asking: Ask[];
}

const SCRIPT_FAMILIES = ["state", "tools", "shell", "sandbox", "cdp", "codemode"];
const NOTHING: GuestOutcome = { ok: true, value: null, logs: [] };

export class Interpreter {
  /** A script has the whole workspace and every tool. Its browser has the hosts of the policy, as that is now. */
  readonly #grant: Grant = {
    families: SCRIPT_FAMILIES,
    permissions: () => permissionsOf({ state: { write: ["/"] }, tools: ["*"], net: this.deps.policy.browserHosts }),
  };
  #seed: string | undefined;

  constructor(private readonly deps: InterpreterDependencies) {}

  /** How long a call usually has, after which a request no longer waits for a durable one. */
  get callMs(): number {
    return this.deps.sandboxes.budget.wallMs;
  }

  get passMs(): number {
    return this.deps.sandboxes.passMs;
  }

  /** It runs below `parent`, so stopping that stops it. */
  run({ head, replay, journal, code, keeper }: Interpretation, parent: Run): Promise<Interpreted> {
    const { session, db, kernel, sandboxes } = this.deps;
    const { id, startedAt } = head;
    const { program } = replay;
    // A preview that hangs a runner has no execution to stop.
    const suspect = keeper
      ? ({ kind: "execution", session, executionId: id } as const)
      : ({ kind: "request", session } as const);
    const executionId = id.startsWith("exe_") ? id : undefined;
    const options = { grant: this.#grant, executionId, depth: program ? 1 : 0, suspect, isDurable: true };
    return parent.within(options, async (run) => {
      const seed = (this.#seed ??= db.value<string>("SELECT seed FROM session")!);
      const { isOnCloudflare } = sandboxes;
      const passes = new Passes({
        db,
        kernel,
        journal,
        executionId: id,
        seed,
        isOnCloudflare,
        callMs: this.callMs,
        keeper,
      });
      const pass = new Pass(passes, {
        run,
        parent: TOP,
        callId: id,
        seed: new Uint8Array(Buffer.from(replay.seed, "hex")),
        startedAt,
        limitMs: this.passMs,
        earlier: replay.deliveries?.map(([seq, at, elapsed]) => ({ seq, at, elapsed })),
        elapsed: replay.elapsed,
        originOf: (stack) => program && locate(program, { [SCRIPT]: code() }, stack),
      });
      const outcome = await (program ? this.#runScript(id, replay, pass, run) : runCall(replay, pass, journal));
      await pass.finish(outcome);
      return { outcome, pass, asking: [...passes.asking.values()] };
    });
  }

  async #runScript(id: string, { program, input }: Replay, pass: Pass, run: Run): Promise<GuestOutcome> {
    const { slots, sandboxes, compiler } = this.deps;
    const guest = sandboxes.guest(id, run.suspect!, () => program!);
    const slot = (run.slot = await slots.take(guest.id, run, { isLong: true, reserves: true }));
    try {
      if (run.isStopped) return NOTHING;
      const connectors = compiler.connectors.map(({ name }) => name);
      const aliases = compiler.connectors.filter(({ isAlias }) => isAlias).map(({ name }) => name);
      return await sandboxes.runScript(guest, { connectors, aliases, input }, pass);
    } finally {
      slot?.release();
    }
  }
}

async function runCall({ direct }: Replay, pass: Pass, journal: PassJournal): Promise<GuestOutcome> {
  const { reply } = (await pass.exchange({ issued: [direct!], state: "waiting" })) ?? {};
  const { error, logs = [] } = journal.notes(1);
  if (error) return { ok: false, error, logs };
  return { ok: true, value: reply?.ok ? JSON.parse(reply.value as string) : null, logs };
}
