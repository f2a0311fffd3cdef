// A schema of a document, as one that stands by itself. In a large API most schemas lead to most others, so each is
// written out only as deep as fits. What is cut off takes any value, and is for the API to check.
import { type Fields, isObject, type JsonSchema, resolveRef } from "../json/schema.ts";
import { clip, listOf, textOf } from "./document.ts";

const DEEPEST = 12;
const LONGEST_CHAIN = 48;
const DESCRIPTION_CHARACTERS = 240;
const SCALAR_KEYWORDS = [
  "type",
  "format",
  "const",
  "default",
  "nullable",
  "deprecated",
  "minimum",
  "maximum",
  "exclusiveMinimum",
  "exclusiveMaximum",
  "multipleOf",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
  "uniqueItems",
];

const isScalar = (value: unknown): boolean => value === null || /^(string|number|boolean)$/.test(typeof value);

class OverBudget extends Error {}

class Writer {
  isCut = false;
  readonly #open = new Set<unknown>();

  constructor(
    private readonly root: Fields,
    private readonly use: "input" | "output",
    private budget: number,
    private readonly hasDescriptions: boolean,
  ) {}

  write(given: unknown, depth: number): JsonSchema {
    this.#spend(8);
    if (!isObject(given) || this.#open.has(given) || this.#open.size > LONGEST_CHAIN) return {};
    this.#open.add(given);
    const target = typeof given.$ref === "string" ? this.write(resolveRef(this.root, given.$ref), depth) : undefined;
    const schema = target ?? { ...this.#ofValue(given), ...this.#ofParts(given, depth) };
    const description = this.hasDescriptions && clip(textOf(given.description), DESCRIPTION_CHARACTERS);
    if (description) this.#spend((schema.description = description).length + 16);
    if (given.nullable === true) schema.nullable = true;
    this.#open.delete(given);
    return schema;
  }

  #spend(characters: number): void {
    this.budget -= characters;
    if (this.budget < 0) throw new OverBudget();
  }

  #ofValue(given: Fields): JsonSchema {
    const kept = SCALAR_KEYWORDS.filter((keyword) => isScalar(given[keyword]));
    const schema: JsonSchema = Object.fromEntries(kept.map((keyword) => [keyword, given[keyword]]));
    for (const keyword of ["type", "enum"]) {
      const values = listOf(given[keyword]);
      // A list of every currency or time zone would take the room of all that is below it.
      if (values.length > 0 && values.length <= 100 && values.every(isScalar)) schema[keyword] = values;
    }
    if (given.contentMediaType === "application/octet-stream") schema.format ??= "binary";
    this.#spend(JSON.stringify(schema).length);
    return schema;
  }

  #ofParts(given: Fields, depth: number): JsonSchema {
    const schema: JsonSchema = {};
    for (const keyword of ["allOf", "anyOf", "oneOf"])
      if (Array.isArray(given[keyword])) schema[keyword] = given[keyword].map((part) => this.write(part, depth));
    if (isObject(given.items) && !given.prefixItems) schema.items = this.write(given.items, depth);
    const { properties, additionalProperties: others } = given;
    if (!isObject(properties) && !isObject(others) && !given.required) return schema;
    if (depth === 0) {
      this.isCut = true;
      return schema;
    }
    const hidden = this.use === "input" ? "readOnly" : "writeOnly";
    const all = Object.entries(isObject(properties) ? properties : {});
    const isHidden = (name: unknown): boolean =>
      isObject(properties) &&
      Object.hasOwn(properties, String(name)) &&
      (Object(properties[String(name)]) as Fields)[hidden] === true;
    if (isObject(properties))
      schema.properties = Object.fromEntries(
        all
          .filter(([name]) => !isHidden(name))
          .map(([name, property]) => {
            this.#spend(name.length);
            return [name, this.write(property, depth - 1)];
          }),
      );
    const required = listOf(given.required).filter(
      (name): name is string => typeof name === "string" && !isHidden(name),
    );
    this.#spend(required.join().length);
    if (required.length > 0) schema.required = required;
    if (given.patternProperties) schema.additionalProperties = true;
    else if (isObject(others)) schema.additionalProperties = this.write(others, depth - 1);
    else if (typeof others === "boolean") schema.additionalProperties = others;
    return schema;
  }
}

/** About `budget` characters of JSON. */
export function standalone(root: Fields, given: unknown, use: "input" | "output", budget: number): JsonSchema {
  const attempt = (depth: number, hasDescriptions: boolean): { schema: JsonSchema; isCut: boolean } | undefined => {
    const writer = new Writer(root, use, budget, hasDescriptions);
    try {
      return { schema: writer.write(given, depth), isCut: writer.isCut };
    } catch (error) {
      if (error instanceof OverBudget) return undefined;
      throw error;
    }
  };
  let best: JsonSchema = {};
  for (let depth = 0; depth <= DEEPEST; depth++) {
    // The names of the parameters and of the body's fields are worth more than words about them.
    const written =
      attempt(depth, use === "input") ?? (use === "input" && depth <= 2 ? attempt(depth, false) : undefined);
    if (!written) break;
    best = written.schema;
    if (!written.isCut) break;
  }
  return best;
}
