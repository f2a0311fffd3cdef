// Finds the placeholders in a request, and swaps them for values, outside the sandbox.
import { Buffer } from "node:buffer";
import { allowsUrl } from "../../capabilities/hosts.ts";
import { LIMITS } from "../../capabilities/limits.ts";
import type { HttpRequest } from "../../capabilities/request.ts";
import { WhittleError } from "../contract/errors.ts";
import type { SecretPlace } from "../contract/operations/secrets.ts";
import type { Needle } from "./scrubber.ts";
import { placesOf, type SecretValues } from "./secret.ts";
import { XML_ENTITIES } from "./spellings.ts";

/** A secret that a request carries. */
export interface SecretUse {
  name: string;
  place: SecretPlace;
}

type Encode = (value: string) => string;

const PLACEHOLDER = /\{\{secret:(\w{1,64})\}\}/g;
/** A URL or a form escapes some of its characters, or all. */
const ESCAPED_PLACEHOLDER = /(?:\{|%7[Bb]){2}secret(?::|%3[Aa])(\w{1,64})(?:\}|%7[Dd]){2}/g;

/** One character for each byte, so that a body in any encoding keeps them all. */
const textOf = (bytes: Uint8Array): string =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1");
const asBytes: Encode = (value) => textOf(Buffer.from(value));

const namesIn = (text: string, pattern: RegExp): string[] => [
  ...new Set(text.matchAll(pattern).map(([, name]) => name!)),
];

/** Basic auth hides the placeholder in base64. */
function basicCredentials(header: string): string | undefined {
  const encoded = /^basic +([\w+/=]+)$/i.exec(header)?.[1];
  return encoded && Buffer.from(encoded, "base64").toString("latin1");
}

export function secretsNamedIn(header: string): string[] {
  return namesIn(basicCredentials(header) ?? header, PLACEHOLDER);
}

export function placeholdersIn(text: string): string[] {
  return namesIn(text, ESCAPED_PLACEHOLDER);
}

const usesAt = (place: SecretPlace, names: string[]): SecretUse[] => names.map((name) => ({ name, place }));

/** Every placeholder in a request's URL and headers. */
export function usesInHead({ url, headers }: Pick<HttpRequest, "url" | "headers">): SecretUse[] {
  return [
    ...usesAt("header", Object.values(headers).flatMap(secretsNamedIn)),
    ...usesAt("path", placeholdersIn(url.pathname)),
    ...usesAt("query", placeholdersIn(url.search)),
  ];
}

/** Outside a header, a guest's placeholder is only text unless its secret was set to go there. */
export function usesIn(request: HttpRequest, secrets: SecretValues): SecretUse[] {
  const goesThere = ({ name, place }: SecretUse): boolean => {
    const secret = secrets.find(name);
    return place === "header" || (!!secret && placesOf(secret).includes(place));
  };
  const { body } = request;
  const isWorthReading = body && secrets.opened().some((secret) => placesOf(secret).includes("body"));
  const inBody = isWorthReading ? usesAt("body", placeholdersIn(textOf(body))) : [];
  return [...usesInHead(request), ...inBody].filter(goesThere);
}

export const namesOf = (uses: readonly SecretUse[]): string[] => [...new Set(uses.map(({ name }) => name))];

/** Why a secret may not go to `url`, in that place. */
export function secretRefusal(
  secrets: SecretValues,
  { name, place }: SecretUse,
  url: URL,
  privateHosts: readonly string[] | undefined,
): string | undefined {
  const secret = secrets.find(name);
  if (!secret) return `The secret ${name} is not set. The admin sets it with PUT /secrets/${name}.`;
  if (secret.type === "hmac") return `The secret ${name} is never sent. Sign with it: await ctx.hmac("${name}", data).`;
  if (!allowsUrl(secret.hosts, url, privateHosts))
    return `The secret ${name} goes only to ${secret.hosts.join(", ")}, not to ${url.host}.`;
  const places = placesOf(secret);
  if (places.includes(place)) return undefined;
  return `The secret ${name} goes only in a request's ${places.join(" or ")}, not in its ${place}. The admin says where with \`in\`.`;
}

/** A secret may be several parts of a path, as that of a Slack webhook is, and a Telegram token has a colon. */
const forPath: Encode = (value) => encodeURIComponent(value).replace(/%(2F|3A|40)/g, decodeURIComponent);

function forBody(type: string, text: string): Encode {
  if (/^multipart\//i.test(type)) return asBytes;
  if (/x-www-form-urlencoded/i.test(type)) return encodeURIComponent;
  // A string that is sent with no type is called plain text, whatever it holds.
  if (/json/i.test(type) || /^[\s[{]{1,100}"/.test(text)) return (value) => asBytes(JSON.stringify(value).slice(1, -1));
  if (/xml|html/i.test(type)) return (value) => asBytes(value.replace(/[&<>"']/g, (each) => `&${XML_ENTITIES[each]};`));
  return asBytes;
}

/** The request with real values in it. For Basic auth, a needle turns an echo back into what the guest wrote. */
export function fillIn(
  request: HttpRequest,
  uses: readonly SecretUse[],
  values: ReadonlyMap<string, string>,
): { filled: HttpRequest; needles: Needle[] } {
  const needles: Needle[] = [];
  let count = 0;
  const has = (place: SecretPlace): boolean => uses.some((use) => use.place === place);
  const fill = (text: string, place: SecretPlace, encode: Encode): string =>
    text.replace(place === "header" ? PLACEHOLDER : ESCAPED_PLACEHOLDER, (written, name: string) => {
      if (!uses.some((use) => use.name === name && use.place === place)) return written;
      if (++count > LIMITS.filledPlaceholders)
        throw new WhittleError("limit_exceeded", `A request has at most ${LIMITS.filledPlaceholders} placeholders.`);
      // One that is escaped within a body is part of a URL there.
      return (place === "body" && written.includes("%") ? encodeURIComponent : encode)(values.get(name)!);
    });
  const fillHeader = (header: string): string => {
    const credentials = secretsNamedIn(header).length > 0 ? basicCredentials(header) : undefined;
    if (credentials === undefined) {
      const filled = fill(header, "header", String);
      // A token is often pasted with its scheme.
      return filled === header ? header : filled.replace(/^(bearer +)bearer +/i, "$1");
    }
    const encoded = btoa(fill(credentials, "header", asBytes));
    needles.push({ value: encoded, replacement: btoa(credentials) });
    return `Basic ${encoded}`;
  };

  const url = new URL(request.url);
  if (has("path")) url.pathname = fill(url.pathname, "path", forPath);
  if (has("query")) url.search = fill(url.search, "query", encodeURIComponent);
  const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, fillHeader(value)]));
  let { body } = request;
  if (body && has("body")) {
    const text = textOf(body);
    body = Buffer.from(fill(text, "body", forBody(headers["content-type"] ?? "", text)), "latin1");
  }
  return { filled: { method: request.method, url, headers, body }, needles };
}
