// Checks a JSON value against a schema, and says what is wrong in one sentence that a model can act on.
//
// The library judges each value's own keywords. The descent into objects, arrays and unions is done here, because the
// library's takes exponential time on a recursive union and quadratic time on `uniqueItems`.
import { dereference, type Schema, validate } from "@cfworker/json-schema";
import { clip } from "./clip.ts";
import { didYouMean, didYouMeanValue } from "./nearest.ts";
import { type Fields, isObject, type JsonSchema, jsonTypeOf, resolveRef } from "./schema.ts";
import { typeOf } from "./typescript.ts";

export interface Problem {
  /** As in JavaScript: `input.rows[2].name`. */
  path: string;
  message: string;
}

/** Most faults are in a union's wrong branch and are thrown away, so the words are made only when asked for. */
interface Fault {
  path: string;
  say: () => string;
}

const DESCENDED = [
  "$ref",
  "$defs",
  "anyOf",
  "oneOf",
  "allOf",
  "properties",
  "patternProperties",
  "additionalProperties",
  "required",
  "items",
  "prefixItems",
  "uniqueItems",
];
const ANNOTATIONS = ["description", "title", "default", "deprecated", "examples", "$schema", "$id"];

const show = (value: unknown): string => clip(JSON.stringify(value), 60);
const under = (key: string | number, { path, say }: Fault): Fault => ({
  path: (typeof key === "number" ? `[${key}]` : `.${clip(key, 60)}`) + path,
  say,
});
const fault = (say: () => string): Fault => ({ path: "", say });
const faultAt = (key: string | number, say: () => string): Fault => under(key, fault(say));
const sortKeys = (_key: string, value: unknown): unknown =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** The library puts keys in URIs, which must be well formed. */
function wellFormed(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(wellFormed);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key.toWellFormed(), wellFormed(item)]));
}

/** Keywords under which the library looks into a value. */
const LIBRARY_DESCENDS = ["not", "if", "contains", "dependentSchemas", "dependencies", "propertyNames"];
/** Keywords that name a schema, or under which the library may meet a reference. */
const NEEDS_LOOKUP = new RegExp(`"(\\$id|\\$anchor|unevaluated\\w+|${LIBRARY_DESCENDS.join("|")})":|"items":\\[`);

/** Undefined for a schema that the library cannot index, such as one that gives two parts one id. */
function lookupOf(root: JsonSchema): ReturnType<typeof dereference> | undefined {
  try {
    return dereference(root as Schema);
  } catch {
    return undefined;
  }
}

