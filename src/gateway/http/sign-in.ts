// Sign-in to the console: the code flow with PKCE, which ends with one of the account's tokens for that person. And what
// tells an MCP client where to get an access token.
import { type Context, Hono } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import * as oauth from "oauth4webapi";
import { LIMITS } from "../../../capabilities/limits.ts";
import { toWhittleError, WhittleError } from "../../contract/errors.ts";
import { SYSTEM } from "../../contract/roles.ts";
import { Vault } from "../../credentials/vault.ts";
import { AccountLink } from "../../session/link.ts";
import { type Env, type Settings, settingsOf } from "../../session/settings.ts";
import { METADATA_PATH, trustedOrigin } from "../oidc/access-tokens.ts";
import { type Claims, grantsOf, personOf } from "../oidc/people.ts";
import { providerOf, reasonOf, scopesOf } from "../oidc/provider.ts";
import { JSON_TYPE, respond } from "./answers.ts";
import { page } from "./page.ts";

type HttpContext = Context<{ Bindings: Env }>;

const CALLBACK = "/sign-in/callback";
/** A console has one role at a time: the first of these that the person has. */
const ROLES = ["admin", "approver", "auditor"] as const;

/** Kept in a sealed cookie, so that the answer counts only in the browser that asked. */
interface Pending {
  verifier: string;
  nonce: string;
  /** The console's address to go on to. */
  to: string;
  expiresAt: number;
}

/** One for each try, so that two tabs can sign in at once. */
const cookieOf = (state: string): string => `whittle-${state.replace(/\W/g, "").slice(0, 12)}`;
const vaultOf = ({ keyFor }: Settings): Vault => new Vault(keyFor("sign-in"));

function withIssuer(env: Env): Settings {
  const settings = settingsOf(env);
  if (settings.issuer) return settings;
  throw new WhittleError("not_found", "Sign-in is not set up on this server. The admin sets WHITTLE_OIDC_ISSUER.");
}

async function begin(context: HttpContext): Promise<Response> {
  const { env, req } = context;
  const settings = withIssuer(env);
  const origin = trustedOrigin(settings, req.url);
  const { server, client } = await providerOf(settings);
  const state = oauth.generateRandomState();
  const pending: Pending = {
    verifier: oauth.generateRandomCodeVerifier(),
    nonce: oauth.generateRandomNonce(),
    to: req.query("to")?.slice(0, 1000) ?? "",
    expiresAt: Date.now() + LIMITS.consentSeconds * 1000,
  };
  const url = new URL(server.authorization_endpoint!);
  const query = {
    response_type: "code",
    client_id: client.client_id,
    redirect_uri: origin + CALLBACK,
    scope: scopesOf(settings, server).join(" "),
    state,
    nonce: pending.nonce,
    code_challenge: await oauth.calculatePKCECodeChallenge(pending.verifier),
    code_challenge_method: "S256",
    // After a sign-out, the issuer's own session must not let the next person in as the last.
    ...(req.query("again") !== undefined && { prompt: "login" }),
  };
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  setCookie(context, cookieOf(state), vaultOf(settings).pack(state, pending), {
    path: CALLBACK,
    httpOnly: true,
    sameSite: "Lax",
    secure: origin.startsWith("https:"),
    maxAge: LIMITS.consentSeconds,
  });
  return context.redirect(url.href, 303);
}

/** Many issuers keep names and groups out of the ID token. */
async function redeem(settings: Settings, url: URL, { verifier, nonce }: Pending): Promise<Claims> {
  const { server, client, authentication, options } = await providerOf(settings);
  const redirectUri = trustedOrigin(settings, url.href) + CALLBACK;
  try {
    const answer = oauth.validateAuthResponse(server, client, url, url.searchParams.get("state")!);
    const response = await oauth.authorizationCodeGrantRequest(
      server,
      client,
      authentication,
      answer,
      redirectUri,
      verifier,
      options,
    );
    const tokens = await oauth.processAuthorizationCodeResponse(server, client, response, { expectedNonce: nonce });
    const claims = oauth.getValidatedIdTokenClaims(tokens)!;
    if (!server.userinfo_endpoint) return claims;
    const more = await oauth.userInfoRequest(server, client, tokens.access_token, options);
    return { ...(await oauth.processUserInfoResponse(server, client, claims.sub, more)), ...claims };
  } catch (error) {
    throw new WhittleError("unauthorized", `The issuer did not vouch for you: ${reasonOf(error)}.`);
  }
}

async function finish(context: HttpContext): Promise<Response> {
  const { env, req } = context;
  const settings = withIssuer(env);
  const state = req.query("state") ?? "";
  const pending = vaultOf(settings).unpack<Pending>(state, getCookie(context, cookieOf(state)) ?? "");
  if (!pending || pending.expiresAt < Date.now())
    throw new WhittleError(
      "invalid_input",
      `This sign-in has been used, is too old, or was begun in another browser or at another address. Begin it again at ${trustedOrigin(settings, req.url)}.`,
    );
  const claims = await redeem(settings, new URL(req.url), pending);
  const who = personOf(settings.issuer!.url.href, claims);
  const grants = grantsOf(settings.issuer!.roles, claims);
  const role = ROLES.find((each) => grants.some((grant) => grant.role === each));
  if (!role)
    throw new WhittleError(
      "forbidden",
      `You are ${who.subject}, and have no role in this console. The admin gives roles in WHITTLE_OIDC_ROLES, by these claims of yours: ${Object.keys(claims).join(", ")}.`,
    );
  const sessions = [...new Set(grants.flatMap((grant) => (grant.role === role ? grant.sessions : [])))];
  const { token } = await new AccountLink(env, { caller: SYSTEM }).call("accountTokens.signIn", {
    ...who,
    role,
    sessions,
  });
  deleteCookie(context, cookieOf(state), { path: CALLBACK });
  context.header("cache-control", "no-store");
  return context.redirect(`/#${new URLSearchParams({ key: token, to: pending.to }).toString()}`, 303);
}

function asPage(step: (context: HttpContext) => Promise<Response>): typeof step {
  return (context) =>
    step(context).catch((thrown: unknown) => {
      const { message, status } = toWhittleError(thrown);
      return page("You are not signed in", message, status === 401 ? 400 : status, "Back to the console");
    });
}

async function metadata({ env, req }: HttpContext): Promise<Response> {
  const settings = withIssuer(env);
  const { server } = await providerOf(settings);
  const path = req.path.slice(METADATA_PATH.length) || "/mcp";
  const document = {
    resource: trustedOrigin(settings, req.url) + path,
    authorization_servers: [server.issuer],
    scopes_supported: scopesOf(settings, server),
    bearer_methods_supported: ["header"],
    resource_name: "Whittle",
  };
  return respond(JSON.stringify(document), 200, { "content-type": JSON_TYPE });
}

export const METADATA_PATHS = ["", "/mcp", "/sessions/:session/mcp"].map((path) => METADATA_PATH + path);

export const signInRoutes = new Hono<{ Bindings: Env }>()
  .get("/sign-in", asPage(begin))
  .get(CALLBACK, asPage(finish))
  .on("GET", METADATA_PATHS, metadata);
