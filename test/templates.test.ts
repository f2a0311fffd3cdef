import { describe, expect, test } from "vitest";
import { accountEvents, accountToken, newTemplate, publish, serverWithClock, unique } from "./support/account.ts";
import { Api, eventually, withCapabilities } from "./support/api.ts";
import { verifiedEvents } from "./support/audit.ts";
import { startMock } from "./support/mock.ts";
import { DEFAULT_POLICY } from "../capabilities/policy.ts";

const { api: admin, root, later, setFaults } = await serverWithClock();
const PAY = await publish(admin, "pay", "export const refund = (amount: number) => amount;");
const rule = (action, more = {}) => ({ calls: [{ match: "tools.pay_refund", action, ...more }] });
const refund = async (api, amount = 1) => (await api.call("pay_refund", { amount })).status;

async function withShop() {
  const shop = await startMock((request) => request.headers.authorization.length);
  const name = unique("shop");
  const source = `export const get = async (ctx: Context) =>
    (await fetch("${shop.url}", { headers: { authorization: ctx.secrets.KEY } })).status;`;
  const pin = await publish(admin, name, withCapabilities({ net: [shop.host], secrets: ["KEY"] }, source));
  const secrets = (value) => ({ KEY: { value, hosts: [shop.host] } });
  async function keySentBy(api) {
    await api.result(`${name.replace("-", "_")}_get`);
    return shop.requests.at(-1).headers.authorization;
  }
  return { pin, secrets, keySentBy };
}

test("one request makes a ready session, and a changed secret binds it within five seconds", async () => {
  const { pin, secrets, keySentBy } = await withShop();
  const template = await newTemplate(admin, { extensions: [pin], secrets: secrets("first-key") });
  const made = await root.post("/sessions", { name: "ready", template: template.name, labels: { plan: "pro" } });
  expect([made.status, made.body.session]).toMatchObject([201, { labels: { plan: "pro" }, health: "ok" }]);
  const api = new Api(admin.url, "ready");
  expect(await keySentBy(api)).toBe("first-key");

  await template.change({ secrets: secrets("second-key") });
  await later(5000);
  expect(await keySentBy(api)).toBe("second-key");
  expect((await api.put("/secrets/KEY", secrets("its-own-key").KEY)).error.message).toContain(template.name);
  expect((await api.delete("/secrets/KEY")).status).toBeGreaterThanOrEqual(400);
  expect(await keySentBy(api)).toBe("second-key");

  const shown = [
    await template.read(),
    await accountEvents(admin),
    await verifiedEvents(api),
    (await api.get("/export")).text,
  ];
  expect(JSON.stringify(shown)).not.toMatch(/(first|second)-key/);
  expect((await root.post("/sessions", { name: "ready" })).status).toBe(409);
});

test("of many requests for one name at once, one makes the session", async () => {
  const { name: template } = await newTemplate(admin, { extensions: [PAY] });
  const answers = await Promise.all(
    Array.from({ length: 5 }, () => root.post("/sessions", { name: "twin", template })),
  );
  expect(answers.map(({ status }) => status).sort()).toEqual([201, 409, 409, 409, 409]);
  expect((await new Api(admin.url, "twin").get("/extensions/pay/versions")).body.versions).toHaveLength(1);
});

