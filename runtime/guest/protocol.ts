// What crosses a sandbox's wall. The host trusts none of what comes out.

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

export interface GuestEnv {
  modules: ModuleTable;
  /** Names this sandbox to the supervisor, where there is one. */
  trace?: string;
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

/** A result as JSON text. */
export type Outcome = Reply<string> & { logs: Log[] };

export interface CallRequest {
  /** The export to call; or, with no `arguments`, to read. */
  name: string;
  arguments?: Argument[];
  input: string;
  callId: string;
  /** The capabilities and secrets that were declared. */
  members: string[];
  secrets: string[];
  budget: Budget;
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
}

export type Capability = "net" | "kv" | "state" | "tools" | "transcript";

/** A call's only way out of its sandbox. It is handed in with the call, and stops working when the call ends. */
export type Host = (capability: Capability, method: string, args: unknown) => Promise<Reply>;

export interface ExtensionApi {
  call(request: CallRequest, host: Host): Promise<Outcome>;
}

export function secretPlaceholder(name: string): string {
  return `{{secret:${name}}}`;
}

export const TRACE_PREFIX = "whittle-trace ";

/** A line for the supervisor: `name` says who an id is, `run` that it has the thread, `idle` that its call is over. */
export function traceLine(verb: "name" | "run" | "idle", detail: string): string {
  return `${TRACE_PREFIX}${verb} ${detail}`;
}

export const SCRIPT = "code.ts";

export function snippetFile(name: string): string {
  return `snippets/${name}.ts`;
}

export interface PassRequest {
  connectors: string[];
  /** All randomness comes from this, and all time from `startedAt` and the deliveries. */
  seed: Uint8Array;
  startedAt: number;
  /** For a script that is a function. */
  input?: unknown;
  budget: Budget;
}

/** A connector call. Calls are numbered from 1, in the order in which they are issued. */
export interface Issued {
  call: string;
  /** Encoded by codec.ts. */
  args: string;
  stack?: string;
  /** Issued during a `codemode.step`, so its arguments may differ in a replay. The recorded ones count. */
  inStep?: boolean;
}

/** What a script has done since the last delivery. When it sends one, it can do nothing more without another. */
export interface Report {
  issued: Issued[];
  /** `issuing`: more calls follow at once. `finished`: it wants no more deliveries. */
  state: "issuing" | "waiting" | "finished";
  /** When its next timer is due, in running time. */
  wakeAt?: number;
}

/** One thing that happens to a script: a call's outcome, or with `seq` 0, its next timer. */
export interface Delivery {
  seq: number;
  reply?: Reply<string>;
  /** The time of day, and the running time, which stands still during a pause. */
  at: number;
  elapsed: number;
}

/** Gives the next delivery, or nothing when this pass is over. */
export type Exchange = (report: Report) => Promise<Delivery | undefined>;

export interface ScriptApi {
  pass(request: PassRequest, exchange: Exchange): Promise<Outcome>;
}
