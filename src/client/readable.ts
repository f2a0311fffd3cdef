// A request that waits for a person, in the parts that the CLI and the console show.
import { readBody } from "../../capabilities/request-body.ts";
import { readRequest } from "../../capabilities/request.ts";

/** The `args` of an approval whose `call` is "fetch". */
export interface RequestArgs {
  method: string;
  url: string;
  headers: Record<string, string>;
  body: string | { $bytes: string } | null;
}

export interface ReadableRequest {
  method: string;
  host: string;
  path: string;
  query: [string, string][];
  headers: Record<string, string>;
  /** Its JSON or its form, unless parsing would hide something of it. */
  parsed?: { kind: "JSON" | "Form"; value: unknown };
  /** The body as it leaves. Bytes that are not text are replaced, so that one of them cannot hide the rest. */
  text: string;
  isText: boolean;
  bytes: number;
  /** Why a server may read it otherwise than it is shown. */
  ambiguity?: string;
}

function bytesOf(body: RequestArgs["body"]): Uint8Array | null {
  if (typeof body === "string") return new TextEncoder().encode(body);
  return body && Uint8Array.from(atob(body.$bytes), (character) => character.charCodeAt(0));
}

export function readable({ method, url: href, headers, body: given }: RequestArgs): ReadableRequest {
  const url = new URL(href);
  const body = bytesOf(given);
  const text = typeof given === "string" ? given : new TextDecoder().decode(body ?? undefined);
  const { ambiguity } = readRequest({ method, url, headers, body });
  const { json, form } = readBody(headers, body);
  // A parser rounds a long number, and keeps one of two equal keys.
  const isFaithful = json !== undefined && !ambiguity && !/[:,[]\s*-?(\d[.\d]{16}|[.\d]+e)/i.test(text);
  return {
    method,
    host: url.host,
    path: url.pathname,
    query: [...url.searchParams],
    headers,
    parsed: form ? { kind: "Form", value: form } : isFaithful ? { kind: "JSON", value: json } : undefined,
    text,
    isText: typeof given === "string",
    bytes: body?.length ?? 0,
    ambiguity,
  };
}

/** "POST api.pay.example/v1/refunds" for a request, and its name for any other call. */
export function nameOf(call: string, args: unknown): string {
  const { method, url } = Object(args) as Partial<RequestArgs>;
  const parsed = call === "fetch" && typeof url === "string" ? URL.parse(url) : null;
  return parsed ? `${method} ${parsed.host}${parsed.pathname}` : call;
}

/** The start of what else there is to see of it. */
export function glimpseOf(call: string, args: unknown, length: number): string {
  const { url, body } = Object(args) as Partial<RequestArgs>;
  if (call !== "fetch" || typeof url !== "string") return (JSON.stringify(args) ?? "").slice(0, length);
  return `${URL.parse(url)?.search ?? ""} ${typeof body === "string" ? body : body ? "(bytes)" : ""}`
    .trim()
    .slice(0, length);
}
