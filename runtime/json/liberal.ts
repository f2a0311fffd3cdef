// Someone else's schema, in any dialect or in none, as well-formed JSON Schema 2020-12.
//
// The result takes every value that the original could be read to take. So what is in doubt is left out, and is for
// the schema's owner to check. That includes patterns, which the host would have to run.
import { type Fields, isObject, type JsonSchema, jsonTypeOf, pointerOf, resolveRef } from "./schema.ts";

/** `input` and `output` are to be read, by people, models and the compiler. `check` has only what may refuse an input. */
export type SchemaUse = "input" | "output" | "check";

const MAX_DEPTH = 32;
/** How many references and unions may apply to one value, each within the last. */
const MAX_CHAIN = 16;

const TYPES: unknown[] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const KNOWN_DIALECT = /json-schema\.org|openapis\.org/;

type Test = (value: unknown) => boolean;
const isString: Test = (value) => typeof value === "string";
const isBoolean: Test = (value) => typeof value === "boolean";
const isCount: Test = (value) => Number.isSafeInteger(value) && (value as number) >= 0;
const isNames = (value: unknown): value is string[] => Array.isArray(value) && value.every(isString);

const ANNOTATIONS: Record<string, Test> = {
  $schema: (value) => value === "https://json-schema.org/draft/2020-12/schema",
  $anchor: (value) => typeof value === "string" && /^[A-Za-z_][\w.-]*$/.test(value),
  title: isString,
  description: isString,
  default: () => true,
  examples: Array.isArray,
  deprecated: isBoolean,
  readOnly: isBoolean,
  writeOnly: isBoolean,
};

/** No two validators agree on these. */
const HINTS: Record<string, Test> = { format: isString, contentEncoding: isString, contentMediaType: isString };

const BOUNDS: Record<string, Test> = {
  const: () => true,
  minimum: Number.isFinite,
  maximum: Number.isFinite,
  exclusiveMinimum: Number.isFinite,
  exclusiveMaximum: Number.isFinite,
  // With a fraction, each validator rounds in its own way.
  multipleOf: (value) => isCount(value) && value !== 0,
  minLength: isCount,
  maxLength: isCount,
  minItems: isCount,
  maxItems: isCount,
  uniqueItems: isBoolean,
  minProperties: isCount,
  maxProperties: isCount,
  dependentRequired: (value) => isObject(value) && Object.values(value).every(isNames),
};

/** Loosening what is under these could make the whole stricter. So each group is kept as it is, or not at all. */
const CONDITIONS = [["not"], ["if", "then", "else"], ["propertyNames"]];

function pick(listed: Fields, tests: Record<string, Test>): JsonSchema {
  return Object.fromEntries(
    Object.entries(listed).filter(([keyword, value]) => Object.hasOwn(tests, keyword) && tests[keyword]!(value)),
  );
}

function mapValues(map: Fields, change: (value: unknown, key: string) => JsonSchema): Record<string, JsonSchema> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value, key)]));
}

function hasType(value: unknown, type: string): boolean {
  return jsonTypeOf(value) === (type === "integer" ? "number" : type);
}

