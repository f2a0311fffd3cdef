// `tools.*`: every tool of the session. All routes to a tool come through `prepare`, so they share its checks.
import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { didYouMean } from "../../runtime/json/nearest.ts";
import { type Callable, propertyName, signatureOf } from "../../runtime/json/typescript.ts";
import { Validator } from "../../runtime/json/validate.ts";
import type { Checked } from "../../runtime/sandbox/outcome.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Actor, Caller } from "../contract/roles.ts";
import type { Tool } from "../contract/shapes.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { CallScope, Connector, Method, PreparedCall } from "../kernel/effect.ts";
import type { Catalog } from "../extensions/catalog.ts";
import { gatedTool } from "../extensions/views.ts";
import type { Gate, Gated } from "../kernel/policy.ts";
import type { Database } from "../storage/database.ts";
import { fillPage, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import type { ExtensionRunner, Invocation } from "../drivers/tools/extension.ts";
import type { McpServers } from "./mcp/servers.ts";

/** A tool, from whichever source, ready to take an input. */
export interface Resolved {
  spec: Callable;
  gated: Gated;
  version?: number;
  /** Called before the host runs the tool's schema, whose patterns are its author's. */
  beforeValidation?(): void;
  /** For a tool whose need of approval depends on its input. */
  isTagged?(input: unknown): Promise<boolean>;
  invoke(input: string, scope: CallScope, beforeStart: () => void): Promise<Checked>;
}

export interface ToolsParts {
  db: Database;
  audit: AuditLog;
  gate: Gate;
  catalog: Catalog;
  runner: ExtensionRunner;
  mcp: McpServers;
  /** Throws if a hook blocks the call. */
  beforeCall: (tool: string, input: unknown, caller: Caller) => Promise<void>;
  /** The tools of a developer who embeds Whittle. */
  embedded: ReadonlyMap<string, Resolved>;
}

const validators = new WeakMap<Callable, Validator>();

function validatorOf(spec: Callable): Validator {
  const validator = validators.get(spec) ?? new Validator(spec.inputSchema);
  validators.set(spec, validator);
  return validator;
}

export class ToolsConnector implements Connector {
  readonly name = "tools";

  constructor(private readonly parts: ToolsParts) {}

  names(after = ""): string[] {
    const embedded = [...this.parts.embedded.keys()].filter((name) => name > after).concat(this.parts.mcp.names(after));
    const names = this.parts.catalog.toolNames(after);
    return embedded.length > 0 ? [...new Set([...embedded, ...names])].sort() : names;
  }

  describe(name: string): Tool {
    const { spec, gated } = this.#resolve(name);
    const { description, inputSchema, outputSchema } = spec;
    return {
      name,
      description,
      inputSchema,
      outputSchema,
      needsApproval: this.parts.gate.verdict(gated).action === "ask",
    };
  }

  list(request: PageRequest): Page<Tool> {
    return fillPage(this.names(request.after), pageSize(request), (name) => this.describe(name));
  }

  methods(): Method[] {
    return this.names().map((name) => {
      const tool = this.describe(name);
      return {
        name,
        description: tool.description,
        needsApproval: tool.needsApproval,
        signature: signatureOf(tool, true),
      };
    });
  }

  /** Only the tools that `text` mentions get their types, so a compile costs no more in a large session. */
  declarations(text: string): Record<string, string> {
    if (!text.includes("tools")) return {};
    const words = new Set(text.match(/[\p{ID_Continue}$]+/gu));
    const declare = (name: string): string =>
      words.has(name) ? signatureOf(this.#resolve(name).spec) : `${propertyName(name)}(input?: any): Promise<any>;`;
    return Object.fromEntries(this.names().map((name) => [name, declare(name)]));
  }

  typeFor(code: string): string {
    return `{ ${Object.values(this.declarations(code)).join("\n")} }`;
  }

  async prepare(name: string, input: unknown): Promise<PreparedCall> {
    if (!this.parts.catalog.ownerOf(name)) await this.parts.mcp.refreshFor(name);
    const tool = this.#resolve(name);
    const json = JSON.stringify(input);
    if (Buffer.byteLength(json) > LIMITS.valueBytes) {
      throw new WhittleError(
        "too_large",
        `A tool's input is at most ${formatBytes(LIMITS.valueBytes)}. Put large data in the workspace.`,
      );
    }
    tool.beforeValidation?.();
    const problem = validatorOf(tool.spec).check(input, "input");
    if (problem) throw new WhittleError("invalid_input", problem.message, { path: problem.path });
    const gated = tool.isTagged ? { ...tool.gated, tagged: await tool.isTagged(input) } : tool.gated;
    return { ...gated, args: input, run: (scope) => this.#run({ ...tool, gated }, input, json, scope) };
  }

  /** `prepare`, for a call that has no execution to keep its refusal. */
  async prepareAudited(name: string, input: unknown, by: Actor): Promise<PreparedCall> {
    try {
      return await this.prepare(name, input);
    } catch (error) {
      if (error instanceof WhittleError) {
        const data = {
          tool: name.slice(0, 100).toWellFormed(),
          extension: this.parts.catalog.ownerOf(name),
          code: error.code,
        };
        this.parts.audit.append("tool.refused", by, data, { message: error.message });
      }
      throw error;
    }
  }

  /** Runs one of an extension's functions, which may call other tools in its turn. */
  invoke(invocation: Omit<Invocation, "callTool">): Promise<Checked> {
    const { caller, executionId, depth, onChanges } = invocation.scope;
    return this.parts.runner.invoke({
      ...invocation,
      callTool: async (inner, args, callId) => {
        if (depth >= LIMITS.callDepth)
          throw new WhittleError("limit_exceeded", `Tools call each other at most ${LIMITS.callDepth} deep.`);
        const prepared = await this.prepareAudited(inner, args, caller);
        return (await prepared.run({ caller, executionId, callId, onChanges, depth: depth + 1 })).value;
      },
    });
  }

  #resolve(name: string): Resolved {
    const { embedded, catalog, runner } = this.parts;
    const owner = catalog.ownerOf(name);
    const outside = embedded.get(name) ?? (owner ? undefined : this.parts.mcp.resolve(name));
    if (outside) return outside;
    const live = catalog.live(owner ?? "");
    const tool = live?.tools.find((each) => each.name === name);
    if (!live || !tool)
      throw new WhittleError(
        "not_found",
        `There is no tool ${JSON.stringify(name.slice(0, 100))}.${this.#suggest(name)}`,
      );
    const checkNotSuspended = (): void => {
      if (live.suspended)
        throw new WhittleError(
          "suspended",
          `${live.extension} is suspended. ${live.suspended} Mend it and deploy it again.`,
        );
    };
    return {
      spec: tool,
      gated: gatedTool(live, tool),
      version: live.version,
      beforeValidation: () => {
        checkNotSuspended();
        if (validatorOf(tool).runsPatterns) runner.guestOf(live).trace.run();
      },
      invoke: (input, scope, beforeStart) => this.invoke({ live, tool, input, scope, beforeStart }),
    };
  }

  #suggest(name: string): string {
    const names = this.names();
    const meant = names.find((each) => each.endsWith(`_${name}`));
    const suggestion = meant ? ` Did you mean "${meant}"?` : didYouMean(name, names);
    return (
      suggestion ||
      (names.length === 0
        ? " None is deployed yet."
        : ` The tools are: ${names.slice(0, 20).join(", ")}${names.length > 20 ? ", ..." : "."}`)
    );
  }

  async #run(tool: Resolved, input: unknown, json: string, scope: CallScope): ReturnType<PreparedCall["run"]> {
    const { db, audit, gate, catalog } = this.parts;
    const { caller, callId, executionId, approved } = scope;
    const { extension, digest } = tool.gated;
    // The chat has asked the hooks about the model's own call. These are the calls that its code and its jobs make.
    if (caller.inChat === "later" || (caller.inChat && scope.depth > 0))
      await this.parts.beforeCall(tool.spec.name, input, caller);
    let started = 0;
    const outcome = await tool.invoke(json, scope, () => {
      gate.enforce(tool.gated, caller, approved);
      if (extension && !catalog.live(extension))
        throw new WhittleError("not_found", `${extension} was deleted before this call could start.`);
      started = Date.now();
    });
    const { logs } = outcome;
    const data = {
      tool: tool.spec.name,
      extension,
      version: tool.version,
      digest,
      callId,
      executionId,
      durationMs: Date.now() - started,
    };
    if (outcome.ok) {
      db.transaction(() => {
        audit.append("tool.invoked", caller, { ...data, status: "completed" }, { input, result: outcome.value });
        scope.onDone?.(outcome.value, logs);
      });
      return { value: outcome.value, logs };
    }
    const { code: cause, message, stack } = outcome.error;
    const isOwnCode = cause === "limit_exceeded" || (cause === "outcome_unknown" && !extension);
    const code = outcome.isFault ? "unavailable" : isOwnCode ? cause : "tool_failed";
    audit.append("tool.invoked", caller, { ...data, status: "failed", code }, { input, error: message });
    throw new WhittleError(code, message, { stack: stack ?? message, logs, ...(cause && cause !== code && { cause }) });
  }
}
