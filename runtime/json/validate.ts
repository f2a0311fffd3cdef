// The library decides whether a value fits a schema. This file turns a "no" into one sentence that a model can act on.
import { dereference, type Schema, validate } from "@cfworker/json-schema";
import { didYouMean } from "./nearest.ts";
import { type JsonSchema, resolveRef } from "./schema.ts";
import { typeOf } from "./typescript.ts";

export interface Problem {
  /** As in JavaScript: `input.rows[2].name`. */
  path: string;
  message: string;
}

type Fields = Record<string, unknown>;

const isObject = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const kindOf = (value: unknown): string => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
const clip = (text: string, length: number): string => (text.length > length ? `${text.slice(0, length)}...` : text);

/** The library tests `key in object`, which would find `constructor`, and puts keys in URIs, which must be well formed. */
function bare(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(bare);
  if (!isObject(value)) return value;
  const copy = Object.create(null) as Fields;
  for (const key of Object.keys(value)) copy[key.toWellFormed()] = bare(value[key]);
  return copy;
}

export class Validator {
  readonly #root: JsonSchema;
  readonly #lookup: ReturnType<typeof dereference>;

  constructor(schema: JsonSchema) {
    this.#root = structuredClone(schema);
    this.#lookup = dereference(this.#root as Schema);
  }

  /** What is wrong with a JSON value, or undefined if nothing is. */
  check(value: unknown, name: string): Problem | undefined {
    return this.#explain(bare(value), this.#root, name);
  }

  #run(value: unknown, schema: JsonSchema | boolean): ReturnType<typeof validate> {
    return validate(value, schema as Schema, "2020-12", this.#lookup, true);
  }

  #resolve(schema: JsonSchema): JsonSchema {
    return (schema.$ref && resolveRef(this.#root, schema.$ref)) || schema;
  }

  #explain(value: unknown, given: JsonSchema | boolean, path: string): Problem | undefined {
    const { valid, errors } = this.#run(value, given);
    if (valid) return undefined;
    const schema = typeof given === "boolean" ? { not: {} } : this.#resolve(given);
    const inner =
      this.#inUnion(value, schema, path) ?? this.#inObject(value, schema, path) ?? this.#inArray(value, schema, path);
    if (inner) return inner;

    const { keyword = "", error = "" } = errors.at(-1) ?? {};
    const shown = clip(JSON.stringify(value), 60);
    if (schema.anyOf ?? ["type", "const", "enum", "not"].includes(keyword)) {
      const wanted = schema.type === "integer" ? "an integer" : clip(typeOf(schema, this.#root), 300);
      const options = (schema.enum ?? []).filter((option) => typeof option === "string");
      const hint =
        typeof value === "string"
          ? didYouMean(value, options)
          : value === null
            ? " To omit a value, leave its property out."
            : "";
      return { path, message: `${path} must be ${wanted}, not ${shown}.${hint}` };
    }
    const bound = schema[keyword] ?? (given as JsonSchema)[keyword];
    const rule = bound === undefined || typeof bound === "object" ? "" : ` (${keyword}: ${JSON.stringify(bound)})`;
    return { path, message: `${path} is ${shown}: ${error.replace(/\.$/, "").replace(/ +/g, " ")}${rule}.` };
  }

  /** Explains against the one alternative that the value was plainly meant for. */
  #inUnion(value: unknown, schema: JsonSchema, path: string): Problem | undefined {
    const alternatives = (schema.anyOf ?? schema.oneOf ?? []).map((each) => this.#resolve(each));
    let fitting = alternatives.filter(({ type }) => (type === "integer" ? "number" : type) === kindOf(value));
    if (isObject(value) && fitting.length > 1) {
      const tag = Object.keys(fitting[0]?.properties ?? {}).find((key) =>
        fitting.every((each) => "const" in (each.properties?.[key] ?? {})),
      );
      if (tag !== undefined) {
        const tags = fitting.map((each) => each.properties?.[tag]?.const);
        if (!tags.includes(value[tag])) {
          return {
            path: `${path}.${tag}`,
            message: `${path}.${tag} must be one of ${tags.map((each) => JSON.stringify(each)).join(", ")}.`,
          };
        }
        fitting = fitting.filter((each) => each.properties?.[tag]?.const === value[tag]);
      }
      const shared = ({ properties = {} }: JsonSchema): number =>
        Object.keys(properties).filter((key) => key in value).length;
      const most = Math.max(...fitting.map(shared));
      fitting = fitting.filter((each) => shared(each) === most);
    }
    return fitting.length === 1 ? this.#explain(value, fitting[0]!, path) : undefined;
  }

  #inObject(value: unknown, schema: JsonSchema, path: string): Problem | undefined {
    if (!isObject(value)) return undefined;
    const { properties = {}, patternProperties = {}, additionalProperties = true } = schema;
    const patterns = Object.entries(patternProperties);
    const schemaFor = (key: string): JsonSchema | boolean =>
      Object.hasOwn(properties, key)
        ? properties[key]!
        : (patterns.find(([pattern]) => new RegExp(pattern, "u").test(key))?.[1] ?? additionalProperties);
    const at = (key: string): string => `${path}.${clip(key, 60)}`;

    const unknown = Object.keys(value).find((key) => schemaFor(key) === false);
    if (unknown !== undefined) {
      const names = Object.keys(properties);
      const known = names.length > 0 ? ` The properties are: ${clip(names.join(", "), 300)}.` : "";
      return {
        path: at(unknown),
        message: `${at(unknown)} is not a known property.${didYouMean(unknown, names)}${known}`,
      };
    }
    const missing = (schema.required ?? schema.anyOf?.[0]?.required)?.find((key) => !(key in value));
    if (missing !== undefined && Object.hasOwn(properties, missing)) {
      return {
        path: at(missing),
        message: `${at(missing)} is required: ${clip(typeOf(properties[missing]!, this.#root), 300)}.`,
      };
    }
    for (const key of Object.keys(value)) {
      const problem = this.#explain(value[key], schemaFor(key), at(key));
      if (problem) return problem;
    }
    return undefined;
  }

  #inArray(value: unknown, { prefixItems, items = true }: JsonSchema, path: string): Problem | undefined {
    if (!Array.isArray(value) || Array.isArray(items)) return undefined;
    for (const [index, item] of value.entries()) {
      const problem = this.#explain(item, prefixItems?.[index] ?? items, `${path}[${index}]`);
      if (problem) return problem;
    }
    return undefined;
  }
}
