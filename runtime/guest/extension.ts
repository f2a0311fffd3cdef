// The main module of an extension's sandbox.
import { WorkerEntrypoint } from "cloudflare:workers";
import { AsyncLocalStorage } from "node:async_hooks";
import { createContext } from "./context.ts";
import { describeError, WhittleError } from "./errors.ts";
import { hostFetch } from "./fetch.ts";
import { captureConsole, replaceGlobals } from "./globals.ts";
import { toJson } from "./json.ts";
import { resume, traceAs } from "./meter.ts";
import { Modules } from "./modules.ts";
import { installNodeGlobals } from "./node.ts";
import hasPackages from "./packages.js";
import type { Argument, CallRequest, ExtensionApi, GuestEnv, Host, Outcome } from "./protocol.ts";
import { Run, tellRunsApart, within } from "./run.ts";
import { clearTimers, installTimers, realSetTimeout } from "./timers.ts";

Error.stackTraceLimit = 30;
tellRunsApart(new AsyncLocalStorage());
captureConsole();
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

function argumentsFor(plan: Argument[], request: CallRequest): unknown[] {
  const input = JSON.parse(request.input) as Record<string, unknown>;
  const own = (name: string): unknown => (Object.hasOwn(input, name) ? input[name] : undefined);
  const unlessEmpty = (value: object, optional: boolean): unknown =>
    optional && Object.keys(value).length === 0 ? undefined : value;
  return plan.flatMap((argument): unknown[] => {
    switch (argument.from) {
      case "context":
        return [createContext(request)];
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

async function invoke(env: GuestEnv, request: CallRequest, run: Run): Promise<string> {
  const exported = (await exportsOf(env, request.instance, run)).exports[request.name];
  if (!request.arguments) return toJson(exported, request.name, "invalid_result");
  const result: unknown = await Reflect.apply(
    exported as () => unknown,
    undefined,
    argumentsFor(request.arguments, request),
  );
  return toJson(result, "result", "invalid_result");
}

export default class Extension extends WorkerEntrypoint<GuestEnv> implements ExtensionApi {
  async call(request: CallRequest, host: Host): Promise<Outcome> {
    const run = new Run(request.budget, host);
    const { wallMs } = request.budget;
    const tooSlow = `The call was stopped after ${wallMs} ms. Look for a promise that never settles.`;
    run.timers.add(realSetTimeout(() => run.stop(new WhittleError("limit_exceeded", tooSlow)), wallMs));
    traceAs(this.env.trace);
    resume(run);
    try {
      const value = await Promise.race([run.stopped, within(run, () => invoke(this.env, request, run))]);
      if (run.exhausted) throw run.exhausted;
      return { ok: true, value, logs: run.logs };
    } catch (error) {
      return { ok: false, error: describeError(run.exhausted ?? error), logs: run.logs };
    } finally {
      run.ended = true;
      clearTimers(run);
    }
  }
}
