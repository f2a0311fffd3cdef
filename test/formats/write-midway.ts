// Writes this storage format's second fixture: a data folder as SIGKILL left it, with work under way.
import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { Api, eventually, ownServer } from "../support/api.ts";
import { terminal } from "../support/cli.ts";
import { effectSource } from "../support/executions.ts";
import { makeFiber } from "../support/fibers.ts";
import { startMock } from "../support/mock.ts";
import { calling, startModel } from "../support/model.ts";

/** A session of its own, whose durable calls wait for a quorum, for a time, and under a preview that one person has approved. */
async function pauseRequests(url, mock) {
  const api = new Api(url, "durable");
  const source = `import type { Context } from "whittle";
    export const capabilities = { net: ["${mock.host}"], kv: true };
    async function post(value: string, body: BodyInit = JSON.stringify({ value, at: new Date(), key: crypto.randomUUID() })) {
      await fetch("${mock.url}/durable/" + value, { method: "POST", body });
    }
    export async function upload(ctx: Context) {
      await Promise.all([ctx.kv.update<number>("n", (n = 0) => n + 1), new Promise((resolve) => setTimeout(resolve, 10))]);
      const form = new FormData();
      form.append("note", await (await fetch("${mock.url}/durable/note")).text());
      await post("form", form);
      await post("previewed", crypto.randomUUID());
      return ctx.kv.get("n");
    }
    export const small = () => post("small");
    /** @durable */ export const nap = (ctx: Context) => ctx.sleep(4000).then(() => "awake");`;
  await api.deploy("up", source);
  const rules = [
    { host: mock.host, path: "/durable/small", action: "ask" },
    { host: mock.host, when: "request.method == 'POST'", action: "ask", approvers: 2 },
  ];
  await api.put("/policy", { requests: rules });
  await api.post(`/approvals/${(await api.call("up_small")).body.approval.id}/approve`, {
    remember: { when: "request.json.value == 'small'" },
  });
  const { id, approvals } = await (await api.as("agent")).execute("return tools.up_upload()");
  const { preview } = (await api.post(`/executions/${id}/preview`)).body;
  await (
    await api.as("approver", { subject: "ann" })
  ).post(`/approvals/${approvals[0].id}/approve`, { preview: preview.id });
  return { approval: approvals[0].id, preview, sleeping: (await api.call("up_nap")).body.executionId };
}

test("a session that was killed in the middle of its work", async () => {
  const model = await startModel();
  const mock = await startMock(({ body }) => body.includes("in doubt") && new Promise(() => {}), 18932);
  const { server } = await ownServer(model.env);
  const api = new Api(server.url, "midway");
  await api.deploy("fx", effectSource(mock));
  const agent = await api.as("agent", { subject: "planner" });
  const revoked = await api.as("agent");
  await api.delete(`/tokens/${revoked.tokenId}`);

  await api.put("/files/large", "é".repeat(600_000));
  const ended = await agent.execute('await state.appendFile({ path: "/large", content: "!" })');
  const paused = await agent.execute(`const order = [];
    await Promise.all([60, 0, 30].map(async (ms) => order.push(await tools.fx_slow({ value: ms, ms }))));
    await new Promise((resolve) => setTimeout(resolve, 20));
    const value = [order, Date.now(), Math.random()];
    return Promise.all([tools.fx_gated({ value }), tools.fx_gated({ value: "second" })]);`);
  const direct = (await agent.post("/tools/fx_gated", { value: "direct" }, { "idempotency-key": "k" })).body;
  const source = 'export const capabilities = { net: ["example.com"] }; export const f = () => "proposed";';
  const deploy = (await agent.post("/extensions", { name: "proposed", source })).body;
  model.say(calling("fx_gated", { value: "chat" }), "I wait.");
  const turn = (await agent.post("/chat", { message: "Go" })).body;

  const durable = await pauseRequests(server.url, mock);

  await api.put("/snippets/report", { code: '() => "as the admin saved it"' });
  const cron = await makeFiber(api, { code: 'return codemode.run("report")', cron: "0 0 1 1 *" });
  const now = { runAt: "2020-01-01", retries: 2 };
  const sleeping = await makeFiber(agent, {
    ...now,
    code: 'await tools.fx_free({ value: "before" }); return tools.fx_slow({ value: "after", ms: 2000 })',
  });
  const inDoubt = await makeFiber(agent, { ...now, tool: "fx_free", input: { value: "in doubt" } });
  await eventually(() => mock.requests.length).toBe(7);
  await eventually(
    async () => (await api.get(`/executions/${(await sleeping.read()).executionId}`)).body.execution.calls.length,
  ).toBe(2);
  await server.end("SIGKILL");

  const stem = path.resolve(`test/formats/midway/${fs.readFileSync(`${server.data}/format`, "utf8").trim()}`);
  const facts = {
    at: Date.now(),
    tokens: { agent: agent.key, revoked: revoked.key },
    executions: { ended: ended.id, paused: paused.id, direct: direct.executionId },
    approvals: { deploy: deploy.approval.id, chat: turn.approvals[0].id },
    durable,
    fibers: { cron: cron.id, sleeping: sleeping.id, inDoubt: inDoubt.id },
  };
  fs.writeFileSync(`${stem}.json`, JSON.stringify(facts), { flag: "wx" });
  expect((await terminal().whittle("backup", `${stem}.tar.gz`, "--data", server.data)).exit).toBe(0);
});
