// The issuer, as its discovery document describes it.
import * as oauth from "oauth4webapi";
import { isLoopback } from "../../../capabilities/hosts.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Settings } from "../../session/settings.ts";

const KEPT_MS = 3_600_000;
const ANSWER_MS = 10_000;

export interface Provider {
  server: oauth.AuthorizationServer;
  client: oauth.Client;
  authentication: oauth.ClientAuth;
  /** For each of the library's requests. */
  options: oauth.TokenEndpointRequestOptions & oauth.DiscoveryRequestOptions & oauth.UserInfoRequestOptions;
}

const discovered = new WeakMap<Settings, { server: oauth.AuthorizationServer; at: number }>();

/** The library's own words name what was wrong, and the issuer's say why it refused. */
export function reasonOf(error: unknown): string {
  const { message, error: code, error_description } = error as Error & Partial<oauth.OAuth2Error>;
  return ([code, error_description].filter(Boolean).join(": ") || message).slice(0, 300).toWellFormed();
}

export async function providerOf(settings: Settings): Promise<Provider> {
  const { url, clientId, clientSecret } = settings.issuer!;
  const options: Provider["options"] = {
    [oauth.customFetch]: (address: string, init: object) => settings.adminFetch(address, init),
    [oauth.allowInsecureRequests]: isLoopback(url),
    signal: () => AbortSignal.timeout(ANSWER_MS),
  };
  let known = discovered.get(settings);
  if (!known || Date.now() - known.at > KEPT_MS) {
    try {
      const server = await oauth.processDiscoveryResponse(url, await oauth.discoveryRequest(url, options));
      known = { server, at: Date.now() };
      discovered.set(settings, known);
    } catch (error) {
      const message = `The issuer ${url.href} did not describe itself: ${reasonOf(error)}. Try again, or check WHITTLE_OIDC_ISSUER.`;
      if (!known) throw new WhittleError("unavailable", message);
    }
  }
  const { server } = known;
  const takesBasic = server.token_endpoint_auth_methods_supported?.includes("client_secret_basic") ?? true;
  const withSecret = takesBasic ? oauth.ClientSecretBasic : oauth.ClientSecretPost;
  const authentication = clientSecret ? withSecret(clientSecret) : oauth.None();
  return { server, client: { client_id: clientId }, authentication, options };
}

/** Those that carry names and groups, as far as the issuer has them. */
export function scopesOf({ issuer }: Settings, { scopes_supported }: oauth.AuthorizationServer): string[] {
  const usual = ["profile", "email", "groups"].filter(
    (scope) => scopes_supported?.includes(scope) ?? scope !== "groups",
  );
  return [...new Set(["openid", ...(issuer!.scopes ? issuer!.scopes.split(/\s+/) : usual)])];
}
