// The `body` of a call of an API's tool, as bytes.
import { Buffer } from "node:buffer";
import { type Fields, isObject } from "../../../runtime/json/schema.ts";
import type { RequestBody } from "../../../runtime/openapi/protocol.ts";
import { WhittleError } from "../../contract/errors.ts";
import { asText, formOf, type Pair, pairsOf } from "./spelling.ts";

function bytesOf(field: string, base64: unknown): Buffer {
  if (typeof base64 === "string" && /^[\w+/\s-]*={0,2}$/.test(base64.trimEnd())) return Buffer.from(base64, "base64");
  throw new WhittleError("invalid_input", `${field} is bytes, so send it in base64.`);
}

/** workerd leaves a carriage return in a part's header as it is. */
const forHeader = (text: string): string => text.replaceAll("\r", "%0D");

function fileOf(name: string, given: unknown): File {
  const { base64, filename = name, contentType = "" }: Fields = isObject(given) ? given : { base64: given };
  return new File([bytesOf(`input.body.${name}`, base64)], forHeader(asText(filename)), { type: asText(contentType) });
}

export async function encodeBody(body: RequestBody, value: unknown): Promise<{ type: string; bytes: Uint8Array }> {
  const { kind, type, spellings = {}, files = [] } = body;
  if (kind === "json") return { type, bytes: Buffer.from(JSON.stringify(value)) };
  if (kind === "text") return { type, bytes: Buffer.from(asText(value)) };
  if (kind === "bytes") return { type, bytes: bytesOf("input.body", value) };
  if (!isObject(value)) throw new WhittleError("invalid_input", "input.body is a form, so it must be an object.");
  const fieldsOf = ([name, each]: [string, unknown]): Pair[] => {
    const usual = { style: isObject(each) ? "json" : "form", explode: true };
    return pairsOf(name, each, Object.hasOwn(spellings, name) ? spellings[name]! : usual);
  };
  if (kind === "form") return { type, bytes: Buffer.from(formOf(Object.entries(value).flatMap(fieldsOf))) };
  const form = new FormData();
  for (const [name, each] of Object.entries(value)) {
    if (files.includes(name)) for (const file of [each].flat()) form.append(name, fileOf(name, file));
    else for (const [key, text] of fieldsOf([name, each])) form.append(forHeader(key), text);
  }
  const encoded = new Response(form);
  return { type: encoded.headers.get("content-type")!, bytes: await encoded.bytes() };
}
