import { expect, test } from "vitest";
import { eventually, newSession, withCapabilities } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { calling, withModel } from "./support/model.ts";

const hooked = (capabilities, body) => `import type { Hooks } from "whittle";\n${withCapabilities(capabilities, body)}`;

test("hooks take part in a turn, add context, and read the transcript", async () => {
  const { api, model, chat } = await withModel();
  await api.deploy(
    "notes",
    hooked(
      { kv: true, hooks: ["beforeTurn", "afterToolCall", "afterStep"], context: true, transcript: true },
      `const log = (ctx: Context, line: string) => ctx.kv.update<string[]>("log", (old = []) => [...old, line]);
       export const beforeTurn: Hooks["beforeTurn"] = async ({ message }, ctx) => message + " is message " + (await ctx.transcript.recent()).length;
       export const afterToolCall: Hooks["afterToolCall"] = ({ tool, result }, ctx) => log(ctx, tool + " gave " + result);
       export const afterStep: Hooks["afterStep"] = ({ step, text, tools }, ctx) => log(ctx, [step, text, ...tools].join(" "));
       export const contextBlocks = async (ctx: Context) => ({ count: "Logged: " + ((await ctx.kv.get<string[]>("log")) ?? []).length });
       export const read = (ctx: Context) => ctx.kv.get("log");
       export const one = () => 1;`,
    ),
  );
  expect((await api.get("/tools")).body.tools.map(({ name }) => name)).toEqual(["notes_one", "notes_read"]);
  model.say(calling("whittle_call", { tool: "notes_one" }), "Done.");
  await chat("first");
  expect(await api.result("notes_read")).toEqual(["0  whittle_call", "notes_one gave 1", "1 Done."]);
  await chat("second");
  const [before, after] = model.sent().slice(-2);
  expect(after.messages.slice(0, before.messages.length)).toEqual(before.messages);
  expect(model.last()).toMatch(/Logged: 0.*first is message 1.*Logged: 3.*second is message 3/);
});

test("a hook blocks a call by any route of the model's, and allows nothing that is gated", async () => {
  const { api, model, chat } = await withModel();
  const { effects } = await withEffects(api);
  await api.deploy(
    "guard",
    hooked(
      { hooks: ["beforeToolCall"] },
      `export const beforeToolCall: Hooks["beforeToolCall"] = ({ input }) => input.value === "bad" ? { block: "not that" } : {};`,
    ),
  );
  const bad = { value: "bad" };
  model.say({
    calls: [
      ["fx_free", bad],
      ["whittle_call", { tool: "fx_free", input: bad }],
      ["whittle_execute", { code: 'await tools.fx_free({ value: "b" + "ad" })' }],
      ["fx_free", { value: 1 }],
      ["fx_gated", { value: 2 }],
    ],
  });
  expect((await chat("go")).status).toBe("paused");
  expect([effects(), model.last().match(/guard blocked fx_free: not that/g).length]).toEqual([["free 1"], 3]);
});

test("a slow or failing hook is reported and the turn goes on, but a failing check blocks its call", async () => {
  const { api, model, chat } = await withModel(undefined, { WHITTLE_WALL_MS: "300" });
  const { effects } = await withEffects(api);
  await api.deploy(
    "flaky",
    hooked(
      { hooks: ["beforeTurn", "beforeToolCall"] },
      `export const beforeTurn = () => new Promise<string>(() => {});
       export function beforeToolCall() { throw new Error("oops"); }`,
    ),
  );
  model.say(calling("fx_free", { value: 1 }));
  expect([(await chat("go")).status, effects()]).toEqual(["completed", []]);
  expect(model.last()).toContain("its check failed: oops");
  expect((await api.events("hook.failed")).map(({ data }) => data.hook)).toEqual(["beforeTurn", "beforeToolCall"]);
});

test("each capability is typed, needs a person, and is checked by the host", async () => {
  const api = newSession();
  const agent = await api.as("agent");
  const send = (capabilities, body) => agent.post("/extensions", { name: "x", source: hooked(capabilities, body) });
  expect(
    (await send({ hooks: ["beforeTurn"] }, "export const beforeTurn = (n: number) => n;")).error.message,
  ).toContain("does not have the type of that hook");
  expect((await send({ context: true }, "export const f = () => 1;")).error.message).toContain(
    "declares contextBlocks, and no such function",
  );
  const { approval } = (
    await send(
      { hooks: ["afterStep"], context: true, transcript: true },
      "export function afterStep() {} export const contextBlocks = () => ({});",
    )
  ).body;
  expect(approval.capabilityDiff.added).toEqual([
    "see what the model writes",
    "put text in the model's prompt",
    "read the conversation",
  ]);
  await send({}, "export const peek = (ctx: Context) => (ctx as any).transcript.recent();");
  expect((await api.call("x_peek")).error.details.cause).toBe("denied");
});

test("a hook must be declared, and one that was approved changes only with a person", async () => {
  const api = newSession();
  const agent = await api.as("agent");
  const body = (reason) => `export const beforeToolCall: Hooks["beforeToolCall"] = () => ({ block: "${reason}" });`;
  const send = (capabilities, reason) =>
    agent.post("/extensions", { name: "guard", source: hooked(capabilities, body(reason)) });
  expect((await send({}, "no")).error.message).toContain("does not declare it");
  await api.post(`/approvals/${(await send({ hooks: ["beforeToolCall"] }, "no")).body.approval.id}/approve`);
  expect([
    (await send({ hooks: ["beforeToolCall"] }, "")).status,
    (await agent.delete("/extensions/guard")).status,
  ]).toEqual([202, 202]);
});

test("a job that the model schedules meets the hooks when it runs", async () => {
  const { api, model, chat } = await withModel();
  const { effects } = await withEffects(api);
  await api.deploy(
    "guard",
    hooked(
      { hooks: ["beforeToolCall"] },
      'export const beforeToolCall: Hooks["beforeToolCall"] = ({ tool }) => tool === "fx_free" ? { block: "no" } : {};',
    ),
  );
  model.say(calling("whittle_schedule", { key: "k", tool: "fx_free", input: { value: 1 }, runAt: "2020-01-01" }));
  await chat("Go");
  await eventually(async () => (await api.get("/fibers")).body.fibers[0].error?.code).toBe("denied");
  expect(effects()).toEqual([]);
});
