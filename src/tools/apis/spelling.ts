// Values as OpenAPI's styles spell them.
import { isObject } from "../../../runtime/json/schema.ts";
import type { Parameter, Spelling } from "../../../runtime/openapi/protocol.ts";

export type Pair = [name: string, value: string];

const SEPARATORS: Record<string, string> = { spaceDelimited: " ", pipeDelimited: "|" };

export const escaped = (text: string): string => encodeURIComponent(text.toWellFormed());
export const asText = (value: unknown): string =>
  typeof value === "string" ? value : value === null ? "" : JSON.stringify(value);
export const formOf = (pairs: Pair[]): string => pairs.map((pair) => pair.map(escaped).join("=")).join("&");

/** `a[b][0]=c`, as Stripe and Rails read it. */
function bracketed(name: string, value: unknown): Pair[] {
  if (!isObject(value) && !Array.isArray(value)) return [[name, asText(value)]];
  return Object.entries(value).flatMap(([key, each]) => bracketed(`${name}[${key}]`, each));
}

export function partsOf(value: unknown, explode: boolean): string[] {
  if (Array.isArray(value)) return value.map(asText);
  if (!isObject(value)) return [asText(value)];
  return Object.entries(value).flatMap(([key, each]) => (explode ? `${key}=${asText(each)}` : [key, asText(each)]));
}

/** For a query, a cookie or a form. */
export function pairsOf(name: string, value: unknown, { style, explode }: Spelling): Pair[] {
  if (style === "json") return [[name, JSON.stringify(value)]];
  if (style === "deepObject") return bracketed(name, value);
  if (explode && isObject(value)) return Object.entries(value).map(([key, each]) => [key, asText(each)]);
  const parts = partsOf(value, false);
  return explode ? parts.map((part) => [name, part]) : [[name, parts.join(SEPARATORS[style] ?? ",")]];
}

/** For a path. */
export function segmentOf({ name, style, explode, isRest }: Parameter, value: unknown): string {
  const parts = style === "json" ? [JSON.stringify(value)] : partsOf(value, explode);
  const text = parts.map(escaped).join(",");
  if (isRest) return text.replaceAll("%2F", "/");
  return style === "label" ? `.${text}` : style === "matrix" ? `;${escaped(name)}=${text}` : text;
}
