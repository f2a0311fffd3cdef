// Promise 4: once a cancel or a revocation is acknowledged, no further effect of that work leaves.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { eventually, newSession, withCapabilities } from "./support/api.ts";
import { effectSource, withEffects } from "./support/executions.ts";
import { startHeldMock, startMock } from "./support/mock.ts";
import { calling, withModel } from "./support/model.ts";
import { fillSlots } from "./support/slots.ts";

/** Nothing shows that a request has joined the queue, so it is given time to. */
const QUEUE_MS = 400;

describe("work that waits for a slot", () => {
  test("an approved call that is then cancelled never runs", async () => {
    const { api, effects, reread } = await withEffects();
    const release = await fillSlots(api);
    const { approval, executionId } = (await api.call("fx_gated", { value: 1 })).body;
    const approving = api.post(`/approvals/${approval.id}/approve`);
    await eventually(async () => (await reread({ id: executionId })).status).toBe("running");
    await api.post(`/executions/${executionId}/cancel`);
    await release();
    expect((await approving).body.execution).toMatchObject({ status: "cancelled", calls: [{ status: "rejected" }] });
    expect(effects()).toEqual([]);
  });

  test("calls whose token is revoked never run", async () => {
    const { api, effects } = await withEffects();
    const agent = await api.as("agent");
    const release = await fillSlots(api);
    const calls = Promise.all(Array.from({ length: 20 }, (_, value) => agent.call("fx_free", { value })));
    await sleep(QUEUE_MS);
    await api.delete(`/tokens/${agent.tokenId}`);
    await release();
    expect((await calls).map(({ status }) => status)).toEqual(Array(20).fill(401));
    expect(effects()).toEqual([]);
  });

  test("a call whose token expires never runs", async () => {
    const { api, effects } = await withEffects();
    const release = await fillSlots(api);
    const agent = await api.as("agent", { ttlSeconds: 1 });
    const call = agent.call("fx_free", { value: 1 });
    await eventually(async () => (await agent.get("/me")).status).toBe(401);
    await release();
    expect((await call).status).toBe(401);
    expect(effects()).toEqual([]);
  });

  test("a model's call never runs once its turn is cancelled", async () => {
    const { api, model, chat } = await withModel();
    const { effects } = await withEffects(api);
    const release = await fillSlots(api);
    model.say(calling("fx_free", { value: 1 }));
    const turn = chat("go");
    await eventually(() => model.requests.length).toBe(1);
    await sleep(QUEUE_MS);
    const cancelling = api.post("/chat/cancel");
    await Promise.race([cancelling, sleep(2000)]);
    await release();
    await Promise.all([turn, cancelling, api.result("fx_free", { value: "later" })]);
    expect(effects()).toEqual(['free "later"']);
  });

  test("a call starts on the version that is live by then", async () => {
    const { api, mock } = await withEffects();
    const next = effectSource(mock, 2);
    // A deploy over a live version starts the module, which takes a slot. A rollback does not.
    await api.deploy("fx", next);
    const release = await fillSlots(api);
    const call = api.call("fx_free", { value: 1 });
    await sleep(QUEUE_MS);
    expect((await api.post("/extensions/fx/rollback", { version: 1 })).status).toBe(201);
    await release();
    await call;
    expect(mock.requests.map(({ body }) => JSON.parse(body).version)).toEqual([1]);
  });
});

describe("a token that is revoked while its deploy runs its examples", () => {
  const slowExamples = `export const f = () => new Promise<number>((resolve) => setTimeout(() => resolve(1), 1500));
    export const examples = [{ tool: "f", output: 1 }];`;

  test.each([
    ["go live", {}],
    ["wait for a person", { net: ["example.com"] }],
  ])("does not see it %s", async (_, capabilities) => {
    const api = newSession();
    const agent = await api.as("agent");
    const deploying = agent.post("/extensions", { name: "late", source: withCapabilities(capabilities, slowExamples) });
    await sleep(800);
    await api.delete(`/tokens/${agent.tokenId}`);
    expect((await deploying).status).toBe(401);
    expect((await api.get("/extensions")).body.extensions).toEqual([]);
    expect((await api.get("/approvals")).body.approvals).toEqual([]);
  });
});

