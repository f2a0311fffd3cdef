// A parameter that is marked `x-mcp-header` is also sent as a header, for whatever routes the request.
//
// The SDK does this only in the 2026 revision, but GitHub's server asks for it in every one.
import { Buffer } from "node:buffer";
import { isObject } from "../../../runtime/json/schema.ts";

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const CARRIED: unknown[] = ["string", "integer", "boolean"];

interface HeaderParameters {
  /** The keys that lead to each, by the header's name in lower case. */
  paths: Map<string, string[]>;
  areAllValid: boolean;
}

/** A mark counts only where `properties` alone lead to it. */
export function headerParametersOf(inputSchema: unknown): HeaderParameters {
  const found: HeaderParameters = { paths: new Map(), areAllValid: true };
  const visit = (schema: unknown, path: string[]): void => {
    if (!isObject(schema)) return;
    const name = schema["x-mcp-header"];
    if (name !== undefined && name !== null) {
      const types = [schema.type ?? "string"].flat().filter((type) => type !== "null");
      if (types.length === 0 || !types.every((type) => CARRIED.includes(type))) found.areAllValid = false;
      if (typeof name === "string" && HEADER_NAME.test(name) && !found.paths.has(name.toLowerCase()))
        found.paths.set(name.toLowerCase(), path);
      else found.areAllValid = false;
    }
    if (isObject(schema.properties))
      for (const [key, property] of Object.entries(schema.properties)) visit(property, [...path, key]);
  };
  visit(inputSchema, []);
  return found;
}

function encoded(text: string): string {
  const isPlain = /^[ -~]+$/.test(text) && text === text.trim() && !/^=\?base64\?.*\?=$/i.test(text);
  return isPlain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

export function headersFor(inputSchema: unknown, input: unknown): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const [name, path] of headerParametersOf(inputSchema).paths) {
    const value = path.reduce((node, key) => (isObject(node) ? node[key] : undefined), input);
    if (typeof value === "string" || typeof value === "number" || typeof value === "boolean")
      headers[`mcp-param-${name}`] = encoded(String(value));
  }
  return headers;
}
