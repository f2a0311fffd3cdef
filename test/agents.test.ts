import { expect, test } from "vitest";
import { eventually } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { calling, withModel } from "./support/model.ts";

const delegating = (task, tools?) => calling("whittle_delegate", { task, tools });
const statuses = async (api, query = "") => (await api.get(`/agents?${query}`)).body.agents.map(({ status }) => status);

test("a sub-agent has its own transcript and only the tools that it was given", async () => {
  const { api, model, chat } = await withModel();
  const { effects } = await withEffects(api);
  model.say(
    delegating("Do the free one", ["fx_free", "whittle_execute", "whittle_delegate"]),
    {
      calls: [
        ["fx_free", { value: 1 }],
        ["fx_gated", { value: 2 }],
        ["whittle_execute", { code: "await tools.fx_slow({ value: 3, ms: 0 })" }],
        ["whittle_deploy", { name: "a", source: "" }],
        ["whittle_delegate", { task: "More", tools: ["fx_*"] }],
      ],
    },
    "The child is done.",
    "All done.",
  );
  expect(await chat("A secret plan")).toMatchObject({ status: "completed", text: "All done." });
  const [, child, refused] = model.sent();
  expect(child.tools.map((tool) => tool.function.name).filter((name) => /^fx_|deploy/.test(name))).toEqual(["fx_free"]);
  expect(JSON.stringify(child)).not.toContain("secret plan");
  expect(JSON.stringify(refused).match(/was not given|cannot hand it on/g)).toHaveLength(4);
  expect([
    effects(),
    model.sent().at(-1).messages.at(-1).content,
    (await api.get("/messages")).body.messages.length,
  ]).toEqual([["free 1"], "The child is done.", 2]);
});

test("its approvals are in the session's queue, and the parent goes on when it has", async () => {
  const { api, server, model, chat } = await withModel();
  const { effects } = await withEffects(api);
  model.say(delegating("Send it"), calling("fx_gated", { value: 1 }), "I wait.", "We wait.", "Sent.", "It was sent.");
  const { status, approvals } = await chat("go");
  expect([status, await statuses(api)]).toEqual(["paused", ["paused"]]);
  expect([await statuses(api, "open=true&query=SEND"), await statuses(api, "query=other")]).toEqual([["paused"], []]);
  await server.killSessions();
  await api.post(`/approvals/${approvals[0].id}/approve`);
  await eventually(async () => (await api.get("/messages")).body.messages.at(-1).content).toBe("It was sent.");
  expect([await statuses(api), await statuses(api, "open=true")]).toEqual([["completed"], []]);
  expect([effects(), model.requests.length]).toEqual([["gated 1"], 6]);
});

test("its errors are its own, its depth is limited, and its answer survives a crash", async () => {
  const { server, api, model, chat } = await withModel();
  model.say(
    delegating("one"),
    delegating("two"),
    delegating("three"),
    { status: 400, text: "broken" },
    { hold: new Promise(() => {}) },
    "It failed below.",
    "Noted.",
  );
  chat("go").catch(() => undefined);
  await eventually(() => model.requests.length).toBe(5);
  await server.killSessions();
  expect((await api.get("/chat")).body).toMatchObject({ status: "completed", text: "Noted." });
  expect(model.requests.map(({ body }) => body).join()).toMatch(/at most 2 deep.*sub-agent failed.*It failed below/);
  expect(await statuses(api)).toEqual(["failed", "completed"]);
});

test("cancelling the parent cancels it, running or paused", async () => {
  const { api, model, chat } = await withModel();
  await withEffects(api);
  model.say(delegating("Wait"), calling("fx_gated", { value: 1 }), "I wait.", "We wait.", delegating("Think"), {
    hold: new Promise(() => {}),
  });
  await chat("one");
  const second = chat("two");
  await eventually(() => model.requests.length).toBe(6);
  await api.post("/chat/cancel");
  expect([(await second).status, await statuses(api), (await api.get("/approvals")).body.approvals]).toEqual([
    "cancelled",
    ["cancelled", "cancelled"],
    [],
  ]);
  await chat("three");
  expect(model.requests).toHaveLength(7);
});

test("its jobs are its own, and end with it, as it does with its token", async () => {
  const { api, model } = await withModel();
  await withEffects(api);
  const job = { cron: "0 0 1 1 *", tool: "fx_free", input: { value: 1 } };
  await api.post("/fibers", { idempotencyKey: "theirs", ...job });
  const asked = [
    { key: "theirs", cancel: true },
    { key: "code", cron: job.cron, code: "1" },
    { key: "own", ...job },
  ];
  model.say({ calls: [...asked.map((input) => ["whittle_schedule", input]), ["fx_gated", { value: 2 }]] });
  const agent = await api.as("agent");
  await agent.post("/agents", { task: "Plan", tools: ["whittle_schedule", "fx_*"] });
  const jobs = async () => (await api.get("/fibers")).body.fibers.map(({ status }) => status);
  expect(await jobs()).toEqual(["scheduled", "scheduled"]);
  await api.post(`/agents/${(await api.get("/agents")).body.agents[0].id}/cancel`);
  expect(await jobs()).toEqual(["cancelled", "scheduled"]);
  model.say(calling("fx_gated", { value: 3 }));
  await agent.post("/agents", { task: "Wait" });
  await api.delete(`/tokens/${agent.tokenId}`);
  await eventually(() => statuses(api)).toEqual(["cancelled", "cancelled"]);
});
