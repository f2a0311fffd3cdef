// A real OAuth provider on loopback, and an API that asks it about each token.
import { createLocalJWKSet, jwtVerify } from "jose";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import Provider, { errors } from "oidc-provider";
import { expect, onTestFinished } from "vitest";
import { withCapabilities } from "./api.ts";
import { startMock } from "./mock.ts";

export const CLIENT = { clientId: "whittle-client.1", clientSecret: "s3cret/with+signs=and_more" };
const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";

export const RSA = generateKeyPairSync("rsa", { modulusLength: 2048 });
const signingKeys = { keys: [RSA.privateKey.export({ format: "jwk" })] };

/**
 * Its refresh tokens rotate, and one that is used twice revokes the whole grant. `onAnswer` gets each request for a token
 * with its answer, which leaves once that has resolved.
 */
export async function startProvider(
  { url: whittleUrl },
  { ttl = 3600, handle = undefined, onAnswer = undefined } = {},
) {
  const server = http.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${(server.address() as { port: number }).port}`;
  const lives = ["Grant", "IdToken", "Interaction", "RefreshToken", "Session"].map((kind) => [kind, 3600]);
  const provider = new Provider(issuer, {
    clients: [
      {
        client_id: CLIENT.clientId,
        client_secret: CLIENT.clientSecret,
        redirect_uris: [`${whittleUrl}/oauth/callback`],
        grant_types: ["authorization_code", "refresh_token", "client_credentials", JWT_BEARER],
      },
    ],
    scopes: ["openid", "offline_access", "contacts"],
    jwks: signingKeys,
    cookies: { keys: ["for-tests"] },
    features: { clientCredentials: { enabled: true }, devInteractions: { enabled: false } },
    pkce: { required: () => true },
    rotateRefreshToken: true,
    ttl: { AccessToken: ttl, ClientCredentials: ttl, ...Object.fromEntries(lives) },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  });
  const publicKeys = createLocalJWKSet({ keys: [RSA.publicKey.export({ format: "jwk" })] });
  provider.registerGrantType(
    JWT_BEARER,
    async (ctx) => {
      const expected = { issuer: CLIENT.clientId, audience: `${issuer}/token`, maxTokenAge: 180 };
      const { payload } = await jwtVerify(ctx.oidc.params.assertion, publicKeys, expected).catch(() => {
        throw new errors.InvalidGrant("bad assertion");
      });
      const token = new provider.AccessToken({ client: ctx.oidc.client, accountId: payload.sub, scope: payload.scope });
      ctx.body = { access_token: await token.save(), token_type: "Bearer", expires_in: ttl };
    },
    ["assertion", "scope"],
  );

  /** The grant type of each request for a token, and every token that was given. */
  const asked = [];
  const tokens = [];
  const state = { isDown: false, held: undefined };
  provider.use(async (ctx, next) => {
    if (ctx.path !== "/token") return next();
    await state.held;
    if (state.isDown) return void (ctx.status = 503);
    await next();
    asked.push(ctx.oidc.params?.grant_type);
    tokens.push(...[ctx.body.access_token, ctx.body.refresh_token, ctx.oidc.params?.assertion].filter(Boolean));
    await onAnswer?.(ctx.oidc.params, ctx.body);
  });
  const grants = [];
  async function grantTo(accountId, scope) {
    const grant = new provider.Grant({ accountId, clientId: CLIENT.clientId });
    grant.addOIDCScope(scope);
    grants.push(await grant.save());
    return grants.at(-1);
  }
  // The package's own pages load a font from the network.
  async function interact(request, response) {
    const { params } = await provider.interactionDetails(request, response);
    if (request.method === "GET")
      return response.writeHead(200, { "content-type": "text/html" }).end(`<title>Provider</title><form method="post">
        <label>Account <input name="account"></label><button name="allow">Allow</button><button>Refuse</button></form>`);
    const form = new URLSearchParams(await text(request));
    const accountId = form.get("account");
    const result = form.has("allow")
      ? { login: { accountId }, consent: { grantId: await grantTo(accountId, params.scope) } }
      : { error: "access_denied", error_description: "<b>No</b>, thanks" };
    return provider.interactionFinished(request, response, result);
  }
  const callback = provider.callback();
  server.on("request", (request, response) =>
    (request.url.startsWith("/interaction/") ? interact : callback)(request, response),
  );

  const refused = new Set();
  const api = await startMock(async (request, response) => {
    const bearer = request.headers.authorization?.replace("Bearer ", "");
    const token = (await provider.AccessToken.find(bearer)) ?? (await provider.ClientCredentials.find(bearer));
    if (!token || refused.has(bearer) || request.url === "/never") return response.writeHead(401).end();
    if (handle) return handle(request, response);
    return request.url === "/log" ? [tokens, CLIENT] : { account: token.accountId, scope: token.scope, bearer };
  });
  return {
    api,
    asked,
    tokens,
    state,
    secret: { type: "oauth2", hosts: [api.host], tokenUrl: `${issuer}/token`, ...CLIENT },
    consenting: { authorizeUrl: `${issuer}/auth`, scopes: ["openid", "offline_access", "contacts"] },
    /** The API no longer takes the tokens that have been given so far. */
    refuseTokens: () => tokens.forEach((token) => refused.add(token)),
    /** As a person does in the provider's settings. */
    revoke: () =>
      Promise.all(
        grants.flatMap((id) => [provider.AccessToken.revokeByGrantId(id), provider.RefreshToken.revokeByGrantId(id)]),
      ),
    /** One that the admin got elsewhere. */
    async refreshToken(accountId) {
      const scope = "openid offline_access contacts";
      const client = await provider.Client.find(CLIENT.clientId);
      const grantId = await grantTo(accountId, scope);
      tokens.push(
        await new provider.RefreshToken({ accountId, client, grantId, scope, gty: "authorization_code" }).save(),
      );
      return tokens.at(-1);
    },
  };
}

/** A session whose tools `crm_get` and `crm_post` carry the secret CRM to the provider's API. */
export async function withCrm(api, provider, fields = {}) {
  const saved = await api.put("/secrets/CRM", { ...provider.secret, ...fields });
  expect(saved.status, saved.text).toBe(204);
  return deployCrm(api, provider);
}

export function deployCrm(api, provider) {
  const source = `async function send(ctx: Context, method: string, path: string) {
      const response = await fetch("${provider.api.url}" + path, { method, headers: { authorization: "Bearer " + ctx.secrets.CRM } });
      return response.ok ? response.json() : response.status;
    }
    export const get = (ctx: Context, path = "/") => send(ctx, "GET", path);
    export const many = (ctx: Context) => Promise.all(Array.from({ length: 20 }, () => send(ctx, "GET", "/")));
    /** @durable */ export const post = (ctx: Context) => send(ctx, "POST", "/");`;
  return api.post("/extensions", {
    name: "crm",
    source: withCapabilities({ net: [provider.api.host], secrets: ["CRM"] }, source),
  });
}
