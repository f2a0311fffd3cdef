// What a model is offered, the same in MCP and in chat. Every built-in goes through the dispatcher as an agent.
import { LIMITS } from "../../../capabilities/limits.ts";
import { type Builtin, builtinDefinitions, type BuiltinInput, BUILTINS, isBuiltin } from "../../contract/builtins.ts";
import { toErrorBody, WhittleError } from "../../contract/errors.ts";
import { isUnsettled, type ModelResult } from "../../contract/model-result.ts";
import { type Output, sessionOperations } from "../../contract/operations.ts";
import type { ModelTool } from "../../contract/operations/model.ts";
import { parseInput } from "../../contract/parse.ts";
import { asAgent, type Caller, mayUse } from "../../contract/roles.ts";
import type { Approval } from "../../contract/shapes.ts";
import { ALWAYS_OFFERED } from "../agents/agents.ts";
import type { ChatTools, Place } from "../driver.ts";
import { applyEdits } from "../../extensions/drafts.ts";
import { clip, completed, deployed, executed, failed, ofAgent, ofFiber, paused } from "./results.ts";
import { isListable, modelToolOf } from "./schemas.ts";
import { sha256 } from "../../storage/ids.ts";
import { fillPage, type Page, type PageRequest, pageSize } from "../../storage/page.ts";
import { MAIN } from "../transcript/messages.ts";
import { describe } from "./describe.ts";
import type { Dispatcher } from "../../session/dispatcher.ts";
import type { Parts } from "../../session/parts.ts";

type Implementations = {
  [Name in Builtin]: (input: BuiltinInput<Name>, by: Caller, place: Place) => ModelResult | Promise<ModelResult>;
};

/** Models often send an object as a string of JSON. */
function unquoted(input: unknown): unknown {
  const parse = ([field, value]: [string, unknown]): [string, unknown] => {
    try {
      return [
        field,
        typeof value === "string" && ["input", "files", "edits", "dependencies"].includes(field)
          ? JSON.parse(value)
          : value,
      ];
    } catch {
      return [field, value];
    }
  };
  const isObject = typeof input === "object" && input !== null && !Array.isArray(input);
  return isObject
    ? Object.fromEntries(
        Object.entries(input)
          .filter(([, value]) => value !== null)
          .map(parse),
      )
    : input;
}

const isOffered = (caller: Caller, builtin: string): boolean =>
  ALWAYS_OFFERED.includes(builtin) || mayUse(caller, builtin);

/** A sub-agent's jobs have keys of their own, so it can neither find nor stop another's. */
const keyPrefix = (conversation: string): string => (conversation === MAIN ? "" : `${conversation}/`);

export class Toolbox implements ChatTools {
  constructor(
    private readonly parts: () => Parts,
    private readonly run: Dispatcher["run"],
  ) {}

  page(request: PageRequest): Page<ModelTool> {
    const { tools } = this.parts();
    const page = fillPage(tools.names(request.after).filter(isListable), pageSize(request), (name) =>
      modelToolOf(tools.describe(name)),
    );
    return request.after === undefined ? { ...page, items: [...builtinDefinitions(false), ...page.items] } : page;
  }

  listed(caller: Caller): ModelTool[] {
    const { tools } = this.parts();
    const listed: ModelTool[] = builtinDefinitions(true).filter(({ name }) => isOffered(caller, name));
    let room = LIMITS.listedToolBytes;
    for (const name of tools
      .names()
      .filter((each) => isListable(each) && mayUse(caller, each))
      .slice(0, LIMITS.listedTools)) {
      const { outputSchema: _, ...tool } = modelToolOf(tools.describe(name));
      const size = JSON.stringify(tool).length;
      if (size > room) continue;
      room -= size;
      listed.push(tool);
    }
    return listed;
  }

  names(): string[] {
    return [...Object.keys(BUILTINS), ...this.parts().tools.names()];
  }

  unwrap(name: string, input: unknown): { tool: string; input: unknown } {
    const given = isBuiltin(name) ? unquoted(input) : input;
    const inner = name === "whittle_call" ? BUILTINS.whittle_call.input.safeParse(given).data : undefined;
    return inner
      ? { tool: inner.tool.replace(/^tools\./, ""), input: inner.input ?? {} }
      : { tool: name, input: given };
  }

