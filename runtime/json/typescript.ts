// JSON Schemas as TypeScript types. Codemode's own converter prints `a | b[]` for a list of a union, so it is not used.
import { type JsonSchema, resolveRef } from "./schema.ts";

const BOUNDS = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "pattern", "format", "default"];
/** Beside `properties`, these may tell of further ones. */
const NAMING_MORE = ["$ref", "anyOf", "oneOf", "allOf", "then", "else", "dependentRequired"];
const MAX_DEPTH = 100;

export function propertyName(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name);
}

function comment(text: string): string {
  return text && `/** ${text.replaceAll("*/", "*\\/").replace(/\s+/g, " ")} */ `;
}

function commentOn(schema: JsonSchema): string {
  const bounds = BOUNDS.filter((name) => name in schema).map((name) => `@${name} ${JSON.stringify(schema[name])}`);
  return comment([schema.description, schema.type === "integer" && "@integer", ...bounds].filter(Boolean).join(" "));
}

/** What is unknown is `any`, and so is a recursive type below its first level: the types must never refuse good code. */
export function typeOf(top: JsonSchema, root: JsonSchema, comments = false): string {
  const open = new Set<JsonSchema>();
  let budget = 5000;

  const group = (type: string): string => (/^[\w"]+(\[\])*$/.test(type) ? type : `(${type})`);
  const join = (parts: string[], separator: string): string => [...new Set(parts)].join(separator) || "never";

  const object = (schema: JsonSchema): string => {
    const { properties = {}, required = [], additionalProperties } = schema;
    const members = Object.entries(properties).map(([name, property]) => {
      const note = comments && typeof property === "object" ? commentOn(property) : "";
      return `${note}${propertyName(name)}${required.includes(name) ? "" : "?"}: ${print(property)}`;
    });
    if (members.length === 0 && additionalProperties !== false)
      return `Record<string, ${print(additionalProperties ?? true)}>`;
    const namesMore =
      NAMING_MORE.some((keyword) => keyword in schema) || required.some((name) => !Object.hasOwn(properties, name));
    if (schema.patternProperties || (additionalProperties ?? namesMore)) members.push("[key: string]: any");
    return members.length === 0 ? "{}" : `{ ${members.join("; ")} }`;
  };

  const array = ({ prefixItems, items = true, minItems = 0, maxItems }: JsonSchema): string => {
    const rest = `${group(Array.isArray(items) ? "any" : print(items))}[]`;
    if (!prefixItems) return rest;
    const fixed = prefixItems.map((item, index) => (index < minItems ? print(item) : `${group(print(item))}?`));
    return `[${[...fixed, ...(items === false || maxItems === fixed.length ? [] : [`...${rest}`])].join(", ")}]`;
  };

  const shape = (schema: JsonSchema): string => {
    if (schema.$ref && !schema.properties) return print(resolveRef(root, schema.$ref) ?? true);
    if ("const" in schema) return JSON.stringify(schema.const);
    if (schema.enum)
      return join(
        schema.enum.map((value) => JSON.stringify(value)),
        " | ",
      );
    const { properties, anyOf, oneOf, allOf } = schema;
    if (Array.isArray(schema.type) && (properties || !(anyOf ?? oneOf ?? allOf)))
      return join(
        schema.type.map((type) => shape(properties && type !== "object" ? { type } : { ...schema, type })),
        " | ",
      );
    if (properties && (schema.type ?? "object") === "object") return object(schema);
    const alternatives = anyOf ?? oneOf;
    if (alternatives)
      return join(
        alternatives.map((each) => (each.maxProperties === 0 ? "{}" : print(each))),
        " | ",
      );
    if (allOf)
      return join(
        allOf.map((part) => group(print(part))),
        " & ",
      );
    if (schema.type === "object") return object(schema);
    if (schema.type === "array") return array(schema);
    if (schema.type === "integer") return "number";
    if (schema.not && !schema.type && Object.keys(schema.not).length === 0) return "never";
    return ["string", "number", "boolean", "null"].find((type) => type === schema.type) ?? "any";
  };

  const print = (schema: JsonSchema | boolean): string => {
    if (typeof schema === "boolean") return schema ? "any" : "never";
    if (open.has(schema) || open.size > MAX_DEPTH || --budget < 0) return "any";
    open.add(schema);
    const type = shape(schema);
    open.delete(schema);
    // One long definition can be referred to many times over.
    if (schema.$ref) budget -= Math.floor(type.length / 1000);
    return type;
  };

  return print(top);
}

export interface Callable {
  name: string;
  description: string;
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
}

/** A tool as a member of an interface: `github_stars(input: { repo: string }): Promise<number>;`. */
export function signatureOf({ name, description, inputSchema, outputSchema = {} }: Callable, comments = false): string {
  const needed =
    inputSchema.required?.length ?? (inputSchema.anyOf && !inputSchema.anyOf.some((each) => each.maxProperties === 0));
  const input = `input${needed ? "" : "?"}: ${typeOf(inputSchema, inputSchema, comments)}`;
  return `${comments ? comment(description) : ""}${propertyName(name)}(${input}): Promise<${typeOf(outputSchema, outputSchema, comments)}>;`;
}
