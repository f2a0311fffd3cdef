import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { SignJWT, UnsecuredJWT } from "jose";
import { generateKeyPairSync } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { accountEvents, newTemplate, publish } from "./support/account.ts";
import { Api, eventually, withCapabilities } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { driverOf, newPage } from "./support/console.ts";
import { logIn, startWithIssuer } from "./support/issuer.ts";
import { startMock } from "./support/mock.ts";
import { startServer } from "./support/server.ts";

const verified = (email, more) => ({ email, email_verified: true, ...more });
const PEOPLE = {
  first: verified("first@example.com", { groups: ["support"] }),
  second: verified("second@example.com", { groups: ["support"] }),
  owner: verified("Owner@example.com", {}),
  impostor: { email: "owner@example.com", email_verified: false, name: "owner@example.com", groups: ["support"] },
  unsure: { email: "owner@example.com" },
  nobody: verified("nobody@example.com", { groups: ["sales"] }),
  developer: verified("developer@example.com", { groups: ["developers"], org: "acme" }),
  shopper: verified("shopper@example.com", { groups: ["shoppers"], org: "acme" }),
  starred: verified("starred@example.com", { groups: ["developers"], org: "*" }),
};
const { admin, issuer, state, accessToken } = await startWithIssuer(PEOPLE, [
  { claim: "email", value: "owner@example.com", role: "admin" },
  { claim: "groups", value: "support", role: "approver", sessions: ["cust-*"] },
  { claim: "groups", value: "developers", role: "agent", sessions: ["cust-{org}"] },
  { claim: "groups", value: "shoppers", role: "caller", sessions: ["cust-{org}"], tools: ["pay_who"] },
]);
const { url } = admin;
const PAY = withCapabilities({}, "export const who = (ctx: Context) => ctx.caller; export const refund = () => 1;");
const template = await newTemplate(admin, {
  extensions: [await publish(admin, "pay", PAY)],
  policy: { calls: [{ match: "tools.pay_refund", action: "ask", approvers: 2 }] },
});
const acme = await template.session("cust-acme");
await template.session("cust-bolt");

async function signIn(account, link = url) {
  const page = await newPage();
  await page.goto(link);
  await page.getByRole("link", { name: /^Sign in with/ }).click();
  await logIn(page, account);
  return driverOf(page);
}
async function apiOf({ page }) {
  await page.getByRole("banner").waitFor();
  return new Api(url, acme.session, await page.evaluate("localStorage['whittle.key']"));
}

describe.skipIf(!browserPath)("in Chromium", () => {
  test("an approval's link leads through the issuer to its card, and the quorum counts people", async () => {
    const { approval } = (await (await acme.as("agent")).call("pay_refund")).body;
    const now = async () => (await acme.get(`/approvals/${approval.id}`)).body.approval;
    const first = await signIn("first", approval.url);
    await first.sees("first@example.com (approver)");
    await first.inspect("signed-in");
    await first.click("Approve");
    await eventually(async () => (await now()).approvedBy).toHaveLength(1);

    PEOPLE.first.email = "renamed@example.com";
    const elsewhere = await apiOf(await signIn("first"));
    await elsewhere.post(`/approvals/${approval.id}/approve`);
    expect(await now(), "one person in two browsers, under two addresses").toMatchObject({
      status: "pending",
      approvedBy: [{}],
    });
    await (await signIn("second", approval.url)).click("Approve");
    await eventually(async () => (await now()).status).toBe("approved");
    const deciders = (await acme.events("approval.*")).map(({ actor }) => actor.subject).slice(1);
    expect(deciders).toEqual(["first@example.com", "renamed@example.com", "second@example.com"]);
    expect((await new Api(url, "workshop", elsewhere.key).get("/approvals")).status).toBe(403);
  });

  test("an admin acts under their own name, and after signing out the next person is asked who they are", async () => {
    const owner = await signIn("owner");
    const api = await apiOf(owner);
    await api.root.put("/templates/theirs", {});
    expect((await accountEvents(admin, "type=template.set")).at(-1).actor).toEqual({
      role: "admin",
      subject: "Owner@example.com",
    });
    await owner.click("Sign out");
    await owner.sees(/^Sign in with/);
    await owner.inspect("sign-in");
    expect((await api.root.get("/templates")).status).toBe(401);

    await owner.page.getByRole("link", { name: /^Sign in with/ }).click();
    await logIn(owner.page, "impostor");
    const { role, subject } = (await (await apiOf(owner)).get("/me")).body;
    expect([role, subject], "an address that is not verified").toEqual(["approver", "owner@example.com (impostor)"]);
  });

  test("someone with no role, a refusal, and an answer that another browser asked for each say so", async () => {
    await (await signIn("nobody")).sees("You are nobody@example.com, and have no role");
    const refused = await signIn("stranger");
    await refused.sees("<b>Who</b>?");
    await refused.inspect("not-signed-in");

    const page = await newPage();
    await page.goto(`${url}/sign-in`);
    const answer = page.waitForRequest(/sign-in\/callback/);
    await logIn(page, "first");
    const callback = (await answer).url();
    await page.getByRole("banner").waitFor();
    for (const each of [await newPage(), page]) {
      await each.goto(callback);
      await driverOf(each).sees("This sign-in has been used");
    }
  });

  test.for(["jwt", "opaque"])(
    "the official MCP client connects with nothing but OAuth, and a token that is %s",
    async (format) => {
      state.format = format;
      onTestFinished(() => void (state.format = "jwt"));
      const home = await startMock();
      const page = await newPage();
      const kept: any = {};
      const authProvider = {
        redirectUrl: home.url,
        clientMetadata: {
          redirect_uris: [home.url],
          token_endpoint_auth_method: "none",
          grant_types: ["authorization_code"],
        },
        clientInformation: () => kept.client,
        saveClientInformation: (client) => void (kept.client = client),
        tokens: () => kept.tokens,
        saveTokens: (tokens) => void (kept.tokens = tokens),
        codeVerifier: () => kept.verifier,
        saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
        discoveryState: () => kept.discovery,
        saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
        redirectToAuthorization: async ({ href }) => void (await page.goto(href)),
      };
      const transport = () => new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { authProvider });
      const client = new Client({ name: "test", version: "1" });
      const first = transport();
      await expect(client.connect(first)).rejects.toThrow(UnauthorizedError);
      await logIn(page, "developer");
      await page.waitForURL(`${home.url}/**`);
      await first.finishAuth(new URL(page.url()).searchParams);
      await client.connect(transport());
      onTestFinished(() => client.close());
      const answer = await client.callTool({ name: "whittle_call", arguments: { tool: "pay_who", input: {} } });
      expect(JSON.stringify(answer)).toMatch(/agent.*developer@example\.com/);
    },
  );
});

