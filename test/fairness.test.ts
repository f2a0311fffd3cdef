// One piece of a session's work does not hold up the rest. Each test holds the slow part until the rest is done.
import { expect, test } from "vitest";
import { LIMITS } from "../capabilities/limits.ts";
import { eventually, newSession, withCapabilities } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { makeFiber, soon } from "./support/fibers.ts";
import { startMock } from "./support/mock.ts";
import { deploySlow } from "./support/slots.ts";

test("a direct call does not wait for scripts that wait", async () => {
  const { api, effects } = await withEffects();
  const { held, tools } = await deploySlow(api, 1);
  const scripts = Promise.all([1, 2, 3, 4].map(() => api.execute(`return tools.${tools[0]}()`)));
  await eventually(() => held.requests.length).toBe(4);
  const call = api.call("fx_free", { value: 1 });
  await eventually(effects).toHaveLength(1);
  held.release();
  await Promise.all([scripts, call]);
});

test("a script that calls many extensions at once leaves room for another", async () => {
  const { api } = await withEffects();
  const { held, tools } = await deploySlow(api, 8);
  const greedy = api.execute(`return Promise.all([${tools.map((tool) => `tools.${tool}()`)}])`);
  await eventually(() => held.requests.length).toBeGreaterThan(5);
  const modest = await Promise.race([api.execute("return tools.fx_free({ value: 1 })"), greedy]);
  expect(modest).toMatchObject({ status: "completed", result: 1 });
  held.release();
  expect((await greedy).result).toEqual(Array(8).fill(200));
});

test("a tool's calls wait for slots, as a script's do", async () => {
  const api = newSession();
  const { held, tools } = await deploySlow(api, LIMITS.sandboxSlots + 1);
  const all = `export const all = (ctx: Context) => Promise.all([${tools.map((tool) => `ctx.tools.${tool}()`)}]);`;
  await api.deploy("fan", withCapabilities({ tools: ["slow*"] }, all));
  const call = api.call("fan_all");
  await eventually(() => held.requests.length).toBeGreaterThan(5);
  held.release();
  expect((await call).body.result).toEqual(tools.map(() => 200));
});

test("a webhook's receiver that hangs delays no fiber, and no other message", async () => {
  const { api, effects } = await withEffects();
  const state = { isOpen: true };
  const hook = await startMock((_, response) => new Promise(() => response.on("close", () => (state.isOpen = false))));
  await api.put("/webhook", { url: hook.url });
  await api.call("fx_gated", { value: 1 });
  await eventually(() => hook.requests.length).toBe(1);
  await makeFiber(api, { tool: "fx_free", input: { value: 2 }, runAt: soon() });
  await eventually(effects).toEqual(["free 2"]);
  await api.call("fx_gated", { value: 3 });
  await eventually(() => hook.requests.length).toBe(2);
  expect(state.isOpen).toBe(true);
  expect(hook.requests[1].headers["webhook-id"]).not.toBe(hook.requests[0].headers["webhook-id"]);
});
