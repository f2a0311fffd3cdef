import { describe, expect, test } from "vitest";
import { eventually, newSession, ownServer } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { makeFiber, soon } from "./support/fibers.ts";

test("the first writer wins, of a key and of a result", async () => {
  const api = newSession();
  const made = await Promise.all(
    [1, 2, 3, 4].map(
      async (input) => (await api.post("/fibers", { idempotencyKey: "k", code: "return 1", input })).body,
    ),
  );
  expect([made.filter(({ reused }) => !reused).length, new Set(made.map(({ fiber }) => fiber.input)).size]).toEqual([
    1, 1,
  ]);
  const record = await makeFiber(api, {});
  expect(await record.execute({ result: "first" })).toMatchObject({ reused: false, fiber: { status: "completed" } });
  expect(await record.execute({ result: "second" })).toMatchObject({ reused: true, fiber: { result: "first" } });
});

test("a job runs once on execute, or at its time, or on its cron until it is cancelled", async () => {
  const { api, effects } = await withEffects();
  const job = await makeFiber(api, { code: "async (input) => tools.fx_free(input)", input: { value: "now" } });
  await Promise.all([job.execute(), job.execute(), job.execute()]);
  await makeFiber(api, { tool: "fx_free", input: { value: "later" }, runAt: soon() });
  await eventually(effects).toEqual(['free "now"', 'free "later"']);
  const cron = await makeFiber(api, { tool: "fx_free", input: { value: 0 }, cron: "* * * * * *" });
  await eventually(async () => (await cron.read()).runs).toBeGreaterThan(1);
  const { fiber } = (await api.post(`/fibers/${cron.id}/cancel`)).body;
  expect([fiber.status, fiber.nextRunAt]).toEqual(["cancelled", undefined]);
});

test.each([
  [{ tool: "fx_free", input: { valeu: 1 } }, "valeu"],
  [{ code: "tools.fx_fre()" }, "fx_fre"],
  [{ code: "1", cron: "every day" }, "0 9 * *"],
  [{ code: "1", cron: "0 9 * * *", timezone: "Mars/Olympus" }, "cron"],
  [{ code: "1", runAt: "2027-02-30" }, "expected a time"],
  [{ runAt: "2027-01-01" }, "needs a `tool`"],
])("%j is refused at once", async (fields, expected) => {
  const { api } = await withEffects();
  expect((await api.post("/fibers", { idempotencyKey: "k", ...fields })).error.message).toContain(expected);
});

test("an error uses it up, unless it asked for retries", async () => {
  const { api, effects } = await withEffects();
  const fields = { tool: "fx_free", input: { value: "fail" } };
  expect((await (await makeFiber(api, fields)).execute()).fiber).toMatchObject({
    status: "failed",
    error: { message: "the API said 500" },
  });
  const retried = await makeFiber(api, { ...fields, retries: 1, runAt: soon() });
  await eventually(retried.read).toMatchObject({ status: "failed", runs: 2 });
  expect(effects()).toHaveLength(3);
});

test("it pauses for a person, acts as its creator, and ends with that token", async () => {
  const { api, effects } = await withEffects();
  const agent = await api.as("agent", { subject: "planner" });
  const { id } = (
    await agent.post("/model/tools/whittle_schedule", {
      key: "k",
      tool: "fx_gated",
      input: { value: 1 },
      runAt: soon(),
    })
  ).body;
  await eventually(async () => (await api.get(`/fibers/${id}`)).body.fiber.status).toBe("paused");
  const [approval] = (await api.get("/approvals")).body.approvals;
  await api.post(`/approvals/${approval.id}/approve`);
  expect([
    (await agent.post("/model/tools/whittle_status", { id })).body.result,
    approval.requestedBy.subject,
    effects(),
  ]).toEqual([1, "planner", ["gated 1"]]);

  const later = await makeFiber(agent, { tool: "fx_free", input: { value: 2 }, runAt: "2999-01-01" });
  await api.delete(`/tokens/${agent.tokenId}`);
  expect((await api.get(`/fibers/${later.id}`)).body.fiber.status).toBe("cancelled");
});

describe("across SIGKILL", () => {
  test("what was due runs with no request, and what had begun goes on without repeating an effect", async () => {
    const { api, server } = await ownServer();
    const { effects } = await withEffects(api);
    const code =
      'await tools.fx_free({ value: "a" }); await Promise.all([tools.fx_gated({ value: "c" }), tools.fx_slow({ value: "b", ms: 1500 })])';
    const begun = await makeFiber(api, { code, runAt: soon() });
    await eventually(effects).toEqual(['free "a"']);
    await eventually(async () => (await api.get("/executions")).body.executions[0].calls.length).toBe(3);
    await makeFiber(api, { tool: "fx_free", input: { value: "due" }, runAt: new Date(Date.now() + 800).toISOString() });
    await server.crash();
    await eventually(() => effects().sort()).toEqual(['free "a"', 'free "due"', 'slow "b"']);
    await eventually(async () => (await begun.read()).status).toBe("paused");
    await api.post(`/approvals/${(await api.get("/approvals")).body.approvals[0].id}/approve`);
    expect([(await begun.read()).status, effects().length]).toEqual(["completed", 4]);
  });

  test("an effect whose outcome is unknown is not tried again, retries or not", async () => {
    const { api, server } = await ownServer();
    const { effects } = await withEffects(api, () => new Promise(() => {}));
    const job = await makeFiber(api, { tool: "fx_free", input: { value: 1 }, runAt: soon(), retries: 5 });
    await eventually(effects).toHaveLength(1);
    await server.crash();
    expect(await job.read()).toMatchObject({ status: "failed", error: { code: "interrupted" } });
  });

  test("a session with nothing due has no job to wake it", async () => {
    const { api, server } = await ownServer();
    const job = await makeFiber(api, { code: "return 1", runAt: soon() });
    await eventually(async () => (await job.read()).status).toBe("completed");
    await eventually(() => server.rows("name = 'cf_agents_jobs'")).toEqual([0]);
  });
});

test("a call that ran out of time after its request left is not retried", async () => {
  const { api } = await ownServer({ WHITTLE_WALL_MS: "500" });
  const { effects } = await withEffects(api, () => new Promise(() => {}));
  const { execute } = await makeFiber(api, { tool: "fx_free", input: { value: 1 }, retries: 2 });
  expect([(await execute()).fiber.status, effects()]).toEqual(["failed", ["free 1"]]);
});

test.each([
  ["0/15 * * * *", /:(00|15|30|45):00/],
  ["5/10 * * * *", /:\d5:00/],
  ["0 7,9/20 * * * ?", /:(07|09|29|49):00/],
  [" 30  9 ? January\tMonday, Tuesday ", /-01-\d\dT09:30:00/],
  ["@hourly", /:00:00/],
])("the cron %j is understood", async (cron, time) => {
  const { body, text } = await newSession().post("/fibers", { idempotencyKey: "k", code: "1", cron });
  expect(body.fiber?.nextRunAt, text).toMatch(time);
});

test.each(["0 12 * * ? *", "0 9 ? * MON *"])("the cron %j is not taken for one with seconds", async (cron) => {
  const { error } = await newSession().post("/fibers", { idempotencyKey: "k", code: "1", cron });
  expect(error?.message).toContain("Amazon's form");
});
