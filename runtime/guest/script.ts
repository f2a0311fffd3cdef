// The main module of a script's sandbox.
import { env, WorkerEntrypoint } from "cloudflare:workers";
import { WhittleError } from "../../capabilities/errors.ts";
import { type DurableChannel, runDurable } from "./durable.ts";
import { captureConsole, replaceGlobals } from "./globals.ts";
import { toJson } from "./json.ts";
import { methods } from "./methods.ts";
import { Modules } from "./modules.ts";
import {
  type Exchange,
  type GuestApi,
  type GuestEnv,
  type ModuleTable,
  type Outcome,
  type RunRequest,
  SCRIPT,
  type ScriptEntry,
  snippetFile,
} from "./protocol.ts";
import { sayIdle } from "./trace.ts";
import { weighBuiltins } from "./weights.ts";

Error.stackTraceLimit = 30;
captureConsole();
if ((env as GuestEnv).weighsBuiltins) weighBuiltins();

/** So that what `Promise.allSettled` gives can be returned. */
function errorsAsData(value: unknown): unknown {
  return value instanceof Error
    ? { name: value.name, message: value.message, code: (value as { code?: unknown }).code }
    : value;
}

/** A stored run replays here, so the number of microtasks between a delivery and the code that awaits it must stay the same. */
async function runScript(entry: ScriptEntry, table: ModuleTable, channel: DurableChannel): Promise<string> {
  const modules = new Modules(table);
  const call = (name: string, args: unknown): Promise<unknown> => channel.issue(name, args ?? {}, new Error());
  const evaluate = async (file: string, input: unknown): Promise<unknown> => {
    const result = await modules.evaluate(file);
    return typeof result === "function" ? (result as (input: unknown) => unknown)(input) : result;
  };
  const codemode = {
    search: (query: string) => call("codemode.search", { query }),
    describe: (target: string) => call("codemode.describe", { target }),
    sleep: (ms: number) => call("codemode.sleep", { ms }),
    // The work runs in a replay too, since its own effects and timers are part of the record. Its first value is kept.
    async step(name: string, work: () => unknown): Promise<unknown> {
      channel.steps++;
      const value: unknown = await Promise.try(work).finally(() => channel.steps--);
      return call("codemode.step", { name, value });
    },
    async run(name: string, input?: unknown): Promise<unknown> {
      if (Object.hasOwn(table, snippetFile(name))) return evaluate(snippetFile(name), input);
      throw new WhittleError("not_found", `There is no snippet "${name}". codemode.search finds the saved ones.`);
    },
  };
  const connectors = entry.connectors.map((name): [string, object] => [
    name,
    methods((method, args) =>
      call(entry.aliases.includes(name) ? `tools.${name}_${method}` : `${name}.${method}`, args),
    ),
  ]);
  replaceGlobals({ ...Object.fromEntries(connectors), codemode, fetch: undefined });
  return toJson(await evaluate(SCRIPT, entry.input), "result", "invalid_result", { replace: errorsAsData });
}

export default class Script extends WorkerEntrypoint<GuestEnv> implements GuestApi<ScriptEntry> {
  run({ entry, budget, replay }: RunRequest<ScriptEntry>, exchange: Exchange, trace?: string): Promise<Outcome> {
    const work = (channel: DurableChannel): Promise<string> => runScript(entry, this.env.modules, channel);
    return runDurable("script", budget, replay!, exchange, trace, work).finally(() => sayIdle(trace));
  }
}
