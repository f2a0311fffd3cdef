import { errors } from "jose";
import { LRUCache } from "lru-cache";
import type { Claims } from "../../capabilities/jwt.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Caller } from "../contract/roles.ts";
import { isSameText } from "../credentials/links.ts";
import type { Settings } from "../session/settings.ts";

export interface Principal {
  caller: Caller;
  /** The one session that a token is for. The admin has none. */
  session?: string;
}

/** A signature stays good, so it is checked once. Expiry and revocation are the session's to check, every time. */
const verified = new LRUCache<string, Claims["token"]>({ max: 10_000 });

function sameKey(given: string, key: string | undefined): boolean {
  return !!key && isSameText(given, key);
}

async function claimsOf({ verify }: Settings, token: string): Promise<Claims["token"]> {
  try {
    return await verify("token", token);
  } catch (error) {
    // jose checks the signature and `typ` first. The session will refuse this one, and record that it did.
    if (error instanceof errors.JWTExpired) return error.payload as unknown as Claims["token"];
    throw new WhittleError("unauthorized", "That is neither the admin key nor a token of this server.");
  }
}

export async function authenticate(
  settings: Settings,
  authorization: string | null | undefined,
  url: string,
): Promise<Principal> {
  const credential = /^bearer +(\S.*)$/i.exec(authorization ?? "")?.[1];
  if (!credential)
    throw new WhittleError("unauthorized", "Send the admin key or a token, as `Authorization: Bearer <key>`.");
  const origin = settings.publicUrl ?? new URL(url).origin;
  let claims = verified.get(credential);
  if (!claims) {
    if (sameKey(credential, settings.adminKey)) return { caller: { role: "admin", subject: "admin", origin } };
    if (sameKey(credential, settings.supervisorKey))
      return { caller: { role: "system", subject: "supervisor", origin } };
    verified.set(credential, (claims = await claimsOf(settings, credential)));
  }
  return { caller: { role: claims.role, subject: claims.sub, tokenId: claims.jti, origin }, session: claims.session };
}
