// Promise 7 for what is made of an oauth2 secret, against oidc-provider.
import { jwtVerify } from "jose";
import { expect, test } from "vitest";
import { eventually, fixture, newSession } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { newPage, open } from "./support/console.ts";
import { faultyServer } from "./support/faulty.ts";
import { makeFiber } from "./support/fibers.ts";
import { startMock } from "./support/mock.ts";
import { CLIENT, RSA, deployCrm, startProvider, withCrm } from "./support/oauth.ts";
import { startOutside } from "./support/outside.ts";
import { newTemplate } from "./support/account.ts";

const PEM = RSA.privateKey.export({ type: "pkcs1", format: "pem" });

async function expectNoneStored(api, values) {
  const everything = (await api.root.get(`/sessions/${api.session}/export`)).text + (await api.get("/calls")).text;
  expect(values.filter((value) => everything.includes(value))).toEqual([]);
}

test("a hundred requests at once cause one refresh, and a 401 one more", async () => {
  const api = newSession();
  const provider = await startProvider(api);
  await withCrm(api, provider, { refreshToken: await provider.refreshToken("ann") });
  const hundred = async () => (await Promise.all(Array.from({ length: 5 }, () => api.result("crm_many")))).flat();
  const answer = { account: "ann", bearer: "{{secret:CRM}}" };
  expect(await hundred()).toMatchObject(Array(100).fill(answer));
  expect(provider.asked).toEqual(["refresh_token"]);

  provider.refuseTokens();
  expect(await hundred()).toMatchObject(Array(100).fill(answer));
  expect(provider.asked).toHaveLength(2);

  provider.refuseTokens();
  provider.api.requests.length = 0;
  expect(await api.result("crm_post")).toMatchObject(answer);
  expect(provider.api.requests).toHaveLength(2);

  // A path that takes no token costs one refresh, and not one for each try.
  for (let tries = 0; tries < 3; tries++) {
    expect(await api.result("crm_get", { path: "/never" })).toBe(401);
    expect(await api.result("crm_get")).toMatchObject(answer);
  }
  expect(provider.asked).toHaveLength(4);

  const log = JSON.stringify(await api.result("crm_get", { path: "/log" }));
  const values = [...provider.tokens, CLIENT.clientSecret];
  expect(values.filter((value) => log.includes(value))).toEqual([]);
  await expectNoneStored(api, values);
  expect(await api.events("secret.refreshed")).toHaveLength(4);
});

test("a 401 that comes late, for a token that has been replaced, causes no refresh", async () => {
  const api = newSession();
  const held = Promise.withResolvers<void>();
  const handle = async ({ url, headers }, response) => {
    if (url !== "/slow" || !headers.authorization.endsWith(provider.tokens[0])) return "fine";
    await held.promise;
    response.writeHead(401).end();
  };
  const provider = await startProvider(api, { handle });
  await withCrm(api, provider);
  const slow = api.result("crm_get", { path: "/slow" });
  await eventually(() => provider.api.requests).toHaveLength(1);
  provider.refuseTokens();
  expect(await api.result("crm_get")).toBe("fine");
  held.resolve();
  expect(await slow).toBe("fine");
  expect(provider.asked).toHaveLength(2);
});

test("a rotated refresh token survives SIGKILL, and a token is renewed before it expires", async () => {
  const { server, api, setFaults } = await faultyServer();
  const held = Promise.withResolvers<void>();
  const provider = await startProvider(api, { handle: ({ url }) => (url === "/held" ? held.promise : "fine") });
  await withCrm(api, provider, { refreshToken: await provider.refreshToken("ann") });
  // It dies with the new access token's first request still out.
  const lost = api.call("crm_get", { path: "/held" }).catch(() => "lost");
  await eventually(() => provider.api.requests).toHaveLength(1);
  await server.crash();
  expect(await lost).toBe("lost");
  expect(await api.result("crm_get")).toBe("fine");
  expect(provider.asked).toHaveLength(1);
  await setFaults({ clockMs: 3_550_000 });
  // While it still works, a provider that is down costs nothing but one event.
  for (provider.state.isDown of [true, true, false]) expect(await api.result("crm_get")).toBe("fine");
  expect(provider.asked).toHaveLength(2);
  expect(provider.api.requests).toHaveLength(5);
  expect(await api.events("secret.failed")).toHaveLength(1);
});

