// A company's OpenID issuer on loopback, and a Whittle that trusts it.
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import { afterAll } from "vitest";
import { Api } from "./api.ts";
import { CLIENT, RSA } from "./oauth.ts";
import { startServer } from "./server.ts";

/** `people` has each account's claims. Access tokens are JWTs, unless `state.format` is set to "opaque". */
export async function startWithIssuer(people, roles) {
  const listener = http.createServer();
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${(listener.address() as { port: number }).port}`;
  const server = await startServer({
    WHITTLE_OIDC_ISSUER: issuer,
    WHITTLE_OIDC_CLIENT_ID: CLIENT.clientId,
    WHITTLE_OIDC_CLIENT_SECRET: CLIENT.clientSecret,
    WHITTLE_OIDC_ROLES: JSON.stringify(roles),
  });
  afterAll(async () => {
    listener.close().closeAllConnections();
    await server.dispose();
  });

  const state = { format: "jwt" };
  const lives = ["AccessToken", "Grant", "IdToken", "Interaction", "RefreshToken", "Session"].map((kind) => [
    kind,
    3600,
  ]);
  const serverOf = (audience) => ({ audience, scope: "profile email groups", accessTokenFormat: state.format });
  const provider = new Provider(issuer, {
    clients: [
      {
        client_id: CLIENT.clientId,
        client_secret: CLIENT.clientSecret,
        redirect_uris: [`${server.url}/sign-in/callback`],
      },
    ],
    claims: { email: ["email", "email_verified"], profile: ["name", "org"], groups: ["groups"] },
    jwks: { keys: [RSA.privateKey.export({ format: "jwk" })] },
    cookies: { keys: ["for-tests"] },
    ttl: Object.fromEntries(lives),
    pkce: { required: () => true },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      introspection: { enabled: true, allowedPolicy: () => true },
      resourceIndicators: {
        enabled: true,
        useGrantedResource: () => true,
        getResourceServerInfo: (_, resource) => serverOf(resource),
      },
    },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...people[accountId] }) }),
    extraTokenClaims: (_, token) => people[token.accountId],
  });

  // The package's own pages load a font from the network.
  async function interact(request, response) {
    const { params, session, prompt } = await provider.interactionDetails(request, response);
    if (request.method === "GET" && prompt.name === "login")
      return response.writeHead(200, { "content-type": "text/html" }).end(`<title>Issuer</title><form method="post">
        <label>Account <input name="account"></label><button>Continue</button></form>`);
    const accountId =
      prompt.name === "login" ? new URLSearchParams(await text(request)).get("account") : session.accountId;
    if (!people[accountId])
      return provider.interactionFinished(request, response, {
        error: "access_denied",
        error_description: "<b>Who</b>?",
      });
    if (prompt.name === "login") return provider.interactionFinished(request, response, { login: { accountId } });
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    if (params.resource) grant.addResourceScope(params.resource, params.scope);
    return provider.interactionFinished(request, response, { consent: { grantId: await grant.save() } });
  }
  const callback = provider.callback();
  listener.on("request", (request, response) =>
    (request.url.startsWith("/interaction/") ? interact : callback)(request, response),
  );

  return {
    issuer,
    state,
    server,
    admin: new Api(server.url),
    /** One that the issuer gave some client for this audience. */
    async accessToken(accountId, audience, fields = {}) {
      const client = await provider.Client.find(CLIENT.clientId);
      const grant = new provider.Grant({ accountId, clientId: CLIENT.clientId });
      const resourceServer = new provider.ResourceServer(audience, serverOf(audience));
      return new provider.AccessToken({
        accountId,
        client,
        grantId: await grant.save(),
        resourceServer,
        ...fields,
      }).save();
    },
  };
}

export async function logIn(page, account) {
  await page.getByLabel("Account").fill(account);
  await page.getByRole("button", { name: "Continue" }).click();
}
