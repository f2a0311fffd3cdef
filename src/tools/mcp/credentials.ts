// A server may echo its credentials, in a result or in an error.
import type { Target } from "./link.ts";

const CREDENTIAL = /auth|key|token|secret|pass|cookie|sig/i;

/** By its name, or by looking generated. Scrubbing a setting such as "production" would garble results. */
const isSecret = (name: string, value: string): boolean =>
  CREDENTIAL.test(name) ? value.length >= 6 : value.length >= 12 && /\d/.test(value) && /[a-z]/i.test(value);

function spellingsOf({ headers, url }: Target): string[] {
  const { pathname, searchParams } = new URL(url);
  return [...Object.entries(headers), ...searchParams, ...pathname.split("/").map((part) => ["", part])]
    .flatMap(([name = "", value = ""]) => [value, value.split(" ").at(-1)!].filter((each) => isSecret(name, each)))
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
}

const without = (secrets: string[], text: string): string =>
  secrets.reduce((clean, secret) => clean.replaceAll(secret, "[secret]"), text);

export const scrub = (text: string, target: Target): string => without(spellingsOf(target), text);

/** Only within strings, so that it stays JSON. */
export function scrubJson(json: string, target: Target): string {
  const secrets = spellingsOf(target).filter((secret) => json.includes(secret));
  return secrets.length === 0 ? json : json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, (text) => without(secrets, text));
}
