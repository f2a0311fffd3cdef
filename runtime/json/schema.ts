/** JSON Schema 2020-12. The keywords that Whittle itself reads are typed. */
export interface JsonSchema {
  [keyword: string]: unknown;
  $ref?: string;
  $defs?: Record<string, JsonSchema>;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  description?: string;
  properties?: Record<string, JsonSchema>;
  required?: string[];
  additionalProperties?: JsonSchema | boolean;
  patternProperties?: Record<string, JsonSchema>;
  items?: JsonSchema | boolean;
  prefixItems?: JsonSchema[];
  minItems?: number;
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  allOf?: JsonSchema[];
}

export type Fields = Record<string, unknown>;

export const isObject = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** As a schema's `type` names it, except that an integer is a "number". */
export function jsonTypeOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

/** The keys that a `$ref` goes through, if it is a pointer into its own document. */
export function pointerOf(ref: string): string[] | undefined {
  if (!/^#(\/|$)/.test(ref)) return undefined;
  try {
    const [, ...keys] = decodeURIComponent(ref).split("/");
    return keys.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  } catch {
    return undefined;
  }
}

/** What a local `$ref` points to, or undefined. */
export function resolveRef(root: JsonSchema, ref: string): JsonSchema | undefined {
  return pointerOf(ref)?.reduce<JsonSchema | undefined>(
    (node, key) => (node && Object.hasOwn(node, key) ? (node[key] as JsonSchema) : undefined),
    root,
  );
}

const opened = new WeakMap<JsonSchema, JsonSchema>();

/** The same schema, but that its objects may have properties which it does not name. */
export function withOtherProperties(schema: JsonSchema): JsonSchema {
  const open = (key: string, value: unknown): unknown => (key === "additionalProperties" && value === false) || value;
  if (!opened.has(schema)) opened.set(schema, JSON.parse(JSON.stringify(schema), open) as JsonSchema);
  return opened.get(schema)!;
}