/** Keywords that run a regular expression, or that the library descends through. */
const UNBOUNDED = /"(pattern\w*|format|not|if|contains|dependen\w+|propertyNames|unevaluated\w+)":|"items":\[/;
/** Without those, the time is at most in proportion to the schema's size times the value's. This much is a few milliseconds. */
const QUICK_PRODUCT = 4_000_000;

/** Whether a check is sure to end soon. Both are JSON. */
export function isQuickToCheck(schema: string, value: string): boolean {
  return schema.length * value.length <= QUICK_PRODUCT && value.length <= 32_000 && !UNBOUNDED.test(schema);
}

export class Validator {
  readonly #root: JsonSchema;
  readonly #ownKeywords = new WeakMap<JsonSchema, JsonSchema | undefined>();
  /** The library's index of what references lead to. It is made only for a schema that needs more than pointers. */
  readonly #lookup: ReturnType<typeof dereference> | undefined;
  /** The library would throw at a reference that leads nowhere. */
  readonly #lenientLookup = new Proxy({}, { get: (_, uri: string) => this.#lookup?.[uri] ?? true });
  /** What each object of the value in hand was found to be under each `$ref`. */
  #judged = new Map<JsonSchema, Map<unknown, Fault | undefined>>();

  constructor(schema: JsonSchema) {
    this.#root = structuredClone(schema);
    const text = JSON.stringify(schema);
    this.#lookup = /"\$(ref|recursiveRef)":/.test(text) && NEEDS_LOOKUP.test(text) ? lookupOf(this.#root) : undefined;
  }

  /** What is wrong with a JSON value, or undefined if nothing is. */
  check(value: unknown, name: string): Problem | undefined {
    const found = this.#check(value, this.#root);
    this.#judged = new Map();
    return found && { path: name + found.path, message: `${name}${found.path} ${found.say()}` };
  }

  #check(value: unknown, schema: JsonSchema | boolean): Fault | undefined {
    if (typeof schema === "boolean") return schema ? undefined : fault(() => "is not allowed.");
    const { type, $ref, anyOf, oneOf, allOf } = schema;
    const kind = jsonTypeOf(value);
    const fits = (name: string): boolean => name === kind || (name === "integer" && Number.isInteger(value));
    if (type && !(typeof type === "string" ? fits(type) : type.some(fits))) return this.#mismatch(value, schema);
    return (
      this.#byLibrary(value, schema) ??
      (isObject(value) ? this.#inObject(value, schema) : undefined) ??
      (Array.isArray(value) ? this.#inArray(value, schema) : undefined) ??
      ($ref ? this.#byReference(value, this.#targetOf(schema)) : undefined) ??
      (anyOf && this.#inUnion(value, schema, anyOf, false)) ??
      (oneOf && this.#inUnion(value, schema, oneOf, true)) ??
      allOf
        ?.values()
        .map((part) => this.#check(value, part))
        .find(Boolean)
    );
  }

  /** A reference that leads nowhere allows anything. */
  #targetOf({ $ref = "", __absolute_ref__: uri }: JsonSchema): JsonSchema {
    return (this.#lookup?.[uri as string] as JsonSchema | undefined) ?? resolveRef(this.#root, $ref) ?? {};
  }

  #byReference(value: unknown, target: JsonSchema): Fault | undefined {
    const judged = this.#judged.get(target) ?? new Map<unknown, Fault | undefined>();
    this.#judged.set(target, judged);
    if (!judged.has(value)) {
      // Set first, so that a reference that leads straight back to itself ends.
      judged.set(value, undefined);
      judged.set(value, this.#check(value, target));
    }
    return judged.get(value);
  }

  #mismatch(value: unknown, schema: JsonSchema): Fault {
    return fault(() => {
      const wanted = schema.type === "integer" ? "an integer" : clip(typeOf(schema, this.#root), 300);
      const options = (schema.enum ?? []).filter((option) => typeof option === "string");
      const problem = `must be ${wanted}, not ${show(value)}.`;
      if (typeof value === "string") return problem + didYouMeanValue(value, options);
      return value === null ? `${problem} To omit a value, leave its property out.` : problem;
    });
  }

  #byLibrary(value: unknown, schema: JsonSchema): Fault | undefined {
    if (!this.#ownKeywords.has(schema)) {
      // `unevaluated...` depends on all the rest, so a schema with one goes to the library whole.
      const whole = "unevaluatedProperties" in schema || "unevaluatedItems" in schema || Array.isArray(schema.items);
      const own = Object.entries(schema).filter(
        ([name]) => name !== "type" && !DESCENDED.includes(name) && !ANNOTATIONS.includes(name),
      );
      this.#ownKeywords.set(schema, whole ? schema : own.length > 0 ? Object.fromEntries(own) : undefined);
    }
    const own = this.#ownKeywords.get(schema);
    if (!own) return undefined;
    const given = own === schema || LIBRARY_DESCENDS.some((name) => name in own) ? wellFormed(value) : value;
    const { keyword, error } = validate(given, own as Schema, "2020-12", this.#lenientLookup, true).errors.at(-1) ?? {};
    if (keyword === undefined) return undefined;
    if (keyword === "not" && Object.keys(schema.not ?? {}).length > 0)
      return fault(() => `is ${show(value)}, but must not fit ${show(schema.not)}.`);
    if (["const", "enum", "not"].includes(keyword)) return this.#mismatch(value, schema);
    const rule = ["string", "number"].includes(typeof schema[keyword])
      ? ` (${keyword}: ${JSON.stringify(schema[keyword])})`
      : "";
    return fault(() => `is ${show(value)}: ${error?.replace(/\.$/, "").replace(/ +/g, " ")}${rule}.`);
  }

  #inObject(value: Fields, schema: JsonSchema): Fault | undefined {
    const { properties = {}, patternProperties = {}, additionalProperties = true, required } = schema;
    const patterns = Object.entries(patternProperties);
    const keys = Object.keys(value);
    const schemas = keys.map((key): JsonSchema | boolean => {
      const applying = patterns.filter(([pattern]) => new RegExp(pattern, "u").test(key)).map(([, each]) => each);
      if (Object.hasOwn(properties, key)) applying.unshift(properties[key]!);
      return applying.length > 1 ? { allOf: applying } : (applying[0] ?? additionalProperties);
    });
    const unknown = keys[schemas.indexOf(false)];
    if (unknown !== undefined) {
      const names = Object.keys(properties);
      return faultAt(unknown, () => {
        const known = names.length > 0 ? ` The properties are: ${clip(names.join(", "), 300)}.` : "";
        return `is not a known property.${didYouMean(unknown, names)}${known}`;
      });
    }
    const missing = required?.find((key) => !Object.hasOwn(value, key));
    if (missing !== undefined) {
      return faultAt(missing, () => {
        if (!Object.hasOwn(properties, missing)) return "is required.";
        return `is required: ${clip(typeOf(properties[missing]!, this.#root), 300)}.`;
      });
    }
    for (const [index, key] of keys.entries()) {
      const found = this.#check(value[key], schemas[index]!);
      if (found) return under(key, found);
    }
    return undefined;
  }

  #inArray(value: unknown[], { prefixItems, items = true, uniqueItems }: JsonSchema): Fault | undefined {
    const seen = new Set<string>();
    for (const [index, item] of Array.isArray(items) ? [] : value.entries()) {
      if (uniqueItems) {
        const json = JSON.stringify(item, sortKeys);
        if (seen.has(json)) return faultAt(index, () => `repeats ${show(item)}, and the items must be unique.`);
        seen.add(json);
      }
      const found = this.#check(item, prefixItems?.[index] ?? items);
      if (found) return under(index, found);
    }
    return undefined;
  }

  /** Explains against the alternative that the value was plainly meant for, if there is one. */
  #inUnion(value: unknown, schema: JsonSchema, alternatives: JsonSchema[], exactlyOne: boolean): Fault | undefined {
    const faults: (Fault | undefined)[] = [];
    for (const alternative of alternatives) {
      const found = this.#check(value, alternative);
      if (!found && !exactlyOne) return undefined;
      faults.push(found);
    }
    const matches = faults.filter((each) => !each).length;
    if (matches > 0) return matches === 1 ? undefined : fault(() => "fits more than one of its alternatives.");

    let fitting = alternatives
      .map((each, index) => ({ ...(each.$ref ? this.#targetOf(each) : each), fault: faults[index] }))
      .filter(
        ({ type, required }) =>
          (type === "integer" ? "number" : (type ?? (required && "object"))) === jsonTypeOf(value),
      );
    if (isObject(value) && fitting.length > 1) {
      const tagsOf = ({ properties }: JsonSchema, key: string): unknown[] | undefined =>
        properties?.[key]?.enum ?? ("const" in Object(properties?.[key]) ? [properties?.[key]?.const] : undefined);
      const shared = ({ properties = {} }: JsonSchema): number =>
        Object.keys(properties).filter((key) => Object.hasOwn(value, key)).length;
      const most = Math.max(...fitting.map(shared));
      const tag = Object.keys(fitting[0]?.properties ?? {}).find((key) => fitting.every((each) => tagsOf(each, key)));
      const tags = tag === undefined ? [] : fitting.flatMap((each) => tagsOf(each, tag));
      if (tag !== undefined && !tags.includes(value[tag]))
        return faultAt(tag, () => `must be one of ${tags.map(show).join(", ")}.`);
      fitting = fitting.filter((each) =>
        tag === undefined ? shared(each) === most : tagsOf(each, tag)?.includes(value[tag]),
      );
    }
    return fitting.length === 1 ? fitting[0]?.fault : this.#mismatch(value, schema);
  }
}
