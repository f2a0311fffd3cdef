// How a durable call ends: what it leaves behind, and what happens around it while it waits.
import { describe, expect, test } from "vitest";
import { eventually, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { DAY_MS, faultyServer } from "./support/faulty.ts";
import { withPayments } from "./support/payments.ts";

const hanging = ({ url }) => (url === "/hang" ? new Promise(() => {}) : "answered");
const after = (ms, value) => `new Promise((resolve) => setTimeout(resolve, ${ms}, ${JSON.stringify(value)}))`;

describe("what a call has not awaited ends with it", () => {
  test("a request that hangs", async () => {
    const more = `export const get = (ctx: Context) => Promise.race([read("/hang", ctx), ${after(50, "late")}]);
      export const post = (ctx: Context) => Promise.race([api(ctx, "POST", "/hang"), ${after(50, "late")}]);
      export const fails = (ctx: Context) => Promise.all([read("/hang", ctx), read("/", ctx).then(() => { throw new Error("boom"); })]);`;
    const { api, mock } = await withPayments({ more, handle: hanging });
    await api.put("/policy", { requests: [{ host: mock.host, path: "/v1/*", action: "ask" }] });
    expect([await api.result("pay_get"), await api.result("pay_post")]).toEqual(["late", "late"]);
    expect((await api.call("pay_fails")).error.message).toContain("boom");
    expect((await api.events("effect.unknown")).map(({ data }) => data.method)).toEqual(["POST"]);
  });

  test("a sleep that lost a race, in a tool and in a script", async () => {
    const more = `/** @durable */ export const quick = (ctx: Context) => Promise.race([read("/", ctx), ctx.sleep(${DAY_MS})]);`;
    const { api, approve } = await withPayments({ more, handle: hanging });
    expect(await api.result("pay_quick")).toBe("answered");
    const paused = await api.execute(
      `return Promise.race([tools.pay_refund({ amount: 60 }), codemode.sleep(${DAY_MS})])`,
    );
    expect((await approve(paused.approvals[0])).execution).toMatchObject({ status: "completed", result: "answered" });
  });

  test("a call that waits for a person past the deadline that its caller set", async () => {
    const { api, pause, read, sent } = await withPayments();
    const source = `/** @durable */ export const run = (ctx: Context) =>
      Promise.race([ctx.tools.pay_refund({ amount: 60 }), ctx.sleep(1000).then(() => "too late")]);`;
    await api.deploy("outer", withCapabilities({ tools: ["pay_*"] }, source));
    const { executionId } = await pause("outer_run");
    await eventually(() => read(executionId)).toMatchObject({ status: "completed", result: "too late" });
    expect((await api.get("/approvals?status=all")).body.approvals).toMatchObject([{ status: "withdrawn" }]);
    expect((await api.events("tool.invoked")).map(({ data }) => data.tool).sort()).toEqual(["outer_run", "pay_refund"]);
    expect(sent()).toEqual([]);
  });

  test("but for a write or a request that it has begun", async () => {
    const more = `export function hasty(ctx: Context) { void ctx.state.writeFile({ path: "/a", content: "x" }); void refund(1, ctx); }`;
    const { api, sent } = await withPayments({ more });
    await api.result("pay_hasty");
    expect([(await api.get("/files/a")).text, sent().length]).toEqual(["x", 1]);
  });
});

test("cancelled calls whose host hangs free the session", async () => {
  const { api, mock } = await withPayments({ handle: hanging });
  const calls = Array.from({ length: 4 }, () => api.call("pay_read", { path: "/hang" }));
  await eventually(() => mock.requests.length).toBe(4);
  for (const { id } of (await api.get("/executions")).body.executions) await api.post(`/executions/${id}/cancel`);
  await Promise.all(calls);
  expect((await api.execute("return 1")).result).toBe(1);
});

test("a call whose host hangs ends at its limit", async () => {
  const { api, setFaults } = await faultyServer();
  const { mock } = await withPayments({ api, handle: hanging });
  const answer = api.call("pay_read", { path: "/hang" });
  await eventually(() => mock.requests.length).toBe(1);
  await setFaults({ clockMs: 16 * 60_000 });
  expect((await answer).error).toMatchObject({ code: "limit_exceeded", message: expect.stringContaining("900000 ms") });
});

test("requests with a timeout each wait their turn with a person", async () => {
  const more = `export const many = () => Promise.all([1, 2, 3, 4].map(() => send("/x", { method: "POST", signal: AbortSignal.timeout(1000) })));`;
  const handle = () => new Promise((resolve) => setTimeout(resolve, 350));
  const { pause, read, approve } = await withPayments({ more, handle });
  const { id, approvals } = await read((await pause("pay_many")).executionId);
  for (const approval of approvals) await approve(approval);
  expect((await read(id)).result).toEqual([200, 200, 200, 200]);
});

describe("a redirect", () => {
  test("carries the body as the approver edited it", async () => {
    const handle = ({ url }, response) => url === "/v1/refunds" && response.writeHead(307, { location: "/v2" }).end();
    const { api, mock, pause, approve, sent } = await withPayments({ handle });
    await api.put("/policy", { requests: [{ host: mock.host, path: "/v1/*", action: "ask" }] });
    const { approval } = await pause("pay_refund", { amount: 5000 });
    await approve(approval, { args: { ...approval.args, body: '{"amount":5}' } });
    expect(sent()).toEqual(['/v1/refunds {"amount":5}', '/v2 {"amount":5}']);
  });

  test("to a URL with the secret in it is refused, with the reason", async () => {
    const handle = (_, response) => response.writeHead(302, { location: "/file?token=sk-hush-hush" }).end();
    const { api, mock } = await withPayments({ handle });
    const { text } = await api.call("pay_read", { path: "/" });
    expect(text).toContain("holds a secret");
    expect([text.includes("hush"), mock.requests.length]).toEqual([false, 1]);
  });
});

test("chains of durable calls, and their dry runs, queue for the sandboxes", async () => {
  const api = newSession();
  await api.deploy("l0", `/** @durable */ export const f = () => ${after(20, 1)};`);
  for (const n of [1, 2, 3]) {
    const source = `/** @durable */ export const f = (ctx: Context) => ctx.tools.l${n - 1}_f();`;
    await api.deploy(`l${n}`, withCapabilities({ tools: ["*"] }, source));
  }
  const code = "return Promise.all([1, 2, 3, 4, 5].map(() => tools.l3_f()))";
  const answers = await Promise.all(
    [false, false, false, true].map((dryRun) => api.post("/executions", { code, dryRun })),
  );
  expect(answers.map(({ body }) => (body.execution ?? body.preview).result)).toEqual(Array(4).fill([1, 1, 1, 1, 1]));
});

test("an approval outlasts its token only until the next sleep", async () => {
  const more = `/** @durable */ export async function twice(ctx: Context) { await refund(60, ctx); await ctx.sleep(100); await refund(1, ctx); }`;
  const { api, pause, approve, read, sent } = await withPayments({ more });
  const agent = await api.as("agent", { ttlSeconds: 3 });
  const { approval, executionId } = await pause("pay_twice", {}, agent);
  await eventually(async () => (await agent.get("/me")).status).toBe(401);
  await approve(approval);
  await eventually(() => read(executionId)).toMatchObject({ status: "failed", error: { code: "unauthorized" } });
  expect(sent()).toEqual(['/v1/refunds {"amount":60}']);
});

test("deleting an extension ends its calls, whatever they wait for", async () => {
  const more = `/** @durable */ export const nap = (ctx: Context) => ctx.sleep(${DAY_MS});
    export const write = (ctx: Context) => ctx.state.writeFile({ path: "/a", content: "" });`;
  const { api, pause } = await withPayments({ more });
  await api.rules("ask state.write");
  for (const tool of ["pay_nap", "pay_write"]) await pause(tool);
  await api.execute(`await codemode.sleep(${DAY_MS})`);
  await api.delete("/extensions/pay");
  const { executions } = (await api.get("/executions")).body;
  expect(executions.map(({ status }) => status)).toEqual(["paused", "cancelled", "cancelled"]);
});

test("a rejection that a tool does not catch reaches its caller as one", async () => {
  const { api, reject } = await withPayments();
  const { approvals } = await api.execute("return tools.pay_refund({ amount: 60 }).catch((error) => error.code)");
  expect((await reject(approvals[0], { continue: true })).execution.result).toBe("rejected");
});

test("a paused call whose tool is then denied is logged, and a rollback counts no GET", async () => {
  const more = `export const both = (ctx: Context) => read("/", ctx).then(() => refund(60, ctx));`;
  const { api, pause, approve, sent } = await withPayments({ more });
  const { approval, executionId } = await pause("pay_both");
  await api.rules("deny tools.pay_both");
  expect((await approve(approval)).execution.error.code).toBe("denied");
  expect(await api.events("tool.invoked")).toMatchObject([{ data: { tool: "pay_both", code: "denied" } }]);
  const { rollback } = (await api.post(`/executions/${executionId}/rollback`)).body.execution;
  expect([rollback.irreversible, sent()]).toEqual([[{ seq: 1, call: "tools.pay_both" }], []]);
});

test("SIGTERM does not wait for a durable call's timer", async () => {
  const { api, server } = await ownServer({ WHITTLE_DRAIN_SECONDS: "30" });
  const more = `export const wait = (ctx: Context) => read("/", ctx).then(() => ${after(600_000, 1)});`;
  const { mock } = await withPayments({ api, more });
  const answer = api.call("pay_wait");
  await eventually(() => mock.requests.length).toBe(1);
  await server.end();
  expect([(await answer).body.status, server.log()]).toEqual(["running", ""]);
});
