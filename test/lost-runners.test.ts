// What a call that did nothing wrong is left with when its runner is killed.
import * as fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { Api, eventually, ownServer, withCapabilities } from "./support/api.ts";
import { makeFiber } from "./support/fibers.ts";
import { startMock } from "./support/mock.ts";
import { startServer } from "./support/server.ts";

const server = await startServer({ WHITTLE_RUNNERS: "1" });
afterAll(() => server.dispose());

const killAll = (role, from = server) => from.pool(role).forEach(({ pid }) => process.kill(pid, "SIGKILL"));

/** A session whose tools' first request to each `/kill...` path is answered by killing the runners. */
async function withKiller(body) {
  const api = new Api(server.url);
  const seen = new Set();
  const mock = await startMock(({ url }) => {
    if (url.startsWith("/kill") && !seen.has(url)) killAll("runner");
    const isRepeat = seen.has(url);
    seen.add(url);
    return url === "/first" ? !isRepeat : "answer";
  });
  const source = `const get = async (path: string) => (await fetch("${mock.url}" + path)).json();
    const post = async (path: string) => (await fetch("${mock.url}" + path, { method: "POST" })).json();
    const add = (ctx: Context, by = 1) => ctx.kv.update<number>("n", (n = 0) => n + by);
    export const count = async (ctx: Context) => (await ctx.kv.get<number>("n")) ?? 0;
    ${body}`;
  await api.deploy("t", withCapabilities({ net: [mock.host], kv: true, tools: ["t_*"] }, source));
  const posts = () => mock.requests.filter(({ method }) => method === "POST").map(({ url }) => url);
  return { api, posts };
}

describe("a tool's call", () => {
  test("that has only read starts again, and is logged once", async () => {
    const { api } = await withKiller(
      'export const f = async (ctx: Context) => [await count(ctx), await get("/kill")];',
    );
    expect(await api.result("t_f")).toEqual([0, "answer"]);
    expect(await api.events("tool.invoked,extension.suspended")).toMatchObject([{ data: { status: "completed" } }]);
    await eventually(server.log).toContain("restarting runner 0. It was killed from outside. No guest is to blame.");
  });

  test("that has written goes on, and writes nothing twice", async () => {
    const { api } = await withKiller(
      'export const f = async (ctx: Context) => [await add(ctx), await get("/kill1"), await add(ctx), await get("/kill2"), await add(ctx)];',
    );
    expect(await api.result("t_f")).toEqual([1, "answer", 2, "answer", 3]);
    expect(await api.result("t_count")).toBe(3);
  });

  test("goes on past a nested call's POST, which is not sent again", async () => {
    const { api, posts } = await withKiller(`export const send = () => post("/mail");
      export const wait = () => get("/kill");
      export const f = async (ctx: Context) => { const tools = ctx.tools as any; return [await tools.t_send({}), await tools.t_wait({})]; };`);
    expect(await api.result("t_f")).toEqual(["answer", "answer"]);
    expect(posts()).toEqual(["/mail"]);
  });

  test("whose POST was still queued in the session sends it once", async () => {
    const { api, posts } = await withKiller(`export const f = async (ctx: Context) =>
      (await Promise.all([get("/kill"), ...Array.from({ length: 600 }, () => count(ctx)), post("/pay")])).length;`);
    const { body, error } = await api.call("t_f");
    expect(body.result ?? error.code).toBeOneOf([602, "outcome_unknown"]);
    expect(posts()).toEqual(["/pay"]);
  });

  test("has all its requests to make again", async () => {
    const { api } = await withKiller(
      'export async function f() { for (let n = 0; n < 60; n++) await get("/"); return get("/kill"); }',
    );
    expect(await api.result("t_f")).toBe("answer");
  });

  test.each([
    ["has sent a POST", 'await post("/mail"); await get("/kill");', ["/mail"], 0],
    ["is sending one", 'await post("/kill");', ["/kill"], 0],
    [
      "writes something else the second time",
      'await ctx.kv.put("r", Math.random()); await add(ctx); await get("/kill"); await post("/late");',
      [],
      1,
    ],
    ["leaves its write out the second time", 'if (await get("/first")) await add(ctx); await get("/kill");', [], 1],
  ])("that %s has an unknown outcome, and nothing is repeated", async (_, code, sent, count) => {
    const { api, posts } = await withKiller(`export async function f(ctx: Context) { ${code} }`);
    expect((await api.call("t_f")).error).toMatchObject({ code: "outcome_unknown" });
    expect(await api.events("tool.invoked")).toMatchObject([{ data: { outcome: "unknown" } }]);
    expect(posts()).toEqual(sent);
    expect(await api.result("t_count")).toBeCloseTo(count);
  });
});

