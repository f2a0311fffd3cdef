// What crosses a sandbox's wall. The host trusts none of what comes out.
//
// The host starts a run with `GuestApi.run`, and hands it one function, `exchange`, which is its only way out. The guest
// reports the effects that it has issued, and each report is answered with one delivery. A warm run (warm.ts) reports
// each effect by itself, and gets that effect's outcome. A durable run (durable.ts) reports all that it has issued once it
// can do nothing more, and gets whatever the journal has next.

/** Where one of a tool's arguments comes from. */
export type Argument =
  | { from: "context" }
  | { from: "input"; optional: boolean }
  | { from: "property" | "rest"; name: string }
  | { from: "properties"; names: string[]; optional: boolean };

/** For each file: what its imports name, whether it awaits at the top level, and its content if it is JSON. */
export type ModuleTable = Record<string, { imports: Record<string, string>; awaits?: boolean; json?: string }>;

/** In a `ModuleTable`, what an import of an npm package names. No file can have this name. */
export const PACKAGE = "npm:";

/** The globals that a bundle of packages is handed Node's own form of. */
export const TIMER_NAMES = ["setTimeout", "setInterval", "clearTimeout", "clearInterval"];

/** Packages take themselves to be here, among the sandbox's modules. That is where `node:fs` finds their data files. */
export const PACKAGE_FOLDER = "node_modules";

/** One file of a bundle of packages. Bundles are stored, so what this means must not change. */
export interface PackageFile {
  json?: string;
  /** Why it cannot run. */
  failure?: string;
  /** An ES module's import declarations, in order. */
  declared?: string[];
  /** The path that each specifier names. */
  import?: Record<string, string>;
  require?: Record<string, string>;
  /** Its name or its package.json says that it is an ES module. */
  isModule?: boolean;
  awaits?: boolean;
  run?: (...parameters: unknown[]) => unknown;
}

/** `entries` has the path for each of the extension's imports. */
export interface PackageBundle {
  entries: Record<string, string>;
  files: (meter: object, timers: object) => Record<string, PackageFile>;
}

/** The shell's bundle, and those that the first release stored. It sets `module.exports` to a loader for each import. */
export type SingleFileBundle = (module: { exports: object }, require: (name: string) => unknown, meter: object) => void;

export interface GuestEnv {
  modules: ModuleTable;
  /** For a platform whose clock may stand still while code runs. */
  weighsBuiltins: boolean;
}

export interface Budget {
  cpuMs: number;
  wallMs: number;
}

export interface Log {
  level: string;
  message: string;
}

export interface GuestError {
  /** Set when the error came from the host, or from a limit. */
  code?: string;
  message: string;
  stack?: string;
}

export type Reply<T = unknown> = { ok: true; value: T } | { ok: false; error: GuestError };

/** A result as JSON text, and the CPU time that the meter counted for it. */
export type Outcome = Reply<string> & { logs: Log[]; cpuMs: number };

/** What an extension's sandbox is to run. */
export interface ExportEntry {
  /** The export to call; or, with no `arguments`, to read. */
  name: string;
  arguments?: Argument[];
  input: string;
  callId: string;
  caller: { role: string; subject: string };
  /** The capabilities and secrets that were declared. */
  members: string[];
  secrets: string[];
  places?: SecretPlaces;
  /** Calls with the same value share module state. Examples use their own, so that they leave nothing behind. */
  instance: string;
}

export interface FetchRequest {
  /** By which the guest can abort it. */
  id: number;
  url: string;
  method: string;
  headers: [string, string][];
  body: ArrayBuffer | null;
  redirect: string;
}

export interface FetchReply {
  status: number;
  statusText: string;
  headers: [string, string][];
  url: string;
  redirected: boolean;
  body: ReadableStream<Uint8Array> | null;
  /** In a preview, for a request that was not sent. */
  isStandIn?: boolean;
}

/** A body as a journal keeps it, and a person is shown it: text where it is that. */
export type WholeBody = string | Uint8Array | null;

/** A durable run's request. `id` is its number among the run's effects. */
export interface WholeRequest extends Omit<FetchRequest, "headers" | "body"> {
  headers: Record<string, string>;
  body: WholeBody;
}

export interface WholeReply extends Omit<FetchReply, "body"> {
  body: WholeBody;
  /** For a redirect: the guest issues its next hop as an effect of its own, which can pause like any other. */
  next?: Pick<WholeRequest, "url" | "method" | "headers" | "body">;
}

/** By a secret's name: "header", "query", "path" and "body", and "key" for one that an SDK may sign with. */
export type SecretPlaces = Record<string, readonly string[]>;

export function secretPlaceholder(name: string): string {
  return `{{secret:${name}}}`;
}

/** Lines for the supervisor, each followed by a call's trace: it has the thread, and it is over. */
export const RUNNING = "whittle-running ";
export const IDLE = "whittle-idle ";

export const SCRIPT = "code.ts";

export function snippetFile(name: string): string {
  return `snippets/${name}.ts`;
}

/** What a script's sandbox is to run. */
export interface ScriptEntry {
  connectors: string[];
  /** Those of them whose method `m` is `tools.{name}_{m}`. */
  aliases: string[];
  /** For a script that is a function. */
  input?: unknown;
}

/** In a durable run all randomness comes from `seed`, and all time from `startedAt` and the deliveries. */
export interface ReplayStart {
  seed: Uint8Array;
  startedAt: number;
  /** What earlier passes drew from sources that no seed can fix, in order. */
  drawn: string[];
}

export interface RunRequest<Entry> {
  entry: Entry;
  budget: Budget;
  /** Makes the run durable. */
  replay?: ReplayStart;
}

/** An effect as a guest issues it. A durable run's are numbered from 1, in the order in which they are issued. */
export interface Issued {
  /** Its family, and its method if it has one: "fetch", "state.readFile", "tools.mail_send". */
  call: string;
  /** Text, encoded by codec.ts. In a warm run only the calls that `isAlwaysText` names are, and the rest cross as they are. */
  args: unknown;
  stack?: string;
  /** Issued during a `codemode.step`, so its arguments may differ in a replay. The recorded ones count. */
  inStep?: boolean;
  /** What the code has drawn since the effect before. */
  drawn?: string[];
  /** The number of an earlier effect that the code no longer wants. */
  abandons?: number;
}

export interface Report {
  issued: Issued[];
  /** `issuing`: more effects follow at once. `finished`: it wants no more deliveries. */
  state: "issuing" | "waiting" | "finished";
  /** When a durable run's next timer is due, in running time. */
  wakeAt?: number;
}

/** A delivery's place in a durable run. */
export interface Place {
  /** The effect whose outcome it is, or 0 for the run's next timer. */
  seq: number;
  /** The time of day, and the running time, which stands still during a pause. */
  at: number;
  elapsed: number;
}

export interface Delivery {
  reply?: Reply;
  place?: Place;
}

/** Gives nothing once a durable run is to stop. It no longer works when its run has ended. */
export type Exchange = (report: Report) => Promise<Delivery | undefined>;

export interface GuestApi<Entry> {
  run(request: RunRequest<Entry>, exchange: Exchange, trace?: string): Promise<Outcome>;
}

/** How a warning about a misplaced secret begins. A deploy looks for it in the logs of the examples. */
export const ONLY_IN_HEADERS = "A secret is filled in only in headers, and where the admin set it to go with `in`";
