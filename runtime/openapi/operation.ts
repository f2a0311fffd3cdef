// One operation of a document, as a tool: its parameters side by side, and `body`.
import type { Fields, JsonSchema } from "../json/schema.ts";
import { bodyOf, JSON_TYPE, spellingOf } from "./body.ts";
import { BadDocument, clip, fieldsOf, followed, listOf, type OperationSite, textOf } from "./document.ts";
import type { ApiOperation, Parameter, Placement } from "./protocol.ts";
import { standalone } from "./schemas.ts";
import { placementsOf } from "./security.ts";

/** Some documents list their credential as a parameter too, as Slack's does. */
const CREDENTIAL = /^(access_)?token$/;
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

function parametersOf({ root, path, item, operation }: OperationSite, placements: Placement[]): Fields[] {
  const inPath = Array.from(path.matchAll(/\{([^{}]+)\}/g), ([, name]): Fields => ({ name, in: "path" }));
  const given = [...listOf(item.parameters), ...listOf(operation.parameters)].map((each) => followed(root, each));
  const keyOf = (each: { in?: unknown; name?: unknown }): string =>
    `${textOf(each.in)} ${each.in === "header" ? textOf(each.name).toLowerCase() : textOf(each.name)}`;
  const byKey = new Map([...inPath, ...given].map((each) => [keyOf(each), each]));
  for (const placement of placements) byKey.delete(keyOf(placement));
  return [...byKey.values()].filter((each) => {
    const name = textOf(each.name);
    if (each.in === "path") return inPath.some((other) => other.name === name);
    if (each.in === "header") return HEADER_NAME.test(name) && !IGNORED_HEADERS.test(name);
    return !!name && (each.in === "query" || each.in === "cookie");
  });
}

/** Whether its slashes can be left as they are. They cannot if that could name another operation, which may have other rules. */
function isRestOfPath({ root, path }: OperationSite, parameter: Fields): boolean {
  const isMarked = parameter["x-multi-segment"] === true || parameter.allowReserved === true;
  const end = `/{${textOf(parameter.name)}}`;
  if (!isMarked || parameter.in !== "path" || !path.endsWith(end)) return false;
  const start = `${path.slice(0, -end.length)}/`;
  return !Object.keys(fieldsOf(root.paths)).some((other) => other !== path && other.startsWith(start));
}

/** That of the first good answer, if it is JSON. */
function answerOf({ root, operation }: OperationSite): { accept?: string; schema?: unknown } {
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

export function summaryOf({ method, path, operation }: OperationSite): string {
  const words =
    textOf(operation.summary) ||
    textOf(operation.description)
      .slice(0, 2000)
      .replace(/<\/?\w+>/g, "");
  return `${clip(words.replace(/\s+/g, " "), 120)} (${method} ${path})`.trim();
}

/** `budget` is about how many characters its input's schema may take. */
export function operationOf(site: OperationSite, budget: number): ApiOperation {
  const { root, method, path, item, operation } = site;
  if (!/^\/[^\s\\]{0,1000}$/.test(path))
    throw new BadDocument('Its path must start with "/", and have no space or backslash.');
  const placements = placementsOf(site);
  const sent = bodyOf(site);
  const properties = new Map<string, unknown>();
  const required: string[] = [];
  const parameters = parametersOf(site, placements).map((given): Parameter => {
    const name = textOf(given.name);
    const where = given.in as Parameter["in"];
    const isTaken = properties.has(name) || (name === "body" && !!sent);
    const field = isTaken ? `${name}_${where}` : name;
    const [content] = Object.values(fieldsOf(given.content));
    const schema = fieldsOf(given.schema ?? fieldsOf(content).schema);
    properties.set(field, { ...schema, description: given.description ?? schema.description });
    const isCredential = placements.length > 0 && CREDENTIAL.test(name);
    if ((given.required === true && !isCredential) || where === "path") required.push(field);
    const usual = where === "path" || where === "header" ? "simple" : "form";
    const isRest = isRestOfPath(site, given) || undefined;
    return { field, name, in: where, isRest, ...spellingOf(content ? { style: "json" } : given, usual) };
  });
  if (sent) properties.set("body", sent.schema ?? {});
  if (sent?.isRequired) required.push("body");
  const input: JsonSchema = { type: "object", required, additionalProperties: false };
  const inputSchema = standalone(root, { ...input, properties: Object.fromEntries(properties) }, "input", budget);
  const { accept, schema } = answerOf(site);
  const more = textOf(operation.summary) && clip(textOf(operation.description), 1000);
  return {
    method,
    path,
    server: serverOf(operation) ?? serverOf(item),
    description: [operation.deprecated === true && "Deprecated.", summaryOf(site), more].filter(Boolean).join("\n"),
    parameters,
    body: sent?.body,
    placements,
    accept,
    inputSchema,
    outputSchema: schema === undefined ? undefined : standalone(root, schema, "output", budget / 4),
  };
}