describe("an execution", () => {
  const TOOLS = `export const send = (path: string) => post(path);
    export const wait = (path: string) => get(path);
    export const more = (ctx: Context) => add(ctx);`;

  test("replays with its own clock and randomness, before a pause and after it", async () => {
    const { api, posts } = await withKiller(`${TOOLS} /** @approval */ export const gated = () => post("/gated");`);
    const paused = await api.execute(`const id = crypto.randomUUID(); await tools.t_send({ path: "/" + id });
      await tools.t_wait({ path: "/kill1" }); await tools.t_gated(); await tools.t_wait({ path: "/kill2" }); return id;`);
    const { execution } = (await api.post(`/approvals/${paused.approvals[0].id}/approve`)).body;
    expect(execution.status).toBe("completed");
    expect(posts()).toEqual([`/${execution.result}`, "/gated"]);
  });

  test("of a fiber uses up no retry", async () => {
    const { api } = await withKiller(TOOLS);
    const fiber = await makeFiber(api, {
      code: 'await tools.t_more(); await tools.t_wait({ path: "/kill" }); return tools.t_more();',
    });
    expect((await fiber.execute()).fiber).toMatchObject({ status: "completed", result: 2, runs: 1 });
  });

  test("makes each effect once, wherever among them its runner is killed", async () => {
    const groups = fc.array(
      fc.array(fc.constantFrom("add", "read", "write", "sleep"), { minLength: 1, maxLength: 3 }),
      { minLength: 1, maxLength: 4 },
    );
    await fc.assert(
      fc.asyncProperty(groups, fc.nat(3), async (steps, killAt) => {
        const { api } = await withKiller(TOOLS);
        const codeOf = {
          add: "tools.t_more()",
          read: 'state.exists({ path: "/log" })',
          write: 'state.appendFile({ path: "/log", content: "x" })',
          sleep: "new Promise((r) => setTimeout(r, 5))",
        };
        const lines = steps.map((group, n) => [
          ...group.map((step) => codeOf[step]),
          n === killAt % steps.length ? 'tools.t_wait({ path: "/kill" })' : "0",
        ]);
        const execution = await api.execute(
          `await state.writeFile({ path: "/log", content: "" }); ${lines.map((line) => `await Promise.all([${line}]);`).join("")}`,
        );
        const times = (name) => steps.flat().filter((step) => step === name).length;
        expect(execution.status, JSON.stringify(execution.error)).toBe("completed");
        expect(await api.result("t_count")).toBe(times("add"));
        expect((await api.get("/files/log")).text).toHaveLength(times("write"));
      }),
      { seed: 13, numRuns: 12 },
    );
  });
});

describe("a preview", () => {
  const TOOLS = `export const wait = (path: string) => get(path);
    export const send = (path: string) => post(path);
    export const once = async (ctx: Context) => { await ctx.kv.put("r", Math.random()); await get("/kill"); return add(ctx); };
    /** @durable */ export const steps = async (ctx: Context) => { await add(ctx); await get("/kill"); return add(ctx); };
    /** @approval */ export const gated = () => 0;`;
  const SEND = 'await tools.t_send({ path: "/mail" });';

  test.each([
    ["a script", 'await tools.t_wait({ path: "/kill" }); return 1;', 1],
    ["a durable call, whose error the script would catch", "return tools.t_steps().catch(() => -1);", 2],
    ["a call that cannot be replayed", "return tools.t_once().catch(() => -1);", 1],
  ])("of %s starts again, and lists each effect once", async (_, code, result) => {
    const { api, posts } = await withKiller(TOOLS);
    const { preview } = (await api.post("/executions", { code: SEND + code, dryRun: true })).body;
    expect(preview).toMatchObject({ status: "completed", result, effects: [{ call: "fetch" }] });
    expect(posts()).toEqual([]);
  });

  test("of a paused call that has had an effect starts again, and can be approved", async () => {
    const { api, posts } = await withKiller(
      'export async function f() { await post("/free"); await post("/gated"); await get("/kill"); return post("/gated"); }',
    );
    await api.put("/policy", { requests: [{ host: "*", path: "/gated", action: "ask" }] });
    const { executionId, approval } = (await api.call("t_f")).body;
    const { preview } = (await api.post(`/executions/${executionId}/preview`)).body;
    expect(preview).toMatchObject({ status: "completed", effects: [{ needsApproval: true }, { needsApproval: true }] });
    const ended = await api.events("preview.ended");
    expect(ended).toMatchObject([{ data: { status: "cut_short" } }, { data: { status: "completed" } }]);
    const { execution } = (await api.post(`/approvals/${approval.id}/approve`, { preview: preview.id })).body;
    expect(execution.status).toBe("completed");
    expect(posts()).toEqual(["/free", "/gated", "/gated"]);
  });

  test("that loses its runner every time is unavailable", async () => {
    const api = new Api(server.url);
    const mock = await startMock(() => killAll("runner"));
    const source = `/** @durable */ export const f = async () => (await fetch("${mock.url}")).status;`;
    await api.deploy("t", withCapabilities({ net: [mock.host] }, source));
    const { error } = await api.post("/executions", { code: "return tools.t_f();", dryRun: true });
    expect(error).toMatchObject({ code: "unavailable" });
    expect(mock.requests).toHaveLength(5);
  });
});

test("deploys and replacements in files go through while builders and runners are killed", async () => {
  const { server: own, api } = await ownServer();
  await api.execute('for (let n = 0; n < 300; n++) await state.writeFile({ path: "/d/" + n, content: "a" })');
  for (const [n, role] of ["builder", "runner", "runner"].entries()) {
    const code =
      'for (let n = 0; n < 4; n++) await state.replaceInFiles({ pattern: "/d/*", search: "a", replacement: "ba" })';
    const work = Promise.all([api.deploy("a", `export const f = () => ${n};`), api.execute(code)]);
    if (role === "runner")
      await eventually(async () => (await api.get("/files/d/0")).text.length).toBeGreaterThan(4 * n + 1);
    killAll(role, own);
    expect((await work)[1].status).toBe("completed");
  }
  const found = await api.execute(
    `return (await state.searchFiles({ pattern: "/d/*", query: "^b{12}a$", options: { regex: true } })).length`,
  );
  expect(found.result).toBe(300);
});