test("however many 401s a guest causes, no token that still works is left unscrubbed", async () => {
  const api = newSession();
  let count = 0;
  const provider = await startProvider(api, {
    handle: ({ url }, response) =>
      url === "/log" ? provider.tokens : ++count % 2 ? response.writeHead(401).end() : "fine",
  });
  await withCrm(api, provider);
  for (let tries = 0; tries < 40; tries++) await api.result("crm_get");
  expect(new Set(await api.result("crm_get", { path: "/log" }))).toEqual(new Set(["{{secret:CRM}}"]));
  expect(provider.asked).toHaveLength(33);
});

test("a provider that is down loses nothing, and a secret that is set again meanwhile is the one that counts", async () => {
  const api = newSession();
  const provider = await startProvider(api);
  await withCrm(api, provider, { refreshToken: await provider.refreshToken("ann") });
  provider.state.isDown = true;
  expect((await api.call("crm_post")).error).toMatchObject({
    message: expect.stringMatching(/request was not sent.*answered 503/),
    details: { cause: "oauth_failed" },
  });
  expect(provider.api.requests).toEqual([]);

  const held = Promise.withResolvers<void>();
  Object.assign(provider.state, { isDown: false, held: held.promise });
  const calling = api.call("crm_get");
  await eventually(() => api.events("capability.used")).toHaveLength(2);
  await api.put("/secrets/CRM", { ...provider.secret, hosts: ["elsewhere.example"] });
  held.resolve();
  expect((await calling).error.message).toMatch(/goes only to elsewhere.example/);
  expect(provider.api.requests).toEqual([]);
});