describe("a template's policy is a ceiling", () => {
  const STATUS = { allow: 200, ask: 202, deny: 403 };
  test("the stricter of the two verdicts holds", async () => {
    const template = await newTemplate(admin, { extensions: [PAY] });
    const api = await template.session();
    const agent = await api.as("agent");
    for (const above of Object.keys(STATUS)) {
      await template.change({ policy: rule(above) });
      await later(5000);
      for (const own of Object.keys(STATUS)) {
        await api.put("/policy", rule(own));
        expect(await refund(agent), `${above} above ${own}`).toBe(Math.max(STATUS[above], STATUS[own]));
      }
    }
  });

  test("its quorum holds against a smaller one, and its question cannot be remembered away", async () => {
    const policy = rule("ask", { when: "args.amount > 500", approvers: 2 });
    const api = await (await newTemplate(admin, { extensions: [PAY], policy })).session();
    const agent = await api.as("agent");
    expect(await refund(agent, 500)).toBe(200);
    await api.put("/policy", rule("ask"));
    const { id } = (await agent.call("pay_refund", { amount: 501 })).body.approval;
    const [one, two] = [await api.as("approver", { subject: "one" }), await api.as("approver", { subject: "two" })];
    expect((await one.post(`/approvals/${id}/approve`, { remember: true })).error.message).toContain("template");
    expect((await one.post(`/approvals/${id}/approve`)).body.approval.status).toBe("pending");
    expect((await two.post(`/approvals/${id}/approve`)).body.approval.status).toBe("approved");
    expect(await refund(agent, 501)).toBe(202);
  });

  test("a rule of its that allows does not lift what the session would ask about", async () => {
    const far = await startMock();
    const policy = { calls: [{ match: "*", action: "allow" }], requests: [{ host: far.host, action: "allow" }] };
    const api = await (await newTemplate(admin, { policy })).session();
    await api.put("/apis/crm", {
      baseUrl: far.url,
      spec: { openapi: "3.1.0", paths: { "/x": { post: { operationId: "add" } } } },
    });
    expect([(await (await api.as("agent")).call("crm_add")).status, far.requests]).toEqual([202, []]);
  });

  test("a session that sets only its rules goes on following the template's capabilities", async () => {
    const template = await newTemplate(admin, { policy: { capabilities: { net: ["example.com"] } } });
    const api = await template.session();
    await api.rules("deny cdp.*");
    await root.patch(`/sessions/${api.session}`, { template: null });
    expect((await api.get("/policy")).body.policy).toMatchObject({
      calls: [{}],
      capabilities: DEFAULT_POLICY.capabilities,
    });
    expect((await api.get("/policy")).body.policy.capabilities.net).toBeUndefined();
  });

  test("a call that was waiting is refused once the template denies it", async () => {
    const template = await newTemplate(admin, { extensions: [PAY], policy: rule("ask") });
    const api = await template.session();
    const { executionId } = (await (await api.as("agent")).call("pay_refund", { amount: 1 })).body;
    await template.change({ policy: rule("deny") });
    await later(5000);
    await api.post(`/approvals/${(await api.get("/approvals")).body.approvals[0].id}/approve`);
    expect((await api.get(`/executions/${executionId}`)).body.execution.error.code).toBe("denied");
    expect(await api.events("tool.invoked")).toEqual([]);
  });

  test("it bounds what a session may deploy, and its extensions cannot be changed there", async () => {
    const policy = { capabilities: { kv: true } };
    const api = await (await newTemplate(admin, { extensions: [PAY], policy })).session();
    await api.put("/policy", { capabilities: { net: ["example.com"] } });
    const agent = await api.as("agent");
    const source = withCapabilities({ net: ["example.com"] }, "export const f = () => 1;");
    expect((await agent.post("/extensions", { name: "web", source })).body.approval.status).toBe("pending");
    for (const caller of [agent, api]) {
      const changes = [
        await caller.post("/extensions", { name: "pay", source: "export const refund = () => 0;" }),
        await caller.delete("/extensions/pay"),
      ];
      expect(changes.map(({ error }) => error?.message)).toEqual(Array(2).fill(expect.stringContaining("template")));
    }
    expect(await api.result("pay_refund", { amount: 7 })).toBe(7);
  });
});

