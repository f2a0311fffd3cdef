// Previews change nothing, and an approved one lets through only what it showed.
import { describe, expect, test } from "vitest";
import { newSession, ownServer } from "./support/api.ts";
import { verifiedEvents } from "./support/audit.ts";
import { withEffects } from "./support/executions.ts";
import { payRules, paySource, withPayments } from "./support/payments.ts";

const dryRun = async (api, code) => {
  const answer = await api.post("/executions", { code, dryRun: true });
  expect(answer.status, answer.text).toBe(200);
  return answer.body.preview;
};
const previewOf = async (api, id) => {
  const answer = await api.post(`/executions/${id}/preview`);
  expect(answer.status, answer.text).toBe(200);
  return answer.body.preview;
};

const MAILS = `export async function mails(ctx: Context) {
  for (const to of await read("/people", ctx)) {
    await api(ctx, "POST", "/mail", { to, key: crypto.randomUUID() });
    await ctx.state.appendFile({ path: "/sent", content: to + "\\n" });
  }
}`;

describe("a dry run", () => {
  test("reads for real, lists the rest, and changes nothing", async () => {
    const more = `export const count = (ctx: Context) => ctx.kv.update<number>("n", (n = 0) => n + 1);`;
    const { api, mock } = await withPayments({ more, handle: () => ({ due: 500 }) });
    await api.result("pay_count");
    for (const name of ["changed", "deleted"]) await api.put(`/files/${name}`, "before\n");
    const executions = (await api.get("/executions")).body;
    const preview = await dryRun(
      api,
      `const { due } = await tools.pay_read({ path: "/order" }) as { due: number };
      await state.writeFile({ path: "/changed", content: "after\\n" });
      await state.rm({ path: "/deleted" });
      await shell.run({ command: "cat /changed > /created" });
      await tools.pay_refund({ amount: due });
      await tools.pay_refund({ amount: 5 });
      await codemode.sleep(86_400_000);
      return [await tools.pay_count(), await tools.pay_count(), await state.glob({ pattern: "/*" })];`,
    );
    expect(preview).toMatchObject({
      status: "completed",
      result: [2, 3, ["/changed", "/created"]],
      effects: [
        { call: "fetch", args: { method: "POST", body: '{"amount":500}' }, needsApproval: true, assumed: false },
        { call: "fetch", args: { body: '{"amount":5}' }, needsApproval: false, assumed: true },
      ],
      files: [
        { path: "/changed", change: "changed", diff: expect.stringContaining("-before\n+after") },
        { path: "/created", change: "created", diff: expect.stringContaining("+after") },
        { path: "/deleted", change: "deleted" },
      ],
    });
    expect(mock.requests.map(({ method }) => method)).toEqual(["GET"]);
    expect((await api.get("/executions")).body).toEqual(executions);
    expect((await api.get("/approvals?status=all")).body.approvals).toEqual([]);
    expect([(await api.get("/files/changed")).text, (await api.get("/files/created")).status]).toEqual([
      "before\n",
      404,
    ]);
    expect(await api.result("pay_count")).toBe(2);
    const logged = (await verifiedEvents(api))
      .filter(({ data }) => data.previewId === preview.id)
      .map(({ type }) => type);
    expect([logged[0], logged.at(-1)]).toEqual(["preview.started", "preview.ended"]);
    expect(logged).toContain("capability.used");
  });

  test("stands in for a gated tool from its output schema, and for the POST of one that is not durable", async () => {
    const { api, effects } = await withEffects();
    await api.deploy("order", "/** @approval */ export const make = () => ({ id: 'real', items: [1], paid: true });");
    const preview = await dryRun(api, "return [await tools.order_make(), await tools.fx_free({ value: 1 })]");
    expect(preview.result).toEqual([{ id: "", items: [], paid: false }, 1]);
    expect(preview.effects).toMatchObject([
      { call: "tools.order_make", needsApproval: true },
      { call: "fetch", needsApproval: false, assumed: true },
    ]);
    expect(effects()).toEqual([]);
  });

  test("leaves a warm tool's module state alone", async () => {
    const api = newSession();
    await api.deploy("n", "let n = 0; export const next = () => ++n;");
    await api.result("n_next");
    await dryRun(api, "await tools.n_next(); await tools.n_next()");
    expect(await api.result("n_next")).toBe(2);
  });

  test("is no way round a rule", async () => {
    const { api, mock } = await withPayments();
    await api.put("/files/private", "salaries");
    await api.put("/policy", {
      calls: [{ match: "state.read", action: "ask" }],
      requests: [
        { host: mock.host, path: "/denied", action: "deny" },
        { host: mock.host, path: "/asked", action: "ask" },
      ],
    });
    const preview = await dryRun(
      await api.as("agent"),
      `await state.appendFile({ path: "/private", content: "!" });
      await tools.pay_send({ path: "/x?_method=DELETE", init: {} });
      await tools.pay_read({ path: "/asked" });
      console.log(await state.readFile({ path: "/private" }));
      await tools.pay_read({ path: "/denied" });`,
    );
    expect(preview).toMatchObject({ status: "failed", error: { message: expect.stringContaining("denies") } });
    expect(JSON.stringify(preview)).not.toContain("salaries");
    expect(mock.requests).toEqual([]);
  });

  test("that would never end is cut short", async () => {
    const { api } = await withEffects();
    const preview = await dryRun(api, "for (;;) await tools.fx_gated({ value: 1 }).catch(() => 0)");
    expect(preview).toMatchObject({ status: "cut_short", error: { message: expect.stringContaining("1000 effects") } });
    expect(preview.effects).toHaveLength(1000);
  });

  test("cannot be approved", async () => {
    const { api } = await withEffects();
    const code = "await tools.fx_gated({ value: 1 })";
    const [{ id }, { approvals }] = [await dryRun(api, code), await api.execute(code)];
    expect((await api.post(`/approvals/${approvals[0].id}/approve`, { preview: id })).status).toBe(404);
    expect((await api.get("/approvals")).body.approvals).toHaveLength(1);
  });
});

