// What each kind of isolate is made of. None has a network or a binding.
import { LIMITS } from "../../capabilities/limits.ts";
import type { Program } from "../compiler/protocol.ts";
import { fromBase64 } from "../guest/codec.ts";
import { type GuestEnv, PACKAGE, PACKAGE_FOLDER } from "../guest/protocol.ts";

type GuestProgram = Pick<Program, "code" | "modules" | "packages" | "usesNode">;

interface GuestSettings extends Pick<GuestEnv, "weighsBuiltins"> {
  cpuMs: number;
}

export type GuestKind = "extension" | "durable-extension" | "script";

export type IsolateCode =
  | { kind: "compiler" | "bundler" | "openapi" | "helper" }
  | ({ kind: "shell" } & GuestSettings)
  | ({ kind: GuestKind; program: GuestProgram } & GuestSettings);

/** Every method of every isolate takes these. */
export type IsolateMethods = Record<string, (request: unknown, callback?: unknown, trace?: string) => Promise<unknown>>;

/** Gives a file of the runtime's own code. */
type Assets = (file: string) => Promise<Response>;

const SANDBOXED = {
  compatibilityDate: "2026-12-01",
  compatibilityFlags: ["no_nodejs_compat", "no_nodejs_compat_v2", "nodejs_als", "disallow_eval_during_startup"],
  globalOutbound: null,
};
const WITH_NODE = ["nodejs_compat", "nodejs_compat_do_not_populate_process_env", "disallow_eval_during_startup"];
/** Cloudflare counts a whole pass, and allows it five minutes of CPU time at most. */
const LONG_LIMITS = { cpuMs: 300_000, subRequests: 2 * (LIMITS.durableEffects + LIMITS.executionTimers) };
const NO_PACKAGES = { code: "export default undefined;" };

/** The shell is an extension whose one file hands on a package. */
const SHELL: GuestProgram = {
  code: 'export default { "index.ts": (exports, require) => Object.assign(exports, require("shell")) };',
  modules: { "index.ts": { imports: { shell: PACKAGE } } },
};

const texts = new Map<string, string>();

async function fetchAsset(assets: Assets, file: string): Promise<Response> {
  const response = await assets(file);
  if (!response.ok) throw new Error(`The asset runtime/${file} is missing (${response.status}). Build again.`);
  return response;
}

async function readText(assets: Assets, name: string): Promise<string> {
  return (await fetchAsset(assets, `${name}.js`)).text();
}

/** For code that many isolates have. */
async function keptText(assets: Assets, name: string): Promise<string> {
  if (!texts.has(name)) texts.set(name, await readText(assets, name));
  return texts.get(name)!;
}

function packageModules({ code, data = {} }: GuestProgram["packages"] = NO_PACKAGES): Record<
  string,
  WorkerLoaderModule
> {
  const files = Object.entries(data).map(([path, base64]): [string, WorkerLoaderModule] => [
    PACKAGE_FOLDER + path,
    { data: fromBase64(base64).buffer as ArrayBuffer },
  ]);
  // A `PackageBundle` is CommonJS, since many packages' files do not run in strict mode.
  return {
    ...Object.fromEntries(files),
    "packages.js": code.startsWith("module.exports") ? { cjs: code } : { js: code },
  };
}

function guestCode(
  main: string,
  { code, modules, packages, usesNode }: GuestProgram,
  { cpuMs, weighsBuiltins }: GuestSettings,
): WorkerLoaderWorkerCode {
  return {
    ...SANDBOXED,
    ...((packages || usesNode) && { compatibilityFlags: WITH_NODE }),
    mainModule: "guest.js",
    modules: { "guest.js": main, "program.js": code, ...packageModules(packages) },
    env: { modules, weighsBuiltins } satisfies GuestEnv,
    // Enforced on Cloudflare only. The guards stop first, and can say where the code was.
    limits: { cpuMs: cpuMs * (2 + LIMITS.startCpuFactor), subRequests: LIMITS.hostCalls * 2 },
  };
}

export async function workerCode(assets: Assets, code: IsolateCode): Promise<WorkerLoaderWorkerCode> {
  switch (code.kind) {
    case "extension":
    case "script":
      return guestCode(await keptText(assets, code.kind), code.program, code);
    case "durable-extension":
      return { ...guestCode(await keptText(assets, code.kind), code.program, code), limits: LONG_LIMITS };
    case "shell":
      return guestCode(
        await keptText(assets, "extension"),
        { ...SHELL, packages: { code: await keptText(assets, "shell") } },
        code,
      );
    case "helper":
      return {
        ...SANDBOXED,
        compatibilityFlags: WITH_NODE,
        mainModule: "helper.js",
        modules: { "helper.js": await keptText(assets, "helper") },
      };
    case "compiler":
    case "bundler":
    case "openapi":
      return { ...SANDBOXED, mainModule: "main.js", modules: { "main.js": await readText(assets, code.kind) } };
  }
}
