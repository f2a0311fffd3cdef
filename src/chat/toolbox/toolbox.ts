// Runs a model's tool calls. The built-ins are the session's own operations, done as an agent.
import { LIMITS } from "../../../capabilities/limits.ts";
import { type Builtin, type BuiltinInput, BUILTINS, isBuiltin } from "../../contract/builtins.ts";
import { clip } from "../../contract/clip.ts";
import { toErrorBody, WhittleError } from "../../contract/errors.ts";
import type { ModelResult } from "../../contract/model-result.ts";
import { type Output, type Sent, sessionOperations } from "../../contract/operations.ts";
import { parseInput } from "../../contract/parse.ts";
import { checkNotRefused } from "../../contract/refused-input.ts";
import { asAgent } from "../../contract/roles.ts";
import type { Deployer } from "../../extensions/deployer.ts";
import { applyEdits } from "../../extensions/drafts.ts";
import { dependenciesOf } from "../../extensions/source.ts";
import type { EventName, Events } from "../../kernel/events.ts";
import type { Run } from "../../kernel/run.ts";
import type { FiberStore } from "../../triggers/fibers/store.ts";
import type { Agents } from "../agents/agents.ts";
import type { ContextBlocks } from "../context-blocks.ts";
import type { Outcomes } from "../outcomes.ts";
import { MAIN } from "../transcript/messages.ts";
import type { TranscriptReader } from "../transcript/reader.ts";
import { describe, type DescribeDependencies } from "./describe.ts";
import { isOffered, unquoted } from "./offer.ts";
import type { Overflow } from "./overflow.ts";
import { completed, deployed, executed, ofAgent, failed, paused, previewed } from "./results.ts";
import { schedule } from "./schedule.ts";

/** The operations that the built-ins are made of. */
export type ToolboxOperation =
  | "tools.call"
  | "extensions.deploy"
  | "library.install"
  | "executions.start"
  | "fibers.create"
  | "fibers.cancel"
  | "context.set";

export interface ToolboxDependencies {
  /** Authorizes, validates and runs one, as a request for it would. */
  operations: { run<Name extends ToolboxOperation>(name: Name, input: Sent<Name>, run: Run): Promise<Output<Name>> };
  events: Events;
  deployer: Deployer;
  fiberStore: FiberStore;
  agents: Agents;
  blocks: ContextBlocks;
  reader: TranscriptReader;
  outcomes: Outcomes;
  overflow: Overflow;
  describing: DescribeDependencies;
}

/** Where a call stands. The id of any sub-agent that it starts is the same if a crash has it made again. */
export interface CallPlace {
  conversation: string;
  agentId?: string;
}

type Implementation<Input> = (input: Input, run: Run, place: CallPlace) => ModelResult | Promise<ModelResult>;
type Implementations = { [Name in Builtin]: Implementation<BuiltinInput<Name>> };

/** After these, what a paused result waits for may have its outcome. */
export const SETTLING: EventName[] = [
  "approvalEnded",
  "executionPaused",
  "executionEnded",
  "fiberChanged",
  "turnEnded",
  "agentCancelled",
];

export class Toolbox {
  constructor(private readonly deps: ToolboxDependencies) {}

  /** Never rejects: a failure is a result. */
  call(name: string, input: unknown, asker: Run, place: CallPlace = { conversation: MAIN }): Promise<ModelResult> {
    return asker.within({ caller: asAgent(asker.caller) }, async (run) => {
      try {
        checkNotRefused(input);
        if (!isBuiltin(name)) return await this.#callTool(name, input, run);
        if (!isOffered(run.caller, name))
          throw new WhittleError(
            "denied",
            `This ${run.caller.role === "caller" ? "token" : "sub-agent"} was not given ${name}.`,
          );
        const implementation = this.#builtins[name] as Implementation<unknown>;
        return await implementation(parseInput(BUILTINS[name].input, unquoted(input)), run, place);
      } catch (error) {
        return failed(toErrorBody(error));
      }
    });
  }

