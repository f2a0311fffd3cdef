// Swaps placeholders for secrets in a request's headers, outside the sandbox.
import { Buffer } from "node:buffer";
import { allowsUrl } from "../../capabilities/hosts.ts";
import { secretPlaceholder } from "../../runtime/guest/protocol.ts";
import { Refused } from "../../runtime/sandbox/refused.ts";
import type { Scrubber } from "./scrubber.ts";

export interface Secret {
  name: string;
  value: string;
  hosts: string[];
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

export function mayCarry(secrets: readonly Secret[], name: string, url: URL): boolean {
  return secrets.some((secret) => secret.name === name && allowsUrl(secret.hosts, url));
}

export function refuseSecret(secrets: readonly Secret[], name: string, url: URL): Refused {
  const hosts = secrets.find((secret) => secret.name === name)?.hosts;
  return new Refused(
    "denied",
    hosts
      ? `The secret ${name} goes only to ${hosts.join(", ")}, not to ${url.host}.`
      : `The secret ${name} is not set. The admin sets it with PUT /secrets/${name}.`,
  );
}

/** The header with real values in it. What that makes is added to `scrubber`, since it too may be echoed. */
export function reveal(header: string, secrets: readonly Secret[], scrubber: Scrubber): string {
  const fill = (text: string, encode: (value: string) => string): string =>
    text.replace(PLACEHOLDER, (placeholder) =>
      encode(secrets.find(({ name }) => secretPlaceholder(name) === placeholder)!.value),
    );
  const credentials = basicCredentials(header);
  if (credentials === undefined) return fill(header, (value) => value);
  const encoded = btoa(fill(credentials, (value) => Buffer.from(value).toString("latin1")));
  scrubber.add(encoded, btoa(credentials));
  return `Basic ${encoded}`;
}
