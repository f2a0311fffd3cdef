// The main module of an extension's sandbox, for one pass of one durable call.
import { env, WorkerEntrypoint } from "cloudflare:workers";
import { fixedNodeCrypto, fixWebCrypto } from "./durable-crypto.ts";
import { durableFetch } from "./durable-fetch.ts";
import { type DurableChannel, runDurable } from "./durable.ts";
import { fixBoundaries } from "./form-data.ts";
import { captureConsole, replaceGlobals } from "./globals.ts";
import { invoke } from "./invoke.ts";
import { watchWebKeys } from "./misplaced-secrets.ts";
import { Modules } from "./modules.ts";
import { hasNode, installNodeGlobals, replaceNodeModule } from "./node.ts";
import type { Exchange, ExportEntry, GuestApi, GuestEnv, ModuleTable, Outcome, RunRequest } from "./protocol.ts";
import { sayIdle } from "./trace.ts";
import { weighBuiltins } from "./weights.ts";

Error.stackTraceLimit = 30;
captureConsole();
if ((env as GuestEnv).weighsBuiltins) weighBuiltins();

/** The code gets the run's clock and randomness through Node's modules too. */
function fixNode(draw: (fresh: string) => string): void {
  installNodeGlobals();
  replaceNodeModule("crypto", (real) => fixedNodeCrypto(real, draw));
  replaceNodeModule("perf_hooks", (real: object) => ({ ...real, performance }));
}

/** A stored call replays here, so the number of microtasks between a delivery and the code that awaits it must stay the same. */
async function runTool(entry: ExportEntry, table: ModuleTable, channel: DurableChannel): Promise<string> {
  const draw = (fresh: string): string => channel.draw(fresh);
  replaceGlobals({ fetch: durableFetch(channel) });
  fixBoundaries();
  fixWebCrypto(draw);
  watchWebKeys();
  if (hasNode) fixNode(draw);
  return invoke(await new Modules(table).load("index.ts"), entry);
}

export default class DurableExtension extends WorkerEntrypoint<GuestEnv> implements GuestApi<ExportEntry> {
  run({ entry, budget, replay }: RunRequest<ExportEntry>, exchange: Exchange, trace?: string): Promise<Outcome> {
    const work = (channel: DurableChannel): Promise<string> => runTool(entry, this.env.modules, channel);
    return runDurable("tool", budget, replay!, exchange, trace, work).finally(() => sayIdle(trace));
  }
}
