import { CodemodeConnector, type ConnectorTool, type ConnectorTools, sanitizeToolName } from "@cloudflare/codemode";
import { isFailure, isUnsettled, type ModelResult, modelText } from "../contract/model-result.ts";
import type { Client, Tool } from "./index.ts";

type Host = ConstructorParameters<typeof CodemodeConnector>[0];

export interface WhittleConnectorOptions {
  /** With an `agent` token. */
  client: Client;
  /** Its name in a script. By default, `whittle`. */
  name?: string;
  /** How long a call waits for a person, or for a long tool. By default 30, which is half of an executor's usual time. */
  waitSeconds?: number;
}

/**
 * A session's tools and built-ins, for `@cloudflare/codemode`. It runs in a Worker.
 *
 *     createCodemodeRuntime({ ctx, executor, connectors: [new WhittleConnector(ctx, env, { client })] });
 */
export class WhittleConnector<Env = unknown> extends CodemodeConnector<Env> {
  readonly #options: Required<WhittleConnectorOptions>;

  constructor(ctx: Host, env: Env, { client, name = "whittle", waitSeconds = 30 }: WhittleConnectorOptions) {
    super(ctx, env);
    this.#options = { client, name, waitSeconds };
  }

  override name(): string {
    return this.#options.name;
  }

  protected override instructions(): string {
    const name = this.name();
    return `Tools that run in Whittle. Write a new one with ${name}.whittle_deploy, and call it at once as ${name}.{name}_{function}. ${name}.whittle_describe({}) gives the guide.`;
  }

  protected override async tools(): Promise<ConnectorTools> {
    const { client } = this.#options;
    const { role } = await client.me();
    if (role !== "agent")
      throw new Error(
        `A model's calls are made with this credential, whose role is ${role}. Use a token from \`whittle token create agent\`.`,
      );
    const tools = new Map<string, ConnectorTool>();
    // The built-ins come first.
    for await (const { name, description, inputSchema } of client.all("model.tools")) {
      if (!name.startsWith("whittle_")) break;
      tools.set(name, { description, inputSchema, execute: (input) => this.#callBuiltin(name, input) });
    }
    const listed: Tool[] = [];
    for await (const tool of client.all("tools.list")) listed.push(tool);
    const names = new Set(listed.map(({ name }) => name));
    for (const { name, description, inputSchema, outputSchema } of listed) {
      // Codemode's types spell a name so.
      const spelled = sanitizeToolName(name);
      const key = names.has(spelled) || tools.has(spelled) ? name : spelled;
      tools.set(key, { description, inputSchema, outputSchema, execute: (input) => this.#call(name, input) });
    }
    return Object.fromEntries(tools);
  }

  /** Codemode reads the list once, and a tool may have been written since. */
  override async executeTool(method: string, input: unknown, context?: { executionId: string }): Promise<unknown> {
    if (Object.hasOwn(await this.resolvedTools(), method)) return super.executeTool(method, input, context);
    return this.#call(method, input);
  }

  /** Gives the outcome that a model would get, once there is one. Only whittle_status may answer that there is none yet. */
  async #callBuiltin(tool: string, input: unknown): Promise<ModelResult> {
    const result = await this.#options.client.model.call({ tool, input });
    if (isFailure(result)) throw new Error(modelText(result));
    return isUnsettled(result) && tool !== "whittle_status" ? this.#outcomeOf(tool, result.id!) : result;
  }

  /** Gives the tool's own result, whole. */
  async #call(tool: string, input: unknown): Promise<unknown> {
    const { client } = this.#options;
    const answer = await client.tools.call({ tool, input });
    if (answer.status === "completed") return answer.result;
    await this.#outcomeOf(tool, answer.executionId);
    return (await client.executions.get({ id: answer.executionId })).execution.result;
  }

  /** Throws if the wait ends first. A script would take anything else for the call's result, and go on. */
  async #outcomeOf(tool: string, id: string): Promise<ModelResult> {
    const { name, waitSeconds } = this.#options;
    const standing = await this.#callBuiltin("whittle_status", { id, waitSeconds });
    if (!isUnsettled(standing)) return standing;
    const why = typeof standing.url === "string" ? `waits for a person, who decides at ${standing.url}` : "is running";
    throw new Error(
      `${tool} ${why}. It goes on by itself, so do not call it again. ${name}.whittle_status({ id: "${id}", waitSeconds: 30 }) gives its outcome.`,
    );
  }
}
