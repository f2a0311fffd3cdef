// What the host and the compiler's isolate say to each other.
import type { Capabilities } from "../../capabilities/schema.ts";
import type { Bundled, PackageTypes } from "../bundler/protocol.ts";
import type { Argument, ModuleTable, SecretPlaces } from "../guest/protocol.ts";
import type { JsonSchema } from "../json/schema.ts";

export const ENTRY = "index.ts";

export type Files = Record<string, string>;

export interface Diagnostic {
  file: string;
  line: number;
  column: number;
  code: string;
  message: string;
  frame: string;
  hint?: string;
}

export interface CompiledTool {
  /** The exported name. */
  name: string;
  description: string;
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
  needsApproval: boolean;
  /** Tagged `@durable`. */
  isDurable?: boolean;
  arguments: Argument[];
}

/** Runnable code. It is stored, so a change to its shape or to what it expects of the guest needs a new `format`. */
export interface Program {
  format: 1;
  /** One ES module whose default export maps each file to the function that evaluates it. */
  code: string;
  modules: ModuleTable;
  /** For each file, the line of `code` before its first, and its source map's mappings. */
  maps: { file: string; offset: number; mappings: string }[];
  /** Its dependencies, if it has any. They are stored apart. */
  packages?: Pick<Bundled, "code" | "data">;
  /** Its own files import one of Node's modules, or use `Buffer`. */
  usesNode?: boolean;
}

/** What the session allows beyond the usual, so that it is not warned of. */
export interface Allowed {
  places: SecretPlaces;
  privateHosts: readonly string[];
}

export interface ExtensionRequest {
  files: Files;
  allowed?: Allowed;
  /** The session's tools that the source mentions, each as a member of an interface, by name. */
  tools: Record<string, string>;
  /** `types` need be sent only if the compiler does not know them under `key`. */
  packages?: Pick<Bundled, "specifiers" | "overLimit" | "makesCode"> & {
    key: string;
    names: string[];
    typeBytes: number;
    types?: PackageTypes;
  };
}

export interface CompiledExtension {
  capabilities: Capabilities;
  tools: CompiledTool[];
  hasExamples: boolean;
  /** Its top level does something that could throw. */
  runsAtStart: boolean;
  program: Program;
  warnings: Diagnostic[];
}

export interface ScriptRequest {
  code: string;
  /** The TypeScript type of each connector, by name. */
  connectors: Record<string, string>;
  /** The code of the snippets that it may run, by name. They were checked when they were saved. */
  snippets: Record<string, string>;
}

export type Compiled<T> = ({ ok: true } & T) | { ok: false; diagnostics: Diagnostic[] };

export interface CompilerApi {
  /** Undefined asks for `packages.types`. */
  extension(request: ExtensionRequest): Compiled<CompiledExtension> | undefined;
  script(request: ScriptRequest): Compiled<{ program: Program }>;
}
