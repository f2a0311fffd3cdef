// One operation of a document, as a tool: its parameters side by side, and `body`.
import { type Fields, isObject, type JsonSchema } from "../json/schema.ts";
import type { ApiOperation, Parameter, Placement, RequestBody, Spelling } from "./protocol.ts";
import { BadDocument, clip, fieldsOf, followed, listOf, textOf } from "./references.ts";
import { standalone } from "./schemas.ts";

export interface Place {
  root: Fields;
  method: string;
  path: string;
  /** What the operations of its path share. */
  item: Fields;
  operation: Fields;
}

const JSON_TYPE = /^application\/([\w.-]+\+)?json\b/i;
const BODY_TYPES = [
  JSON_TYPE,
  /^application\/x-www-form-urlencoded/i,
  /^multipart\/form-data/i,
  /^[\w.+-]+\/[\w.+-]+/,
  /\*/,
];
/** OpenAPI has parameters of these names ignored. */
const IGNORED_HEADERS = /^(accept|content-type|authorization)$/i;
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]{1,200}$/;

/** The first of the `servers`, with its variables at their defaults. */
export function serverOf({ servers }: Fields): string | undefined {
  const { url, variables } = fieldsOf(listOf(servers)[0]);
  const fill = (written: string, name: string): string => {
    const value = fieldsOf(fieldsOf(variables)[name]).default;
    return typeof value === "string" || typeof value === "number" ? String(value) : written;
  };
  return clip(textOf(url).replace(/\{([^{}]*)\}/g, fill), 2000) || undefined;
}

function placementOf({ root, operation }: Place): Placement | undefined {
  const requirements = operation.security ?? root.security;
  if (Array.isArray(operation.security) && operation.security.every((each) => Object.keys(fieldsOf(each)).length === 0))
    return undefined;
  const schemes = fieldsOf(fieldsOf(root.components).securitySchemes);
  const named = listOf(requirements).flatMap((each) => Object.keys(fieldsOf(each)));
  const placements = (named.length > 0 ? named : Object.keys(schemes)).map((name): Placement => {
    const scheme = followed(root, schemes[name]);
    const place = (["header", "query", "cookie"] as const).find((each) => each === scheme.in);
    if (scheme.type === "apiKey" && place && textOf(scheme.name))
      return { in: place, name: clip(textOf(scheme.name), 200) };
    return { in: /^basic$/i.test(textOf(scheme.scheme)) ? "basic" : "bearer" };
  });
  // Of several, Basic is the one that a lone key fits worst.
  return placements.find((each) => each.in !== "basic") ?? placements[0] ?? { in: "bearer" };
}

function spellingOf(given: Fields, usual: string): Spelling {
  const style = clip(textOf(given.style), 20) || usual;
  return { style, explode: typeof given.explode === "boolean" ? given.explode : style === "form" };
}

function parametersOf({ root, path, item, operation }: Place, placement: Placement | undefined): Fields[] {
  const inPath = Array.from(path.matchAll(/\{([^{}]+)\}/g), ([, name]): Fields => ({ name, in: "path" }));
  const given = [...listOf(item.parameters), ...listOf(operation.parameters)].map((each) => followed(root, each));
  const keyOf = (each: { in?: unknown; name?: unknown }): string =>
    `${textOf(each.in)} ${each.in === "header" ? textOf(each.name).toLowerCase() : textOf(each.name)}`;
  const byKey = new Map([...inPath, ...given].map((each) => [keyOf(each), each]));
  if (placement) byKey.delete(keyOf(placement));
  return [...byKey.values()].filter((each) => {
    const name = textOf(each.name);
    if (each.in === "path") return inPath.some((other) => other.name === name);
    if (each.in === "header") return HEADER_NAME.test(name) && !IGNORED_HEADERS.test(name);
    return !!name && (each.in === "query" || each.in === "cookie");
  });
}

