import { isObject } from "./values.ts";

// Where subschemas sit, by the meta-schema of JSON Schema draft 2020-12.
const ONE = [
  ...["items", "contains", "additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties"],
  ...["not", "if", "then", "else", "contentSchema"],
];
const LISTS = ["allOf", "anyOf", "oneOf", "prefixItems"];
const MAPS = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const TYPES = ["null", "boolean", "object", "array", "number", "integer", "string"];

/** Every schema object inside `schema`, itself included. `depth` counts the objects around it. */
export function* subschemas(schema, path, depth = 0) {
  if (!isObject(schema)) return;
  yield { schema, path, depth };
  for (const key of ONE) yield* subschemas(schema[key], `${path}.${key}`, depth);
  for (const key of [...LISTS, ...MAPS]) {
    for (const [name, inner] of Object.entries(schema[key] ?? {})) {
      yield* subschemas(inner, `${path}.${key}.${name}`, key === "properties" ? depth + 1 : depth);
    }
  }
}

export const typesOf = (schema) => [schema.type ?? []].flat();

export const patternsOf = (schema) =>
  [schema.pattern, ...Object.keys(schema.patternProperties ?? {})].filter((pattern) => typeof pattern === "string");

const isSchema = (value) => isObject(value) || typeof value === "boolean";
const isString = (value) => typeof value === "string";
const isSetOf = (value, test) => Array.isArray(value) && value.every(test) && new Set(value).size === value.length;
const isType = (value) => TYPES.includes(value);

const KEYWORDS: [string[], string, (value) => boolean][] = [
  [ONE, "one schema", isSchema],
  [LISTS, "a list of schemas", (value) => Array.isArray(value) && value.length > 0 && value.every(isSchema)],
  [MAPS, "a map of schemas", (value) => isObject(value) && Object.values(value).every(isSchema)],
  [["type"], "a JSON type, or several", (value) => isType(value) || (isSetOf(value, isType) && value.length > 0)],
  [["required"], "a list of distinct names", (value) => isSetOf(value, isString)],
  [["enum", "examples"], "a list", Array.isArray],
  [["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], "a number", Number.isFinite],
  [["multipleOf"], "a number above zero", (value) => Number.isFinite(value) && value > 0],
  [
    ["Length", "Items", "Properties", "Contains"].flatMap((what) => [`min${what}`, `max${what}`]),
    "a whole number",
    (value) => Number.isInteger(value) && value >= 0,
  ],
  [["uniqueItems", "deprecated", "readOnly", "writeOnly"], "true or false", (value) => typeof value === "boolean"],
  [["title", "description", "format", "pattern", "$ref", "$id", "$schema", "$comment"], "a string", isString],
];

function compiles(pattern) {
  try {
    return Boolean(new RegExp(pattern));
  } catch {
    return false;
  }
}

/** What draft 2020-12 does not allow. It allows any keyword that it does not know, such as `nullable`. */
export function* draftRefusals(root, rootPath) {
  for (const { schema, path } of subschemas(root, rootPath)) {
    for (const [keys, expected, test] of KEYWORDS) {
      for (const key of keys) {
        if (schema[key] !== undefined && !test(schema[key])) yield `${path}.${key}: must be ${expected}`;
      }
    }
    if (!patternsOf(schema).every(compiles)) yield `${path}: a pattern is not a regular expression`;
  }
}

function resolves(root, ref) {
  if (ref === "#") return true;
  if (!ref.startsWith("#/")) return [...subschemas(root, "")].some(({ schema }) => `#${schema.$anchor}` === ref);
  const steps = ref.replace(/(%[0-9a-f]{2})+/gi, (escaped) =>
    Buffer.from(escaped.replaceAll("%", ""), "hex").toString(),
  );
  const keys = steps.split("/").slice(1);
  return isSchema(keys.reduce((at, key) => at?.[key.replaceAll("~1", "/").replaceAll("~0", "~")], root));
}

/** No provider fetches a schema, so a `$ref` that leads outside dangles too. */
export function* danglingRefs(root, rootPath) {
  for (const { schema, path } of subschemas(root, rootPath)) {
    if (isString(schema.$ref) && !resolves(root, schema.$ref)) yield `${path}.$ref: ${schema.$ref} leads nowhere`;
  }
}
