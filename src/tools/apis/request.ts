// A call of an API's tool as an HTTP request. Like a guest's, it has only the placeholder of its secret.
import { Buffer } from "node:buffer";
import { type HttpRequest, overridesMethod, readRequest } from "../../../capabilities/request.ts";
import { rawNumber } from "../../../runtime/json/numbers.ts";
import { type Fields, isObject } from "../../../runtime/json/schema.ts";
import { WhittleError } from "../../contract/errors.ts";
import { namesOf, placeholdersIn, secretsNamedIn, usesInHead } from "../../credentials/placeholders.ts";
import type { PolicySubject } from "../../kernel/effect.ts";
import { withLongIntegers } from "../long-integers.ts";
import { type ApiTool, subjectOf } from "../tool.ts";
import { encodeBody } from "./body.ts";
import { escaped, formOf, type Pair, pairsOf, partsOf, segmentOf } from "./spelling.ts";
import { headOf } from "./target.ts";

const invalid = (message: string): WhittleError => new WhittleError("invalid_input", message);

export async function requestOf({ api, operation, checkedSchema }: ApiTool, given: unknown): Promise<HttpRequest> {
  const input = new Map(Object.entries(isObject(given) ? given : {}));
  const headers = new Map([["user-agent", "whittle"]]);
  const query: Pair[] = [];
  const cookies: Pair[] = [];
  const segments = new Map<string, string>();
  if (operation.accept) headers.set("accept", operation.accept);
  for (const parameter of operation.parameters) {
    const { field, name, in: place, explode, isRest } = parameter;
    const value = input.get(field) ?? undefined;
    if (place === "path") {
      const segment = segmentOf(parameter, value ?? "");
      if (segment === "" && !isRest) throw invalid(`input.${field} is part of the URL's path, so it cannot be empty.`);
      segments.set(name, segment);
      continue;
    }
    if (value === undefined) continue;
    if (place === "header") {
      headers.set(name.toLowerCase(), partsOf(value, explode).join(","));
      continue;
    }
    const pairs = place === "query" ? query : cookies;
    for (const pair of pairsOf(name, value, parameter)) pairs.push(pair);
  }
  // Some documents tell operations apart by a fragment, or by a query of their own.
  const [template = "", ...ownQuery] = operation.path.split("#")[0]!.split("?");
  const path = template.replace(/\{([^{}]+)\}/g, (_, name: string) => segments.get(name) ?? "");
  if (/\/(\.|%2e){1,2}(\/|$)/i.test(path))
    throw invalid('A parameter of the path cannot be "." or "..", which would name another operation.');
  const broken = [...headers].find(([, value]) => !/^[\t -~]*$/.test(value));
  if (broken) throw invalid(`input.${broken[0]} is a header, so it must be one line of ASCII.`);

  const { body: sent } = withLongIntegers(Object.fromEntries(input), checkedSchema, rawNumber) as Fields;
  const value = operation.body?.kind === "json" ? sent : input.get("body");
  const body = operation.body && value !== undefined ? await encodeBody(operation.body, value) : undefined;
  if (body) headers.set("content-type", body.type);
  // Or a caller could have the secret put where the API shows it to others.
  const written = [path, formOf([...query, ...cookies]), Buffer.from(body?.bytes ?? "").toString("latin1")].join(" ");
  if (placeholdersIn(written).length > 0 || [...headers.values()].flatMap(secretsNamedIn).length > 0)
    throw invalid("The input has a secret's placeholder. Leave it out: the API's own secret is added for you.");

  const { url, headers: own } = headOf(api, operation);
  for (const [name, text] of Object.entries(own)) headers.set(name, text);
  const cookie = [...cookies.map((pair) => pair.map(escaped).join("=")), ...(own.cookie ? [own.cookie] : [])];
  if (cookie.length > 0) headers.set("cookie", cookie.join("; "));
  url.pathname = url.pathname.replace(/\/+$/, "") + path;
  url.search = [url.search.slice(1), ...ownQuery, formOf(query.filter(([name]) => !url.searchParams.has(name)))]
    .filter(Boolean)
    .join("&");
  url.hash = "";
  return { method: operation.method, url, headers: Object.fromEntries(headers), body: body?.bytes ?? null };
}

/** The call is judged with its request, so a person who is needed is asked once, before anything has happened. */
export function subjectOfCall(tool: ApiTool, request: HttpRequest): PolicySubject {
  const { method, url, headers } = request;
  const subject = subjectOf(tool);
  // With no argument in it: a reason is told to the webhook, and stays as it is when an approver edits them.
  const label = `${method} ${url.origin} ${tool.operation.path}`;
  return {
    ...subject,
    asksByDefault: subject.asksByDefault || overridesMethod(headers, url.searchParams.keys()),
    sends: { url, label, secrets: namesOf(usesInHead(request)), read: () => readRequest(request) },
  };
}
