// The main module of an extension's sandbox, for warm calls.
import { env as guestEnv, WorkerEntrypoint } from "cloudflare:workers";
import { AsyncLocalStorage } from "node:async_hooks";
import { hostFetch } from "./fetch.ts";
import { captureConsole, replaceGlobals } from "./globals.ts";
import { invoke } from "./invoke.ts";
import { watchWebKeys } from "./misplaced-secrets.ts";
import { Modules } from "./modules.ts";
import { hasNode, installNodeGlobals } from "./node.ts";
import type { Exchange, ExportEntry, GuestApi, GuestEnv, Outcome, RunRequest } from "./protocol.ts";
import { type Run, tellRunsApart } from "./run.ts";
import { installTimers } from "./timers.ts";
import { runWarm } from "./warm.ts";
import { weighBuiltins } from "./weights.ts";

Error.stackTraceLimit = 30;
tellRunsApart(new AsyncLocalStorage());
captureConsole();
if ((guestEnv as GuestEnv).weighsBuiltins) weighBuiltins();
installTimers();
replaceGlobals({ fetch: hostFetch });
watchWebKeys();
if (hasNode) installNodeGlobals();

let instance: { name: string; exports: Promise<{ exports: Record<string, unknown> }> } | undefined;

/** Starts the author's modules once. A start that fails is tried again by the next call. */
async function exportsOf(env: GuestEnv, name: string, run: Run): Promise<{ exports: Record<string, unknown> }> {
  if (instance?.name !== name)
    instance = { name, exports: Promise.race([new Modules(env.modules).load("index.ts"), run.stopped]) };
  const started = instance;
  try {
    return await started.exports;
  } catch (error) {
    if (instance === started) instance = undefined;
    throw error;
  }
}

export default class Extension extends WorkerEntrypoint<GuestEnv> implements GuestApi<ExportEntry> {
  run({ entry, budget }: RunRequest<ExportEntry>, exchange: Exchange, trace?: string): Promise<Outcome> {
    return runWarm(budget, exchange, trace, async (run) =>
      invoke(await exportsOf(this.env, entry.instance, run), entry),
    );
  }
}