describe("an access token", () => {
  const headers = { accept: "application/json, text/event-stream", "content-type": "application/json" };
  const list = (token, session = null) =>
    new Api(url, session, token).post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/list" }, headers);

  test("gives its person's sessions and tools, at /mcp alone", async () => {
    const [developer, shopper, starred, approver] = await Promise.all(
      ["developer", "shopper", "starred", "first"].map((who) => accessToken(who, `${url}/mcp`)),
    );
    expect((await list(developer, "cust-acme")).text).toContain("whittle_deploy");
    expect((await list(shopper)).text).toMatch(/^(?!.*(pay_refund|whittle_deploy)).*pay_who/s);
    const others = [
      await list(developer, "cust-bolt"),
      await list(starred, "cust-bolt"),
      await list(approver, "cust-acme"),
      await list(await accessToken("unsure", `${url}/mcp`), "cust-acme"),
      await new Api(url, "cust-acme", developer).get("/tools"),
    ];
    expect(others.map(({ status }) => status)).toEqual([403, 403, 403, 403, 401]);
  });

  test("is refused unless the issuer made it for this server, and it still holds", async () => {
    const claims = { ...PEOPLE.developer, sub: "developer", iss: issuer, aud: `${url}/mcp`, exp: 2 ** 32 };
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const tokens = [
      await accessToken("developer", "https://api.example.com"),
      await accessToken("developer", `${url}/sessions/cust-bolt/mcp`),
      await accessToken("developer", `${url}/mcp`, { exp: 1000 }),
      await new SignJWT(claims).setProtectedHeader({ alg: "RS256" }).sign(privateKey),
      await new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(Buffer.alloc(32)),
      new UnsecuredJWT(claims).encode(),
      "made-up",
    ];
    for (const token of tokens) {
      const { status, headers } = await list(token, "cust-acme");
      expect([status, headers.get("www-authenticate")], token).toEqual([
        401,
        expect.stringContaining(`resource_metadata="${url}/.well-known/`),
      ]);
    }
  });
});

test("roles that are written wrong are refused at the start, with the cure", async () => {
  const env = { WHITTLE_OIDC_ISSUER: issuer, WHITTLE_OIDC_CLIENT_ID: "x" };
  const roles = JSON.stringify([{ claim: "groups", value: "support", role: "approver" }]);
  await expect(startServer({ ...env, WHITTLE_OIDC_ROLES: roles })).rejects.toThrow(
    /WHITTLE_OIDC_ROLES.*every other role needs them/,
  );
});
