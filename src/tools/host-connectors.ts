// The `CodemodeConnector`s of a developer who embeds Whittle. The method `m` of the connector `c` is the tool `c_m`.
import type { CodemodeConnector, ExecutionEndStatus } from "@cloudflare/codemode";
import { LIMITS } from "../../capabilities/limits.ts";
import { liberalSchema } from "../../runtime/json/liberal.ts";
import { WhittleError } from "../contract/errors.ts";
import type { ConnectorTool } from "./tool.ts";
import { within } from "../storage/deadline.ts";

type Description = Awaited<ReturnType<CodemodeConnector["describe"]>>;
type Make = () => CodemodeConnector[] | Promise<CodemodeConnector[]>;

const RETRY_MS = 5000;

/** Codemode's word for each way in which an execution ends. */
const ENDINGS: Record<string, ExecutionEndStatus> = {
  completed: "completed",
  failed: "error",
  rolled_back: "rolled_back",
};

function checkNames(connectors: CodemodeConnector[]): void {
  const names = connectors.map((connector) => connector.name());
  const bad = names.find(
    (name, index) => !/^(?!whittle(_|$))[A-Za-z_$][\w$]*$/.test(name) || names.indexOf(name) < index,
  );
  if (bad !== undefined)
    throw new WhittleError(
      "not_configured",
      `The connector "${bad}" needs a name of its own, of letters, digits, _ and $, that does not start with a digit or with whittle.`,
    );
}

export class HostConnectors {
  readonly #described = new Map<string, { connector: CodemodeConnector; description: Description }>();
  /** Why each of the others has no tools yet. What it fronts may be down, and the session must work without it. */
  readonly #failures = new Map<string, string>();
  /** By the name of its tool. */
  readonly #methods = new Map<string, { connector: string; method: string }>();
  /** Made at first use, since a connector may have thousands. */
  readonly #tools = new Map<string, ConnectorTool>();
  #loading: Promise<void> | undefined;
  #triedAt = 0;

  constructor(private readonly make: Make) {}

  get names(): string[] {
    return [...this.#described.keys(), ...this.#failures.keys()].sort();
  }

  get toolNames(): string[] {
    return [...this.#methods.keys()];
  }

  /** Undefined while it cannot be described. */
  descriptionOf(connector: string): Description | undefined {
    return this.#described.get(connector)?.description;
  }

  /** Whether a tool of this name is a connector's, or may turn out to be. */
  has(tool: string): boolean {
    return this.#methods.has(tool) || this.#failedOwnerOf(tool) !== undefined;
  }

  find(name: string): ConnectorTool | undefined {
    const found = this.#methods.get(name);
    if (!found || this.#tools.has(name)) return this.#tools.get(name);
    const { method } = found;
    const { connector, description } = this.#described.get(found.connector)!;
    const { description: text = "", inputSchema, outputSchema } = description.descriptors[method]!;
    const tool: ConnectorTool = {
      kind: "connector",
      spec: {
        name,
        description: text,
        inputSchema: liberalSchema(inputSchema, "input"),
        outputSchema: outputSchema && liberalSchema(outputSchema, "output"),
      },
      checkedSchema: () => liberalSchema(inputSchema, "check"),
      requiresApproval: !!description.annotations?.[method]?.requiresApproval,
      connector,
      method,
    };
    this.#tools.set(name, tool);
    return tool;
  }

  /** Throws if the tool would be that of a connector which could not be described. */
  checkAvailable(tool: string): void {
    const owner = this.#failedOwnerOf(tool);
    if (owner === undefined) return;
    throw new WhittleError(
      "unavailable",
      `The connector ${owner} could not list its tools, so nothing was done. The server's log says why. Try again later.`,
    );
  }

  /** Describes those that are not described yet. A connector keeps its first answer, so each try makes new ones. */
  async load(): Promise<void> {
    const connectors = await this.make();
    checkNames(connectors);
    const missing = connectors.filter((connector) => !this.#described.has(connector.name()));
    const answers = await Promise.allSettled(
      missing.map((each) =>
        within(
          LIMITS.connectorSeconds * 1000,
          Promise.try(() => each.describe()),
        ),
      ),
    );
    for (const [index, answer] of answers.entries()) {
      const connector = missing[index]!;
      if (answer.status === "fulfilled") this.#add(connector, answer.value);
      else this.#fail(connector.name(), answer.reason);
    }
    this.#triedAt = Date.now();
  }

  /** Tries again those that failed, unless that was just done. Never rejects. */
  async retry(): Promise<void> {
    if (this.#failures.size === 0 || Date.now() - this.#triedAt < RETRY_MS) return;
    await (this.#loading ??= this.load()
      .catch(console.error)
      .finally(() => (this.#loading = undefined)));
  }

  /** Tells each that an execution has paused or ended, so that it can free what it holds for that. */
  async tell(executionId: string, status: string): Promise<void> {
    const ending = ENDINGS[status] ?? "rejected";
    const connectors = Array.from(this.#described.values(), ({ connector }) => connector);
    const toEach = (hook: (connector: CodemodeConnector) => Promise<void>): Promise<unknown> =>
      Promise.all(connectors.map((connector) => Promise.try(hook, connector).catch(console.error)));
    if (status !== "rolled_back")
      await toEach((each) => each.onPassEnd(executionId, status === "paused" ? status : ending));
    if (status !== "paused") await toEach((each) => each.disposeExecution(executionId, ending));
  }

  #add(connector: CodemodeConnector, description: Description): void {
    const name = connector.name();
    const methods = Object.keys(description.descriptors);
    const taken = methods.find((method) => this.#methods.has(`${name}_${method}`));
    if (taken) return this.#fail(name, `Another connector has the tool ${name}_${taken}. Rename one of them.`);
    for (const method of methods) this.#methods.set(`${name}_${method}`, { connector: name, method });
    this.#described.set(name, { connector, description });
    this.#failures.delete(name);
  }

  #fail(name: string, reason: unknown): void {
    if (this.#failures.get(name) !== String(reason))
      console.error(`The connector ${name} has no tools for now.`, reason);
    this.#failures.set(name, String(reason));
  }

  #failedOwnerOf(tool: string): string | undefined {
    return [...this.#failures.keys()].find((name) => tool.startsWith(`${name}_`));
  }
}
