// A secret as the drivers know it, and what of it a host may say back.
import { namesHostOf } from "../../capabilities/hosts.ts";
import { type SecretPlaces, secretPlaceholder } from "../../runtime/guest/protocol.ts";
import type { SecretPlace, SecretForm, SecretType } from "../contract/operations/secrets.ts";
import type { Issued } from "./issued.ts";
import type { Needle } from "./scrubber.ts";

/** One object for as long as the secret is neither set nor connected again. `origin` is where the admin reached Whittle. */
export type Secret<Type extends SecretType = SecretType> = SecretForm<Type> & {
  name: string;
  origin: string;
  issued: Issued;
  /** The template that it belongs to. */
  template?: string;
};

/** Where drivers get the session's secrets. */
export interface SecretValues {
  opened(): readonly Secret[];
  find(name: string): Secret | undefined;
  /** Where each is put in, by name, for warnings. */
  readonly places: SecretPlaces;
}

/** Where they get the tokens that are made of those. */
export interface TokenSource {
  /** One that has not expired. Throws `not_connected` or `oauth_failed`. */
  current(secret: Secret<"oauth2" | "jwt">): Promise<string>;
  /** Tells of a host's answer to a token. Gives whether another token is worth a try. */
  answered(secret: Secret<"oauth2">, token: string, status: number, wasSecondTry: boolean): boolean;
}

/** Tells the name of a secret that is not set from a key that was pasted in its place. */
export function looksLikeName(text: string): boolean {
  return /^[A-Z][A-Z\d_]*$/.test(text) && (text.includes("_") || text.length < 20);
}

export function placesOf(secret: Secret): readonly SecretPlace[] {
  if (secret.type === "value") return secret.in;
  return secret.type === "hmac" ? [] : ["header"];
}

/** Its own hosts, and its provider. */
export function hostsThatKnow(secret: Secret): string[] {
  return secret.type === "oauth2" ? [...secret.hosts, new URL(secret.tokenUrl).host] : secret.hosts;
}

/** A JWT's other two parts can be guessed, so its signature alone is as good as the whole. */
function essenceOf(token: string): string {
  return /^eyJ[\w-]+\.[\w-]+\.([\w-]{20,})$/.exec(token)?.[1] ?? token;
}

function valuesOf(secret: Secret): (string | undefined)[] {
  const { token, refreshToken, former = [], spent = [] } = secret.issued;
  const tokens = [token, ...[token ?? "", ...former.map((each) => each.token), ...spent].map(essenceOf)];
  switch (secret.type) {
    case "value":
      // One that was pasted with its scheme may be said back without.
      return [secret.value, /^(?:bearer|basic|token) +(\S{8,})$/i.exec(secret.value)?.[1]];
    case "hmac":
      return [secret.value];
    case "aws":
      return [secret.accessKeyId, secret.secretAccessKey, secret.sessionToken];
    case "jwt":
      return [...tokens, secret.algorithm.startsWith("HS") && typeof secret.key === "string" ? secret.key : undefined];
    case "oauth2": {
      const { clientSecret } = secret;
      const inBasicAuth = clientSecret && encodeURIComponent(clientSecret);
      return [...tokens, refreshToken, secret.refreshToken, clientSecret, inBasicAuth];
    }
  }
}

export function needlesOf(secret: Secret): Needle[] {
  const replacement = secretPlaceholder(secret.name);
  return [...new Set(valuesOf(secret))].flatMap((value) => (value ? { value, replacement } : []));
}

/** The secrets that a host may have been sent, by any extension, and so may say back. */
export function needlesFor(secrets: SecretValues, url: URL): Needle[] {
  const isKnown = (secret: Secret): boolean => hostsThatKnow(secret).some((host) => namesHostOf(host, url));
  return secrets.opened().filter(isKnown).flatMap(needlesOf);
}
