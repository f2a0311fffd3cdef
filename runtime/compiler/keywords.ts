// The enforced tags, and where in a schema each has a meaning.
import type { JsonSchema } from "../json/schema.ts";

const BY_KIND = {
  number: ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "integer"],
  string: ["minLength", "maxLength", "pattern", "format"],
  array: ["minItems", "maxItems", "uniqueItems"],
  object: ["minProperties", "maxProperties"],
};

/** Each enforced tag, with the kind of value that it is about. */
export const ENFORCED = new Map(
  Object.entries(BY_KIND).flatMap(([kind, names]) => names.map((name) => [name, kind] as const)),
);

export const kindOf = ({ type }: JsonSchema): unknown => (type === "integer" ? "number" : type);

export const itemsOf = ({ prefixItems = [], items }: JsonSchema): JsonSchema[] =>
  typeof items === "object" ? [...prefixItems, items] : prefixItems;

/** On a list, a bound for numbers or strings is a bound on each item. */
const isForItems = (schema: JsonSchema, name: string): boolean =>
  schema.type === "array" && ["number", "string"].includes(ENFORCED.get(name)!);

/** Whether the tag can bound any value of the schema. */
export function fits(schema: JsonSchema, name: string): boolean {
  if (schema.anyOf) return schema.anyOf.some((each) => fits(each, name));
  if (isForItems(schema, name)) return itemsOf(schema).some((item) => fits(item, name));
  return schema.type ? kindOf(schema) === ENFORCED.get(name) : name !== "integer";
}

function withValue(schema: JsonSchema, name: string, value: unknown): JsonSchema {
  if (name === "integer") return { ...schema, type: "integer" };
  const old = schema[name];
  if (old === undefined || old === false) return { ...schema, [name]: value };
  if (has(schema, name, value)) return schema;
  if (/^(exclusive)?m(in|ax)/i.test(name)) return { ...schema, [name]: value };
  return { ...schema, allOf: [...(schema.allOf ?? []), { type: schema.type, [name]: value }] };
}

/** Whether the schema itself is at least as strict. */
export function has(schema: JsonSchema, name: string, value: unknown): boolean {
  if (name === "integer") return schema.type === "integer";
  if (/^(exclusive)?min/i.test(name)) return (schema[name] as number) >= (value as number);
  if (/^(exclusive)?max/i.test(name)) return (schema[name] as number) <= (value as number);
  return value === false || [schema, ...(schema.allOf ?? [])].some((each) => each[name] === value);
}

/** The schema with one more bound, wherever that fits. Those that it had still hold. */
export function withBound(schema: JsonSchema, name: string, value: unknown): JsonSchema {
  const inner = (part: JsonSchema): JsonSchema => withBound(part, name, value);
  if (!fits(schema, name)) return schema;
  if (schema.anyOf) return { ...schema, anyOf: schema.anyOf.map(inner) };
  if (!isForItems(schema, name)) return withValue(schema, name, value);
  const { prefixItems, items } = schema;
  return {
    ...schema,
    ...(prefixItems && { prefixItems: prefixItems.map(inner) }),
    ...(typeof items === "object" && { items: inner(items) }),
  };
}

/** The schema and every schema in it, through references too. */
export function partsOf(root: JsonSchema, dereference: (schema: JsonSchema) => JsonSchema | undefined): JsonSchema[] {
  const parts = new Set([root]);
  for (const part of parts) {
    const { anyOf = [], properties = {}, patternProperties = {}, additionalProperties, propertyNames } = part;
    const members = [...Object.values(properties), ...Object.values(patternProperties), additionalProperties];
    for (const inner of [...anyOf, ...itemsOf(part), ...members, propertyNames, dereference(part)]) {
      if (typeof inner === "object") parts.add(inner as JsonSchema);
    }
  }
  return [...parts];
}
