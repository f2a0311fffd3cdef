// A job outlives its token once a person adopts it, and the webhook tells of what comes of it.
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { eventually, newSession } from "./support/api.ts";
import { makeFiber } from "./support/fibers.ts";
import { startMock } from "./support/mock.ts";

const SOURCE = `export const fine = (size = 1) => "x".repeat(size);
  export function broken(): never { throw new Error("the API is down"); }
  /** @approval */ export const gated = (word: string) => word.length;`;

async function withWebhook(events) {
  const api = newSession();
  const receiver = await startMock();
  await api.deploy("job", SOURCE);
  const { secret } = (await api.put("/webhook", { url: receiver.url, events })).body;
  const heard = () =>
    receiver.requests
      .map(({ body, headers }) => new Webhook(secret).verify(body, headers) as any)
      .sort((a, b) => a.data.event.seq - b.data.event.seq);
  return { api, receiver, heard };
}

test("a job that will outlive its token is warned of, is heard when it stops, and goes on once it is adopted", async () => {
  const { api, heard } = await withWebhook(["fiber.failed"]);
  const agent = await api.as("agent", { subject: "bot", ttlSeconds: 2 });
  const make = async (by, fields) =>
    (await by.post("/fibers", { idempotencyKey: crypto.randomUUID(), tool: "job_fine", ...fields })).body;
  const warning = { code: "outlives_token", message: expect.stringMatching(/expires at 2.*adopt/) };
  const [lapsing, kept] = [await make(agent, { cron: "* * * * * *" }), await make(agent, { runAt: "2999-01-01" })];
  expect(lapsing).toMatchObject({ warnings: [warning], fiber: { tokenExpiresAt: expect.any(String), canAdopt: true } });
  expect(kept.warnings).toEqual([warning]);
  const told = await agent.post("/model/tools/whittle_schedule", { key: "k", tool: "job_fine", cron: "0 3 * * *" });
  expect(told.text).toMatch(/the job will not run after that/);
  expect((await make(agent, { runAt: "2020-01-01" })).warnings).toBeUndefined();
  expect((await make(api, { cron: "0 3 * * *" })).warnings).toBeUndefined();

  const approver = await api.as("approver", { subject: "on-call" });
  const adopt = async ({ fiber }) => (await approver.post(`/fibers/${fiber.id}/adopt`)).body.fiber;
  const [once, twice] = await Promise.all([adopt(kept), adopt(kept)]);
  expect(once).toMatchObject({ createdBy: { subject: "bot" }, adoptedBy: { subject: "on-call" } });
  expect(twice).toEqual(once);
  expect(once.tokenExpiresAt).toBeUndefined();

  const stopped = { id: lapsing.fiber.id, status: "cancelled", canAdopt: true };
  await eventually(heard).toMatchObject([
    { type: "fiber.failed", data: { fiber: stopped, event: { data: { code: "token_expired" } } } },
  ]);
  const { runs } = await adopt(lapsing);
  await api.delete(`/tokens/${agent.tokenId}`);
  await eventually(async () => (await api.get(`/fibers/${stopped.id}`)).body.fiber.runs).toBeGreaterThan(runs);
  await api.post(`/fibers/${stopped.id}/cancel`);
  const { fiber } = (await api.post(`/fibers/${kept.fiber.id}/execute`)).body;
  expect((await api.get(`/executions/${fiber.executionId}`)).body.execution).toMatchObject({
    status: "completed",
    startedBy: { role: "agent", subject: "bot/adopted" },
    setOffBy: { role: "admin" },
  });
  expect(await api.events("fiber.adopted")).toHaveLength(2);
});