function bodyOf({
  root,
  method,
  operation,
}: Place): { body: RequestBody; schema: unknown; isRequired: boolean } | undefined {
  if (method === "GET" || method === "HEAD") return undefined;
  const { content, required } = followed(root, operation.requestBody);
  const types = Object.keys(fieldsOf(content));
  const listed = BODY_TYPES.map((pattern) => types.find((each) => pattern.test(each))).find(Boolean);
  if (!listed) return undefined;
  const { schema, encoding } = fieldsOf(fieldsOf(content)[listed]);
  const shape = standalone(root, schema, "input", 100_000);
  const isBinary = (each: unknown): boolean => {
    const { format, contentMediaType, items } = fieldsOf(each);
    return format === "binary" || !!contentMediaType || fieldsOf(items).format === "binary";
  };
  const isWhole = isBinary(shape) || /^application\/octet-stream|^(image|audio|video)\//i.test(listed);
  const type = listed.includes("*") ? `application/${isWhole ? "octet-stream" : "json"}` : clip(listed, 200);
  const isRequired = required === true;
  if (JSON_TYPE.test(type)) return { body: { type }, schema, isRequired };
  if (!/form/i.test(type)) {
    const text = { type: "string", description: `The body as ${type}${isWhole ? ", in base64" : ""}.` };
    return { body: { type, binary: isWhole ? [""] : undefined }, schema: text, isRequired };
  }
  const styled = Object.entries(fieldsOf(encoding)).filter(
    ([, each]) => isObject(each) && (each.style ?? each.explode) !== undefined,
  );
  const spellings = Object.fromEntries(styled.map(([name, each]) => [name, spellingOf(fieldsOf(each), "form")]));
  const binary = [shape, ...(shape.allOf ?? [])].flatMap(({ properties = {} }) =>
    Object.keys(properties).filter((name) => isBinary(properties[name])),
  );
  return { body: { type, spellings, binary }, schema, isRequired };
}

/** That of the first good answer, if it is JSON. */
function answerOf({ root, operation }: Place): { accept?: string; schema?: unknown } {
  const responses = fieldsOf(operation.responses);
  const status = Object.keys(responses).find((each) => each.startsWith("2"));
  try {
    const content = fieldsOf(followed(root, responses[status ?? ""]).content);
    const accept = Object.keys(content).find((each) => JSON_TYPE.test(each));
    return accept ? { accept: clip(accept, 200), schema: fieldsOf(content[accept]).schema } : {};
  } catch {
    // It can be called without knowing what it gives.
    return {};
  }
}

export function summaryOf({ method, path, operation }: Place): string {
  const words =
    textOf(operation.summary) ||
    textOf(operation.description)
      .slice(0, 2000)
      .replace(/<\/?\w+>/g, "");
  return `${clip(words.replace(/\s+/g, " "), 120)} (${method} ${path})`.trim();
}

/** `budget` is about how many characters its input's schema may take. */
export function operationOf(place: Place, budget: number): ApiOperation {
  const { root, method, path, item, operation } = place;
  if (!/^\/[^\s\\]{0,1000}$/.test(path))
    throw new BadDocument('Its path must start with "/", and have no space or backslash.');
  const placement = placementOf(place);
  const sent = bodyOf(place);
  const properties = new Map<string, unknown>();
  const required: string[] = [];
  const parameters = parametersOf(place, placement).map((given): Parameter => {
    const name = textOf(given.name);
    const where = given.in as Parameter["in"];
    const isTaken = properties.has(name) || (name === "body" && !!sent);
    const field = isTaken ? `${name}_${where}` : name;
    const [content] = Object.values(fieldsOf(given.content));
    const schema = fieldsOf(given.schema ?? fieldsOf(content).schema);
    properties.set(field, { ...schema, description: given.description ?? schema.description });
    if (given.required === true || where === "path") required.push(field);
    const usual = where === "path" || where === "header" ? "simple" : "form";
    return { field, name, in: where, ...spellingOf(content ? { style: "json" } : given, usual) };
  });
  if (sent) properties.set("body", sent.schema ?? {});
  if (sent?.isRequired) required.push("body");
  const input: JsonSchema = { type: "object", required, additionalProperties: false };
  const inputSchema = standalone(root, { ...input, properties: Object.fromEntries(properties) }, "input", budget);
  const { accept, schema } = answerOf(place);
  const more = textOf(operation.summary) && clip(textOf(operation.description), 1000);
  return {
    method,
    path,
    server: serverOf(operation) ?? serverOf(item),
    description: [operation.deprecated === true && "Deprecated.", summaryOf(place), more].filter(Boolean).join("\n"),
    parameters,
    body: sent?.body,
    placement,
    accept,
    inputSchema,
    outputSchema: schema === undefined ? undefined : standalone(root, schema, "output", budget / 4),
  };
}
