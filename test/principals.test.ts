// Promise 3: no one gets code run under another's authority.
import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { eventually, newSession } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { makeFiber } from "./support/fibers.ts";
import { startHeldMock } from "./support/mock.ts";

describe("a fiber's snippets", () => {
  const save = (api, name, code) => api.put(`/snippets/${name}`, { code });
  const resultOf = async (fiber, by) => (await by.post(`/fibers/${fiber.id}/execute`)).body.fiber.result;

  test("are not those that another has put in their place", async () => {
    const api = newSession();
    const agent = await api.as("agent");
    await save(api, "inner", "() => 'admin'");
    await save(api, "outer", "() => codemode.run('inner')");
    const code =
      'const name = "new"; return [await codemode.run("outer"), await codemode.run(name).catch((error) => error.code)]';
    const fiber = await makeFiber(api, { code });
    for (const name of ["inner", "new"]) await save(agent, name, "() => 'agent'");
    expect(await resultOf(fiber, agent)).toEqual(["admin", "not_found"]);
  });

  test("follow the changes of its creator and of the admin", async () => {
    const api = newSession();
    const [creator, other] = [await api.as("agent"), await api.as("agent")];
    await save(creator, "s", "() => 1");
    const fiber = await makeFiber(creator, { code: 'return codemode.run("s")', cron: "0 0 1 1 *" });
    await save(creator, "s", "() => 2");
    expect(await resultOf(fiber, creator)).toBe(2);
    await save(api, "s", "() => 3");
    expect(await resultOf(fiber, creator)).toBe(3);
    await save(other, "s", "() => 4");
    expect(await resultOf(fiber, creator)).toBe(3);
  });
});

test("each event of a fiber's run says who set it off, after a pause too", async () => {
  const api = newSession();
  const agent = await api.as("agent", { subject: "planner" });
  await api.rules("ask state.write");
  const fiber = await makeFiber(api, { code: 'await state.writeFile({ path: "/a", content: "" })' });
  await agent.post(`/fibers/${fiber.id}/execute`);
  await api.post(`/approvals/${(await api.get("/approvals")).body.approvals[0].id}/approve`);
  const events = await api.events("fiber.started,fiber.completed,execution.*,capability.*,approval.requested");
  expect(events).toHaveLength(7);
  for (const event of events)
    expect(event).toMatchObject({
      actor: { subject: "admin" },
      data: { setOffBy: { role: "agent", subject: "planner" } },
    });
});

describe("a message's old files", () => {
  async function postFiles(by) {
    for (let n = 0; n < 3; n++) {
      const url = `data:image/png;base64,${randomBytes(4 * 2 ** 20).toString("base64")}`;
      const answer = await by.post("/messages", {
        role: "user",
        content: [{ type: "file", mediaType: "image/png", url }],
      });
      expect(answer.status).toBeLessThan(300);
    }
  }

  test.each(["deny", "ask"])("stay in it under a rule to %s writes, whoever posts next", async (action) => {
    const api = newSession();
    await api.rules(`${action} state.write`);
    await postFiles(await api.as("agent"));
    await postFiles(api);
    expect((await api.get("/files")).body.entries).toEqual([]);
  });

  test("are moved in the name of whoever posted", async () => {
    const api = newSession();
    await postFiles(await api.as("agent", { subject: "poster" }));
    expect((await api.events("file.written")).map(({ actor }) => actor.subject)).toEqual(["poster", "poster"]);
  });
});

test("a session that is deleted and made again shares no memory with the first", async () => {
  const api = newSession();
  const source = "export const next = () => ((globalThis as any).n = ((globalThis as any).n ?? 0) + 1);";
  for (let life = 0; life < 2; life++) {
    await api.deploy("count", source);
    expect(await api.result("count_next")).toBe(1);
    await api.delete("");
  }
});

test("a fiber's run is its creator's, and outlives the token that set it off", async () => {
  const [api, held] = [newSession(), await startHeldMock()];
  const { effects } = await withEffects(api, () => fetch(held.url).then(() => true));
  const agent = await api.as("agent");
  const code = "await tools.fx_free({ value: 1 }); await tools.fx_free({ value: 2 })";
  const fiber = await makeFiber(api, { code, retries: 1 });
  const running = agent.post(`/fibers/${fiber.id}/execute`);
  await eventually(effects).toHaveLength(1);
  await api.delete(`/tokens/${agent.tokenId}`);
  held.release();
  await running;
  expect((await api.get(`/fibers/${fiber.id}`)).body.fiber).toMatchObject({ status: "completed", runs: 1 });
  expect(effects()).toHaveLength(2);
});
