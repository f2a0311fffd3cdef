// A runner's own Worker. It starts isolates and passes calls on to them, and has no state worth keeping and no authority.
import { DurableObject, WorkerEntrypoint } from "cloudflare:workers";
import { sayRunning } from "../guest/trace.ts";
import { type IsolateMethods, workerCode } from "../sandbox/code.ts";
import type { Callback, IsolateCall, RunnerApi } from "./protocol.ts";
import { BEAT, BEAT_MS } from "./supervision.ts";

interface Env {
  LOADER: WorkerLoader;
  /** The folder of the runtime's own code. */
  RUNTIME: Fetcher;
  KEPT_ISOLATES: { get(name: string): DurableObjectStub<KeptIsolate> };
  /** How long an isolate is kept with no call. */
  IDLE_MS: number;
}

const SWEEP_MS = 1000;
/** V8 runs out of heap at about 1,024 isolates in one process, however much memory there is. The rest are left for scripts. */
const MOST_KEPT = 750;

/**
 * The isolates that are kept, by name, with the latest used last. `objectName` is that of the `KeptIsolate` which holds
 * one. It is new each time, so no call can reach an object that is ending.
 */
const kept = new Map<string, { objectName: string; calls: number; usedAt: number }>();
let calls = 0;

function invoke(worker: WorkerStub, { method, request, trace }: IsolateCall, callback?: Callback): Promise<unknown> {
  return (worker.getEntrypoint() as unknown as IsolateMethods)[method]!(request, callback, trace);
}

async function load({ LOADER, RUNTIME }: Env, { code, trace }: IsolateCall): Promise<WorkerStub> {
  const modules = await workerCode((file) => RUNTIME.fetch(`http://runtime/${file}`), code!);
  // Starting it can take long, and is its session's time.
  sayRunning(trace);
  return LOADER.load(modules);
}

/** workerd never frees an isolate that has a name, and frees any other with the request or object that loaded it. */
export class KeptIsolate extends DurableObject<Env> implements RunnerApi {
  #worker: Promise<WorkerStub> | undefined;

  async call(call: IsolateCall, callback?: Callback): ReturnType<RunnerApi["call"]> {
    this.#worker ??= call.code && load(this.env, call);
    return this.#worker && { result: await invoke(await this.#worker, call, callback) };
  }

  drop(): void {
    this.ctx.abort("The isolate was idle.");
  }
}

export default class Runner extends WorkerEntrypoint<Env> implements RunnerApi {
  async call(call: IsolateCall, callback?: Callback): ReturnType<RunnerApi["call"]> {
    calls++;
    try {
      if (call.isolate !== undefined) return await this.#callKept(call.isolate, call, callback);
      return { result: await invoke(await load(this.env, call), call, callback) };
    } finally {
      calls--;
    }
  }

  /** The supervisor makes this request once, and it lasts as long as the process. */
  override async fetch(): Promise<Response> {
    setInterval(() => void this.#sweep(), SWEEP_MS);
    for (;;) {
      console.log(`${BEAT}${calls}`);
      await scheduler.wait(BEAT_MS);
    }
  }

  async #callKept(name: string, call: IsolateCall, callback?: Callback): ReturnType<RunnerApi["call"]> {
    if (!call.code && !kept.has(name)) return undefined;
    const use = kept.get(name) ?? { objectName: crypto.randomUUID(), calls: 0, usedAt: 0 };
    kept.delete(name);
    kept.set(name, use);
    use.calls++;
    try {
      const oldest = kept.size > MOST_KEPT ? kept.entries().find(([, each]) => each.calls === 0) : undefined;
      if (oldest) await this.#drop(oldest[0]);
      return await (this.env.KEPT_ISOLATES.get(use.objectName) as unknown as RunnerApi).call(call, callback);
    } finally {
      use.calls--;
      use.usedAt = Date.now();
    }
  }

  async #sweep(): Promise<void> {
    for (const [name, { calls, usedAt }] of kept)
      if (calls === 0 && Date.now() - usedAt >= this.env.IDLE_MS) await this.#drop(name);
  }

  async #drop(name: string): Promise<void> {
    const { objectName } = kept.get(name)!;
    kept.delete(name);
    // It answers by ending.
    await this.env.KEPT_ISOLATES.get(objectName)
      .drop()
      .catch(() => undefined);
  }
}
