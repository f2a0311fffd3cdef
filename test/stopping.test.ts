import { once } from "node:events";
import fs from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Api, eventually, ownServer } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { makeFiber, soon } from "./support/fibers.ts";
import { calling, startModel } from "./support/model.ts";

/** A server whose tools' requests are held until they are released. */
async function withHeldWork(env) {
  const { server, api } = await ownServer(env);
  const { promise, resolve } = Promise.withResolvers();
  const fx = await withEffects(api, () => promise);
  const untilStopping = () => eventually(async () => (await api.root.get("/health")).status).toBe(503);
  return { server, api, fx, release: resolve, untilStopping };
}

test("SIGTERM refuses new work, ends waits, and lets an approved call, a fiber and a chat finish", async () => {
  const model = await startModel(undefined, ({ messages }) =>
    messages.some(({ role }) => role === "tool")
      ? "Done."
      : calling("whittle_call", { tool: "fx_free", input: { value: "chat" } }),
  );
  const { server, api, fx, release, untilStopping } = await withHeldWork({
    ...model.env,
    WHITTLE_DRAIN_SECONDS: "600",
  });
  const approving = fx.approve(await api.execute('return tools.fx_gated({ value: "approved" })'));
  const fiber = await makeFiber(api, { tool: "fx_free", input: { value: "fiber" }, runAt: soon() });
  const chatting = api.post("/chat", { message: "Go." });
  const { approvals } = await api.execute('return tools.fx_gated({ value: "never" })');
  const waiting = api.post("/model/tools/whittle_status", { id: approvals[0].id, waitSeconds: 120 });
  const events = (await fetch(`${api.base}/events`, { headers: { authorization: `Bearer ${api.key}` } })).text();
  await eventually(() => fx.effects().length).toBe(3);

  const ending = server.end();
  await untilStopping();
  const refused = await api.call("fx_free", { value: "late" });
  expect(refused.error).toMatchObject({ code: "unavailable", message: expect.stringContaining("stopping") });
  expect(refused.headers.get("retry-after")).toBe("1");
  expect((await waiting).status).toBe(200);
  await events;
  release();
  expect(await approving).toMatchObject({ status: "completed" });
  expect((await chatting).body).toMatchObject({ status: "completed" });
  await ending;
  expect(server.log()).toBe("");

  await server.crash();
  expect(await fiber.read()).toMatchObject({ status: "completed", runs: 1 });
  expect(fx.effects()).toHaveLength(3);
});

test("a fiber with no request waiting for it is drained too", async () => {
  const { server, api, fx, release, untilStopping } = await withHeldWork({ WHITTLE_DRAIN_SECONDS: "600" });
  const fiber = await makeFiber(api, { tool: "fx_slow", input: { value: 1, ms: 1500 }, runAt: soon() });
  await eventually(fiber.read).toMatchObject({ status: "running" });
  const ending = server.end();
  await untilStopping();
  release();
  await ending;
  await server.crash();
  expect(await fiber.read()).toMatchObject({ status: "completed", runs: 1 });
  expect(fx.effects()).toEqual(["slow 1"]);
});

test.each([
  ["its time is up", "1", () => undefined],
  ["it is told again", "600", (server) => setInterval(() => server.end(), 200).unref()],
])("work that is unfinished when %s is on record as unknown", async (_, seconds, hurry) => {
  const { server, api, fx } = await withHeldWork({ WHITTLE_DRAIN_SECONDS: seconds });
  api.call("fx_free", { value: 1 }).catch(() => undefined);
  await eventually(fx.effects).toHaveLength(1);
  const timer = hurry(server);
  await server.end();
  clearInterval(timer);
  expect(server.log()).toContain("work unfinished");
  expect(fs.globSync(`${server.data}/objects/*/*-wal`)).toEqual([]);
  await server.crash();
  expect(await api.events("tool.invoked")).toMatchObject([{ data: { outcome: "unknown" } }]);
});

test("after a clean stop each database is whole in its file, also one that was last open at a crash", async () => {
  const { server, api } = await ownServer();
  await api.put("/files/a", "before the crash");
  await server.crash();
  await new Api(server.url).put("/files/a", "after it");
  await server.end();
  expect(fs.globSync(`${server.data}/objects/*/*-{wal,shm}`)).toEqual([]);
  const counts = server.sessionFiles().map((file) => {
    using db = new DatabaseSync(file);
    return db.prepare("SELECT count(*) AS n FROM files").get().n;
  });
  expect(counts).toEqual([1, 1]);
});

test("a call goes on when its client leaves", async () => {
  const { api, fx, release } = await withHeldWork({});
  const leaving = new AbortController();
  const init = { method: "POST", headers: { authorization: `Bearer ${api.key}` }, signal: leaving.signal };
  const code = "await tools.fx_free({ value: 1 }); await tools.fx_slow({ value: 2, ms: 200 })";
  fetch(`${api.base}/executions`, { ...init, body: JSON.stringify({ code }) }).catch(() => undefined);
  await eventually(fx.effects).toHaveLength(1);
  leaving.abort();
  release();
  await eventually(() => api.events("execution.completed")).toHaveLength(1);
});

test("a slow download is drained, and an open socket starts no turn", async () => {
  const model = await startModel(undefined, "Hello.");
  const { server, api, untilStopping } = await withHeldWork({ ...model.env, WHITTLE_DRAIN_SECONDS: "600" });
  await api.put("/files/large", Buffer.alloc(19e6));
  const socket = new WebSocket(`${api.base.replace("http", "ws")}/chat?token=${api.key}`);
  const heard = [];
  socket.onmessage = ({ data }) => heard.push(data);
  await once(socket, "open");
  const download = await fetch(`${api.base}/files/large`, { headers: { authorization: `Bearer ${api.key}` } });

  const ending = server.end();
  await untilStopping();
  const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: "Hi." }] }];
  socket.send(
    JSON.stringify({
      type: "cf_agent_use_chat_request",
      id: "r",
      init: { method: "POST", body: JSON.stringify({ messages }) },
    }),
  );
  await eventually(() => heard.join()).toContain("The server is stopping");
  // Longer than a process that has drained is given to exit.
  await sleep(2500);
  expect((await download.arrayBuffer()).byteLength).toBe(19e6);
  await ending;
  expect(model.requests).toEqual([]);
});
