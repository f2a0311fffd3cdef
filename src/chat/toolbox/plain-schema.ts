// Any schema, as one that every provider takes: draft 2020-12, in the keywords that they all know. One that they refuse
// fails each request that lists it. What is lost only makes the list say less, since a call is checked against the real schema.
import type { JsonSchema } from "../../../runtime/json/schema.ts";

const TYPES = new Set(["object", "array", "string", "number", "integer", "boolean", "null"]);
const NUMBERS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
const COUNTS = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
const TEXTS = ["title", "description", "format"];
const UNIONS = ["anyOf", "oneOf", "allOf"] as const;

/** Anthropic refuses any other name for a property. */
const KEY = /^[\w.-]{1,64}$/;
/** Below this a value is listed as anything. */
const DEEPEST = 24;

export const isObject = (value: unknown): value is JsonSchema =>
  typeof value === "object" && value !== null && !Array.isArray(value);
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** What a local `$ref` points to, if that is a schema. */
export function targetOf(root: unknown, ref: unknown): JsonSchema | undefined {
  if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) return undefined;
  let node = root;
  for (const step of ref.split("/").slice(1)) {
    // A lone % is not an escape.
    const decoded = new URLSearchParams(`k=${step.replace(/[+&]/g, encodeURIComponent)}`).get("k")!;
    const key = decoded.replaceAll("~1", "/").replaceAll("~0", "~");
    node = Object.hasOwn(Object(node) as object, key) ? (node as JsonSchema)[key] : undefined;
  }
  return isObject(node) ? node : undefined;
}

/** Draft 3 marks each required property in its own schema. */
export function requiredIn({ required, properties }: JsonSchema): string[] {
  const marked = Object.entries(isObject(properties) ? properties : {}).filter(
    ([, property]) => isObject(property) && (property.required as unknown) === true,
  );
  return [...listOf(required).filter((name) => typeof name === "string"), ...marked.map(([name]) => name)];
}

