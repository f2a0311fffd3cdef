// What the record says of a decision is what the person decided.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { eventually, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { calling, withModel } from "./support/model.ts";

const THREE = "return Promise.allSettled([1, 2, 3].map((value) => tools.fx_gated({ value })))";

/** The far side holds its answer to the value 1 until `release` is called. */
async function withHeldFirst() {
  const { promise, resolve: release } = Promise.withResolvers<void>();
  const session = await withEffects(newSession(), async (request) => {
    if (JSON.parse(request.body).value === 1) await promise;
  });
  return { ...session, release };
}

test("each call of a rejected batch is on record as rejected, and the rest as ended by that", async () => {
  const { api } = await withEffects();
  const { id, approvals } = await api.execute(THREE);
  const ann = await api.as("approver", { subject: "ann" });
  const ids = approvals.slice(0, 2).map((each) => each.id);
  await ann.post("/approvals/decide", { ids, decision: "reject", note: "Too many" });
  const rejected = { status: "rejected", note: "Too many", decidedBy: { subject: "ann" } };
  expect((await api.get(`/approvals?status=ended&executionId=${id}`)).body.approvals).toMatchObject([
    rejected,
    rejected,
    {
      status: "withdrawn",
      decidedBy: { role: "system" },
      note: "Its execution is rejected: ann rejected tools.fx_gated: Too many",
    },
  ]);
  expect(await api.events("approval.rejected")).toMatchObject([
    { data: { note: "Too many" } },
    { data: { note: "Too many" } },
  ]);
});

test("an approved call starts while its slow sibling runs, so a later rejection does not lose it", async () => {
  const { api, effects, release, reread } = await withHeldFirst();
  const execution = await api.execute(THREE);
  const [slow, sibling, third] = execution.approvals.map(({ id }) => `/approvals/${id}`);
  const first = api.post(`${slow}/approve`);
  await eventually(effects).toEqual(["gated 1"]);
  const second = api.post(`${sibling}/approve`, { args: { value: "edited" } });
  await eventually(async () => (await reread(execution)).calls[1].status).toBe("done");
  await api.post(`${third}/reject`);
  release();
  await Promise.all([first, second]);
  expect(effects()).toEqual(["gated 1", 'gated "edited"']);
});

test("code hears of a rejected call while a slow one runs, and replays the same after its next pause", async () => {
  const { api, effects, release, approve } = await withHeldFirst();
  const execution = await api.execute(`
    const order: string[] = [];
    await Promise.all([
      tools.fx_gated({ value: 1 }).then(() => order.push("slow")),
      tools.fx_gated({ value: 2 }).catch(() => (order.push("rejected"), tools.fx_free({ value: "instead" }))),
    ]);
    return tools.fx_gated({ value: order });`);
  const first = approve(execution);
  await eventually(effects).toEqual(["gated 1"]);
  const second = api.post(`/approvals/${execution.approvals[1].id}/reject`, { continue: true });
  await eventually(effects).toEqual(["gated 1", 'free "instead"']);
  release();
  await second;
  expect((await approve(await first)).result).toEqual(["rejected", "slow"]);
  expect(effects()).toHaveLength(3);
});

test.each([
  ["beside it", "return Promise.all([tools.fx_gated({ value: 1 }), tools.both_send({ values: [2] })])"],
  ["in the same call", "return tools.both_send({ values: [1, 2] })"],
])("a durable call's approved request starts while a slow one runs %s", async (_, code) => {
  const { api, mock, effects, release, approve } = await withHeldFirst();
  const send = `(value: number) => fetch("${mock.url}/gated", { method: "PUT", body: JSON.stringify({ value }) })`;
  const body = `export const send = async (values: number[]) => (await Promise.all(values.map(${send}))).length;`;
  await api.deploy("both", withCapabilities({ net: [mock.host] }, body));
  await api.put("/policy", { requests: [{ host: mock.host, methods: ["PUT"], action: "ask" }] });
  const execution = await api.execute(code);
  const first = approve(execution);
  await eventually(effects).toEqual(["gated 1"]);
  const second = approve(execution, {}, 1);
  await eventually(effects).toEqual(["gated 1", "gated 2"]);
  release();
  expect(await Promise.all([first, second])).toMatchObject([{ status: "completed" }, { status: "completed" }]);
  expect(effects()).toHaveLength(2);
});

test("a call approved while others run gets a full time limit, and outlasts its asker's token", async () => {
  const { api } = await ownServer({ WHITTLE_WALL_MS: "1500" });
  const { effects } = await withEffects(api, () => sleep(700));
  const agent = await api.as("agent", { ttlSeconds: 2 });
  const { approvals } = await agent.execute(`
    const first = tools.fx_gated({ value: 0 }).catch(() => new Promise((resolve) => setTimeout(resolve, 700)));
    await Promise.all([first, ...[1, 2, 3, 4].map((value) => tools.fx_gated({ value }))]);`);
  await eventually(async () => (await agent.get("/me")).status).toBe(401);
  const answers = [];
  for (const [n, { id }] of approvals.entries()) {
    answers.push(
      n === 0 ? api.post(`/approvals/${id}/reject`, { continue: true }) : api.post(`/approvals/${id}/approve`),
    );
    await sleep(400);
  }
  expect((await Promise.all(answers)).at(-1).body.execution).toMatchObject({ status: "completed" });
  expect(effects()).toHaveLength(4);
});

test("a deploy says which tools it lets run unasked, and one that another overtakes says so", async () => {
  const api = newSession();
  const tagged = "/** @approval */ export const pay = () => 1;\n";
  await api.deploy("x", `${tagged}export const read = () => 2;`);
  const agent = await api.as("agent", { subject: "bot" });
  const ask = async (source) => (await agent.post("/extensions", { name: "x", source })).body.approval;
  const untagged = await ask("export const pay = () => 1;\nexport const read = () => 2;");
  const renamed = await ask("export const send = () => 1;\nexport const read = () => 2;");
  const added = await ask(`${tagged}export const list = () => 2;`);
  expect(untagged.capabilityDiff.added).toEqual(["run x_pay without a person's approval"]);
  expect(renamed.capabilityDiff.added).toEqual(["run x_send without a person's approval"]);
  expect(added).toMatchObject({ capabilityDiff: { added: [] }, toolDiff: { added: ["x_list"], removed: ["x_read"] } });

  await api.post(`/approvals/${added.id}/approve`);
  expect((await api.get("/approvals?status=ended&kind=deploy&extension=x&order=newest")).body.approvals).toMatchObject([
    { id: added.id, status: "approved" },
    {
      id: renamed.id,
      decidedBy: { role: "system" },
      note: "The live version of x changed: bot's version 2 went live.",
    },
    { id: untagged.id, status: "withdrawn" },
  ]);
  expect((await api.get("/approvals?status=all&kind=call")).body.approvals).toEqual([]);
});

test("the model is told of an approver's edit, and its message keeps the way to the execution", async () => {
  const { api, model, chat } = await withModel();
  await withEffects(api);
  model.say(calling("fx_mail", { to: "everyone" }), "It waits.", "Sent.");
  const [{ id, executionId }] = (await chat("Mail them")).approvals;
  await (await api.as("approver", { subject: "ann" })).post(`/approvals/${id}/approve`, { args: { to: "team" } });
  const messages = async () => (await api.get("/messages")).body.messages;
  await eventually(messages).toMatchObject([
    {},
    { links: [{ id: executionId }] },
    { note: true },
    { content: "Sent." },
  ]);
  expect(model.last()).toMatch(/ann changed the arguments, and approved tools.fx_mail.*team/);
});
