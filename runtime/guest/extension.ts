// The main module of an extension's sandbox.
import { env as guestEnv, WorkerEntrypoint } from "cloudflare:workers";
import { AsyncLocalStorage } from "node:async_hooks";
import { createContext } from "./context.ts";
import { hostFetch } from "./fetch.ts";
import { captureConsole, replaceGlobals } from "./globals.ts";
import { toJson } from "./json.ts";
import { Modules } from "./modules.ts";
import { installNodeGlobals } from "./node.ts";
import hasPackages from "./packages.js";
import type { Argument, Exchange, ExportEntry, GuestApi, GuestEnv, Outcome, RunRequest } from "./protocol.ts";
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
if (hasPackages) installNodeGlobals();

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

function argumentsFor(plan: Argument[], entry: ExportEntry): unknown[] {
  const input = JSON.parse(entry.input) as Record<string, unknown>;
  const own = (name: string): unknown => (Object.hasOwn(input, name) ? input[name] : undefined);
  const unlessEmpty = (value: object, optional: boolean): unknown =>
    optional && Object.keys(value).length === 0 ? undefined : value;
  return plan.flatMap((argument): unknown[] => {
    switch (argument.from) {
      case "context":
        return [createContext(entry)];
      case "input":
        return [unlessEmpty(input, argument.optional)];
      case "property":
        return [own(argument.name)];
      case "rest":
        return (own(argument.name) as unknown[] | undefined) ?? [];
      case "properties": {
        const present = argument.names.filter((name) => Object.hasOwn(input, name));
        return [unlessEmpty(Object.fromEntries(present.map((name) => [name, input[name]])), argument.optional)];
      }
    }
  });
}

async function invoke(env: GuestEnv, entry: ExportEntry, run: Run): Promise<string> {
  const exported = (await exportsOf(env, entry.instance, run)).exports[entry.name];
  if (!entry.arguments) return toJson(exported, entry.name, "invalid_result");
  const result: unknown = await Reflect.apply(
    exported as () => unknown,
    undefined,
    argumentsFor(entry.arguments, entry),
  );
  return toJson(result, "result", "invalid_result");
}

export default class Extension extends WorkerEntrypoint<GuestEnv> implements GuestApi<ExportEntry> {
  run({ entry, budget }: RunRequest<ExportEntry>, exchange: Exchange, trace?: string): Promise<Outcome> {
    return runWarm(budget, exchange, trace, (run) => invoke(this.env, entry, run));
  }
}
