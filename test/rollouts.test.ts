import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test } from "vitest";
import { accountEvents, newTemplate, publish, unique } from "./support/account.ts";
import { Api, eventually, withCapabilities } from "./support/api.ts";
import { faultyServer } from "./support/faulty.ts";
import { startServer } from "./support/server.ts";

const server = await startServer();
afterAll(() => server.dispose());
const admin = new Api(server.url);
const { root } = admin;

const version = (n, more = "") =>
  withCapabilities(
    { kv: true },
    `export const version = () => ${n};
  export const count = (ctx: Context) => ctx.kv.update<number>("n", (n = 0) => n + 1); ${more}`,
  );

/** Version 2 has a tool whose name a session can have taken. */
async function fleet(size) {
  const name = unique("app").replace("-", "");
  const pins = [
    await publish(admin, name, version(1)),
    await publish(admin, name, version(2, "export const new_tool = () => 0;")),
  ];
  const template = await newTemplate(admin, { extensions: [pins[0]] });
  const sessions = [];
  for (let n = 0; n < size; n++) sessions.push(await template.session(`${name}-${String(n).padStart(2, "0")}`));
  return {
    name,
    pins,
    template,
    sessions,
    versions: () => Promise.all(sessions.map((api) => api.result(`${name}_version`))),
    block: (api) => api.deploy(`${name}-new`, "export const tool = () => 0;"),
    history: async () =>
      (await accountEvents(admin, "type=rollout.*"))
        .filter(({ data }) => data.template === template.name)
        .map(({ type }) => type),
  };
}

test("a new version reaches every session, across SIGKILL, and is taken back with their data kept", async () => {
  const { name, pins, template, sessions, versions, history } = await fleet(10);
  await sessions[0].result(`${name}_count`);
  expect((await template.change({ extensions: [pins[1]] })).template.rollout).toMatchObject({
    status: "running",
    sessions: 10,
  });
  await eventually(async () => (await template.read()).rollout.done).toBeGreaterThan(0);
  await server.killSessions();
  expect(await template.settled()).toMatchObject({ status: "done", done: 10, failed: 0, previous: [pins[0]] });
  expect(await versions()).toEqual(Array(10).fill(2));
  expect((await sessions[0].get("/usage")).body.use.calls, "the call before the kill is still counted").toBe(2);
  for (const api of sessions) expect((await api.get(`/extensions/${name}/versions`)).body.versions).toHaveLength(2);

  await root.post(`${template.path}/rollback`);
  expect(await template.settled()).toMatchObject({ status: "done", done: 10, isRollback: true });
  expect(await versions()).toEqual(Array(10).fill(1));
  expect(await sessions[0].result(`${name}_count`)).toBe(2);
  expect((await root.post(`${template.path}/rollback`)).status, "a second click").toBe(409);
  expect(await history()).toEqual(["rollout.started", "rollout.completed", "rollout.started", "rollout.completed"]);
});

test("a rollout stops at its first failure, and goes on when it is told to", async () => {
  const { name, pins, template, sessions, versions, block, history } = await fleet(3);
  await block(sessions[0]);
  await template.change({ extensions: [pins[1]] });
  const failures = [{ session: sessions[0].session, message: expect.stringContaining(`${name}_new_tool`) }];
  expect(await template.settled()).toMatchObject({ status: "failed", done: 0, failed: 1, failures });
  expect(await versions()).toEqual([1, 1, 1]);
  expect((await root.get("/sessions?health=not_ok")).body.sessions).toMatchObject([
    { name: sessions[0].session, health: "install_failed" },
  ]);

  sessions.push(await template.session());
  expect((await versions())[3], "a new session gets what last worked").toBe(1);
  await root.post(`${template.path}/resume`, { skipFailed: true });
  expect(await template.settled()).toMatchObject({ status: "done", done: 3, failed: 1 });
  expect(await versions()).toEqual([1, 2, 2, 2]);

  await sessions[0].delete(`/extensions/${name}-new`);
  await root.post(`${template.path}/resume`);
  expect(await template.settled()).toMatchObject({ status: "done", done: 4, failed: 0 });
  expect(await history()).toContain("rollout.failed");
});

test("a rollout that has stopped is taken back in the sessions that it had reached", async () => {
  const { pins, template, sessions, versions, block } = await fleet(2);
  await block(sessions[1]);
  await template.change({ extensions: [pins[1]] });
  expect([(await template.settled()).status, await versions()]).toEqual(["failed", [2, 1]]);
  await root.post(`${template.path}/rollback`);
  expect([await template.settled(), await versions()]).toMatchObject([{ status: "done", failed: 0 }, [1, 1]]);
});

test("sessions that come and go during a rollout end on its version", async () => {
  const { pins, template, sessions, versions } = await fleet(4);
  await template.change({ extensions: [pins[1]] });
  const gone = sessions.pop();
  const [made] = await Promise.all([template.session(), gone.delete("")]);
  sessions.push(made);
  expect(await template.settled()).toMatchObject({ status: "done", sessions: 4, done: 4 });
  expect(await versions()).toEqual([2, 2, 2, 2]);
  expect((await root.get(`/sessions/${gone.session}`)).status).toBe(404);
});

test("an install that a deletion stops does not stop the rollout", async () => {
  const { api, setFaults } = await faultyServer();
  const slow = `export const wait = () => new Promise<number>((r) => setTimeout(() => r(1), 1500));
    export const examples = [{ tool: "wait", input: {}, output: 1 }];`;
  const pin = await publish(api, "app", version(1, slow));
  const template = await newTemplate(api);
  const [leaving, staying] = [await template.session("a"), await template.session("b")];
  await template.change({ extensions: [pin] });
  await sleep(700);
  // Its deletion gets no further than stopping its work, since it cannot report its last events.
  await setFaults({ cutOffSession: leaving.session });
  await leaving.put("/files/last", "words");
  expect((await leaving.delete("")).status).toBe(503);
  await sleep(1500);
  await setFaults({ cutOffSession: null });
  expect((await leaving.delete("")).status).toBe(204);
  expect(await template.settled()).toMatchObject({ status: "done", sessions: 1, done: 1 });
  expect(await staying.result("app_version")).toBe(1);
});

test("a session that cannot be given its template is not made", async () => {
  const pins = [await publish(admin, "a", "export const b_c = () => 1;")];
  await new Api(admin.url, "workshop").delete("/extensions/a");
  pins.push(await publish(admin, "a-b", "export const c = () => 1;"));
  const { name: template } = await newTemplate(admin, { extensions: pins });
  expect((await root.post("/sessions", { name: "half", template })).error.message).toMatch(/was not made.*a_b_c/);
  expect((await root.get("/sessions/half")).status).toBe(404);
  expect((await root.post("/sessions", { name: "half" })).status).toBe(201);
});
