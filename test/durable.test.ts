// Tools that pause. What leaves is what was approved, once.
import { describe, expect, test } from "vitest";
import { eventually, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { verifiedEvents } from "./support/audit.ts";
import { makeFiber } from "./support/fibers.ts";
import { paySource, withPayments } from "./support/payments.ts";

const never = () => new Promise(() => {});
const outer = (tag) =>
  withCapabilities(
    { tools: ["pay_*"], kv: true },
    `/** ${tag} */ export async function run(ctx: Context) {
      const runs = await ctx.kv.update<number>("runs", (n = 0) => n + 1);
      return [runs, await ctx.tools.pay_refund({ amount: 500 }).catch((error) => error.code as string)];
    }`,
  );

describe("a durable call", () => {
  test("starts from fresh module state, where any other keeps its own", async () => {
    const api = newSession();
    await api.deploy("n", "let n = 0; export const warm = () => ++n; /** @durable */ export const fresh = () => ++n;");
    const results = [];
    for (const tool of ["warm", "fresh", "warm", "fresh"]) results.push(await api.result(`n_${tool}`));
    expect(results).toEqual([1, 1, 2, 1]);
    expect((await api.get("/executions")).body.executions).toHaveLength(2);
  });

  test("pauses its callers with it: a tool, and the script above that", async () => {
    const { api, approve, sent } = await withPayments();
    await api.deploy("outer", outer("@durable"));
    const paused = await api.execute(`console.log("once"); return tools.outer_run()`);
    const { execution } = await approve(paused.approvals[0]);
    expect(execution).toMatchObject({ status: "completed", result: [1, { ok: true }] });
    expect(execution.logs).toHaveLength(1);
    const nameOf = (seq) => execution.calls.find((call) => call.seq === seq)?.call;
    expect(execution.calls.slice(-2).map(({ call, parent }) => [nameOf(parent), call])).toEqual([
      ["tools.outer_run", "tools.pay_refund"],
      ["tools.pay_refund", "fetch"],
    ]);
    expect(sent()).toHaveLength(1);
    expect((await api.events("tool.invoked")).map(({ data }) => data.tool)).toEqual(["pay_refund", "outer_run"]);
  });

  test("cannot pause under a caller that is not durable", async () => {
    const { api, sent } = await withPayments();
    await api.deploy("outer", outer(""));
    expect(await api.result("outer_run")).toEqual([1, "tool_failed"]);
    expect((await api.events("tool.invoked"))[0].payload.error).toContain("@durable");
    expect(sent()).toEqual([]);
  });

  test("pauses at `ctx.state` and `ctx.tools` too", async () => {
    const api = newSession();
    await api.deploy("gate", '/** @approval */ export const open = () => "through";');
    const more = `export async function both(ctx: Context) {
        await ctx.state.appendFile({ path: "/a", content: "x" });
        return ctx.tools.gate_open();
      }`;
    const { pause, approve } = await withPayments({ api, more });
    await api.rules("ask state.write");
    const { approval } = await pause("pay_both");
    const [second] = (await approve(approval)).execution.approvals;
    expect([approval.call, second.call]).toEqual(["state.appendFile", "tools.gate_open"]);
    expect((await approve(second)).execution.result).toBe("through");
    expect((await api.get("/files/a")).text).toBe("x");
  });

  test("asks about requests that it makes side by side all at once", async () => {
    const more = `export const many = (ctx: Context) => Promise.all([60, 70, 80].map((amount) => refund(amount, ctx)));`;
    const { pause, read, approve, sent } = await withPayments({ more });
    const { approvals } = await read((await pause("pay_many")).executionId);
    for (const index of [2, 0]) expect((await approve(approvals[index])).execution.status).toBe("paused");
    expect((await approve(approvals[1])).execution.status).toBe("completed");
    expect(sent().map((each) => each.slice(-3, -1))).toEqual(["80", "60", "70"]);
  });

  test("asks once about a request that it makes while another is being approved", async () => {
    const held = Promise.withResolvers<void>();
    const more = `export const many = (ctx: Context) => Promise.all([refund(60, ctx).then(() => refund(80, ctx)), refund(70, ctx)]);`;
    const { api, mock, pause, read, approve } = await withPayments({ more, handle: () => held.promise });
    const { id, approvals } = await read((await pause("pay_many")).executionId);
    const first = approve(approvals[0]);
    await eventually(() => mock.requests.length).toBe(1);
    const second = approve(approvals[1]);
    await eventually(async () => (await api.get("/approvals")).body.approvals).toEqual([]);
    held.resolve();
    await Promise.all([first, second]);
    expect((await read(id)).approvals.map(({ args }) => args.body)).toEqual(['{"amount":80}']);
  });

  test("has the same clock, randomness, keys and signatures in each replay", async () => {
    const more = `const loadedAt = Date.now() + Math.random();
      export async function signed(ctx: Context) {
        const pair = (await crypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, false, ["sign", "verify"])) as CryptoKeyPair;
        const how = { name: "ECDSA", hash: "SHA-256" };
        const signature = new Uint8Array(await crypto.subtle.sign(how, pair.privateKey, new Uint8Array(1)));
        const made = [loadedAt, new Date().toISOString(), performance.now(), crypto.randomUUID(), [...signature]];
        await api(ctx, "POST", "/first", made);
        await new Promise((resolve) => setTimeout(resolve, 5));
        await api(ctx, "POST", "/second", made);
        return crypto.subtle.verify(how, pair.publicKey, signature, new Uint8Array(1));
      }`;
    const { mock, pause, approve } = await withPayments({ more });
    const { approval } = await pause("pay_signed");
    const [second] = (await approve(approval)).execution.approvals;
    expect((await approve(second)).execution).toMatchObject({ status: "completed", result: true });
    expect(mock.requests.map(({ body }) => body)).toEqual([approval.args.body, approval.args.body]);
  });

  test("does not time out while a person thinks", async () => {
    const more = `export const hasty = () => send("/x", { method: "POST", signal: AbortSignal.timeout(1000) });`;
    const { pause, approve } = await withPayments({ more });
    const { approval } = await pause("pay_hasty");
    await new Promise((resolve) => setTimeout(resolve, 1100));
    expect((await approve(approval)).execution.result).toBe(200);
  });

  test("that gives a request up takes back its approval", async () => {
    const more = `export async function fickle(ctx: Context) {
      const aborter = new AbortController();
      const first = send("/first", { method: "POST", signal: aborter.signal }).catch((error) => error.name as string);
      await refund(500, ctx);
      aborter.abort();
      return first;
    }`;
    const { api, pause, read, approve, sent } = await withPayments({ more });
    const { approvals } = await read((await pause("pay_fickle")).executionId);
    const [first, refund] = ["/first", "/refunds"].map((path) => approvals.find(({ args }) => args.url.endsWith(path)));
    expect((await approve(refund)).execution).toMatchObject({ status: "completed", result: "AbortError" });
    expect((await api.get(`/approvals/${first.id}`)).body.approval.status).toBe("withdrawn");
    expect(sent()).toHaveLength(1);
  });

  test("sends bytes as they were shown", async () => {
    const more = `export const bytes = () => send("/x", { method: "PUT", body: new Blob([new Uint8Array([0xef, 0xbb, 0xbf, 0, 255])]).stream() });
      export const marked = () => send("/x", { method: "PUT", body: new Uint8Array([0xef, 0xbb, 0xbf, 65]) });`;
    const { mock, pause, approve } = await withPayments({ more });
    const { approval } = await pause("pay_bytes");
    expect(approval.args.body).toEqual({ $bytes: "77u/AP8=" });
    await approve(approval);
    await approve((await pause("pay_marked")).approval);
    expect(mock.requests.map(({ bytes }) => bytes.toString("hex"))).toEqual(["efbbbf00ff", "efbbbf41"]);
  });

  test("keeps no secret that an API echoes", async () => {
    const { api, pause, approve } = await withPayments({ handle: ({ headers }) => headers.authorization });
    const { execution } = await approve((await pause("pay_refund", { amount: 500 })).approval);
    expect(execution.status).toBe("completed");
    expect(JSON.stringify([execution, await api.events()])).not.toContain("hush");
  });

  test("takes an edit of its request only within its grant", async () => {
    const { api, pause, approve, sent } = await withPayments();
    const { approval } = await pause("pay_refund", { amount: 500 });
    const bad = await api.post(`/approvals/${approval.id}/approve`, {
      args: { ...approval.args, body: { amount: 1 } },
    });
    expect(bad.error.message).toContain("JSON goes in as a string");
    for (const edit of [{ method: "GET" }, { headers: { "a b": "c" } }])
      expect(
        (await api.post(`/approvals/${approval.id}/approve`, { args: { ...approval.args, ...edit } })).status,
      ).toBe(400);
    const { execution } = await approve(approval, { args: { ...approval.args, url: "http://127.0.0.1:9/" } });
    expect(execution.error.cause).toBe("denied");
    expect(sent()).toEqual([]);
  });

  test("goes on with the code that it began with, and ends if that is deleted", async () => {
    const versioned = (n) => `export const which = (ctx: Context) => refund(50${n}, ctx).then(() => ${n});`;
    const { api, mock, pause, approve, read, sent } = await withPayments({ more: versioned(1) });
    const [first, second] = [await pause("pay_which"), await pause("pay_which")];
    await api.deploy("pay", paySource(mock, versioned(2)));
    expect((await approve(first.approval)).execution.result).toBe(1);
    await api.delete("/extensions/pay");
    expect((await read(second.executionId)).status).toBe("cancelled");
    expect(sent()).toEqual(['/v1/refunds {"amount":501}']);
  });

  test("gives the same answer to a repeated Idempotency-Key, and runs as a fiber", async () => {
    const { api, approve, sent } = await withPayments();
    const call = async () => (await api.post("/tools/pay_refund", { amount: 60 }, { "idempotency-key": "k" })).body;
    expect((await call()).executionId).toBe((await call()).executionId);
    const fiber = await makeFiber(api, { tool: "pay_refund", input: { amount: 70 } });
    expect((await fiber.execute()).fiber.status).toBe("paused");
    await approve((await api.get("/approvals")).body.approvals[1]);
    await eventually(fiber.read).toMatchObject({ status: "completed", result: { ok: true } });
    expect(sent()).toEqual(['/v1/refunds {"amount":70}']);
  });

  test("that fails says where, as any other does", async () => {
    const more = `export async function broken(ctx: Context) { await read("/", ctx); console.log("so far"); throw new Error("boom"); }`;
    const { api } = await withPayments({ more });
    const { status, error } = await api.call("pay_broken");
    expect({ status, ...error }).toMatchObject({
      code: "tool_failed",
      message: expect.stringContaining("boom"),
      details: { stack: expect.stringContaining("index.ts:13"), logs: [{ message: "so far" }] },
    });
    expect((await api.call("pay_refund", { amount: "x" })).error.code).toBe("invalid_input");
  });

  test("that counts in kv loses no count to another", async () => {
    const more = `export const count = (ctx: Context) => ctx.kv.update<number>("n", (n = 0) => n + 1);`;
    const { api } = await withPayments({ more });
    const counts = await Promise.all(Array.from({ length: 12 }, () => api.result("pay_count")));
    expect(counts.toSorted((a, b) => a - b)).toEqual(Array.from({ length: 12 }, (_, n) => n + 1));
  });
});

describe("across SIGKILL", () => {
  test("a paused call is approved, a GET in doubt is made again, and a POST in doubt is not", async () => {
    const { api, server } = await ownServer();
    let isHeld = true;
    const handle = ({ url }) => (isHeld && url.startsWith("/held") ? never() : "answered");
    const more = `export const doubt = (ctx: Context) => Promise.all([read("/held-get", ctx),
      api(ctx, "POST", "/held-post").catch((error) => error.code as string)]);`;
    const { mock, pause, approve, read } = await withPayments({ api, more, handle });
    const paused = await pause("pay_refund", { amount: 500 });
    await api.put("/policy", { requests: [{ host: mock.host, path: "/v1/*", action: "ask" }] });
    void api.call("pay_doubt").catch(() => 0);
    await eventually(() => mock.requests.length).toBe(2);
    const [running] = (await api.get("/executions?status=running")).body.executions;
    isHeld = false;
    await server.killSessions();
    await eventually(() => read(running.id)).toMatchObject({
      status: "completed",
      result: ["answered", "outcome_unknown"],
    });
    expect((await approve(paused.approval)).execution.status).toBe("completed");
    expect(mock.requests.slice(2).map(({ url }) => url)).toEqual(["/held-get", "/v1/refunds"]);
    expect(mock.requests.at(-1).body).toBe(paused.approval.args.body);
    await verifiedEvents(api);
  });

  test("of its runner, a call goes on and repeats nothing", async () => {
    const { api, server } = await ownServer();
    const held = Promise.withResolvers<void>();
    const more = `export const twice = async (ctx: Context) => [await refund(1, ctx), await refund(2, ctx)];`;
    const { mock, sent } = await withPayments({ api, more, handle: () => held.promise.then(() => "ok") });
    const answer = api.result("pay_twice");
    await eventually(() => mock.requests.length).toBe(1);
    for (const { pid } of server.pool("runner")) process.kill(pid, "SIGKILL");
    held.resolve();
    expect(await answer).toEqual(["ok", "ok"]);
    expect(sent()).toEqual(['/v1/refunds {"amount":1}', '/v1/refunds {"amount":2}']);
  });
});