  async #callTool(tool: string, input: unknown, run: Run): Promise<ModelResult> {
    const answer = await this.deps.operations.run("tools.call", { tool, input }, run);
    if (answer.status === "completed") return this.deps.overflow.bound(completed(answer.result, answer.logs));
    return this.deps.outcomes.of(answer.executionId, run.caller);
  }

  #ofDeploy(answer: Output<"extensions.deploy">): ModelResult {
    return "approval" in answer
      ? paused([answer.approval], answer.approval.id)
      : deployed(answer.extension, answer.warnings);
  }

  readonly #builtins: Implementations = {
    whittle_deploy: async ({ edits, library, ...source }, run) => {
      if (library)
        return this.#ofDeploy(
          await this.deps.operations.run("library.install", { name: library, as: source.name }, run),
        );
      const last = this.deps.deployer.lastSent(source.name);
      const isMending = edits?.length || (last && source.dependencies && source.source === undefined && !source.files);
      if (!isMending) return this.#ofDeploy(await this.deps.operations.run("extensions.deploy", source, run));
      if (!last || source.source || source.files)
        throw new WhittleError(
          "invalid_input",
          last
            ? "Send either `edits` or the whole source, not both."
            : `Nothing was sent under the name ${source.name} to edit. Send the whole source.`,
        );
      const files = applyEdits(last.files, edits ?? []);
      // What an edit has put into package.json comes before what was sent beside the code earlier.
      const earlier = last.dependencies && { ...last.dependencies, ...dependenciesOf(files, undefined) };
      const dependencies = (earlier ?? source.dependencies) && { ...earlier, ...source.dependencies };
      return this.#ofDeploy(
        await this.deps.operations.run("extensions.deploy", { ...source, source: undefined, files, dependencies }, run),
      );
    },
    whittle_call: ({ tool, input = {} }, run) => {
      if (isBuiltin(tool)) throw new WhittleError("invalid_input", `${tool} is a built-in. Call it by its own name.`);
      return this.#callTool(tool.replace(/^tools\./, ""), input, run);
    },
    whittle_execute: async (input, run) => {
      const answer = await this.deps.operations.run("executions.start", input, run);
      return this.deps.overflow.bound("preview" in answer ? previewed(answer.preview) : executed(answer.execution));
    },
    whittle_describe: async ({ target = "" }, { caller }) =>
      this.deps.overflow.bound(completed(await describe(this.deps.describing, target.trim(), caller))),
    whittle_status: async ({ id, waitSeconds = 0, offset = 0 }, run) => {
      const { events, outcomes, overflow } = this.deps;
      if (id.startsWith("res_")) return overflow.read(id, offset);
      const waitMs = Math.min(waitSeconds, LIMITS.statusSeconds) * 1000;
      await events.until(SETTLING, waitMs, () => outcomes.isSettled(id, run.caller), run.signal);
      return outcomes.of(id, run.caller);
    },
    whittle_schedule: async (input, run, { conversation }) =>
      this.deps.overflow.bound(await schedule(this.deps, input, run, conversation)),
    whittle_delegate: async (input, run, { conversation, agentId }) => {
      const task = parseInput(sessionOperations["agents.start"].input, input);
      const agent = await this.deps.agents.start(task, run, { parent: conversation, id: agentId });
      return this.deps.overflow.bound(ofAgent(agent));
    },
    whittle_set_context: async (input, run) => {
      const { label, tokens, maxTokens } = (await this.deps.operations.run("context.set", input, run)).block;
      return {
        status: "completed",
        message: `${label} now holds ${tokens}${maxTokens ? ` of ${maxTokens}` : ""} tokens.`,
      };
    },
    whittle_search_context: ({ query, label }, _, { conversation }) => {
      const { blocks, reader } = this.deps;
      const passages = blocks.search(query, label).map((found) => `[${found.label}] ${found.text}`);
      const said = label
        ? []
        : reader
            .search({ query, limit: 5 }, conversation)
            .items.map(({ role, content }) => `[${role}, earlier] ${clip(content, 1500)}`);
      return completed([...passages, ...said].join("\n\n") || "Nothing matches. Try fewer or other words.");
    },
  };
}