/** Providers compile a pattern with Python's or Rust's engine, which lack much of JavaScript's. llama.cpp wants it anchored. */
function isPortable(pattern: string): boolean {
  try {
    new RegExp(pattern, "u");
  } catch {
    return false;
  }
  return /^\^.*\$$/.test(pattern) && !/\\[pPkuc0-9]|\(\?[^:]|\[\^?\]/.test(pattern);
}

export function unionOf(members: unknown[]): JsonSchema {
  const anyOf = [...new Map(members.map((each) => [JSON.stringify(each), each])).values()];
  return (anyOf.length > 1 ? { anyOf } : (anyOf[0] ?? {})) as JsonSchema;
}

export class PlainSchemas {
  /** What the `$ref`s so far point to. */
  readonly #names = new Map<JsonSchema, string>();

  constructor(private readonly root: unknown) {}

  /** Call last. */
  definitions(): Record<string, JsonSchema> | undefined {
    const entries: [string, JsonSchema][] = [];
    // The map grows as definitions refer to others.
    for (const [target, name] of this.#names) entries.push([name, this.of(target)]);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }

  of(schema: unknown, depth = 0): JsonSchema {
    if (!isObject(schema) || depth > DEEPEST) return {};
    const plain = this.#values(schema);
    const remarks: string[] = [];
    const { pattern } = schema;
    if (typeof pattern === "string" && isPortable(pattern)) plain.pattern = pattern;
    else if (typeof pattern === "string") remarks.push(`It matches /${pattern}/.`);
    for (const keyword of UNIONS) {
      const members = listOf(schema[keyword]).map((member) => this.of(member, depth + 1));
      if (members.length > 0) plain[keyword] = members;
    }
    if ([plain.type].flat().includes("array") || schema.items !== undefined || schema.prefixItems)
      Object.assign(plain, this.#array(schema, plain, depth + 1));
    Object.assign(plain, this.#object(schema, remarks, depth + 1));
    const name = this.#nameOf(schema.$ref);
    if (name) plain.$ref = `#/$defs/${name}`;
    if (remarks.length > 0) plain.description = [plain.description, ...remarks].filter(Boolean).join(" ");
    return plain;
  }

  #values(schema: JsonSchema): JsonSchema {
    const plain: JsonSchema = {};
    const given = [schema.type ?? [], schema.nullable === true && schema.type ? "null" : []].flat(2);
    const types = [...new Set(given.map((type) => (typeof type === "string" ? type.toLowerCase() : "")))];
    if (types.length > 0 && types.every((type) => TYPES.has(type))) plain.type = types.length > 1 ? types : types[0];
    for (const [keyword, value] of Object.entries(schema)) {
      const isKept =
        (TEXTS.includes(keyword) && typeof value === "string") ||
        (NUMBERS.includes(keyword) && typeof value === "number") ||
        (COUNTS.includes(keyword) && Number.isSafeInteger(value) && (value as number) >= 0) ||
        (keyword === "multipleOf" && typeof value === "number" && value > 0) ||
        (["enum", "examples"].includes(keyword) && listOf(value).length > 0) ||
        (["uniqueItems", "deprecated"].includes(keyword) && value === true) ||
        ["const", "default"].includes(keyword);
      if (isKept) plain[keyword] = value;
    }
    return plain;
  }

  /** OpenAI wants a schema in `items`, also for a tuple. */
  #array(schema: JsonSchema, plain: JsonSchema, depth: number): JsonSchema {
    const isOldTuple = Array.isArray(schema.items);
    const prefixItems = listOf(isOldTuple ? schema.items : schema.prefixItems).map((each) => this.of(each, depth));
    const rest = isOldTuple ? schema.additionalItems : schema.items;
    if (prefixItems.length === 0) return { items: this.of(rest, depth) };
    const maxItems = rest === false ? prefixItems.length : plain.maxItems;
    // Their types alone: repeating members that hold tuples would double the size at each level.
    const items = isObject(rest) ? this.of(rest, depth) : unionOf(prefixItems.map(({ type }) => this.of({ type })));
    return { prefixItems, items, ...(maxItems !== undefined && { maxItems }) };
  }

  /** A property whose name cannot be listed is told of in words, and can still be sent. */
  #object(schema: JsonSchema, remarks: string[], depth: number): JsonSchema {
    const { properties, additionalProperties: others } = schema;
    const required = new Set(requiredIn(schema));
    const all = new Map<string, unknown>(Object.entries(isObject(properties) ? properties : {}));
    for (const name of required) if (!all.has(name)) all.set(name, {});
    const entries = [...all].filter(([, property]) => property !== false);
    const listed = entries
      .filter(([name]) => KEY.test(name))
      .map(([name, property]) => [name, this.of(property, depth)] as const);
    for (const [name, property] of entries.filter(([each]) => !KEY.test(each))) {
      const told = JSON.stringify(property).slice(0, 1000).toWellFormed();
      remarks.push(`It also ${required.has(name) ? "needs" : "takes"} the property ${JSON.stringify(name)}: ${told}.`);
    }
    const plain: JsonSchema = {};
    if (isObject(properties) || listed.length > 0) plain.properties = Object.fromEntries(listed);
    const names = [...required].filter((name) => listed.some(([each]) => each === name));
    if (names.length > 0) plain.required = names;
    const isOpen = listed.length < entries.length || isObject(schema.patternProperties);
    if (!isOpen && (others === false || isObject(others)))
      plain.additionalProperties = others && this.of(others, depth);
    return plain;
  }

  /** Undefined for a `$ref` that leads nowhere, or only to other `$ref`s in a ring. */
  #nameOf(ref: unknown): string | undefined {
    const target = targetOf(this.root, ref);
    const seen = new Set<JsonSchema>();
    for (let next = target; next; next = targetOf(this.root, next.$ref)) {
      if (seen.has(next)) return undefined;
      seen.add(next);
    }
    if (!target || this.#names.has(target)) return target && this.#names.get(target);
    const wanted = /[\w.-]{1,56}$/.exec(String(ref))?.[0] ?? "Input";
    const taken = new Set(this.#names.values());
    let name = wanted;
    for (let n = 2; taken.has(name); n++) name = `${wanted}${n}`;
    this.#names.set(target, name);
    return name;
  }
}
