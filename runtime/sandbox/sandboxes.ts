// The only user of the Worker Loader.
import { createHmac } from "node:crypto";
import pLimit from "p-limit";
import { LIMITS } from "../../capabilities/limits.ts";
import type { BundleRequest, BundlerApi } from "../bundler/protocol.ts";
import type { CompilerApi, Program } from "../compiler/protocol.ts";
import type { Budget, Exchange, ExportEntry, GuestApi, GuestEnv, ReplayStart, ScriptEntry } from "../guest/protocol.ts";
import { PACKAGE } from "../guest/protocol.ts";
import { isPlatformFault } from "./faults.ts";
import { type GuestOutcome, checkOutcome } from "./outcome.ts";

import { type Suspect, Trace } from "./trace.ts";

/** A digest of the compiler and the guest code. It is part of every id, so that an upgrade gets new isolates. */
declare const RUNTIME_BUILD: string;

const COMPATIBILITY = {
  compatibilityDate: "2026-12-01",
  compatibilityFlags: ["no_nodejs_compat", "no_nodejs_compat_v2", "nodejs_als", "disallow_eval_during_startup"],
};
const WITH_NODE = ["nodejs_compat", "nodejs_compat_do_not_populate_process_env", "disallow_eval_during_startup"];
const NO_PACKAGES = "export const builtins = {}; export default undefined;";
/** The guest stops itself at its wall-clock limit and keeps its logs. The host gives up this much later. */
const GRACE_MS = 2000;

const LEFT_UNFINISHED =
  "it waited for a promise that an earlier call left unfinished. Timers and requests end with their call.";

export interface Platform {
  loader: WorkerLoader;
  assets: Fetcher;
  budget: Budget;
  /** Set under `whittle serve`: a secret that trace ids are made from. */
  supervisorKey?: string;
}

/** An extension's code, ready to be called. Its isolate holds no authority: that comes with each call. */
export interface Guest {
  id: string;
  trace: Trace;
  /** Read only when the isolate starts, or a stack needs mapping. */
  program: () => Program;
}

const assetTexts = new Map<string, string>();

async function fetchAsset(assets: Fetcher, file: string): Promise<Response> {
  const response = await assets.fetch(`https://assets/runtime/${file}`);
  if (!response.ok) throw new Error(`The asset runtime/${file} is missing (${response.status}). Build again.`);
  return response;
}

/** The guests' own code is small and often needed, so it is kept. */
async function guestCode(assets: Fetcher, name: string): Promise<string> {
  if (!assetTexts.has(name)) assetTexts.set(name, await (await fetchAsset(assets, `${name}.js`)).text());
  return assetTexts.get(name)!;
}

type Remote<Api> = {
  [Method in keyof Api]: Api[Method] extends (...args: infer A) => infer R
    ? (...args: A) => Promise<Awaited<R>>
    : never;
};

/** All sessions share one compiler: it keeps nothing between requests but the parsed standard library. */
export function compilerOf({ loader, assets, supervisorKey }: Platform): Remote<CompilerApi> {
  const worker = loader.get(`compiler/${RUNTIME_BUILD}`, async () => ({
    ...COMPATIBILITY,
    mainModule: "compiler.js",
    modules: { "compiler.js": await (await fetchAsset(assets, "compiler.js")).text() },
    env: { supervised: supervisorKey !== undefined },
    globalOutbound: null,
  }));
  return worker.getEntrypoint() as unknown as Remote<CompilerApi>;
}

/** One session's Dynamic Workers. */
export class Sandboxes {
  readonly #oneCompile = pLimit(1);

  /** `incarnation` tells this session from an earlier one of the same name, whose isolates may still be there. */
  constructor(
    private readonly platform: Platform,
    private readonly incarnation: string,
  ) {}

  get budget(): Budget {
    return this.platform.budget;
  }

  /** How long a script may run between pauses. */
  get passMs(): number {
    return this.budget.wallMs * LIMITS.passWallFactor;
  }

  compile<T>(work: (compiler: Remote<CompilerApi>) => Promise<T>): Promise<T> {
    return this.#oneCompile(() => work(compilerOf(this.platform)));
  }

