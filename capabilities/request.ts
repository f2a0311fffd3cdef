// A request as the rules see it, and the ways in which a server might see it otherwise.
import { Doubtful } from "./doubtful.ts";
import { collect, type Field, readBody, repeatedIn } from "./request-body.ts";

export interface HttpRequest {
  method: string;
  url: URL;
  /** By names in lower case. */
  headers: Record<string, string>;
  body: Uint8Array | null;
}

export interface Reading {
  method: string;
  /** With its escapes decoded. */
  path: string;
  /** A condition's `request`; and the same with the path as a lenient server reads it, if that differs. */
  variables: object;
  looseVariables?: object;
  /** Why each of these may not be what a server takes it for. */
  doubts: { method?: string; path?: string };
  /** Why the request as a whole can be read in two ways. */
  ambiguity?: string;
}

const METHOD_HEADER = /^x[-_](http[-_])?method([-_]override)?$/;
const PATH_HEADER = /^x[-_](original|rewrite|override)[-_]ur[li]$/;
const METHOD_FIELD = /^([_.\s]method|\$?httpmethod|x-(http-)?method(-override)?)$/i;
/** An encoded slash, backslash, dot or control character, an escape that is itself escaped, or dots before a parameter. */
const TRICKY_PATH = /%(2f|5c|2e|[01][0-9a-f]|7f|25(%|[0-9a-f]{2}))|\/\.\.?(;|%3b)/i;

export function overridesMethod(headers: Record<string, string>, fields: Iterable<string>): boolean {
  return (
    Object.keys(headers).some((name) => METHOD_HEADER.test(name)) || [...fields].some((name) => METHOD_FIELD.test(name))
  );
}

/** One with a broken escape stays as it is. */
export function decodePath(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

/** Many servers route without regard to capitals, `;parameters`, and doubled or trailing slashes. */
export function loosePath(path: string): string {
  const parts = path.normalize("NFKC").toLowerCase().split("/");
  const names = parts.map((part) => part.split(";")[0]!.trim()).filter(Boolean);
  return (path.startsWith("/") ? "/" : "") + names.join("/");
}

function pathDoubt({ url: { pathname }, headers }: HttpRequest): string | undefined {
  if (TRICKY_PATH.test(pathname)) return "its path has an encoded slash, dot or control character";
  if (pathname.includes("%") && decodePath(pathname) === pathname) return "its path has a broken escape";
  const header = Object.keys(headers).find((name) => PATH_HEADER.test(name));
  return header && `its header ${header} may stand in for its path`;
}

export function readRequest(request: HttpRequest): Reading {
  const { method, url, headers } = request;
  const query: Field[] = [...url.searchParams];
  const body = readBody(headers, request.body);
  // Many servers pour the query and the body into one map.
  const names = [...query.map(([name]) => name), ...body.names];
  const repeated = repeatedIn(names, url.search);
  const doubts = {
    method: overridesMethod(headers, names) ? "it overrides its own method" : undefined,
    path: pathDoubt(request),
  };
  const path = decodePath(url.pathname);
  const host = url.host.replace(/\.(?=:|$)/, "");
  const unreadable = body.unreadable === undefined ? undefined : new Doubtful(body.unreadable);
  const { json = unreadable, form = unreadable } = body;
  const variables = { method, host, path, query: collect(query), headers, json, form };
  return {
    method,
    path,
    variables,
    looseVariables: loosePath(path) === path ? undefined : { ...variables, path: loosePath(path) },
    doubts,
    ambiguity: doubts.method ?? doubts.path ?? body.ambiguity ?? repeated,
  };
}
