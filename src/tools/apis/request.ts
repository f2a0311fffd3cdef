// A call of an API's tool as an HTTP request. Like a guest's, it has only the placeholder of its secret.
import { Buffer } from "node:buffer";
import { portOf } from "../../../capabilities/hosts.ts";
import { type HttpRequest, overridesMethod, readRequest } from "../../../capabilities/request.ts";
import { secretPlaceholder } from "../../../runtime/guest/protocol.ts";
import { rawNumber } from "../../../runtime/json/numbers.ts";
import { type Fields, isObject } from "../../../runtime/json/schema.ts";
import type { ApiOperation, Placement, RequestBody, Spelling } from "../../../runtime/openapi/protocol.ts";
import { WhittleError } from "../../contract/errors.ts";
import { namesOf, placeholdersIn, secretsNamedIn, usesInHead } from "../../credentials/placeholders.ts";
import type { PolicySubject } from "../../kernel/effect.ts";
import { withLongIntegers } from "../mcp/long-integers.ts";
import { type ApiTarget, type ApiTool, subjectOf } from "../tool.ts";

type Pair = [name: string, value: string];

const SEPARATORS: Record<string, string> = { spaceDelimited: " ", pipeDelimited: "|" };

const invalid = (message: string): WhittleError => new WhittleError("invalid_input", message);
const escaped = (text: string): string => encodeURIComponent(text.toWellFormed());
const asText = (value: unknown): string =>
  typeof value === "string" ? value : value === null ? "" : JSON.stringify(value);
const formOf = (pairs: Pair[]): string => pairs.map((pair) => pair.map(escaped).join("=")).join("&");

/** `a[b][0]=c`, as Stripe and Rails read it. */
function bracketed(name: string, value: unknown): Pair[] {
  if (!isObject(value) && !Array.isArray(value)) return [[name, asText(value)]];
  return Object.entries(value).flatMap(([key, each]) => bracketed(`${name}[${key}]`, each));
}

function partsOf(value: unknown, explode: boolean): string[] {
  if (Array.isArray(value)) return value.map(asText);
  if (!isObject(value)) return [asText(value)];
  return Object.entries(value).flatMap(([key, each]) => (explode ? `${key}=${asText(each)}` : [key, asText(each)]));
}

/** For a query, a cookie or a form. */
function pairsOf(name: string, value: unknown, { style, explode }: Spelling): Pair[] {
  if (style === "json") return [[name, JSON.stringify(value)]];
  if (style === "deepObject") return bracketed(name, value);
  if (explode && isObject(value)) return Object.entries(value).map(([key, each]) => [key, asText(each)]);
  const parts = partsOf(value, false);
  return explode ? parts.map((part) => [name, part]) : [[name, parts.join(SEPARATORS[style] ?? ",")]];
}

function segmentOf(field: string, name: string, value: unknown, { style, explode }: Spelling): string {
  const parts = style === "json" ? [JSON.stringify(value)] : partsOf(value, explode);
  const text = parts.map(escaped).join(",");
  if (text === "") throw invalid(`input.${field} is part of the URL's path, so it cannot be empty.`);
  return style === "label" ? `.${text}` : style === "matrix" ? `;${escaped(name)}=${text}` : text;
}

function bytesOf(field: string, base64: unknown): Buffer {
  if (typeof base64 === "string" && /^[\w+/\s-]*={0,2}\s*$/.test(base64)) return Buffer.from(base64, "base64");
  throw invalid(`${field} is bytes, so send it in base64.`);
}

async function bodyOf(
  { type, spellings = {}, binary = [] }: RequestBody,
  value: unknown,
): Promise<{ type: string; bytes: Uint8Array }> {
  if (/json/i.test(type)) return { type, bytes: Buffer.from(JSON.stringify(value)) };
  if (!/form/i.test(type))
    return { type, bytes: binary.includes("") ? bytesOf("input.body", value) : Buffer.from(asText(value)) };
  if (!isObject(value)) throw invalid("input.body is a form, so it must be an object.");
  const fieldsOf = ([name, each]: [string, unknown]): Pair[] => {
    const usual = { style: isObject(each) ? "json" : "form", explode: true };
    return pairsOf(name, each, Object.hasOwn(spellings, name) ? spellings[name]! : usual);
  };
  if (!/^multipart/i.test(type)) return { type, bytes: Buffer.from(formOf(Object.entries(value).flatMap(fieldsOf))) };
  const form = new FormData();
  for (const [name, each] of Object.entries(value)) {
    if (!binary.includes(name)) for (const [key, text] of fieldsOf([name, each])) form.append(key, text);
    else for (const file of [each].flat()) form.append(name, new Blob([bytesOf(`input.body.${name}`, file)]), name);
  }
  const encoded = new Response(form);
  return { type: encoded.headers.get("content-type")!, bytes: await encoded.bytes() };
}