  async call(
    name: string,
    input: unknown,
    caller: Caller,
    place: Place = { conversation: MAIN },
  ): Promise<ModelResult> {
    const by = asAgent(caller);
    try {
      if (!isBuiltin(name)) return await this.#callTool(name, input, by);
      if (!isOffered(by, name)) throw new WhittleError("denied", `This sub-agent was not given ${name}.`);
      const implementation = this.#builtins[name] as (
        input: unknown,
        by: Caller,
        place: Place,
      ) => ModelResult | Promise<ModelResult>;
      return await implementation(parseInput(BUILTINS[name].input, unquoted(input)), by, place);
    } catch (error) {
      return failed(toErrorBody(error));
    }
  }

  outcome(id: string, viewer: Caller): ModelResult {
    try {
      return this.parts().overflow.bound(this.#outcome(id, viewer));
    } catch (error) {
      return failed(toErrorBody(error));
    }
  }

  isSettled(id: string, viewer: Caller): boolean {
    try {
      return !isUnsettled(this.#outcome(id, viewer));
    } catch {
      return true;
    }
  }

  drop(id: string, by: Caller, why: string): void {
    const { approvals, ledger } = this.parts();
    if (id.startsWith("apr_")) approvals.dropAll([id], "withdrawn", by, why);
    else if (id.startsWith("agt_")) this.parts().agents.cancel(id, by).catch(console.error);
    else ledger.cancel(id, by, why);
  }

  dropJobs(conversation: string, by: Caller, why: string): void {
    const { fibers, fiberStore } = this.parts();
    for (const id of fiberStore.openUnder(keyPrefix(conversation))) fibers.cancel(id, by, why);
  }

  approvalsOf(id: string, viewer: Caller): Approval[] {
    const { approvals } = this.parts();
    if (id.startsWith("agt_")) return this.parts().agents.view(id, viewer).approvals;
    const ids = id.startsWith("apr_") ? [id] : approvals.pendingIds("execution_id", id);
    return ids
      .map((each) => approvals.present(approvals.get(each), viewer))
      .filter(({ status }) => status === "pending");
  }

  #outcome(id: string, viewer: Caller): ModelResult {
    const { approvals, ledger, catalog, views, agents, fiberStore } = this.parts();
    if (id.startsWith("agt_")) return ofAgent(agents.view(id, viewer));
    if (id.startsWith("fib_")) {
      const fiber = fiberStore.view(fiberStore.get(id));
      return fiber.status === "paused" ? { ...executed(ledger.view(fiber.executionId!, viewer)), id } : ofFiber(fiber);
    }
    if (!id.startsWith("apr_")) return executed(ledger.view(id, viewer));
    const approval = approvals.present(approvals.get(id), viewer);
    const { executionId, status, extension = "", action, note, decidedBy } = approval;
    if (executionId) return executed(ledger.view(executionId, viewer));
    if (status === "pending") return paused([approval], id);
    const live = catalog.live(extension);
    if (status === "approved" && live && live.digest === approval.digest) return deployed(views.of(live));
    const message = `The ${action} of ${extension} was ${status}${status === "expired" ? "" : ` by ${decidedBy?.subject}`}${note ? `: ${note}` : "."}`;
    return { status: status === "approved" ? "completed" : status, message };
  }

  async #callTool(tool: string, input: unknown, by: Caller): Promise<ModelResult> {
    const answer = await this.run("tools.call", { tool, input }, by);
    return answer.status === "paused"
      ? paused([answer.approval], answer.executionId)
      : this.parts().overflow.bound(completed(answer.result, answer.logs));
  }

  #ofDeploy(answer: Output<"extensions.deploy">): ModelResult {
    return "approval" in answer
      ? paused([answer.approval], answer.approval.id)
      : deployed(answer.extension, answer.warnings);
  }

  readonly #builtins: Implementations = {
    whittle_deploy: async ({ edits, library, ...source }, by) => {
      if (library) return this.#ofDeploy(await this.run("library.install", { name: library, as: source.name }, by));
      const last = this.parts().deployer.lastSent(source.name);
      const isMending = edits?.length || (last && source.dependencies && source.source === undefined && !source.files);
      if (!isMending) return this.#ofDeploy(await this.run("extensions.deploy", source, by));
      if (!last || source.source || source.files)
        throw new WhittleError(
          "invalid_input",
          last
            ? "Send either `edits` or the whole source, not both."
            : `Nothing was sent under the name ${source.name} to edit. Send the whole source.`,
        );
      const files = applyEdits(last.files, edits ?? []);
      const dependencies = (last.dependencies ?? source.dependencies) && {
        ...last.dependencies,
        ...source.dependencies,
      };
      return this.#ofDeploy(
        await this.run("extensions.deploy", { ...source, source: undefined, files, dependencies }, by),
      );
    },
    whittle_call: ({ tool, input = {} }, by) => {
      if (isBuiltin(tool)) throw new WhittleError("invalid_input", `${tool} is a built-in. Call it by its own name.`);
      return this.#callTool(tool.replace(/^tools\./, ""), input, by);
    },
    whittle_execute: async (input, by) =>
      this.parts().overflow.bound(executed((await this.run("executions.start", input, by)).execution)),
    whittle_describe: async ({ target = "" }) =>
      this.parts().overflow.bound(completed(await describe(this.parts(), target.trim()))),
    whittle_status: async ({ id, waitSeconds = 0, offset = 0 }, by) => {
      const { audit, overflow } = this.parts();
      if (id.startsWith("res_")) return overflow.read(id, offset);
      await audit.until(
        () => this.isSettled(id, by),
        Math.min(waitSeconds, LIMITS.statusSeconds) * 1000,
        /^(approval|execution|fiber|agent|chat)\./,
      );
      return this.outcome(id, by);
    },
    whittle_schedule: async ({ key: own, cancel, ...job }, by, { conversation }) => {
      if (job.code !== undefined && !isOffered(by, "whittle_execute"))
        throw new WhittleError("denied", "This sub-agent was not given whittle_execute, so it schedules only tools.");
      const key = keyPrefix(conversation) + own;
      const known = this.parts().fiberStore.find("key", key);
      if (cancel && known) await this.run("fibers.cancel", { id: known.id }, by);
      else if (cancel || !(known ?? job.runAt ?? job.cron))
        throw new WhittleError(
          "invalid_input",
          cancel ? `There is no job with the key ${own}.` : "Say when, with `runAt` or `cron`.",
        );
      const { fiber, reused } = await this.run(
        "fibers.create",
        { idempotencyKey: key, ...job },
        { ...by, inChat: by.inChat && "later" },
      );
      const message = `${reused && !cancel ? "A job with this key exists, and was not changed. It" : "The job"} is ${fiber.status}${fiber.nextRunAt ? ` for ${fiber.nextRunAt}` : ""}. The time now is ${new Date().toISOString()}.`;
      return { status: "completed", id: fiber.id, message };
    },
    whittle_delegate: async (input, by, { conversation, key }) => {
      const task = parseInput(sessionOperations["agents.start"].input, input);
      const agent = await this.parts().agents.start(task, by, {
        parent: conversation,
        id: key && `agt_${sha256(key).slice(0, 24)}`,
      });
      return this.parts().overflow.bound(ofAgent(agent));
    },
    whittle_set_context: async (input, by) => {
      const { label, tokens, maxTokens } = (await this.run("context.set", input, by)).block;
      return {
        status: "completed",
        message: `${label} now holds ${tokens}${maxTokens ? ` of ${maxTokens}` : ""} tokens.`,
      };
    },
    whittle_search_context: ({ query, label }, _, { conversation }) => {
      const { blocks, transcript } = this.parts();
      const passages = blocks.search(query, label).map((found) => `[${found.label}] ${found.text}`);
      const said = label
        ? []
        : transcript
            .search({ query, limit: 5 }, conversation)
            .items.map(({ role, content }) => `[${role}, earlier] ${clip(content, 1500)}`);
      return completed([...passages, ...said].join("\n\n") || "Nothing matches. Try fewer or other words.");
    },
  };
}
