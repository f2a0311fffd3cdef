// A tool's schemas as MCP and the providers take them.
import type { JsonSchema } from "../../../runtime/json/schema.ts";
import { resolveRef } from "../../../runtime/json/schema.ts";
import type { ModelTool } from "../../contract/operations/model.ts";
import type { Tool } from "../../contract/shapes.ts";

/** Providers refuse a whole request over one name outside this. Such a tool is still reached through whittle_call. */
export const isListable = (name: string): boolean => /^[\w-]{1,64}$/.test(name);

function alternativesOf(schema: JsonSchema, root: JsonSchema, seen = new Set<JsonSchema>()): JsonSchema[] {
  if (seen.has(schema)) return [];
  seen.add(schema);
  const target = schema.$ref ? resolveRef(root, schema.$ref) : undefined;
  const parts = [
    ...(schema.anyOf ?? []),
    ...(schema.oneOf ?? []),
    ...(schema.allOf ?? []),
    ...(typeof target === "object" ? [target] : []),
  ];
  return [schema, ...parts.flatMap((part) => alternativesOf(part, root, seen))];
}

/** Providers take no union at the top, so its members' properties are merged. The host still checks the real schema. */
function asOneObject(schema: JsonSchema): JsonSchema {
  if (!(schema.anyOf ?? schema.oneOf ?? schema.allOf ?? schema.$ref))
    return { properties: {}, ...schema, type: "object" };
  const entries = alternativesOf(schema, schema).flatMap(({ properties = {} }) => Object.entries(properties));
  const properties = [...Map.groupBy(entries, ([name]) => name)].map(([name, uses]) => {
    const anyOf = [...new Map(uses.map(([, each]) => [JSON.stringify(each), each])).values()];
    return [name, anyOf.length === 1 ? anyOf[0] : { anyOf }] as const;
  });
  const members = schema.anyOf ?? schema.oneOf ?? [];
  const required = members[0]?.required?.filter((name) => members.every((member) => member.required?.includes(name)));
  return { type: "object", required, properties: Object.fromEntries(properties), $defs: schema.$defs } as JsonSchema;
}

/** The schema of a `ModelResult`, since a call may also pause or be cut short. */
function envelope(result: JsonSchema = {}): JsonSchema {
  const moved = JSON.parse(JSON.stringify(result), (key, value: unknown) =>
    key === "$ref" && typeof value === "string" ? value.replace(/^#/, "#/properties/result") : value,
  ) as JsonSchema;
  delete moved.$schema;
  return { type: "object", properties: { status: { type: "string" }, result: moved }, required: ["status"] };
}

export function modelToolOf({ name, description, inputSchema, outputSchema }: Tool): ModelTool {
  return { name, description, inputSchema: asOneObject(inputSchema), outputSchema: envelope(outputSchema) };
}
