import { decodeProtectedHeader, errors } from "jose";
import { LRUCache } from "lru-cache";
import { type Claims, typeOf } from "../../capabilities/jwt.ts";
import { WhittleError } from "../contract/errors.ts";
import { isSameText } from "../credentials/links.ts";
import type { Principal } from "../session/link.ts";
import type { Settings } from "../session/settings.ts";

type Verified = Claims["token"] | Claims["account-token"];

/** A signature stays good, so it is checked once. Expiry and revocation are the session's or the account's to check, every time. */
const verified = new LRUCache<string, Verified>({ max: 10_000 });

function sameKey(given: string, key: string | undefined): boolean {
  return !!key && isSameText(given, key);
}

export function credentialIn(authorization: string | null | undefined): string | undefined {
  return /^bearer +(\S.*)$/i.exec(authorization ?? "")?.[1];
}

export function originOf(settings: Settings, url: string): string {
  return settings.publicUrl ?? new URL(url).origin;
}

export function isMetricsKey(settings: Settings, authorization: string | undefined): boolean {
  return sameKey(credentialIn(authorization) ?? "", settings.metricsKey);
}

async function claimsOf({ verify }: Settings, token: string): Promise<Verified> {
  try {
    return await verify(
      decodeProtectedHeader(token).typ === typeOf("account-token") ? "account-token" : "token",
      token,
    );
  } catch (error) {
    // jose checks the signature and `typ` first. This one will be refused where it is known, which records that.
    if (error instanceof errors.JWTExpired) return error.payload as unknown as Verified;
    throw new WhittleError("unauthorized", "That is neither the admin key nor a token of this server.");
  }
}

function principalOf(claims: Verified, origin: string): Principal {
  const { role, sub: subject, jti: tokenId } = claims;
  if ("session" in claims)
    return { caller: { role, subject, tokenId, origin, tools: claims.tools }, session: claims.session };
  const { sessions, person, exp } = claims;
  // What an admin starts is the account's work, and does not end with their sign-in.
  if (role === "admin") return { caller: { role, subject, person, origin }, accountToken: tokenId };
  return { caller: { role, subject, person, tokenId, origin, sessions, expiresAt: exp * 1000 }, accountToken: tokenId };
}

export async function authenticate(
  settings: Settings,
  authorization: string | null | undefined,
  url: string,
): Promise<Principal> {
  const credential = credentialIn(authorization);
  if (!credential)
    throw new WhittleError("unauthorized", "Send the admin key or a token, as `Authorization: Bearer <key>`.");
  const origin = originOf(settings, url);
  let claims = verified.get(credential);
  if (!claims) {
    if (sameKey(credential, settings.adminKey)) return { caller: { role: "admin", subject: "admin", origin } };
    if (sameKey(credential, settings.supervisorKey))
      return { caller: { role: "system", subject: "supervisor", origin } };
    claims = await claimsOf(settings, credential);
    verified.set(credential, claims);
  }
  return principalOf(claims, origin);
}
