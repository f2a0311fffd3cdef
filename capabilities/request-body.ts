// A request's body as JSON or as a form, for conditions and for people.
import { getMultipartBoundary, parseMultipart } from "@remix-run/multipart-parser";
import { createScanner } from "jsonc-parser";
import { formatBytes, LIMITS } from "./limits.ts";

export type Field = [name: string, value: unknown];

export interface Body {
  json?: unknown;
  /** A file is `{ filename, type, size }`. */
  form?: Record<string, unknown>;
  /** Its fields, or the keys of its outermost object. */
  names: string[];
  /** Why it may hold JSON or a form that is not given here. */
  unreadable?: string;
  /** Why two servers could read it differently. */
  ambiguity?: string;
}

const MAX_PARTS = 1000;

const unreadable = (why: string): Body => ({ names: [], unreadable: why });
const repeats = (name: string): string => `it repeats ${JSON.stringify(name.slice(0, 60))}`;
/** Some decoders match keys without regard to case. */
export const folded = (name: string): string => name.toUpperCase().toLowerCase();
const isList = (name: string): boolean => name.includes("[]");

/** A name with `[]` in it says that it is a list, so it gives one. */
export function collect(fields: Field[]): Record<string, unknown> {
  const groups = new Map(fields.map(([name]): [string, unknown[]] => [name, []]));
  for (const [name, value] of fields) groups.get(name)!.push(value);
  return Object.fromEntries(
    Array.from(groups, ([name, values]) => [name, isList(name) || values.length > 1 ? values : values[0]]),
  );
}

/** `encoded` is the text that the names came from. Older servers split that at semicolons too. */
export function repeatedIn(names: string[], encoded = ""): string | undefined {
  if (encoded.split("&").some((field) => field.includes(";") && field.includes("=", field.indexOf(";"))))
    return "a semicolon in it may start another field";
  const seen = new Set<string>();
  // PHP drops leading spaces from a name, and reads its other spaces and dots as underscores.
  const spelled = names.map((name) => folded(name).trimStart().replace(/[ .]/g, "_"));
  for (const name of spelled) {
    if (seen.has(name) && !isList(name)) return repeats(name);
    seen.add(name);
  }
  const nested = spelled.find((name) => name.includes("[") && seen.has(name.slice(0, name.lastIndexOf("["))));
  const wrapped = spelled.find((name) => /^\[[^[\]]+\]$/.test(name) && seen.has(name.slice(1, -1)));
  const clash = nested ?? wrapped;
  return clash && repeats(clash);
}

/** For text that is valid JSON. `JSON.parse` keeps the last of two keys, and other parsers the first. */
function repeatedKeyIn(json: string): Pick<Body, "ambiguity" | "unreadable"> {
  const scanner = createScanner(json, true);
  const open: Set<string>[] = [];
  let lastText = "";
  while (scanner.getPosition() < json.length) {
    scanner.scan();
    const first = json[scanner.getTokenOffset()];
    if (first === '"') lastText = scanner.getTokenValue();
    else if (first === "}" || first === "]") open.pop();
    else if (first === "{" || first === "[") {
      open.push(new Set());
      if (open.length > LIMITS.jsonDepth)
        return { unreadable: `its body is nested more than ${LIMITS.jsonDepth} deep` };
    } else if (first === ":") {
      const keys = open.at(-1)!;
      if (keys.has(folded(lastText))) return { ambiguity: repeats(lastText) };
      keys.add(folded(lastText));
    }
  }
  return {};
}

function readJson(text: string): Body | undefined {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    return undefined;
  }
  const found = repeatedKeyIn(text);
  if (found.unreadable) return unreadable(found.unreadable);
  const isObject = typeof json === "object" && json !== null && !Array.isArray(json);
  return { json, names: isObject ? Object.keys(json as object) : [], ...found };
}

function readForm(text: string): Body {
  const fields = [...new URLSearchParams(text)];
  const ambiguity = /^\s*[{[]/.test(text) ? "its body is labelled as a form and looks like JSON" : repeatedIn([], text);
  return { form: collect(fields), names: fields.map(([name]) => name), ambiguity };
}

function readMultipart(contentType: string, bytes: Uint8Array): Body {
  const boundary = getMultipartBoundary(contentType) ?? "";
  const limits = { maxParts: MAX_PARTS, maxFileSize: LIMITS.requestBytes, maxTotalSize: LIMITS.requestBytes };
  const fields: Field[] = [];
  let ambiguity = /boundary.*boundary\*?\s*=/i.test(contentType) ? repeats("boundary") : undefined;
  try {
    for (const part of parseMultipart(bytes, { boundary, ...limits })) {
      const { name = "", filename, mediaType: type, size, headers } = part;
      const isPlain = /^form-data; ?name="[^"\\]*"(; ?filename="[^"]*")?$/i.test(headers["content-disposition"] ?? "");
      if (
        !isPlain ||
        headers["content-transfer-encoding"] ||
        (filename === undefined && /charset=(?!"?utf-8)/i.test(headers["content-type"] ?? ""))
      )
        ambiguity ??= "a part of its body has unusual headers";
      fields.push([name, filename === undefined ? part.text : { filename, type, size }]);
    }
  } catch {
    return unreadable(`its body is not the multipart that its label says, or has over ${MAX_PARTS} parts`);
  }
  return { form: collect(fields), names: fields.map(([name]) => name), ambiguity };
}

export function readBody(headers: Record<string, string>, bytes: Uint8Array | null): Body {
  if (!bytes?.length) return { names: [] };
  const contentType = headers["content-type"] ?? "";
  const type = contentType.split(";")[0]!.trim().toLowerCase();
  if (contentType.includes(",")) return { names: [], ambiguity: repeats("content-type") };
  if (headers["content-encoding"]) return unreadable("its body is compressed");
  if (/charset\s*=(?!\s*"?(utf-?8|us-ascii))/i.test(contentType)) return unreadable("its body is not UTF-8");
  if (type === "multipart/form-data") return readMultipart(contentType, bytes);
  if (bytes.length > LIMITS.conditionBodyBytes)
    return unreadable(`its body is over ${formatBytes(LIMITS.conditionBodyBytes)}`);
  const text = new TextDecoder().decode(bytes);
  if (type === "application/x-www-form-urlencoded") return readForm(text);
  // Many servers read JSON whatever its label, and some read a body with no label as a form.
  const body = readJson(text) ?? unreadable("its body is neither JSON nor a form");
  const isAlsoForm = !/[/+]json$/.test(type) && body.json !== undefined && /&[\w[\]%]{1,200}=/.test(text);
  return isAlsoForm ? { ...body, ambiguity: "its body is not labelled as JSON, and reads as a form too" } : body;
}