describe("an approved preview", () => {
  const people = Array.from({ length: 50 }, (_, n) => `p${n}@example.com`);

  test("sends 50 mails on one decision, as they were shown, also after SIGKILL", async () => {
    const { api, server } = await ownServer();
    const { mock, pause, approve } = await withPayments({ api, more: MAILS, handle: () => people });
    const { executionId, approval } = await pause("pay_mails");
    const preview = await previewOf(api, executionId);
    expect(preview.effects.map(({ needsApproval }) => needsApproval)).toEqual(Array(50).fill(true));
    expect(preview.files).toMatchObject([{ path: "/sent", diff: expect.stringContaining("+p49@example.com") }]);
    expect(mock.requests).toHaveLength(1);
    await server.killSessions();
    expect((await approve(approval, { preview: preview.id })).execution.status).toBe("completed");
    expect(mock.requests.slice(1).map(({ body }) => body)).toEqual(preview.effects.map(({ args }) => args.body));
    expect(await api.events("preview.used")).toHaveLength(49);
  });

  test("asks again about what differs, and lets each effect through once", async () => {
    const more = `export async function chain(ctx: Context) {
      const { id, times = 1 } = await api(ctx, "POST", "/make");
      await api(ctx, "POST", "/use", { id });
      for (let n = 0; n < times; n++) await api(ctx, "POST", "/same");
    }`;
    const { api, pause, approve, sent } = await withPayments({ more, handle: () => ({ id: 7, times: 2 }) });
    const { executionId, approval } = await pause("pay_chain");
    const [first, second] = [await previewOf(api, executionId), await previewOf(api, executionId)];
    const [differs] = (await approve(approval, { preview: first.id })).execution.approvals;
    expect(differs.args.body).toBe('{"id":7}');
    expect((await approve(differs, { preview: second.id })).execution.status).toBe("paused");
    expect(sent()).toEqual(["/make ", '/use {"id":7}', "/same "]);
  });

  test("covers the other calls that are pending, and no other execution", async () => {
    const { api, approve, effects } = await withEffects();
    const code =
      "await Promise.all([1, 1, 2].map((value) => tools.fx_gated({ value }))); await tools.fx_gated({ value: 3 })";
    const [paused, other] = [await api.execute(code), await api.execute(code)];
    const { id } = await previewOf(api, paused.id);
    expect((await api.post(`/approvals/${other.approvals[0].id}/approve`, { preview: id })).status).toBe(404);
    expect((await approve(paused, { preview: id }, 1)).status).toBe("completed");
    expect(effects().sort()).toEqual(["gated 1", "gated 1", "gated 2", "gated 3"]);
    expect((await api.post(`/executions/${paused.id}/preview`)).error.message).toContain("completed");
  });

  test("needs its quorum, and does not meet one that was raised since", async () => {
    const more = `export async function two(ctx: Context) { await refund(60, ctx); await refund(7000, ctx); }`;
    const { api, mock, pause, approve, sent } = await withPayments({ more, asking: { approvers: 2 } });
    const [ann, bob] = [await api.as("approver", { subject: "ann" }), await api.as("approver", { subject: "bob" })];
    const decide = async (meanwhile, bobSeesIt = true) => {
      const { executionId, approval } = await pause("pay_two");
      const { id } = await previewOf(ann, executionId);
      await meanwhile?.();
      expect((await approve(approval, { preview: id }, ann)).approval.status).toBe("pending");
      return (await approve(approval, bobSeesIt ? { preview: id } : {}, bob)).execution.status;
    };
    expect(await decide(undefined)).toBe("completed");
    expect(await decide(undefined, false)).toBe("paused");
    const stricter = { host: mock.host, when: "request.json.amount > 1000", action: "ask", approvers: 3 };
    expect(await decide(() => api.put("/policy", { requests: [stricter, ...payRules(mock, { approvers: 2 })] }))).toBe(
      "paused",
    );
    expect(sent().filter((each) => each.includes("7000"))).toHaveLength(1);
  });

  test("does not cover the same request from code that has changed", async () => {
    const { api, mock, approve, sent } = await withPayments();
    const paused = await api.execute("await tools.pay_refund({ amount: 60 }); await tools.pay_refund({ amount: 70 })");
    const { id } = await previewOf(api, paused.id);
    await api.deploy("pay", paySource(mock, "// changed"));
    expect((await approve(paused.approvals[0], { preview: id })).execution.status).toBe("paused");
    expect(sent()).toHaveLength(1);
  });

  test("does not cover a request that carries a later time", async () => {
    const more = `export async function stamped(ctx: Context) {
      for (const n of [1, 2]) await api(ctx, "POST", "/x", { n, at: Date.now() });
    }`;
    const { api, pause, approve } = await withPayments({ more });
    const { executionId, approval } = await pause("pay_stamped");
    const { id } = await previewOf(api, executionId);
    expect((await approve(approval, { preview: id })).execution.status).toBe("paused");
  });
});

test("an agent previews only its own executions", async () => {
  const { api } = await withEffects();
  const [mine, theirs] = [await api.as("agent"), await api.as("agent")];
  const { id } = await mine.execute("await tools.fx_gated({ value: 1 })");
  expect((await theirs.post(`/executions/${id}/preview`)).status).toBe(403);
  expect((await previewOf(mine, id)).effects).toHaveLength(1);
});
