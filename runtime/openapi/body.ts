// An operation's request body: which of its media types is sent, and what a caller gives for it.
import { type Fields, isObject, type JsonSchema } from "../json/schema.ts";
import { clip, fieldsOf, followed, type OperationSite, textOf } from "./document.ts";
import type { RequestBody, Spelling } from "./protocol.ts";
import { standalone } from "./schemas.ts";

export const JSON_TYPE = /^(application|text)\/([\w.-]+\+)?json\s*(;|$)/i;
const FORM_TYPE = /^application\/x-www-form-urlencoded/i;
const MULTIPART_TYPE = /^multipart\/form-data/i;
const BY_PREFERENCE = [
  JSON_TYPE,
  FORM_TYPE,
  MULTIPART_TYPE,
  /^(text\/plain|message\/rfc822|application\/octet-stream)/i,
  /^[\w.+-]+\/[\w.+-]+/,
  /\*/,
];
const BYTES_TYPE = /^(application\/(octet-stream|pdf|zip|gzip|vnd\.openxml)|image\/|audio\/|video\/)/i;

const TEXT = { type: "string" };
const FILE = {
  description: "A file: its base64, or that with its name and type.",
  anyOf: [
    TEXT,
    {
      type: "object",
      properties: { base64: TEXT, filename: TEXT, contentType: TEXT },
      required: ["base64"],
      additionalProperties: false,
    },
  ],
};

export function spellingOf(given: Fields, usual: string): Spelling {
  const style = clip(textOf(given.style), 20) || usual;
  return { style, explode: typeof given.explode === "boolean" ? given.explode : style === "form" };
}

const isBytes = (schema: unknown): boolean =>
  /^(binary|file)$/.test(textOf(fieldsOf(schema).format)) || fieldsOf(schema).type === "file";

/** Gives the fields of a multipart body that are files, and lets each have a name and a type. */
function markFiles(shape: JsonSchema): string[] {
  const files: string[] = [];
  for (const { properties = {} } of [shape, ...(shape.allOf ?? [])]) {
    for (const [name, property] of Object.entries(properties)) {
      if (!isBytes(property) && !isBytes(property.items)) continue;
      properties[name] = isBytes(property) ? FILE : { type: "array", items: FILE };
      files.push(name);
    }
  }
  return files;
}

export function bodyOf(site: OperationSite): { body: RequestBody; schema: unknown; isRequired: boolean } | undefined {
  const { root, method, operation } = site;
  if (method === "GET" || method === "HEAD") return undefined;
  const { content, required } = followed(root, operation.requestBody);
  const types = Object.keys(fieldsOf(content));
  const listed = BY_PREFERENCE.map((pattern) => types.find((each) => pattern.test(each))).find(Boolean);
  if (!listed) return undefined;
  const { schema, encoding } = fieldsOf(fieldsOf(content)[listed]);
  const isRequired = required === true;
  if (JSON_TYPE.test(listed)) return { body: { kind: "json", type: clip(listed, 200) }, schema, isRequired };
  const shape = standalone(root, schema, "input", 100_000);
  const isWhole = isBytes(shape) || BYTES_TYPE.test(listed);
  const type = listed.includes("*") ? `application/${isWhole ? "octet-stream" : "json"}` : clip(listed, 200);
  if (JSON_TYPE.test(type)) return { body: { kind: "json", type }, schema, isRequired };
  if (!FORM_TYPE.test(type) && !MULTIPART_TYPE.test(type)) {
    const text = { ...TEXT, description: `The body as ${type}${isWhole ? ", in base64" : ""}.` };
    return { body: { kind: isWhole ? "bytes" : "text", type }, schema: text, isRequired };
  }
  const styled = Object.entries(fieldsOf(encoding)).filter(
    ([, each]) => isObject(each) && (each.style ?? each.explode) !== undefined,
  );
  const spellings = Object.fromEntries(styled.map(([name, each]) => [name, spellingOf(fieldsOf(each), "form")]));
  if (FORM_TYPE.test(type)) return { body: { kind: "form", type, spellings }, schema, isRequired };
  return { body: { kind: "multipart", type, spellings, files: markFiles(shape) }, schema: shape, isRequired };
}
