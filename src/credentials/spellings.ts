// The ways in which a host may say a secret back. A spelling is a string of bytes, one to a character, as in Latin-1.
import { Buffer } from "node:buffer";

/** For each position of a secret, what may stand there. Each character is escaped, or not, by itself. */
export type Pattern = (readonly string[])[];

const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const BASE64_URL: Record<string, string> = { "+": "-", "/": "_" };
export const XML_ENTITIES: Record<string, string> = { "&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos" };
/** The base64 of a shorter secret would turn up by chance. */
const LEAST_BASE64_BYTES = 4;

const utf8 = (text: string): string => Buffer.from(text).toString("latin1");
const hex = (unit: string, digits: number): string => unit.charCodeAt(0).toString(16).padStart(digits, "0");

/** Each UTF-16 unit as `prefix` and its number, in lower and in upper case. */
function escapes(units: string, prefix: string, digits: number): string[] {
  const numbers = units.split("").map((unit) => hex(unit, digits));
  return [numbers, numbers.map((number) => number.toUpperCase())].map((each) => prefix + each.join(prefix));
}

/** As it is, in JSON, in a URL and in HTML, and any of those within JSON or a URL. */
function escapesOf(text: string): string[] {
  const json = [JSON.stringify(text).slice(1, -1), text.replaceAll("/", "\\/"), ...escapes(text, "\\u", 4)];
  const nested = json.map((each) => JSON.stringify(each).slice(1, -1));
  const points = [...text].map((character) => character.codePointAt(0)!);
  const html = [
    points.map((point) => `&#${point};`),
    points.map((point) => `&#${String(point).padStart(3, "0")};`),
    points.map((point) => `&#x${point.toString(16)};`),
    points.map((point) => `&#x${point.toString(16).toUpperCase()};`),
  ].map((entities) => entities.join(""));
  if (Object.hasOwn(XML_ENTITIES, text)) html.push(`&${XML_ENTITIES[text]};`);
  return [
    ...[text, ...json, ...nested, ...nested.map((each) => each.replaceAll("/", "\\/"))].map(utf8),
    ...escapes(utf8(text), "%", 2),
    ...escapes(utf8(text), "%25", 2),
    ...html,
    ...html.map((each) => each.replaceAll("&", "\\u0026")),
    ...[...json, ...html].map((each) => encodeURIComponent(each.toWellFormed())),
  ];
}

function spell(character: string): string[] {
  const point = character.codePointAt(0)!;
  const spellings = escapesOf(character);
  if (character === " ") spellings.push("+", "%2b", "%2B");
  // A plus that was put into a query as it is, is read as a space.
  if (character === "+") spellings.push(" ", "%20");
  // A header has no encoding of its own: its UTF-8 may be read as Latin-1, and Latin-1 as broken UTF-8.
  if (point >= 0x80) spellings.push(...escapesOf(utf8(character)));
  if (point >= 0x80 && point <= 0xff) spellings.push(character, ...escapes(character, "%", 2), utf8("\uFFFD"));
  return spellings;
}

/** Secrets share few characters among them, and base64 has few groups. */
const known = new Map<string, readonly string[]>();

function remember(key: string, make: () => string[]): readonly string[] {
  if (!known.has(key)) known.set(key, [...new Set(make())]);
  return known.get(key)!;
}

/** The base64 characters for six bits, of which those outside the secret are ".". */
function base64Group(bits: string): readonly string[] {
  return remember(bits, () =>
    [...BASE64]
      .filter((_, value) => new RegExp(bits).test(value.toString(2).padStart(6, "0")))
      .flatMap((character) => [character, BASE64_URL[character] ?? character].flatMap(spell)),
  );
}

/** Basic auth encodes a secret behind any user name, so it can start at each of the three bytes of a group. */
function base64Patterns(secret: string): Pattern[] {
  const bytes = Buffer.from(secret);
  if (bytes.length < LEAST_BASE64_BYTES) return [];
  const bits = Array.from(bytes, (byte) => byte.toString(2).padStart(8, "0")).join("");
  return ["", "..", "...."].map((before) =>
    `${before}${bits}....`
      .match(/.{6}/g)!
      // A character that holds only two of its bits says next to nothing, and would match a quarter of all text.
      .filter((group) => !group.includes("...."))
      .map(base64Group),
  );
}

export function patternsOf(secret: string): Pattern[] {
  return [[...secret].map((character) => remember(character, () => spell(character))), ...base64Patterns(secret)];
}
