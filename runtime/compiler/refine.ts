// Copies of a schema, with a change to each of its alternatives, items or values.
import type { JsonSchema } from "../json/schema.ts";

/** Undefined says that the written type is not the one that the schema was made from. */
export type Refined = JsonSchema | undefined;
export type Branch = (schema: JsonSchema) => Refined;

export const same = (a: JsonSchema, b: JsonSchema): boolean => a === b || JSON.stringify(a) === JSON.stringify(b);

export function eachAlternative(schema: JsonSchema, refine: Branch): Refined {
  if (!schema.anyOf) return refine(schema);
  const refined = schema.anyOf.map((each) => eachAlternative(each, refine));
  return refined.some(Boolean) ? { ...schema, anyOf: refined.map((each, n) => each ?? schema.anyOf![n]!) } : undefined;
}

/** A list's schema with these in place of its items' schemas, unless one is missing. */
export function withItems(schema: JsonSchema, items: Refined[]): Refined {
  if (items.includes(undefined)) return undefined;
  const fixed = schema.prefixItems?.length ?? 0;
  return {
    ...schema,
    ...(fixed > 0 && { prefixItems: items.slice(0, fixed) as JsonSchema[] }),
    ...(items.length > fixed && { items: items[fixed] }),
  };
}

/** The same for an object. An index signature's value has no `key`. */
export function withValues(schema: JsonSchema, refine: (value: JsonSchema, key?: string) => Refined): Refined {
  const refined = { ...schema };
  for (const group of ["properties", "patternProperties"] as const) {
    const entries: [string, JsonSchema][] = [];
    for (const [key, value] of Object.entries(schema[group] ?? {})) {
      const inner = refine(value, group === "properties" ? key : undefined);
      if (!inner) return undefined;
      entries.push([key, inner]);
    }
    if (schema[group]) refined[group] = Object.fromEntries(entries);
  }
  if (typeof schema.additionalProperties !== "object") return refined;
  const additionalProperties = refine(schema.additionalProperties);
  return additionalProperties && { ...refined, additionalProperties };
}
