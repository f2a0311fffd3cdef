// Promises 6 and 8: an effect runs at most once, and none leaves without a record.
import { describe, expect, test } from "vitest";
import { createClient } from "../dist/client/index.js";
import { Api, eventually, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { faultyCloudflare, faultyServer } from "./support/faulty.ts";
import { makeFiber, soon } from "./support/fibers.ts";
import { startMock } from "./support/mock.ts";
import { startOutside } from "./support/outside.ts";

const never = () => new Promise(() => {});

describe("a fiber", () => {
  test("goes on after SIGKILL with the clock that it had", async () => {
    const { api, server } = await ownServer();
    const { effects } = await withEffects(api);
    const code = `await tools.fx_free({ value: 1 });
      await new Promise((resolve) => setTimeout(resolve, 20));
      const at = new Date().toISOString();
      await state.writeFile({ path: "/at", content: at });
      await new Promise((resolve) => setTimeout(resolve, 1500));
      return at;`;
    const fiber = await makeFiber(api, { code, retries: 1, runAt: soon() });
    await eventually(async () => (await api.get("/files/at")).status).toBe(200);
    await server.crash();
    await eventually(fiber.read).toMatchObject({
      status: "completed",
      runs: 1,
      result: (await api.get("/files/at")).text,
    });
    expect(effects()).toEqual(["free 1"]);
  });

  test("is not retried after a replay that differs", async () => {
    const { api, effects } = await withEffects();
    const code = `await tools.fx_free({ value: 1 });
      const key = await crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, true, ["encrypt"]);
      await tools.fx_gated({ value: await crypto.subtle.exportKey("jwk", key) });`;
    const fiber = await makeFiber(api, { code, retries: 2 });
    await fiber.execute();
    await api.post(`/approvals/${(await api.get("/approvals")).body.approvals[0].id}/approve`);
    expect(await fiber.read()).toMatchObject({ status: "failed", error: { code: "replay_diverged" } });
    expect(effects()).toEqual(["free 1"]);
  });

  const reset = (_, response) => response.destroy();
  const resetInBody = (_, response) =>
    response.writeHead(200).write("{", () => setTimeout(() => response.destroy(), 50));

  const resetAfterRedirect = ({ method }, response) =>
    method === "POST" ? response.writeHead(303, { location: "/done" }).end() : response.destroy();

  test.each([
    ["its connection is reset", reset, { tool: "pay_now" }],
    ["its answer is cut off", resetInBody, { tool: "pay_now" }],
    ["the tool stops waiting", never, { tool: "pay_impatiently" }],
    [
      "the tool stops waiting for the rest",
      (_, response) => response.write("{") && never(),
      { tool: "pay_impatiently" },
    ],
    ["the page that it is redirected to is cut off", resetAfterRedirect, { tool: "pay_now" }],
    [
      "the code catches that and throws later",
      reset,
      { code: "await tools.pay_now().catch(() => 0); throw new Error('x')" },
    ],
    ["it was made by a nested tool", reset, { tool: "pay_nested" }],
  ])("does not repeat a POST when %s", async (_, handle, job) => {
    const [api, mock] = [newSession(), await startMock(handle)];
    await api.deploy(
      "pay",
      withCapabilities(
        { net: [mock.host], tools: ["pay_now"] },
        `const post = async (signal?: AbortSignal) => (await fetch("${mock.url}", { method: "POST", signal })).text();
        export const now = () => post();
        export const impatiently = () => post(AbortSignal.timeout(300));
        export const nested = (ctx: Context): Promise<unknown> => ctx.tools.pay_now();`,
      ),
    );
    const { fiber } = await (await makeFiber(api, { ...job, retries: 2 })).execute();
    expect(fiber).toMatchObject({ status: "failed", error: { code: "outcome_unknown" } });
    expect((await api.get(`/executions/${fiber.executionId}`)).body.execution.calls).toMatchObject([
      { status: "unknown" },
    ]);
    expect(mock.requests.filter(({ method }) => method === "POST")).toHaveLength(1);
  });

  test("repeats a GET whose connection is reset", async () => {
    const api = newSession();
    const mock = await startMock((_, response) => mock.requests.length === 1 && response.destroy());
    await api.deploy(
      "get",
      withCapabilities({ net: [mock.host] }, `export const f = async () => (await fetch("${mock.url}")).status;`),
    );
    const fiber = await makeFiber(api, { tool: "get_f", retries: 1, runAt: soon() });
    await eventually(fiber.read).toMatchObject({ status: "completed", runs: 2 });
  });

  test("does not repeat an embedded tool that lost its connection", async () => {
    const [{ api }, mock] = [await faultyServer(), await startMock(reset)];
    const { fiber } = await (
      await makeFiber(api, { tool: "host_post", input: { url: mock.url }, retries: 2 })
    ).execute();
    expect(fiber).toMatchObject({ status: "failed", error: { code: "outcome_unknown" } });
    expect(mock.requests).toHaveLength(1);
  });

  test("goes on where it was when the platform loses its sandbox", async () => {
    const { api, setFaults } = await faultyCloudflare();
    const { effects } = await withEffects(api);
    await api.rules("ask state.write");
    const code = 'await tools.fx_free({ value: 1 }); await state.writeFile({ path: "/a", content: "" }); return "done"';
    const fiber = await makeFiber(api, { code, retries: 2 });
    await fiber.execute();
    await setFaults({ guestError: { message: "Network connection lost.", retryable: true } });
    await api.post(`/approvals/${(await api.get("/approvals")).body.approvals[0].id}/approve`);
    await setFaults({ guestError: null });
    await api.rules();
    await eventually(fiber.read).toMatchObject({ status: "completed", result: "done", runs: 1 });
    expect(effects()).toEqual(["free 1"]);
  });
});

describe("one call of the typed client has its effect once", () => {
  const clientOf = ({ url, key, session }) => createClient({ url, key, session });

  test.each([
    [{ message: "Worker exceeded memory limit.", overloaded: true }, "limit_exceeded"],
    [{ message: "Worker exceeded CPU time limit.", overloaded: true }, "limit_exceeded"],
    [{ message: "Network connection lost.", retryable: true }, "outcome_unknown"],
  ])("when its guest ends with %j", async (guestError, code) => {
    const { api, setFaults } = await faultyCloudflare();
    const { effects } = await withEffects(api);
    await setFaults({ guestError });
    await expect(clientOf(api).tools.call({ tool: "fx_free", input: { value: 1 } })).rejects.toMatchObject({ code });
    expect(effects()).toHaveLength(1);
  });

  test("when an embedded tool loses its connection", async () => {
    const [{ api }, mock] = [await faultyServer(), await startMock((_, response) => response.destroy())];
    const call = clientOf(api).tools.call({ tool: "host_post", input: { url: mock.url } });
    await expect(call).rejects.toMatchObject({ code: "outcome_unknown" });
    expect(mock.requests).toHaveLength(1);
  });
});

describe("after SIGKILL, the log has", () => {
  const unknown = (tool, input) => ({ data: { tool, outcome: "unknown" }, payload: { input } });

  test("a call of an outside MCP server", async () => {
    const { api, server } = await ownServer();
    const { attach, called } = await startOutside();
    await attach(api);
    await api.rules("allow tools.*");
    api.call("out_hang", { n: 1 }).catch(() => {});
    await eventually(() => called).toEqual(["hang"]);
    await server.crash();
    expect(await api.events("tool.invoked")).toMatchObject([unknown("out_hang", { n: 1 })]);
  });

  test("a tool's input, and the request that was in doubt, once", async () => {
    const { api, server } = await ownServer();
    const { effects, mock } = await withEffects(api, never);
    api.call("fx_free", { value: 7 }).catch(() => {});
    await eventually(effects).toHaveLength(1);
    await server.crash();
    await api.get("/me");
    await server.crash();
    expect(await api.events("tool.invoked")).toMatchObject([unknown("fx_free", { value: 7 })]);
    expect(await api.events("effect.unknown")).toMatchObject([{ data: { method: "POST", url: `${mock.url}/free` } }]);
  });

  test("the input of each tool above a change to kv", async () => {
    const { api, server } = await ownServer();
    await api.deploy(
      "k",
      withCapabilities(
        { kv: true, tools: ["k_inner"] },
        `export async function inner(n: number, ctx: Context) { await ctx.kv.put("n", n); await new Promise(() => {}); }
        export const outer = (n: number, ctx: Context): Promise<unknown> => ctx.tools.k_inner({ n: n + 1 });`,
      ),
    );
    api.call("k_outer", { n: 1 }).catch(() => {});
    await eventually(() => api.events("capability.used")).toHaveLength(2);
    await server.crash();
    expect(await api.events("tool.invoked")).toMatchObject([
      unknown("k_inner", { n: 2 }),
      unknown("k_outer", { n: 1 }),
    ]);
  });

  test.each([
    ["library.published", (api) => api.post("/library", { extension: "b" }), ["a", "b"]],
    ["library.removed", (api) => api.delete("/library/a"), []],
  ])("%s, if the library changed", async (type, change, names) => {
    const { api, server, setFaults } = await faultyServer();
    for (const name of ["a", "b"]) await api.deploy(name, "export const f = () => 1;");
    await api.post("/library", { extension: "a" });
    const before = (await api.events(type)).length;
    await setFaults({ deafSession: api.session });
    change(api).catch(() => {});
    await eventually(async () => (await new Api(api.url).get("/library")).body.entries.map(({ name }) => name)).toEqual(
      names,
    );
    await server.crash();
    expect(await api.events(type)).toHaveLength(before + 1);
  });
});

test("a check that runs code is in the log, and one that runs none is not", async () => {
  const api = newSession();
  const source = 'export const f = () => 1; export const examples = [{ tool: "f", output: 1 }];';
  await api.post("/extensions/check", { name: "a", source, examples: false });
  expect(await api.events()).toEqual([]);
  await api.post("/extensions/check", { name: "a", source });
  expect(await api.events()).toMatchObject([
    { type: "extension.checked", data: { extension: "a", digest: (await api.deploy("a", source)).digest } },
  ]);
});
