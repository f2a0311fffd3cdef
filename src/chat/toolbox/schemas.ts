// A tool as MCP and the providers take it.
import type { JsonSchema } from "../../../runtime/json/schema.ts";
import { clip } from "../../contract/clip.ts";
import type { ModelTool } from "../../contract/operations/model.ts";
import { isObject, listOf, PlainSchemas, requiredIn, targetOf, unionOf } from "./plain-schema.ts";

/** The nearest name that every provider takes. They refuse a whole request over one that they do not. */
export const sentName = (name: string): string =>
  name
    .replace(/[^\w-]/g, "_")
    .replace(/^(?![A-Za-z_])/, "_")
    .slice(0, 64);

/** A tool with any other name is still reached through whittle_call. */
export const isListable = (name: string): boolean => sentName(name) === name;

interface Shape {
  properties: [string, unknown][];
  required: string[];
}

/** The properties that a value may have, and those that it must, through unions and `$ref`s. */
function shapeOf(schema: unknown, root: unknown, known: Map<unknown, Shape>, depth = 0): Shape {
  const none = { properties: [], required: [] };
  if (!isObject(schema) || depth > 24) return none;
  if (known.has(schema)) return { ...known.get(schema)!, properties: [] };
  known.set(schema, none);
  const shapes = (members: unknown): Shape[] => listOf(members).map((each) => shapeOf(each, root, known, depth + 1));
  const all = shapes([...listOf(schema.allOf), targetOf(root, schema.$ref)]);
  const unions = [shapes(schema.anyOf), shapes(schema.oneOf)];
  const inEach = (members: Shape[]): string[] =>
    members[0]?.required.filter((name) => members.every(({ required }) => required.includes(name))) ?? [];
  const shape = {
    properties: [
      ...Object.entries(isObject(schema.properties) ? schema.properties : {}),
      ...[...all, ...unions.flat()].flatMap(({ properties }) => properties),
    ],
    required: [
      ...new Set([...requiredIn(schema), ...all.flatMap(({ required }) => required), ...unions.flatMap(inEach)]),
    ],
  };
  known.set(schema, shape);
  return shape;
}

/** Providers take only a plain object at the top, so a union's members are merged. */
function asOneObject(schema: JsonSchema): JsonSchema {
  const { properties, required } = shapeOf(schema, schema, new Map());
  const merged = [...Map.groupBy(properties, ([name]) => name)].map(
    ([name, uses]) => [name, uses.length > 1 ? unionOf(uses.map(([, each]) => each)) : uses[0]![1]] as const,
  );
  const { additionalProperties, patternProperties } = schema;
  const isUnion = schema.anyOf ?? schema.oneOf ?? schema.allOf ?? schema.$ref;
  return {
    type: "object",
    properties: Object.fromEntries(merged) as JsonSchema["properties"],
    required,
    ...(!isUnion && { additionalProperties, patternProperties }),
  };
}

/** Listing a listed tool again changes nothing. */
export function listable({ name, description, inputSchema: given }: ModelTool): ModelTool {
  const schemas = new PlainSchemas(given);
  const { description: remarks, ...inputSchema } = schemas.of(asOneObject(Object(given) as JsonSchema));
  const $defs = schemas.definitions();
  return {
    name,
    description: [description, remarks].filter(Boolean).join("\n").toWellFormed(),
    inputSchema: {
      ...inputSchema,
      ...(typeof given.description === "string" && { description: given.description }),
      ...($defs && { $defs }),
    },
  };
}

/** For a provider that has refused its schema after all. */
export function withoutSchema({ name, description, inputSchema }: ModelTool): ModelTool {
  return {
    name,
    description: `${description}\nIts input has this JSON Schema: ${clip(JSON.stringify(inputSchema), 8000)}`.trim(),
    inputSchema: { type: "object", properties: {} },
  };
}

/** The schema of a `ModelResult`, since a call may also pause or be cut short. MCP is not given it: clients would enforce it. */
export function outcomeSchema(result: JsonSchema = {}): JsonSchema {
  const moved = JSON.parse(JSON.stringify(result), (key, value: unknown) =>
    key === "$ref" && typeof value === "string" ? value.replace(/^#/, "#/properties/result") : value,
  ) as JsonSchema;
  delete moved.$schema;
  return { type: "object", properties: { status: { type: "string" }, result: moved }, required: ["status"] };
}