test("a session that cannot reach the account works on for a while, and then stops", async () => {
  const api = await (await newTemplate(admin, { extensions: [PAY] })).session();
  const lone = new Api(admin.url);
  await lone.deploy("pay", "export const refund = (amount: number) => amount;");
  await setFaults({ deafSession: api.session });
  await later(10_000);
  expect(await refund(api)).toBe(200);
  await setFaults({ deafSession: null, cutOffSession: api.session });
  await later(30_000);
  const [call, write] = await Promise.all([
    api.call("pay_refund", { amount: 1 }),
    api.post("/executions", { code: 'await state.writeFile({ path: "/a", content: "b" })' }),
  ]);
  expect([call.status, call.error.message]).toEqual([503, expect.stringContaining("cannot reach the account")]);
  expect(write.text).toContain("cannot reach the account");

  await setFaults({ cutOffSession: lone.session });
  expect(await refund(lone), "one with no template needs no account").toBe(200);
  expect([await refund(api), (await api.get("/files/a")).status]).toEqual([200, 404]);
  await setFaults({ cutOffSession: null });
});

test("a session that leaves its template loses all of that, and keeps what is its own", async () => {
  const { pin, secrets } = await withShop();
  const template = await newTemplate(admin, {
    extensions: [PAY, pin],
    secrets: secrets("a-key"),
    policy: rule("deny"),
  });
  const api = await template.session(undefined, { region: "eu" });
  await api.deploy("mine", "export const f = () => 1;");
  expect((await root.delete(template.path)).error.message).toContain("would lose its policy");
  expect((await admin.delete("/library/pay")).error.message).toContain("template");

  const { body } = await root.patch(`/sessions/${api.session}`, { template: null });
  expect(body.session).toMatchObject({ labels: { region: "eu" }, health: "ok" });
  expect((await api.get("/extensions")).body.extensions.map(({ name }) => name)).toEqual(["mine"]);
  expect((await api.get("/secrets")).body.secrets).toEqual([]);
  expect((await root.delete(template.path)).status).toBe(204);
});

describe("an extension that the template no longer has", async () => {
  const source = `export const count = (ctx: Context) => ctx.kv.update<number>("n", (n = 0) => n + 1);`;
  const pin = await publish(admin, "notes", withCapabilities({ kv: true }, source));

  test("is the session's again, with its data, if it was that before", async () => {
    const { name: template } = await newTemplate(admin, { extensions: [pin] });
    const api = new Api(admin.url);
    await api.post("/library/notes/install");
    await api.result("notes_count");
    for (const each of [template, null]) await root.patch(`/sessions/${api.session}`, { template: each });
    expect([await api.result("notes_count"), (await api.delete("/extensions/notes")).status]).toEqual([2, 204]);
  });

  test("cannot be brought back by the session, and the admin can delete what it left", async () => {
    const template = await newTemplate(admin, { extensions: [pin] });
    const api = await template.session();
    await api.result("notes_count");
    await template.change({ extensions: [] });
    await template.settled();
    const agent = await api.as("agent");
    expect((await agent.post("/extensions/notes/rollback", { version: 1 })).error.message).toContain("template");
    const bytes = async () => (await api.get("/usage")).body.use.storageBytes;
    expect([(await agent.delete("/extensions/notes")).status, (await bytes()) > 0]).toEqual([404, true]);
    expect([(await api.delete("/extensions/notes")).status, await bytes()]).toEqual([204, 0]);
  });
});

test("a template keeps its sessions from the library, unless it shares that", async () => {
  const template = await newTemplate(admin);
  const api = await template.session();
  await api.deploy("private", "export const f = () => 1;");
  const [agent, approver] = [await api.as("agent"), await api.as("approver")];
  const tries = async () => [
    (await agent.get("/library")).body.entries.length > 0,
    (await agent.post("/model/tools/whittle_describe", { target: "refund" })).text.includes("library"),
    (await agent.get("/library/pay")).status,
    (await agent.post("/library/pay/install")).status,
  ];
  expect(await tries()).toEqual([false, false, 403, 403]);
  expect((await agent.post("/model/tools/whittle_deploy", { name: "x", library: "pay" })).text).toContain("template");
  expect((await approver.post("/library", { extension: "private" })).status).toBe(403);
  const { key } = await accountToken(admin, "auditor", ["cust-*"]);
  for (const path of ["/library", "/library/pay"])
    expect((await new Api(admin.url, "cust-none", key).get(path)).status).toBe(404);
  await template.change({ library: "shared" });
  await later(5000);
  expect(await tries()).toEqual([true, true, 200, 201]);
});

