// A server may echo its credentials, in a result or in an error.
import type { Needle } from "../../credentials/scrubber.ts";
import type { Target } from "./connection.ts";

const CREDENTIAL = /auth|key|token|secret|pass|cookie|sig/i;

/** By its name, or by looking generated. Scrubbing a setting such as "production" would garble results. */
const isSecret = (name: string, value: string): boolean =>
  CREDENTIAL.test(name) ? value.length >= 6 : value.length >= 12 && /\d/.test(value) && /[a-z]/i.test(value);

export function credentialsOf({ headers, url }: Target): Needle[] {
  const { pathname, searchParams } = new URL(url);
  const values = [
    ...Object.entries(headers),
    ...searchParams,
    ...pathname.split("/").map((part) => ["", part]),
  ].flatMap(([name = "", value = ""]) => [value, value.split(" ").at(-1)!].filter((each) => isSecret(name, each)));
  return [...new Set(values)].map((value) => ({ value, replacement: "[secret]" }));
}