  /** All sessions share one bundler too. It takes the compiler's slot. */
  bundle(request: BundleRequest): ReturnType<BundlerApi["bundle"]> {
    const { loader, assets, supervisorKey } = this.platform;
    const code = async (): Promise<WorkerLoaderWorkerCode> => ({
      ...COMPATIBILITY,
      mainModule: "bundler.js",
      modules: {
        "bundler.js": await (await fetchAsset(assets, "bundler.js")).text(),
        "esbuild.wasm": { wasm: await (await fetchAsset(assets, "esbuild.wasm")).arrayBuffer() },
      },
      env: { supervised: supervisorKey !== undefined },
      globalOutbound: null,
    });
    return this.#oneCompile(() =>
      (loader.get(`bundler/${RUNTIME_BUILD}`, code).getEntrypoint() as unknown as BundlerApi).bundle(request),
    );
  }

  /** `key` names the isolate within its session. */
  guest(key: string, suspect: Suspect, program: () => Program): Guest {
    const { supervisorKey, budget } = this.platform;
    const id = `${suspect.session}/${this.incarnation}/${key}/${RUNTIME_BUILD}/${budget.cpuMs}`;
    // An isolate can outlive this object, so its trace id must come out the same next time.
    const traceId = supervisorKey && createHmac("sha256", supervisorKey).update(id).digest("base64url").slice(0, 16);
    return { id, program, trace: new Trace(suspect, traceId) };
  }

  /** The shell is an extension whose one file hands on a package. */
  async shell(suspect: Suspect): Promise<Guest> {
    const packages = await guestCode(this.platform.assets, "shell");
    const code = 'export default { "index.ts": (exports, require) => Object.assign(exports, require("shell")) };';
    return this.guest("(shell)", suspect, () => ({
      format: 1,
      code,
      packages,
      maps: [],
      modules: { "index.ts": { imports: { shell: PACKAGE } } },
    }));
  }

  /** A warm run. It never rejects: whatever goes wrong in or with the sandbox is an outcome. */
  async runExport(guest: Guest, entry: ExportEntry, exchange: Exchange, wallMs = Infinity): Promise<GuestOutcome> {
    const budget = { ...this.budget, wallMs: Math.min(wallMs, this.budget.wallMs) };
    const worker = this.platform.loader.get(guest.id, () => this.#code(guest, "extension"));
    const api = worker.getEntrypoint() as unknown as GuestApi<ExportEntry>;
    return this.#settle(guest, budget.wallMs, api.run({ entry, budget }, exchange));
  }

  /** One pass of a durable run, in a new isolate: nothing of an earlier pass or another execution can be in it. */
  async runScript(guest: Guest, entry: ScriptEntry, replay: ReplayStart, exchange: Exchange): Promise<GuestOutcome> {
    const { loader, budget } = this.platform;
    const api = loader.load(await this.#code(guest, "script")).getEntrypoint() as unknown as GuestApi<ScriptEntry>;
    return this.#settle(guest, this.passMs + budget.cpuMs, api.run({ entry, budget, replay }, exchange));
  }

  async #code(guest: Guest, main: string): Promise<WorkerLoaderWorkerCode> {
    const { code, modules, packages } = guest.program();
    return {
      ...COMPATIBILITY,
      ...(packages && { compatibilityFlags: WITH_NODE }),
      mainModule: "guest.js",
      modules: {
        "guest.js": await guestCode(this.platform.assets, main),
        "program.js": code,
        "packages.js": packages ?? NO_PACKAGES,
      },
      env: { modules, trace: guest.trace.id } satisfies GuestEnv,
      globalOutbound: null,
      // Enforced on Cloudflare only. The guards stop first, and can say where the code was.
      limits: { cpuMs: this.budget.cpuMs * 2, subRequests: LIMITS.hostCalls * 2 },
    };
  }

  async #settle(guest: Guest, wallMs: number, running: Promise<unknown>): Promise<GuestOutcome> {
    const { promise: late, reject } = Promise.withResolvers<never>();
    const timer = setTimeout(() => reject(new Error(`it exceeded the time limit of ${wallMs} ms`)), wallMs + GRACE_MS);
    try {
      return checkOutcome(await Promise.race([running, late]), guest.program);
    } catch (error) {
      const message = (error as Error).message.replace(/.*cross_request_promise[^]*/, LEFT_UNFINISHED);
      // Cloudflare flags a guest that passed its memory or CPU limit as `overloaded`, but that is the code's own doing.
      const isLimit = /exceeded|too large|limit/i.test(message);
      return {
        ok: false,
        error: { code: isLimit ? "limit_exceeded" : undefined, message: `The sandbox stopped: ${message}` },
        logs: [],
        isFault: !isLimit && isPlatformFault(error),
      };
    } finally {
      clearTimeout(timer);
      guest.trace.idle();
    }
  }
}
