import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { newSession, ownServer, withCapabilities } from "./support/api.ts";

const code = (capabilities, n = 1) => withCapabilities(capabilities, `export const f = () => ${n};\n`);
const NET = { net: ["api.example.com"] };

async function setUp(api = newSession()) {
  const [agent, approver] = [await api.as("agent"), await api.as("approver", { subject: "reviewer" })];
  const send = (source, name = "a") => agent.post("/extensions", { name, source });
  const approve = ({ body }) => approver.post(`/approvals/${body.approval.id}/approve`);
  const statusOf = async ({ body }) => (await api.get(`/approvals/${body.approval.id}`)).body.approval.status;
  return { api, agent, approver, send, approve, statusOf };
}

describe("promise 3: no one widens their own authority", () => {
  test("a deploy past the policy waits, shows what changes, and then goes live as it was shown", async () => {
    const { api, agent, send, approve } = await setUp();
    expect((await send(code({ kv: true }))).status).toBe(201);
    const paused = await send(code(NET, 2));
    expect([paused.status, paused.body]).toMatchObject([
      202,
      {
        status: "paused",
        approval: {
          kind: "deploy",
          capabilities: NET,
          reason: expect.stringContaining("reach api.example.com"),
          sourceDiff: expect.stringContaining("+export const f = () => 2;"),
          capabilityDiff: { added: ["reach api.example.com"], removed: ["keep its own key-value data"] },
        },
      },
    ]);
    const { id, digest } = paused.body.approval;
    expect((await send(code(NET, 2))).body.approval.id).toBe(id);
    expect((await api.root.get("/inbox?limit=1000")).body.approvals).toContainEqual(paused.body.approval);
    expect(await api.result("a_f")).toBe(1);
    expect((await agent.post(`/approvals/${id}/approve`)).status).toBe(403);
    expect((await api.post(`/approvals/${id}/approve`, { args: {} })).status).toBe(400);
    const clicks = await Promise.all(Array.from({ length: 10 }, () => approve(paused)));
    expect(clicks.filter(({ status }) => status === 200).map(({ body }) => body.extension)).toMatchObject([
      { version: 2, digest },
    ]);
    expect(
      clicks.filter(({ error }) => error?.code === "already_decided" && error.message.includes("reviewer")),
    ).toHaveLength(9);
    expect(await api.result("a_f")).toBe(2);
  });

  test("an approved grant carries over to new code, until it is dropped or deleted", async () => {
    const { agent, send, approve } = await setUp();
    await approve(await send(code(NET)));
    expect([(await send(code(NET, 2))).status, (await send(code(NET, 3))).status]).toEqual([201, 201]);
    expect((await send(code({ net: ["*.example.com"] }))).status).toBe(202);
    expect((await send(code({}))).status).toBe(201);
    await approve(await agent.post("/extensions/a/rollback"));
    expect((await agent.delete("/extensions/a")).status).toBe(204);
    expect((await send(code(NET))).status).toBe(202);
  });

  test("what only an earlier policy gave does not carry over", async () => {
    const { api, send } = await setUp();
    await api.put("/policy", { capabilities: NET });
    expect((await send(code(NET))).status).toBe(201);
    await api.put("/policy", { capabilities: {} });
    expect((await send(code(NET, 2))).status).toBe(202);
  });

  test("new code for a secret waits each time, unless the policy lists the secret", async () => {
    const { api, send, approve } = await setUp();
    await approve(await send(code({ secrets: ["KEY"] })));
    expect((await send(code({ secrets: ["KEY"] }, 2))).body.approval.reason).toContain("new code to the secret KEY");
    await api.put("/policy", { capabilities: { secrets: ["KEY"] } });
    expect((await send(code({ secrets: ["KEY"] }, 3))).status).toBe(201);
  });

  test.each([
    ["came from the admin", ({ api }) => api.deploy("a", code({}))],
    ["tagged @approval", ({ agent }) => agent.deploy("a", "/** @approval */ export const f = () => 1;")],
    ["under the rule", ({ api, agent }) => agent.deploy("a", code({})).then(() => api.rules("deny tools.a_f"))],
  ])("replacing or deleting waits when the live version is %s", async (reason, prepare) => {
    const parts = await setUp();
    await prepare(parts);
    expect((await parts.send("export const renamed = () => 1;")).body.approval.reason).toContain(reason);
    const deleting = await parts.agent.delete("/extensions/a");
    expect([deleting.status, (await parts.api.get("/extensions/a")).status]).toEqual([202, 200]);
    await parts.approve(deleting);
    expect((await parts.api.get("/extensions/a")).status).toBe(404);
  });

  test("a rule for all tools asks nothing of a deploy, but taking an exception's name does", async () => {
    const { api, send } = await setUp();
    await api.rules("allow tools.safe_*", "ask tools.*");
    expect([
      (await send(code({}))).status,
      (await send(code({}, 2))).status,
      (await send(code({}), "safe")).status,
    ]).toEqual([201, 201, 202]);
  });
});

describe("an approval ends", () => {
  test("by rejection, withdrawal, a change of the live version, or its token's revocation", async () => {
    const { api, agent, approver, send, approve, statusOf } = await setUp();
    const asked = [
      await send(code(NET), "a"),
      await send(code(NET), "b"),
      await send(code(NET), "c"),
      await send(code(NET), "d"),
    ];
    const rejected = await approver.post(`/approvals/${asked[0].body.approval.id}/reject`, { reason: "Too wide." });
    expect(rejected.body.approval).toMatchObject({ note: "Too wide.", decidedBy: { subject: "reviewer" } });
    expect((await (await api.as("agent")).post(`/approvals/${asked[1].body.approval.id}/withdraw`)).status).toBe(403);
    await agent.post(`/approvals/${asked[1].body.approval.id}/withdraw`);
    await api.deploy("c", code({}));
    expect((await api.get("/approvals")).body.approvals).toMatchObject([{ extension: "d" }]);
    await api.delete(`/tokens/${agent.tokenId}`);
    expect(await Promise.all(asked.map(statusOf))).toEqual(["rejected", "withdrawn", "withdrawn", "withdrawn"]);
    for (const each of asked) expect((await approve(each)).status).toBe(409);
  });

  test("not by a restart; and by alarm, with no request to wake the session", async () => {
    const { server, api } = await ownServer();
    const { send, approve } = await setUp(api);
    const lasting = await send(code(NET));
    await server.crash({ WHITTLE_APPROVAL_SECONDS: "2" });
    expect((await approve(lasting)).status).toBe(200);
    const { expiresAt } = (await send(code(NET), "b")).body.approval;
    await server.crash({});
    await sleep(Date.parse(expiresAt) - Date.now());
    // The directory is another object, so asking it does not wake the session.
    await expect
      .poll(async () => (await api.root.get("/sessions")).body.sessions[0].pendingApprovals, { timeout: 20_000 })
      .toBe(0);
    expect(await api.events("approval.expired")).toMatchObject([
      { actor: { role: "system" }, data: { extension: "b" } },
    ]);
  });
});
