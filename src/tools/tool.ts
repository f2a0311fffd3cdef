// A tool of the session, from whichever source.
import type { CodemodeConnector } from "@cloudflare/codemode";
import type { Tool } from "ai";
import { permissionsOf } from "../../capabilities/compare.ts";
import type { JsonSchema } from "../../runtime/json/schema.ts";
import type { Callable } from "../../runtime/json/typescript.ts";
import type { ApiOperation, Placement } from "../../runtime/openapi/protocol.ts";
import type { Caller } from "../contract/roles.ts";
import { type BuiltTool, type Live, subjectOfTool } from "../extensions/catalog.ts";
import type { PolicySubject } from "../kernel/effect.ts";
import type { Definition } from "./mcp/definitions.ts";
import type { McpLink } from "./mcp/link.ts";

export interface ExtensionTool {
  kind: "extension";
  spec: BuiltTool;
  live: Live;
}

export interface McpTool {
  kind: "mcp";
  spec: Definition;
  server: string;
}

export interface EmbeddedTool {
  kind: "embedded";
  spec: Callable;
  definition: Tool;
}

/** One of the conductor's: an operation of the contract. */
export interface OperationTool {
  kind: "operation";
  spec: Callable;
  /** For a change. `input` is what to run it with, so that it is made only to the state that the diff is against. */
  propose?(input: unknown, asker: Caller): Promise<{ diff: string; digest: string; input: unknown }>;
  run(input: unknown, asker: Caller): Promise<unknown>;
}

export interface ConnectorTool {
  kind: "connector";
  spec: Callable;
  /** What an input must fit. Codemode checks none, so this refuses only what is plainly wrong. */
  checkedSchema(): JsonSchema;
  requiresApproval: boolean;
  connector: CodemodeConnector;
  method: string;
}

export interface ApiTool {
  kind: "api";
  spec: Callable;
  /** What an input must fit before it is sent. */
  checkedSchema: JsonSchema;
  operation: ApiOperation;
  api: ApiTarget;
  /** Of the operation, and of where it is sent with which secret. */
  digest: string;
}

export interface ApiTarget {
  name: string;
  baseUrl: string;
  /** The admin gave `baseUrl`, so it stands for the servers of single operations too. */
  isBaseGiven: boolean;
  secret?: string;
  /** Where `secret` fits best, if an operation offers a choice. */
  prefers?: Placement["in"];
  /** Sent with every request. They may hold placeholders. */
  headers: Record<string, string>;
}

export type SessionTool = ExtensionTool | McpTool | ApiTool | EmbeddedTool | ConnectorTool | OperationTool;

/** What the driver of `tools.*` needs to know of them. */
export interface ToolSource {
  /** Throws `not_found`. */
  get(name: string): SessionTool;
  ownerOf(name: string): string | undefined;
  /** For a tool of an API, as that is now. */
  digestOf(name: string): string | undefined;
  /** Reads an outside server's list again, if a call of this tool must not rest on the stored one. */
  refresh(name: string): Promise<void>;
  linkTo(server: string): McpLink;
  /** Tells the embedded connectors that an execution has ended. */
  tellConnectors(executionId: string, status: string): Promise<void>;
}

export function subjectOfApiTool(name: string, method: string, digest: string): PolicySubject {
  const call = `tools.${name}`;
  return { call, rules: [call], digest, asksByDefault: method !== "GET" && method !== "HEAD" };
}

export function subjectOf(tool: SessionTool): PolicySubject {
  if (tool.kind === "extension") return subjectOfTool(tool.live, tool.spec);
  const call = `tools.${tool.spec.name}`;
  if (tool.kind === "mcp") return { call, rules: [call], digest: tool.spec.digest, asksByDefault: true };
  if (tool.kind === "api") return subjectOfApiTool(tool.spec.name, tool.operation.method, tool.digest);
  if (tool.kind === "operation") return { call, rules: [call], tagged: !!tool.propose };
  const tagged = tool.kind === "connector" ? tool.requiresApproval : !!tool.definition.needsApproval;
  return { call, rules: [call], tagged };
}

/** Whether its grant gives it no way to change anything. Of other kinds of tool that cannot be known. */
export function isReadOnly(tool: SessionTool): boolean {
  if (tool.kind !== "extension") return false;
  return permissionsOf(tool.live.capabilities).every(
    ({ kind }) => !["net", "kv", "state.write", "tools"].includes(kind),
  );
}

export function shellSubject(readOnly: boolean): PolicySubject {
  return {
    call: "shell.run",
    rules: ["shell.run"],
    // A command cannot pause, so ask before it starts. Denials are checked at each read and write.
    laterRules: readOnly ? ["state.read"] : ["state.read", "state.write"],
    // So that what is remembered for a command that only reads does not hold for one that writes.
    digest: readOnly ? "read-only" : undefined,
  };
}
