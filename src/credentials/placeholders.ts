// Swaps placeholders for secrets in a request's headers, outside the sandbox.
import { Buffer } from "node:buffer";
import { allowsUrl } from "../../capabilities/hosts.ts";
import { secretPlaceholder } from "../../runtime/guest/protocol.ts";
import type { Needle } from "./scrubber.ts";

export interface Secret {
  name: string;
  value: string;
  hosts: string[];
}

/** Where drivers get the session's secrets. */
export interface SecretValues {
  opened(): readonly Secret[];
}

const PLACEHOLDER = /\{\{secret:(\w{1,64})\}\}/g;

/** Basic auth hides the placeholder in base64. */
function basicCredentials(header: string): string | undefined {
  const encoded = /^basic +([\w+/=]+)$/i.exec(header)?.[1];
  return encoded && Buffer.from(encoded, "base64").toString("latin1");
}

export function secretsNamedIn(header: string): string[] {
  return [...(basicCredentials(header) ?? header).matchAll(PLACEHOLDER)].map(([, name]) => name!);
}

/** Why a secret may not go to `url`. */
export function secretRefusal(secrets: readonly Secret[], name: string, url: URL): string | undefined {
  const hosts = secrets.find((secret) => secret.name === name)?.hosts;
  if (!hosts) return `The secret ${name} is not set. The admin sets it with PUT /secrets/${name}.`;
  return allowsUrl(hosts, url) ? undefined : `The secret ${name} goes only to ${hosts.join(", ")}, not to ${url.host}.`;
}

export function needleOf({ name, value }: Secret): Needle {
  return { value, replacement: secretPlaceholder(name) };
}

/** The secrets that a host may have been sent, by any extension, and so may say back. */
export function needlesFor(secrets: readonly Secret[], url: URL): Needle[] {
  return secrets.filter(({ hosts }) => allowsUrl(hosts, url)).map(needleOf);
}

/** The header with real values in it. For Basic auth, `needle` turns an echo back into what the guest wrote. */
export function reveal(header: string, secrets: readonly Secret[]): { value: string; needle?: Needle } {
  const fill = (text: string, encode: (value: string) => string): string =>
    text.replace(PLACEHOLDER, (_, name) => encode(secrets.find((secret) => secret.name === name)!.value));
  if (secretsNamedIn(header).length === 0) return { value: header };
  const credentials = basicCredentials(header);
  if (credentials === undefined) return { value: fill(header, (value) => value) };
  const encoded = btoa(fill(credentials, (value) => Buffer.from(value).toString("latin1")));
  return { value: `Basic ${encoded}`, needle: { value: encoded, replacement: btoa(credentials) } };
}
