import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { expect, test } from "vitest";
import { eventually, fixture, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { terminal } from "./support/cli.ts";
import { withEffects } from "./support/executions.ts";
import { startHeldMock } from "./support/mock.ts";

test("a session is exported whole, and deleting it frees its storage, alarms and tokens", async () => {
  const { api, server } = await ownServer();
  const { effects } = await withEffects(api);
  const agent = await api.as("agent");
  const bytes = randomBytes(5_000_000);
  await api.deploy("todo", fixture("examples/todo"));
  await api.result("todo_add", { text: "milk" });
  await api.put("/files/a/big", bytes);
  await api.put("/secrets/KEY", { value: "hush-hush", hosts: ["example.com"] });
  await api.put("/context/soul", { content: "Be brief." });
  await api.post("/messages", { role: "user", content: "hi" });
  await api.call("fx_gated", { value: 1 });
  await api.post("/fibers", { idempotencyKey: "k", tool: "fx_free", input: { value: 1 }, cron: "* * * * * *" });

  const { text } = await api.get("/export");
  const records = Object.groupBy(
    text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
    ({ kind }) => kind,
  );
  expect(Object.keys(records).join()).toBe(
    "session,policy,secret,token,version,kv,file,block,message,fiber,execution,approval,event,checkpoint",
  );
  expect([
    records.file[1].file.base64 === bytes.toString("base64"),
    JSON.stringify(records.kv).includes("milk"),
    text.includes("hush-hush"),
  ]).toEqual([true, true, false]);

  const { whittle } = terminal(api.root);
  expect((await whittle("sessions", "rm", api.session)).exit).toBe(1);
  expect((await whittle("sessions", "rm", api.session, "--yes")).exit).toBe(0);
  const ran = effects().length;
  expect((await agent.get("/tools")).status).toBe(401);
  expect([
    (await api.root.get("/sessions")).body.sessions,
    (await api.root.get("/inbox")).body.approvals,
    (await api.get("/audit")).body.events,
  ]).toEqual([[], [], []]);
  expect((await api.delete("")).status).toBe(404);
  await eventually(() =>
    fs.globSync(`${server.data}/objects/session/*`).reduce((sum, file) => sum + fs.statSync(file).size, 0),
  ).toBeLessThan(2_500_000);
  await api.deploy("todo", fixture("examples/todo"));
  expect([await api.result("todo_add", { text: "new" }), effects().length, server.log()]).toMatchObject([
    { id: 1 },
    ran,
    "",
  ]);
});

test("a call that is in flight as its session is deleted is told so", async () => {
  const [api, held] = [newSession(), await startHeldMock()];
  await api.deploy(
    "x",
    withCapabilities({ net: [held.host] }, `export const get = async () => (await fetch("${held.url}")).ok;`),
  );
  const call = api.call("x_get");
  await eventually(() => held.requests).toHaveLength(1);
  expect((await api.delete("")).status).toBe(204);
  expect(await call).toMatchObject({ status: 409, error: { message: expect.stringContaining("was deleted") } });
});

test("a session that is deleted under a call and a wait leaves nothing behind in its process", async () => {
  const [{ api, server }, held] = [await ownServer(), await startHeldMock()];
  await api.deploy(
    "x",
    withCapabilities(
      { net: [held.host] },
      `export async function get() { void fetch("${held.url}"); await new Promise((r) => setTimeout(r, 20_000)); }`,
    ),
  );
  const call = api.call("x_get");
  const events = await fetch(`${api.base}/events`, { headers: { authorization: `Bearer ${api.key}` } });
  await eventually(() => held.requests).toHaveLength(1);
  expect((await api.delete("")).status).toBe(204);
  await Promise.allSettled([call, events.text()]);

  // Whatever still listened for the supervisor's notices, or for the stop, would be woken by these.
  process.kill(server.pool("runner")[0].pid, "SIGKILL");
  await eventually(server.log).toContain("restarting runner");
  await server.end();
  expect(server.log()).toMatch(/^whittle: restarting runner .*\n$/);
});