test("the template's webhook hears of each of its sessions, beside their own", async () => {
  const [central, own] = [await startMock(), await startMock()];
  const template = await newTemplate(admin, { extensions: [PAY], policy: rule("ask") });
  expect((await template.change({ webhook: { url: central.url } })).webhookSecret).toMatch(/^whsec_/);
  const api = await template.session();
  await api.put("/webhook", { url: own.url });
  await refund(await api.as("agent"));
  for (const { requests } of [central, own])
    await eventually(() => requests.map(({ body }) => body)).toEqual([expect.stringContaining(api.session)]);
});

test("what GET shows can be sent again, and changes nothing", async () => {
  const { pin, secrets } = await withShop();
  const template = await newTemplate(admin, {
    extensions: [pin.split("@")[0]],
    secrets: secrets("a-key"),
    webhook: { url: "https://example.com/hook" },
  });
  const { extensions, secrets: kept, webhook, version } = await template.read();
  expect(extensions).toEqual([pin]);
  expect((await root.put(template.path, { extensions, secrets: kept, webhook })).body.unchanged).toBe(true);
  const moved = { KEY: { ...kept.KEY, hosts: ["example.com"] } };
  expect((await root.put(template.path, { secrets: moved })).error.message).toContain("cannot be changed");
  const both = await Promise.all(
    [1, 2].map((n) => root.patch(template.path, { expectedVersion: version, quotas: { callsPerDay: n } })),
  );
  expect(both.map(({ status }) => status).sort()).toEqual([200, 409]);
});

test.for([
  [{ extensions: ["pay@9"] }, "Its latest is pay@1"],
  [{ extensions: ["nothing"] }, "Publish it"],
  [{ extensions: ["pay", "pay@1"] }, "stands twice"],
  [{ extensions: "pay@1" }, "extensions"],
  [{ quotas: { callsPerday: 1 } }, "callsPerDay"],
  [{ quotas: { callsPerDay: -1 } }, "callsPerDay"],
  [{ retention: 30 }, "payloadDays"],
  [{ policy: rule("ask", { when: "args.amount >" }) }, "policy.calls"],
  [{ secrets: { KEY: "sk_live_1" } }, "secrets.KEY"],
  [{ secrets: { KEY: { kept: true } } }, "Send it whole"],
  [{ webhook: {} }, "webhook.url"],
])("%j is refused with its cause", async ([definition, cause]) => {
  const { status, error } = await root.put("/templates/wrong", definition);
  expect([status, error.message]).toEqual([400, expect.stringContaining(cause)]);
  expect(error.message).not.toContain("sk_live_1");
  expect((await root.get("/templates/wrong")).status).toBe(404);
});

test("sessions are found by name, label and template", async () => {
  const template = await newTemplate(admin, {}, "customer");
  await template.session("acme", { plan: "Pro", owner: "Zoë 100%" });
  await template.session("bolt", { plan: "free" });
  const found = async (query) =>
    (await root.get(`/sessions?template=customer&${query}`)).body.sessions.map(({ name }) => name);
  const queries = [
    "",
    "search=ACM",
    "search=zo%C3%AB",
    "search=%25",
    "label=plan=free",
    "label=owner",
    "health=not_ok",
    "after=acme",
  ];
  expect(await Promise.all(queries.map(found))).toEqual([
    ["acme", "bolt"],
    ["acme"],
    ["acme"],
    ["acme"],
    ["bolt"],
    ["acme"],
    [],
    ["bolt"],
  ]);
  expect((await root.post("/sessions", { name: "x", template: "custmer" })).error.message).toContain("Did you mean");
  expect((await root.get("/sessions/x")).status).toBe(404);
});
