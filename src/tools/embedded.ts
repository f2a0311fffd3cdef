// An AI SDK ToolSet, from a developer who embeds Whittle, as tools of the session.
import { asSchema, type Tool, type ToolSet } from "ai";
import type { JsonSchema } from "../../runtime/json/schema.ts";
import { WhittleError } from "../contract/errors.ts";
import type { EmbeddedTool } from "./tool.ts";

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

export async function embed(tools: ToolSet): Promise<Map<string, EmbeddedTool>> {
  const embedded = await Promise.all(Object.entries(tools).map(([name, tool]) => embedOne(name, tool)));
  return new Map(embedded.map((tool) => [tool.spec.name, tool]));
}