test("client credentials, and a JWT assertion", async () => {
  const api = newSession();
  const provider = await startProvider(api);
  await withCrm(api, provider, { scopes: ["contacts"] });
  expect(await api.result("crm_get")).toEqual({ scope: "contacts", bearer: "{{secret:CRM}}" });
  const assertion = { algorithm: "RS256", key: PEM, claims: { sub: "robot" } };
  await api.put("/secrets/CRM", { ...provider.secret, scopes: "contacts", assertion });
  expect(await api.result("crm_get")).toMatchObject({ account: "robot", scope: "contacts" });
  expect(JSON.stringify(await api.result("crm_get", { path: "/log" }))).not.toContain(provider.tokens.at(-1));
  await api.put("/secrets/CRM", { ...provider.secret, clientSecret: "not-the-secret" });
  expect((await api.call("crm_get")).error.message).toMatch(/answered 401 \(invalid_client/);
});

test("providers with ways of their own: the secret in the body, no token type, and a GitHub App", async () => {
  const api = newSession();
  const host = await startMock(async ({ url, headers, body }, response) => {
    const answer = (status, json) => response.writeHead(status).end(JSON.stringify(json));
    if (url === "/") return headers.authorization.split("").join(" ");
    if (url === "/app") {
      const { payload } = await jwtVerify(headers.authorization.slice(7), RSA.publicKey, { issuer: "Iv1.app" });
      return answer(201, { token: `ghs_${payload.exp - payload.iat}`, expires_at: "2999-01-01T00:00:00Z" });
    }
    if (new URLSearchParams(body).get("client_secret") !== "in-body") return answer(400, { status: "BAD_CLIENT_ID" });
    return answer(200, { access_token: "plain", refresh_token: null, expires_in: "60", id_token: "a.b.c" });
  });
  const secret = { type: "oauth2", hosts: [host.host], clientId: "Iv1.app" };
  await withCrm(
    api,
    { api: host, secret },
    { tokenUrl: `${host.url}/token`, clientSecret: "in-body", params: { audience: "crm" } },
  );
  expect((await api.result("crm_get")).replaceAll(" ", "")).toBe("Bearerplain");
  expect(host.requests[1].body).toContain("audience=crm");
  const assertion = { algorithm: "RS256", key: PEM, in: "header" };
  await api.put("/secrets/CRM", { ...secret, tokenUrl: `${host.url}/app`, assertion });
  expect((await api.result("crm_get")).replaceAll(" ", "")).toBe("Bearerghs_180");
});

test.runIf(browserPath)(
  "a person connects it from the console, and again once the provider has revoked it",
  async () => {
    const api = newSession();
    const provider = await startProvider(api);
    const deployed = await withCrm(api, provider, provider.consenting);
    expect(deployed.body.warnings).toMatchObject([{ code: "secret_not_connected" }]);
    const linkIn = async (words) => {
      const { error } = await api.call("crm_get");
      expect(error).toMatchObject({ message: expect.stringMatching(words), details: { cause: "not_connected" } });
      return /http\S+/.exec(error.message.split("connect it at")[1])[0];
    };
    const { page, click, sees, inspect } = await open(api, await linkIn(/not connected yet/));
    async function consent(verb, account, button) {
      await click(verb);
      const [tab] = await Promise.all([page.context().waitForEvent("page"), click("Open the provider")]);
      await tab.getByLabel("Account").fill(account);
      await tab.getByRole("button", { name: button }).click();
      await tab.waitForURL(/oauth\/callback/);
      await click("Done");
      return tab;
    }
    await sees("not connected");
    await inspect("secrets");
    const refusing = await consent("Connect…", "ann", "Refuse");
    await sees(/access_denied: <b>No<\/b>, thanks/, refusing);
    const tab = await consent("Connect…", "ann", "Allow");
    await sees("CRM is connected", tab);
    expect(await api.result("crm_get")).toMatchObject({ account: "ann", scope: "openid offline_access contacts" });
    await tab.reload();
    await sees(/This link has been used/, tab);
    expect(provider.asked).toEqual(["authorization_code"]);

    await provider.revoke();
    await linkIn(/no longer authorized.*invalid_grant/);
    await linkIn(/no longer authorized/);
    expect(provider.asked).toEqual(["authorization_code", "refresh_token"]);
    expect(await api.events("secret.disconnected")).toHaveLength(1);
    await page.reload();
    await sees("revoked");
    await page.context().clearCookies();
    await consent("Connect again…", "bob", "Allow");
    expect(await api.result("crm_get")).toMatchObject({ account: "bob" });
    await expectNoneStored(api, provider.tokens);
  },
);

test.runIf(browserPath)(
  "each session of a template has its own consent, which outlasts a change of the template",
  async () => {
    const admin = newSession();
    const provider = await startProvider(admin);
    const CRM = { ...provider.secret, ...provider.consenting };
    const template = await newTemplate(admin, { secrets: { CRM } });
    const [mine, theirs] = [await template.session(), await template.session()];
    for (const api of [mine, theirs]) await deployCrm(api, provider);
    const page = await newPage();
    await page.goto((await mine.post("/secrets/CRM/connect")).body.url);
    await page.getByLabel("Account").fill("ann");
    await page.getByRole("button", { name: "Allow" }).click();
    await page.waitForURL(/oauth\/callback/);
    expect((await theirs.call("crm_get")).error.details.cause).toBe("not_connected");

    await template.change({ secrets: { CRM: { ...CRM, clientSecret: "a-new-client-secret" } } });
    await mine.root.patch(`/sessions/${mine.session}`, { template: template.name });
    expect(await mine.result("crm_get")).toMatchObject({ account: "ann" });
    await expectNoneStored(mine, provider.tokens);
  },
);

test("a callback that is forged, stale or another provider's connects nothing", async () => {
  const api = newSession();
  const provider = await startProvider(api);
  const set = () => api.put("/secrets/CRM", { ...provider.secret, ...provider.consenting });
  const newState = async () => new URL((await api.post("/secrets/CRM/connect")).body.url).searchParams.get("state");
  const comeBack = (query) => api.root.get(`/oauth/callback?${new URLSearchParams({ code: "x", ...query })}`);
  await set();
  const state = await newState();
  expect((await comeBack({ state: state.replace(api.session, "another") })).text).toMatch(/not this server/);
  expect((await comeBack({ state, iss: "https://other.example" })).text).toMatch(/another provider/);
  const stale = await newState();
  await set();
  expect((await comeBack({ state: stale })).status).toBe(404);
  expect(provider.asked).toEqual([]);
  expect((await comeBack({ state: await newState() })).text).toMatch(/invalid_grant/);
  expect((await api.get("/secrets")).body.secrets).toMatchObject([{ type: "oauth2", connection: "not_connected" }]);
});

test("an outside MCP server is sent the access token, and a model's arguments are not filled in", async () => {
  const api = newSession();
  const [provider, outside] = [await startProvider(api), await startOutside()];
  const attach = () => api.put("/mcp-servers/out", { url: `http://${outside.host}/mcp`, secret: "CRM" });
  await api.put("/secrets/CRM", provider.secret);
  expect((await attach()).error.message).toMatch(/CRM goes only to/);
  await api.put("/secrets/CRM", { ...provider.secret, hosts: [outside.host] });
  expect((await attach()).body.server).toMatchObject({ secrets: ["CRM"] });
  await api.rules("allow tools.*");
  const [tool] = (await api.get("/tools?prefix=out_get")).body.tools;
  expect(await api.result(tool.name, { note: "{{secret:CRM}}" })).toMatch(/for Bearer \{\{secret:CRM\}\}$/);
  const { headers, body } = outside.requests.at(-1);
  expect(headers.authorization).toBe(`Bearer ${provider.tokens[0]}`);
  expect(body).toContain("{{secret:CRM}}");

  outside.state.refuses = headers.authorization;
  expect(await api.result("out_add", { a: 1, b: 2 })).toEqual({ sum: 3 });
  expect(provider.asked).toHaveLength(2);
  expect(outside.called.filter((name) => name === "add")).toHaveLength(1);

  // A rule that comes while the call waits for a token stops it.
  const held = Promise.withResolvers<void>();
  provider.state.held = held.promise;
  outside.state.refuses = `Bearer ${provider.tokens[1]}`;
  const sent = outside.requests.length;
  const calling = api.call("out_add", { a: 1, b: 2 });
  await eventually(() => outside.requests.length).toBeGreaterThan(sent);
  await api.rules("deny tools.*");
  held.resolve();
  expect((await calling).error.code).toBe("denied");
  expect(outside.called.filter((name) => name === "add")).toHaveLength(1);
});

test("the example of a nightly sync", async () => {
  const api = newSession();
  const contacts = ["a", "b", "c"].map((id, day) => ({ id, name: id, updatedAt: `2026-01-0${day + 1}T00:00:00Z` }));
  const provider = await startProvider(api, {
    handle({ url }) {
      const query = new URLSearchParams(url.split("?")[1]);
      const changed = contacts.filter(({ updatedAt }) => updatedAt > query.get("since"));
      const from = Number(query.get("cursor"));
      return { contacts: changed.slice(from, from + 2), next: from + 2 < changed.length ? String(from + 2) : null };
    },
  });
  await api.put("/secrets/CRM", { ...provider.secret, refreshToken: await provider.refreshToken("ann") });
  const source = fixture("examples/nightly-sync").replace("https://", "http://");
  await api.deploy("crm", source.replaceAll("crm.example.com", provider.api.host));
  const nightly = await makeFiber(api, { tool: "crm_sync", cron: "0 3 * * *" });
  expect((await nightly.execute()).fiber).toMatchObject({ status: "scheduled", result: { written: 3 } });
  contacts.push({ id: "a", name: "renamed", updatedAt: "2026-02-01T00:00:00Z" });
  provider.refuseTokens();
  expect((await nightly.execute()).fiber.result).toEqual({ written: 1 });
  expect(JSON.parse((await api.get("/files/crm/a.json")).text).name).toBe("renamed");
});
