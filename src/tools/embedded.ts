// An AI SDK ToolSet, from a developer who embeds Whittle, as tools of the session. They run in the host, as its own code.
import { asSchema, type Tool, type ToolSet } from "ai";
import { toJson } from "../../runtime/guest/json.ts";
import type { JsonSchema } from "../../runtime/json/schema.ts";
import { isPlatformFault } from "../../runtime/sandbox/faults.ts";
import type { Checked } from "../../runtime/sandbox/outcome.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Resolved } from "./directory.ts";

type Options = Parameters<NonNullable<Tool["execute"]>>[1];

const optionsFor = (toolCallId: string): Options => ({ toolCallId, messages: [], context: undefined });

/** A streaming tool's result is the last thing that it yields. */
async function finalValue(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>);
  return last;
}

async function resolve(name: string, tool: Tool): Promise<Resolved> {
  const { execute, needsApproval, description } = tool;
  if (!execute || !/^(?!whittle_)[\w-]{1,64}$/.test(name)) {
    throw new WhittleError(
      "not_configured",
      `The embedded tool "${name}" needs an execute function, and a name of up to 64 letters, digits, _ and - that does not start with whittle_.`,
    );
  }
  const schema = asSchema<unknown>(tool.inputSchema);
  const parse = async (input: unknown): Promise<unknown> => {
    const parsed = (await schema.validate?.(input)) ?? { success: true, value: input };
    if (!parsed.success) throw new WhittleError("invalid_input", parsed.error.message);
    return parsed.value;
  };
  return {
    spec: {
      name,
      description: typeof description === "string" ? description : "",
      inputSchema: (await schema.jsonSchema) as JsonSchema,
      outputSchema: tool.outputSchema && ((await asSchema<unknown>(tool.outputSchema).jsonSchema) as JsonSchema),
    },
    gated: { call: `tools.${name}`, rules: [`tools.${name}`], tagged: !!needsApproval },
    async isTagged(input): Promise<boolean> {
      const parsed = await parse(input);
      return typeof needsApproval === "function" ? needsApproval(parsed, optionsFor("")) : !!needsApproval;
    },
    async invoke(input, { callId }, beforeStart): Promise<Checked> {
      const parsed = await parse(JSON.parse(input));
      beforeStart();
      try {
        const result = await finalValue(await execute(parsed, optionsFor(callId)));
        return { ok: true, value: JSON.parse(toJson(result, "result", "invalid_result")), logs: [] };
      } catch (error) {
        return {
          ok: false,
          error: { message: error instanceof Error ? error.message : String(error) },
          logs: [],
          isFault: isPlatformFault(error),
        };
      }
    },
  };
}

export async function embed(tools: ToolSet): Promise<Map<string, Resolved>> {
  return new Map(
    await Promise.all(Object.entries(tools).map(async ([name, tool]) => [name, await resolve(name, tool)] as const)),
  );
}