test("a paused run is adopted with its job, and what a revocation ended stays ended", async () => {
  const api = newSession();
  await api.deploy("job", SOURCE);
  const agent = await api.as("agent");
  const job = { tool: "job_gated", input: { word: "four" } };
  const [adopted, left, record] = [
    await makeFiber(agent, job),
    await makeFiber(agent, job),
    await makeFiber(agent, {}),
  ];
  await adopted.execute();
  await api.post(`/fibers/${adopted.id}/adopt`);
  await api.delete(`/tokens/${agent.tokenId}`);
  const [approval] = (await api.get("/approvals")).body.approvals;
  expect((await api.post(`/approvals/${approval.id}/approve`)).body.execution).toMatchObject({ result: 4 });
  expect((await api.post(`/fibers/${left.id}/adopt`)).error.message).toMatch(/has ended: it is cancelled/);
  expect((await api.post(`/fibers/${record.id}/adopt`)).error.message).toMatch(/is a record/);
});

test("adopting a job frees it of no rule about its creator, and lets no one approve their own request", async () => {
  const api = newSession();
  await api.deploy("job", SOURCE);
  const calls = [
    { match: "tools.job_fine", when: "caller.subject == 'ann'", action: "deny" },
    { match: "tools.job_gated", action: "ask", approvers: 1 },
  ];
  await api.put("/policy", { calls });
  const [agent, approver] = [await api.as("agent", { subject: "ann" }), await api.as("approver", { subject: "ann" })];
  const jobs = [
    await makeFiber(agent, { tool: "job_fine" }),
    await makeFiber(agent, { tool: "job_gated", input: { word: "a" } }),
  ];
  for (const { id } of jobs) await approver.post(`/fibers/${id}/adopt`);
  expect((await jobs[0].execute()).fiber.error.code).toBe("denied");
  await jobs[1].execute();
  const [approval] = (await api.get("/approvals")).body.approvals;
  expect((await approver.post(`/approvals/${approval.id}/approve`)).status).toBe(403);
});

test("the webhook reports decisions, results and failures, and no arguments", async () => {
  const { api, receiver, heard } = await withWebhook(["approval.*", "fiber.failed", "execution.completed"]);
  const { approval } = (await api.call("job_gated", { word: "private words" })).body;
  await api.post(`/approvals/${approval.id}/approve`, { args: { word: "private edit" }, note: "fine" });
  await (await makeFiber(api, { tool: "job_broken" })).execute();
  await (await makeFiber(api, { tool: "job_fine", input: { size: 40_000 } })).execute();
  await eventually(heard).toMatchObject([
    { type: "approval.requested", data: { session: api.session, approval: { id: approval.id, status: "pending" } } },
    { type: "approval.approved", data: { approval: { note: "fine", decidedBy: { subject: "admin" } } } },
    { type: "execution.completed", data: { execution: { id: approval.executionId, result: 12 } } },
    { type: "fiber.failed", data: { fiber: { tool: "job_broken", error: { message: "the API is down" } } } },
    { type: "execution.completed", data: { execution: { truncated: true } } },
  ]);
  expect(receiver.requests.map(({ body }) => body).join()).not.toContain("private");
  expect((await api.get("/webhook")).body.events).toHaveLength(3);
  const refusal = async (event) => (await api.put("/webhook", { url: receiver.url, events: [event] })).error.message;
  expect(await refusal("fibre.failed")).toMatch(/Did you mean "fiber.failed"/);
  expect(await refusal("webhook.failed")).toMatch(/matches no event/);
});

test("with *, it is told of every event of a session's work", async () => {
  const { api, heard } = await withWebhook(["*"]);
  const before = (await api.events()).length;
  const agent = await api.as("agent");
  await agent.post("/extensions", { name: "job", source: `${SOURCE}\n` });
  await agent.post("/executions", { code: "not code" });
  await agent.post("/executions", { code: "return tools.job_gated({ word: 'a' })", dryRun: true });
  const { id } = await agent.execute("await state.writeFile({ path: '/a', content: '' })");
  await api.post(`/executions/${id}/rollback`);
  await (await makeFiber(agent, { tool: "job_gated", input: { word: "a" } })).execute();
  await api.delete(`/tokens/${agent.tokenId}`);
  const logged = (await api.events()).slice(before).map(({ seq, type }) => ({ type, data: { event: { seq } } }));
  await eventually(heard).toMatchObject(logged);
});
