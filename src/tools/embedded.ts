// What a developer who embeds Whittle gives it, as tools of the session: an AI SDK ToolSet, and codemode's connectors.
import { asSchema, type Tool, type ToolSet } from "ai";
import type { JsonSchema } from "../../runtime/json/schema.ts";
import { WhittleError } from "../contract/errors.ts";
import type { HostConnectors } from "./host-connectors.ts";
import type { ConnectorTool, EmbeddedTool, OperationTool } from "./tool.ts";

async function embedOne(name: string, definition: Tool): Promise<EmbeddedTool> {
  const { execute, description, inputSchema, outputSchema } = definition;
  if (!execute || !/^(?!whittle_)[\w-]{1,64}$/.test(name)) {
    throw new WhittleError(
      "not_configured",
      `The embedded tool "${name}" needs an execute function, and a name of up to 64 letters, digits, _ and - that does not start with whittle_.`,
    );
  }
  const spec = {
    name,
    description: typeof description === "string" ? description : "",
    inputSchema: (await asSchema<unknown>(inputSchema).jsonSchema) as JsonSchema,
    outputSchema: outputSchema && ((await asSchema<unknown>(outputSchema).jsonSchema) as JsonSchema),
  };
  return { kind: "embedded", spec, definition };
}

export class Embedded {
  constructor(
    private readonly tools: ReadonlyMap<string, EmbeddedTool | OperationTool>,
    readonly connectors: HostConnectors,
  ) {}

  names(): string[] {
    return [...this.tools.keys(), ...this.connectors.toolNames];
  }

  /** Whether no other tool may take this name. */
  has(name: string): boolean {
    return this.tools.has(name) || this.connectors.has(name);
  }

  find(name: string): EmbeddedTool | OperationTool | ConnectorTool | undefined {
    return this.tools.get(name) ?? this.connectors.find(name);
  }
}

export async function embed(tools: ToolSet, connectors: HostConnectors): Promise<Embedded> {
  const embedded = await Promise.all(Object.entries(tools).map(([name, tool]) => embedOne(name, tool)));
  await connectors.load();
  const twice = connectors.toolNames.find((name) => Object.hasOwn(tools, name));
  if (twice)
    throw new WhittleError("not_configured", `The embedded tool "${twice}" has the name of a connector's. Rename it.`);
  return new Embedded(new Map(embedded.map((tool) => [tool.spec.name, tool])), connectors);
}