test.each([
  ["called directly", (api) => api.result("parent_run")],
  [
    "rolled back",
    async (api) => api.post(`/executions/${(await api.execute("await tools.parent_run()")).id}/rollback`),
  ],
])("calls that a tool leaves behind end with it: %s", async (_, callParent) => {
  const [api, held, mock] = [newSession(), await startHeldMock(), await startMock()];
  await api.deploy(
    "child",
    withCapabilities(
      { net: [held.host, mock.host], state: { write: ["/"] } },
      `export async function run(ctx: Context) {
        await fetch("${held.url}");
        await Promise.allSettled([fetch("${mock.url}", { method: "POST" }), ctx.state.writeFile({ path: "/late", content: "" })]);
      }`,
    ),
  );
  await api.deploy(
    "parent",
    withCapabilities(
      { tools: ["child_run"] },
      "export const run = (ctx: Context) => Promise.race([ctx.tools.child_run(), new Promise((r) => setTimeout(r, 500))]);",
    ),
  );
  await callParent(api);
  await eventually(() => held.requests.length).toBe(1);
  held.release();
  await eventually(() => api.events("tool.invoked")).toHaveLength(2);
  expect(mock.requests).toEqual([]);
  expect((await api.get("/files/late")).status).toBe(404);
});

test("a redirect is not followed after a cancel", async () => {
  const { promise: cancelled, resolve } = Promise.withResolvers<void>();
  const { api, mock } = await withEffects(newSession(), async ({ url }, response) => {
    await cancelled;
    if (url === "/free") response.writeHead(307, { location: "/again" }).end();
  });
  const running = api.execute("await tools.fx_free({ value: 1 })");
  await eventually(() => mock.requests.length).toBe(1);
  await api.post(`/executions/${(await api.get("/executions")).body.executions[0].id}/cancel`);
  resolve();
  await running;
  expect(mock.requests.map(({ url }) => url)).toEqual(["/free"]);
});

test("a person's approval lets a call go on after its token has expired", async () => {
  const { api, approve } = await withEffects();
  const agent = await api.as("agent", { ttlSeconds: 2 });
  const paused = await agent.execute("return tools.fx_gated({ value: 1 })");
  await eventually(async () => (await agent.get("/me")).status).toBe(401);
  expect(await approve(paused)).toMatchObject({ status: "completed", result: 1 });
});

test("a cancelled command does not log a refusal for each file that it goes on to ask for", async () => {
  const api = newSession();
  const running = api.post("/shell", { command: "echo a > /a; sleep 2; for i in $(seq 50); do cat /a; done" });
  await eventually(async () => (await api.get("/files/a")).status).toBe(200);
  await api.post(`/executions/${(await api.get("/executions")).body.executions[0].id}/cancel`);
  await running;
  expect((await api.events("*.denied")).length).toBeLessThan(2);
});

describe("a turn that is cancelled", () => {
  test("takes with it a script that a person has approved, and the model does not go on", async () => {
    const { api, model } = await withModel();
    const held = await startHeldMock();
    const { effects } = await withEffects(api, () => fetch(held.url).then(() => true));
    const code = "await tools.fx_gated({ value: 1 }); await tools.fx_free({ value: 2 })";
    model.say(calling("whittle_execute", { code }), { text: "", hold: new Promise(() => undefined) });
    const turn = api.post("/chat", { message: "go" });
    await eventually(() => model.requests.length).toBe(2);
    const approving = api.post(`/approvals/${(await api.get("/approvals")).body.approvals[0].id}/approve`);
    await eventually(effects).toHaveLength(1);
    await api.post("/chat/cancel");
    held.release();
    await turn;
    expect((await approving).body.execution.status).toBe("cancelled");
    expect(effects()).toHaveLength(1);
    expect(await api.events("chat.started")).toHaveLength(1);
  });

  test("while it is queued spares the sub-agent of the turn before it", async () => {
    const { api, model } = await withModel();
    const hold = Promise.withResolvers<string>();
    model.say(calling("whittle_delegate", { task: "t" }), { text: "done", hold: hold.promise }, "all done");
    const first = api.post("/chat", { message: "go" });
    await eventually(() => model.requests.length).toBe(2);
    const second = api.post("/chat", { message: "later", turnId: "second" });
    await eventually(() => api.events("chat.started")).toHaveLength(3);
    await api.post("/chat/cancel", { turnId: "second" });
    hold.resolve("");
    expect([(await first).body.status, (await second).body.status]).toEqual(["completed", "cancelled"]);
    expect(await api.events("agent.cancelled")).toEqual([]);
  });

  test("does not sit out a wait in whittle_status", async () => {
    const { api, model } = await withModel();
    await withEffects(api);
    const { executionId } = (await api.call("fx_gated", { value: 1 })).body;
    model.say(calling("whittle_status", { id: executionId, waitSeconds: 120 }));
    const turn = api.post("/chat", { message: "go" });
    await eventually(() => model.requests.length).toBe(1);
    await sleep(300);
    await api.post("/chat/cancel");
    expect((await turn).body.status).toBe("cancelled");
  }, 20_000);
});
