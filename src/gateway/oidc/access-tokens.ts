// The issuer's access tokens, which MCP clients bring. One must be meant for this server: an ID token, or a token for
// another API of the same issuer, is refused.
import { createRemoteJWKSet, customFetch, errors, jwtVerify } from "jose";
import { LRUCache } from "lru-cache";
import * as oauth from "oauth4webapi";
import { isLoopback } from "../../../capabilities/hosts.ts";
import { WhittleError } from "../../contract/errors.ts";
import { DEFAULT_SESSION } from "../../contract/names.ts";
import { coversSession } from "../../contract/roles.ts";
import type { Principal } from "../../session/link.ts";
import type { Settings } from "../../session/settings.ts";
import { sha256 } from "../../storage/ids.ts";
import { credentialIn, originOf } from "../authenticate.ts";
import { type Claims, grantsOf, personOf } from "./people.ts";
import { type Provider, providerOf, reasonOf } from "./provider.ts";

export const METADATA_PATH = "/.well-known/oauth-protected-resource";

/** So a revocation at the issuer counts within this time, for a token that is not a JWT. */
const INTROSPECTION_MS = 30_000;

const keySets = new WeakMap<oauth.AuthorizationServer, ReturnType<typeof createRemoteJWKSet>>();
const introspected = new LRUCache<string, oauth.IntrospectionResponse>({ max: 10_000, ttl: INTROSPECTION_MS });

const refused = (why: string): WhittleError =>
  new WhittleError("unauthorized", `That is no token of this server's, and as an access token ${why}.`);

/** Whoever sends a request chooses its Host, so that must not decide which tokens count as this server's. */
export function trustedOrigin(settings: Settings, url: string): string {
  if (settings.publicUrl || isLoopback(new URL(url))) return originOf(settings, url);
  throw new WhittleError(
    "not_configured",
    "Sign-in needs WHITTLE_PUBLIC_URL, the address at which people reach Whittle.",
  );
}

export function challengeOf(settings: Settings, { url, headers }: Request): string {
  const error = headers.has("authorization") ? 'error="invalid_token", ' : "";
  const path = new URL(url).pathname.replace(/\/$/, "");
  return `Bearer ${error}resource_metadata="${originOf(settings, url)}${METADATA_PATH}${path}"`;
}

async function verified(settings: Settings, { server }: Provider, token: string): Promise<Record<string, unknown>> {
  const keys =
    keySets.get(server) ??
    createRemoteJWKSet(new URL(server.jwks_uri!), { [customFetch]: (url, init) => settings.adminFetch(url, init) });
  keySets.set(server, keys);
  try {
    return (await jwtVerify(token, keys, { issuer: server.issuer, requiredClaims: ["exp"] })).payload;
  } catch (error) {
    const isTokens = error instanceof errors.JOSEError && !/^ERR_(JWKS_TIMEOUT|JOSE_GENERIC)$/.test(error.code);
    if (isTokens) throw refused(`it does not verify: ${error.message}`);
    throw new WhittleError("unavailable", `The issuer's keys could not be read: ${reasonOf(error)}. Try again.`);
  }
}

async function introspect(provider: Provider, token: string): Promise<Record<string, unknown>> {
  const { server, client, authentication, options } = provider;
  if (!server.introspection_endpoint) throw refused("it is not a JWT, and the issuer has no introspection");
  let answer = introspected.get(sha256(token));
  try {
    if (!answer) {
      const response = await oauth.introspectionRequest(server, client, authentication, token, options);
      answer = await oauth.processIntrospectionResponse(server, client, response);
      introspected.set(sha256(token), answer);
    }
  } catch (error) {
    throw new WhittleError("unavailable", `The issuer could not be asked about the token: ${reasonOf(error)}.`);
  }
  if (!answer.active || (answer.exp ?? Infinity) * 1000 <= Date.now()) throw refused("it is not active");
  return answer;
}

async function claimsOf(settings: Settings, request: Request): Promise<Claims> {
  const token = credentialIn(request.headers.get("authorization"));
  if (!token) throw new WhittleError("unauthorized", "Send an access token, the admin key or a token, as `Bearer`.");
  const origin = trustedOrigin(settings, request.url);
  const provider = await providerOf(settings);
  const isJwt = /^eyJ[\w-]+\.[\w-]+\.[\w-]*$/.test(token);
  const claims = await (isJwt ? verified(settings, provider, token) : introspect(provider, token));
  const own = origin + new URL(request.url).pathname.replace(/\/$/, "");
  const audiences = [own, `${origin}/mcp`, origin, `${origin}/`, settings.issuer!.audience];
  if (![claims.aud].flat().some((each) => typeof each === "string" && audiences.includes(each)))
    throw refused(`it is not meant for ${own}`);
  if (claims.cnf) throw refused("it is bound to a key, which Whittle does not check");
  // A machine's token has no person.
  const { sub = claims.client_id } = claims;
  if (typeof sub !== "string") throw refused("it names no one");
  return { ...claims, sub };
}

/** A model never has more than an agent's authority, so an admin is an agent here. */
export async function principalOfAccessToken(
  settings: Settings,
  request: Request,
  addressed: string | undefined,
): Promise<Principal> {
  const { url, roles } = settings.issuer!;
  const claims = await claimsOf(settings, request);
  const { subject, person } = personOf(url.href, claims);
  const all = grantsOf(roles, claims).filter(({ role }) => role !== "approver" && role !== "auditor");
  const patterns = [...new Set(all.flatMap(({ sessions }) => sessions))];
  const session = addressed ?? (patterns.length === 1 && !patterns[0]!.includes("*") ? patterns[0]! : DEFAULT_SESSION);
  const grants = all.filter(({ sessions }) => coversSession({ role: "agent", sessions }, session));
  if (grants.length === 0) {
    const cure =
      patterns.length > 0
        ? `Connect to /sessions/{name}/mcp, for one of ${patterns.join(", ")}.`
        : "The admin gives the role agent or caller in WHITTLE_OIDC_ROLES.";
    throw new WhittleError("forbidden", `${subject} may not use the session "${session}". ${cure}`);
  }
  const role = grants.every((grant) => grant.role === "caller") ? "caller" : "agent";
  return {
    caller: {
      role,
      subject,
      person,
      // It stays the same as tokens are refreshed, so that what one has started, the next can follow.
      tokenId: `tok_${person.slice("per_".length)}_${role}`,
      origin: originOf(settings, request.url),
      sessions: [session],
      expiresAt: typeof claims.exp === "number" ? claims.exp * 1000 : Date.now() + 3_600_000,
      tools: role === "caller" ? grants.flatMap(({ tools }) => tools!) : undefined,
    },
  };
}
