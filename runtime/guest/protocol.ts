// What crosses a sandbox's wall. The host trusts none of what comes out.

/** Where one of a tool's arguments comes from. */
export type Argument =
  | { from: "context" }
  | { from: "input"; optional: boolean }
  | { from: "property" | "rest"; name: string }
  | { from: "properties"; names: string[]; optional: boolean };

/** For each file: what its imports name, whether it awaits at the top level, and its content if it is JSON. */
export type ModuleTable = Record<string, { imports: Record<string, string>; awaits?: boolean; json?: string }>;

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
  secrets: string[];
  budget: Budget;
  /** Calls with the same value share module state. Examples use their own, so that they leave nothing behind. */
  instance: string;
}

export interface FetchRequest {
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

export type Capability = "net" | "kv" | "state" | "tools";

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
