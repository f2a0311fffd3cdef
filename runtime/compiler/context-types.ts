// The module "whittle", as one extension sees it: `Context` has only what that extension declared.
import type { Capabilities } from "../../capabilities/schema.ts";
import { matchesWildcard } from "../../capabilities/wildcard.ts";

const CALLER = "/** Whose token set this off. */ readonly caller: { readonly role: string; readonly subject: string };";
const SLEEP = "/** In a durable tool: wait for up to 30 days. */ sleep(ms: number): Promise<void>;";

const hmac = (names: string): string =>
  `/** The hex digest of \`data\` under a secret of the type hmac. */ hmac(name: ${names}, data: string | Uint8Array | ArrayBuffer): Promise<string>;`;

const SHARED = `
  export interface Capabilities {
    net?: readonly string[];
    secrets?: readonly string[];
    kv?: boolean;
    state?: { read?: readonly string[]; write?: readonly string[] };
    tools?: readonly string[];
    hooks?: readonly string[];
    context?: boolean;
    transcript?: boolean;
  }
  export interface Message { id: string; role: "user" | "assistant" | "system"; content: string; createdAt: string }
  export interface Transcript { recent(limit?: number): Promise<Message[]>; search(query: string): Promise<Message[]> }
  export interface TurnEvent { message: string }
  export interface ToolCallEvent { tool: string; input: any }
  export interface ToolResultEvent extends ToolCallEvent { status: string; result?: any; message?: string }
  export interface StepEvent { step: number; text: string; tools: string[] }
  type Awaitable<T> = T | Promise<T>;
  export interface Hooks {
    beforeTurn: (event: TurnEvent, ctx: Context) => Awaitable<string | void>;
    beforeToolCall: (event: ToolCallEvent, ctx: Context) => Awaitable<{ block?: string } | void>;
    afterToolCall: (event: ToolResultEvent, ctx: Context) => unknown;
    afterStep: (event: StepEvent, ctx: Context) => unknown;
    contextBlocks: (ctx: Context) => Awaitable<Record<string, string>>;
  }
  export interface ExampleRequest { url: string; method?: string; status?: number; headers?: Record<string, string | number>; json?: unknown; text?: string }
  export interface Example { tool: string; input?: object; output?: unknown; throws?: string; requests?: readonly ExampleRequest[] }
  export interface Kv {
    get<T = unknown>(key: string): Promise<T | undefined>;
    put(key: string, value: unknown): Promise<void>;
    delete(key: string): Promise<void>;
    list(prefix?: string): Promise<string[]>;
    entries<T = unknown>(prefix?: string): Promise<[string, T][]>;
    update<T>(key: string, change: (old: T | undefined) => T): Promise<T>;
  }
  export type State = WhittleState.State;`;

/** `tools` holds the declarations of the session's tools, by name. */
export function contextTypes(capabilities: Capabilities, tools: Record<string, string>): string {
  const { kv, secrets, state, transcript, tools: patterns } = capabilities;
  const known = Object.entries(tools).filter(([name]) => patterns?.some((pattern) => matchesWildcard(pattern, name)));
  // A tool that is named but not deployed yet has no types to check against.
  const awaited = new Set(patterns?.filter((name) => !name.includes("*") && !Object.hasOwn(tools, name)));
  return `declare module "whittle" {${SHARED}
  export interface Secrets { ${[...new Set(secrets)].map((name) => `readonly ${name}: string;`).join(" ")} }
  export interface Tools {
    ${known.map(([, declaration]) => declaration).join("\n")}
    ${[...awaited].map((name) => `${JSON.stringify(name)}(input?: any): Promise<any>;`).join("\n")}
  }
  export interface Context {
    readonly callId: string;
    ${CALLER}
    ${SLEEP}
    ${kv ? "readonly kv: Kv;" : ""}
    ${secrets ? `readonly secrets: Secrets; ${hmac("keyof Secrets | (string & {})")}` : ""}
    ${state ? "readonly state: State;" : ""}
    ${transcript ? "readonly transcript: Transcript;" : ""}
    ${patterns ? "readonly tools: Tools;" : ""}
  }
}`;
}

/** The same for an editor, which works `Context` out from a type: `declared` is that of the extension's `capabilities`. */
export function openContextTypes(declared: string): string {
  return `${SHARED}
  type Given<Declared, Name, Type> = Declared extends { [Key in Name & string]: {} } ? { readonly [Key in Name & string]: Type } : {};
  type Names<Declared> = Declared extends { secrets: readonly (infer Name extends string)[] } ? Name : never;
  export type Tools = Record<string, (input?: any) => Promise<any>>;
  export type Context<Declared = ${declared}> = { readonly callId: string; ${CALLER} ${SLEEP} } & Given<Declared, "kv", Kv> & Given<Declared, "state", State> &
    Given<Declared, "transcript", Transcript> & Given<Declared, "tools", Tools> & Given<Declared, "secrets", Readonly<Record<Names<Declared>, string>>> &
    (Declared extends { secrets: {} } ? { ${hmac("string")} } : {});`;
}
