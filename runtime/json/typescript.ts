// JSON Schemas as TypeScript types. Codemode's own converter prints `a | b[]` for a list of a union, so it is not used.
import { type JsonSchema, resolveRef } from "./schema.ts";

const BOUNDS = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "pattern", "format", "default"];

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

  const object = ({ properties = {}, required = [], additionalProperties, patternProperties }: JsonSchema): string => {
    const members = Object.entries(properties).map(([name, property]) => {
      const note = comments && typeof property === "object" ? commentOn(property) : "";
      return `${note}${propertyName(name)}${required.includes(name) ? "" : "?"}: ${print(property)}`;
    });
    if (members.length === 0 && additionalProperties !== false)
      return `Record<string, ${print(additionalProperties ?? true)}>`;
    if (additionalProperties || patternProperties) members.push("[key: string]: any");
    return members.length === 0 ? "{}" : `{ ${members.join("; ")} }`;
  };

  const array = ({ prefixItems, items = true, minItems = 0, maxItems }: JsonSchema): string => {
    const rest = `${group(Array.isArray(items) ? "any" : print(items))}[]`;
    if (!prefixItems) return rest;
    const fixed = prefixItems.map((item, index) => (index < minItems ? print(item) : `${group(print(item))}?`));
    return `[${[...fixed, ...(items === false || maxItems === fixed.length ? [] : [`...${rest}`])].join(", ")}]`;
  };

  const shape = (schema: JsonSchema): string => {
    if (schema.$ref) return print(resolveRef(root, schema.$ref) ?? true);
    if ("const" in schema) return JSON.stringify(schema.const);
    if (schema.enum)
      return join(
        schema.enum.map((value) => JSON.stringify(value)),
        " | ",
      );
    if (schema.properties) return object(schema);
    const alternatives = schema.anyOf ?? schema.oneOf;
    if (alternatives)
      return join(
        alternatives.map((each) => (each.maxProperties === 0 ? "{}" : print(each))),
        " | ",
      );
    if (schema.allOf)
      return join(
        schema.allOf.map((part) => group(print(part))),
        " & ",
      );
    if (Array.isArray(schema.type))
      return join(
        schema.type.map((type) => shape({ ...schema, type })),
        " | ",
      );
    if (schema.type === "object") return object(schema);
    if (schema.type === "array") return array(schema);
    if (schema.type === "integer") return "number";
    if (schema.not && !schema.type) return "never";
    return ["string", "number", "boolean", "null"].find((type) => type === schema.type) ?? "any";
  };

  const print = (schema: JsonSchema | boolean): string => {
    if (typeof schema === "boolean") return schema ? "any" : "never";
    if (open.has(schema) || --budget < 0) return "any";
    open.add(schema);
    const type = shape(schema);
    open.delete(schema);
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
