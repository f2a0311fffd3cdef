// Durable work that is long: many requests, more time than a call has, and sleeps.
import { expect, test } from "vitest";
import { eventually, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { DAY_MS, faultyServer } from "./support/faulty.ts";
import { withPayments } from "./support/payments.ts";

test("a tool pages through 50,000 records in 500 requests, pauses, and asks for no page twice", async () => {
  const page = ({ url }) => Array.from({ length: 100 }, (_, n) => ({ id: `${url}/${n}`, amount: n }));
  const more = `export async function total(ctx: Context) {
    let sum = 0;
    for (let page = 0; page < 500; page++) for (const { amount } of await read("/page/" + page, ctx)) sum += amount;
    await refund(sum, ctx);
    return sum;
  }`;
  const { mock, pause, approve } = await withPayments({ more, handle: page });
  const { execution } = await approve((await pause("pay_total")).approval);
  expect(execution).toMatchObject({ status: "completed", result: 500 * 4950 });
  expect(mock.requests).toHaveLength(501);
});

test("a call that outlasts a usual one answers `running`, has CPU between its effects, and goes on after SIGTERM", async () => {
  const { api, server } = await ownServer({ WHITTLE_WALL_MS: "1500", WHITTLE_CPU_MS: "300" });
  const more = `const busy = () => { let x = 0; for (let n = 0; n < 2e6; n++) x += Math.sqrt(n); return x; };
    export async function long(ctx: Context) {
      for (let n = 0; n < 30; n++) await refund(n + 0 * busy(), ctx);
      return "done";
    }
    export async function spin(ctx: Context) { await read("/", ctx); for (;;) busy(); }`;
  const handle = () => new Promise((resolve) => setTimeout(resolve, 100, {}));
  const { read, sent } = await withPayments({ api, more, handle });
  expect((await api.call("pay_spin")).error.code).toBe("limit_exceeded");
  const { status, body } = await api.call("pay_long");
  expect({ status, body }).toEqual({ status: 202, body: { status: "running", executionId: expect.any(String) } });
  await server.end();
  expect(sent().length).toBeLessThan(30);
  await server.crash();
  await eventually(() => read(body.executionId)).toMatchObject({ status: "completed", result: "done" });
  expect(sent()).toEqual(Array.from({ length: 30 }, (_, n) => `/v1/refunds {"amount":${n}}`));
});

test("a tool and a script sleep for a day, across a restart", async () => {
  const { api, server } = await faultyServer();
  const more = `/** @durable */ export async function later(ctx: Context) {
    const before = Date.now();
    await refund(1, ctx);
    await ctx.sleep(${DAY_MS});
    await refund(2, ctx);
    return Math.round((Date.now() - before) / ${DAY_MS});
  }`;
  const { pause, read, sent } = await withPayments({ api, more });
  const { executionId, wakeAt, ...rest } = await pause("pay_later");
  expect(rest).toEqual({ status: "paused" });
  expect(Math.abs(Date.parse(wakeAt) - Date.now() - DAY_MS)).toBeLessThan(60_000);
  const script = await api.execute(`await codemode.sleep(${DAY_MS}); return "awake"`);
  const longer = await api.execute(`await codemode.sleep(${2 * DAY_MS})`);
  expect(script).toMatchObject({ status: "paused", approvals: [], wakeAt: expect.any(String) });

  await server.crash({ WHITTLE_TEST_CLOCK_MS: String(DAY_MS) });
  await eventually(() => read(executionId)).toMatchObject({ status: "completed", result: 1 });
  await eventually(() => read(script.id)).toMatchObject({ status: "completed", result: "awake" });
  expect(await read(script.id)).not.toHaveProperty("wakeAt");
  expect(sent()).toHaveLength(2);
  expect((await api.post(`/executions/${longer.id}/cancel`)).body.execution.status).toBe("cancelled");
});

test("a short sleep ends by itself, also while another effect waits for a person", async () => {
  const more = `/** @durable */ export async function poll(ctx: Context) {
    for (let n = 0; n < 5; n++) await Promise.all([ctx.sleep(30), refund(n, ctx)]);
  }
  /** @durable */ export const both = (ctx: Context) => Promise.all([refund(500, ctx), ctx.sleep(200).then(() => refund(9, ctx))]);`;
  const { api, pause, read, approve, sent } = await withPayments({ more });
  await api.call("pay_poll");
  await eventually(async () => (await api.get("/executions")).body.executions[0].status).toBe("completed");
  expect(sent()).toHaveLength(5);
  const { executionId, approval } = await pause("pay_both");
  await eventually(() => sent().length).toBe(6);
  await eventually(() => read(executionId)).toMatchObject({ status: "paused", approvals: [{ id: approval.id }] });
  expect((await approve(approval)).execution.status).toBe("completed");
});

test("a sleep ends with its token", async () => {
  const api = newSession();
  const agent = await api.as("agent");
  const { id } = await agent.execute(`await codemode.sleep(300); await state.writeFile({ path: "/a", content: "" })`);
  await api.delete(`/tokens/${agent.tokenId}`);
  await eventually(async () => (await api.get(`/executions/${id}`)).body.execution.status).toBe("cancelled");
  expect((await api.get("/files/a")).status).toBe(404);
});

test("a sleep that cannot be says why", async () => {
  const api = newSession();
  await api.deploy("z", withCapabilities({}, "export const plain = (ctx: Context) => ctx.sleep(1);"));
  expect((await api.call("z_plain")).error.message).toContain("@durable");
  expect((await api.execute(`await codemode.sleep(${31 * DAY_MS})`)).error.message).toContain("30 days");
  expect((await api.execute("await codemode.sleep(NaN)")).error.code).toBe("invalid_input");
  expect((await api.execute("await codemode.sleep(-1)")).status).toBe("completed");
});