export function baseOf({ baseUrl, isBaseGiven }: ApiTarget, { server }: Pick<ApiOperation, "server">): URL {
  return (server && !isBaseGiven && URL.parse(server, baseUrl)) || new URL(baseUrl);
}

/** The host pattern that gives just this URL's host. */
export function hostOf(url: URL): string {
  return `${url.hostname}:${portOf(url)}`;
}

/** A secret that the admin wrote into `baseUrl` goes nowhere else. */
export function placementFor(
  { baseUrl, secret }: ApiTarget,
  { placement }: Pick<ApiOperation, "placement">,
): Placement | undefined {
  return secret && !placeholdersIn(baseUrl).includes(secret) ? placement : undefined;
}

export async function requestOf({ api, operation, checkedSchema }: ApiTool, given: unknown): Promise<HttpRequest> {
  const input = new Map(Object.entries(isObject(given) ? given : {}));
  const headers = new Map([["user-agent", "whittle"]]);
  const query: Pair[] = [];
  const cookies: Pair[] = [];
  const segments = new Map<string, string>();
  if (operation.accept) headers.set("accept", operation.accept);
  for (const { field, name, in: place, ...spelling } of operation.parameters) {
    const value = input.get(field) ?? undefined;
    if (place === "path") segments.set(name, segmentOf(field, name, value ?? "", spelling));
    else if (value === undefined) continue;
    else if (place === "header") headers.set(name.toLowerCase(), partsOf(value, spelling.explode).join(","));
    else for (const pair of pairsOf(name, value, spelling)) (place === "query" ? query : cookies).push(pair);
  }
  // Some documents tell operations apart by a fragment, or by a query of their own.
  const [template = "", ...ownQuery] = operation.path.split("#")[0]!.split("?");
  const path = template.replace(/\{([^{}]+)\}/g, (_, name: string) => segments.get(name) ?? "");
  if (/\/(\.|%2e){1,2}(\/|$)/i.test(path))
    throw invalid('A parameter of the path cannot be "." or "..", which would name another operation.');
  const broken = [...headers].find(([, value]) => !/^[\t -~]*$/.test(value));
  if (broken) throw invalid(`input.${broken[0]} is a header, so it must be one line of ASCII.`);

  const { body: sent } = withLongIntegers(Object.fromEntries(input), checkedSchema, rawNumber) as Fields;
  const isJson = /json/i.test(operation.body?.type ?? "");
  const body =
    operation.body && sent !== undefined ? await bodyOf(operation.body, isJson ? sent : input.get("body")) : undefined;
  if (body) headers.set("content-type", body.type);
  // Or a caller could have the secret put where the API shows it to others.
  const written = [path, formOf([...query, ...cookies]), Buffer.from(body?.bytes ?? "").toString("latin1")].join(" ");
  if (placeholdersIn(written).length > 0 || [...headers.values()].flatMap(secretsNamedIn).length > 0)
    throw invalid("The input has a secret's placeholder. Leave it out: the API's own secret is added for you.");

  const placement = placementFor(api, operation);
  const placeholder = secretPlaceholder(api.secret ?? "");
  const cookie = cookies.map((pair) => pair.map(escaped).join("="));
  if (placement?.in === "bearer") headers.set("authorization", `Bearer ${placeholder}`);
  if (placement?.in === "basic") headers.set("authorization", `Basic ${btoa(placeholder)}`);
  if (placement?.in === "header") headers.set(placement.name.toLowerCase(), placeholder);
  if (placement?.in === "query") query.push([placement.name, placeholder]);
  if (placement?.in === "cookie") cookie.push(`${placement.name}=${placeholder}`);
  if (cookie.length > 0) headers.set("cookie", cookie.join("; "));

  const url = baseOf(api, operation);
  url.pathname = url.pathname.replace(/\/+$/, "") + path;
  url.search = [url.search.slice(1), ...ownQuery, formOf(query)].filter(Boolean).join("&");
  url.hash = "";
  return { method: operation.method, url, headers: Object.fromEntries(headers), body: body?.bytes ?? null };
}

/** The call is judged with its request, so a person who is needed is asked once, before anything has happened. */
export function subjectOfCall(tool: ApiTool, request: HttpRequest): PolicySubject {
  const { method, url, headers } = request;
  const subject = subjectOf(tool);
  const label = `${method} ${url.origin}${url.pathname}`;
  return {
    ...subject,
    asksByDefault: subject.asksByDefault || overridesMethod(headers, url.searchParams.keys()),
    sends: { url, label, secrets: namesOf(usesInHead(request)), read: () => readRequest(request) },
  };
}