/** A schema with an id is what the pointers within it start from. */
function isResource(listed: unknown): boolean {
  return isObject(listed) && [listed.$id, listed.id].some((id) => typeof id === "string" && /^[^#]/.test(id));
}

function ofValues(listed: Fields): JsonSchema {
  const schema = pick(listed, BOUNDS);
  const types = [...new Set([listed.type].flat())] as string[];
  if (types.length > 0 && types.every((type) => TYPES.includes(type)))
    schema.type = Array.isArray(listed.type) ? types : types[0];
  // One that no value of the type could meet is a slip, such as an array's that was meant for its items.
  const fits: Test = (value) => !schema.type || types.some((type) => hasType(value, type));
  if (Array.isArray(listed.enum) && listed.enum.some(fits)) schema.enum = listed.enum;
  if (listed.exclusiveMinimum === true && "minimum" in schema) schema.exclusiveMinimum = schema.minimum;
  if (listed.exclusiveMaximum === true && "maximum" in schema) schema.exclusiveMaximum = schema.maximum;
  return schema;
}

function orNull(schema: JsonSchema): JsonSchema {
  if (["$ref", "const", "anyOf", "allOf", "not", "if"].some((keyword) => keyword in schema))
    return { anyOf: [schema, { type: "null" }] };
  if (schema.type) schema.type = [...new Set([schema.type, "null"].flat())];
  if (schema.enum) schema.enum = [...new Set([...schema.enum, null])];
  return schema;
}

/** Where a schema lies: how deep, and in which resource. */
interface SchemaPlace {
  depth: number;
  base: unknown;
}

class Converter {
  /** Goes up whenever something is left out or loosened. */
  #losses = 0;
  readonly #converted = new Map<unknown, JsonSchema>();
  /** By the converted schema that has the `$ref`. */
  readonly #references = new Map<JsonSchema, { listed: Fields; base: unknown }>();

  constructor(private readonly use: SchemaUse) {}

  whole(listed: unknown): JsonSchema {
    const root = this.#convert(listed, { depth: 0, base: listed });
    const targets = new Map<JsonSchema, JsonSchema>();
    // Converting a target may add references, which this loop then meets.
    for (const [holder, { listed, base }] of this.#references)
      targets.set(holder, this.#converted.get(listed) ?? this.#convert(listed, { depth: 0, base }));
    cutEndlessChains(targets);
    repoint(root, targets);
    return root;
  }

  #convert(listed: unknown, above: SchemaPlace): JsonSchema {
    if (typeof listed === "boolean") return listed ? {} : { not: {} };
    if (!isObject(listed) || above.depth > MAX_DEPTH) {
      this.#losses++;
      return {};
    }
    const place = { depth: above.depth + 1, base: isResource(listed) ? listed : above.base };
    const isCheck = this.use === "check";
    // Before 2019, whatever stood beside a `$ref` was ignored.
    let schema = isCheck && "$ref" in listed ? {} : this.#assertions(listed, place);
    if (typeof listed.$ref === "string") this.#refer(schema, listed.$ref, place.base);
    if (listed.nullable === true || listed["x-nullable"] === true || (isCheck && listed.default === null)) {
      schema = orNull(schema);
      this.#losses++;
    }
    if (!isCheck) {
      Object.assign(schema, pick(listed, ANNOTATIONS), pick(listed, HINTS));
      for (const keyword of ["$defs", "definitions"])
        if (isObject(listed[keyword]))
          schema[keyword] = mapValues(listed[keyword], (each) => this.#convert(each, place));
    }
    if (Object.keys(listed).some((keyword) => !Object.hasOwn(schema, keyword) && !Object.hasOwn(ANNOTATIONS, keyword)))
      this.#losses++;
    this.#converted.set(listed, schema);
    return schema;
  }

  #assertions(listed: Fields, place: SchemaPlace): JsonSchema {
    const schema = { ...ofValues(listed), ...this.#ofObjects(listed, place), ...this.#ofArrays(listed, place) };
    const [anyOf, oneOf, allOf] = [listed.anyOf, listed.oneOf, listed.allOf].map((parts) =>
      Array.isArray(parts) && parts.length > 0 ? parts.map((part) => this.#convert(part, place)) : undefined,
    );
    // Alternatives that differ only in what was left out overlap, and few servers count the matches anyway.
    if (anyOf ?? oneOf) schema.anyOf = anyOf ?? oneOf;
    if (allOf) schema.allOf = allOf;
    for (const group of CONDITIONS) {
      const before = this.#losses;
      const parts = group.filter((each) => each in listed).map((each) => [each, this.#convert(listed[each], place)]);
      if (this.#losses === before) Object.assign(schema, Object.fromEntries(parts));
    }
    return schema;
  }

  #ofObjects(listed: Fields, place: SchemaPlace): JsonSchema {
    const schema: JsonSchema = {};
    const properties = isObject(listed.properties) ? listed.properties : {};
    if (isNames(listed.required)) {
      // Schemas that are made from an output type require what the server fills in.
      const isFilledIn = (property: unknown): boolean =>
        this.use !== "output" && isObject(property) && ("default" in property || property.readOnly === true);
      schema.required = [...new Set(listed.required)].filter((name) => !isFilledIn(properties[name]));
      if (schema.required.length < listed.required.length) this.#losses++;
    }
    if (isObject(listed.properties))
      schema.properties = mapValues(properties, (property, name) => {
        // MCP lets a parameter that is also a header be null, and gives its schema no way to say so.
        const isHeader = this.use === "check" && isObject(property) && "x-mcp-header" in property;
        const mayBeNull = isHeader && !schema.required?.includes(name);
        return this.#convert(mayBeNull ? { ...property, nullable: true } : property, place);
      });
    if ("patternProperties" in listed) schema.additionalProperties = true;
    else if ("additionalProperties" in listed)
      schema.additionalProperties = this.#rest(listed.additionalProperties, place);
    return schema;
  }

  #ofArrays(listed: Fields, place: SchemaPlace): JsonSchema {
    const schema: JsonSchema = {};
    const [first, rest] = Array.isArray(listed.items)
      ? [listed.items, listed.additionalItems]
      : [listed.prefixItems, listed.items];
    if (Array.isArray(first) && first.length > 0) schema.prefixItems = first.map((item) => this.#convert(item, place));
    if (rest !== undefined) schema.items = this.#rest(rest, place);
    return schema;
  }

  #rest(listed: unknown, place: SchemaPlace): JsonSchema | boolean {
    return typeof listed === "boolean" ? listed : this.#convert(listed, place);
  }

  /** Only a pointer into the same document is followed. Nothing is ever fetched. */
  #refer(holder: JsonSchema, ref: string, from: unknown): void {
    this.#losses++;
    const keys = pointerOf(ref);
    let listed = from;
    let base = from;
    for (const key of keys ?? []) {
      listed = Object.hasOwn(Object(listed) as Fields, key) ? (listed as Fields)[key] : undefined;
      if (isResource(listed)) base = listed;
    }
    if (!keys || !isObject(listed)) return;
    holder.$ref = ref;
    this.#references.set(holder, { listed, base });
  }
}

/** Drops each reference that comes back to itself, or goes on too long, without going down into the value. */
function cutEndlessChains(targets: Map<JsonSchema, JsonSchema>): void {
  const lengths = new Map<JsonSchema, number>();
  const lengthOf = (schema: JsonSchema, depth: number): number => {
    if (lengths.has(schema) || depth > MAX_CHAIN) return lengths.get(schema) ?? Infinity;
    lengths.set(schema, Infinity);
    if (targets.has(schema) && lengthOf(targets.get(schema)!, depth + 1) >= MAX_CHAIN) {
      targets.delete(schema);
      delete schema.$ref;
    }
    const parts = [schema.anyOf ?? [], schema.allOf ?? [], targets.get(schema) ?? []].flat();
    const length = parts.reduce((most, part) => Math.max(most, 1 + lengthOf(part, depth + 1)), 0);
    lengths.set(schema, length);
    return length;
  };
  for (const holder of targets.keys()) lengthOf(holder, 0);
}

/** A target that is no longer where its pointer says gets a place under `$defs`. */
function repoint(root: JsonSchema, targets: Map<JsonSchema, JsonSchema>): void {
  const moved = new Map([[root, "#"]]);
  let count = 0;
  for (const [holder, target] of targets) {
    if (resolveRef(root, holder.$ref!) === target) continue;
    if (!moved.has(target)) {
      root.$defs ??= {};
      while (`ref${count}` in root.$defs) count++;
      root.$defs[`ref${count}`] = target;
      moved.set(target, `#/$defs/ref${count}`);
    }
    holder.$ref = moved.get(target);
  }
}

/** `listed` is any JSON value. */
export function liberalSchema(listed: unknown, use: SchemaUse): JsonSchema {
  // A dialect of its own may give any keyword another meaning.
  const dialect = isObject(listed) ? listed.$schema : undefined;
  if (use === "check" && typeof dialect === "string" && !KNOWN_DIALECT.test(dialect)) return {};
  return new Converter(use).whole(listed);
}
