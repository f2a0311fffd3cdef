// What a person's decision does: quorums, `remember` and rejections.
import { describe, expect, test } from "vitest";
import { terminal } from "./support/cli.ts";
import { withEffects } from "./support/executions.ts";
import { makeFiber } from "./support/fibers.ts";
import { payRules, paySource, withPayments } from "./support/payments.ts";

describe("a quorum", () => {
  async function withQuorum() {
    const session = await withPayments({ asking: { approvers: 2 } });
    const [ann, bob, cy] = await Promise.all(
      ["ann", "bob", "cy"].map((subject) => session.api.as("approver", { subject })),
    );
    return { ...session, ann, bob, cy };
  }

  test("needs different people, none of them the one who asked", async () => {
    const { api, pause, approve, sent, ann, bob, cy } = await withQuorum();
    const { approval } = await pause("pay_refund", { amount: 500 }, await api.as("agent", { subject: "cy" }));
    expect((await cy.post(`/approvals/${approval.id}/approve`)).error.message).toContain("You asked for this");
    await approve(approval, {}, ann);
    const again = await approve(approval, {}, await api.as("approver", { subject: "ann" }));
    expect(again.approval).toMatchObject({ status: "pending", approvers: 2, approvedBy: [{ subject: "ann" }] });
    expect(sent()).toEqual([]);
    expect(await approve(approval, {}, bob)).toMatchObject({
      approval: { status: "approved", approvedBy: [{ subject: "ann" }, { subject: "bob" }] },
      execution: { status: "completed" },
    });
    expect(sent()).toHaveLength(1);
  });

  test("of three at once sends once", async () => {
    const { pause, sent, ann, bob, cy } = await withQuorum();
    const { approval } = await pause("pay_refund", { amount: 500 });
    const answers = await Promise.all([ann, bob, cy].map((by) => by.post(`/approvals/${approval.id}/approve`)));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 409]);
    expect(sent()).toHaveLength(1);
  });

  test("starts again at an edit, which a stale page cannot approve unseen", async () => {
    const { pause, approve, sent, ann, bob } = await withQuorum();
    const { approval } = await pause("pay_refund", { amount: 500 });
    await approve(approval, {}, ann);
    const edited = await approve(approval, { args: { ...approval.args, body: '{"amount":400}' } }, bob);
    expect(edited.approval).toMatchObject({ status: "pending", approvedBy: [{ subject: "bob" }], revision: 1 });
    expect((await ann.post(`/approvals/${approval.id}/approve`, { revision: 0 })).error.code).toBe("version_conflict");
    expect((await approve(approval, { revision: 1 }, ann)).execution.status).toBe("completed");
    expect(sent()).toEqual(['/v1/refunds {"amount":400}']);
  });

  test("is not met by a preview, or a terminal, that is from before an edit", async () => {
    const { api, pause, approve, sent, ann, bob } = await withQuorum();
    const { approval, executionId } = await pause("pay_refund", { amount: 500 });
    const preview = async () => (await api.post(`/executions/${executionId}/preview`)).body.preview.id;
    const stale = await preview();
    await approve(approval, { args: { ...approval.args, body: '{"amount":99999}' } }, ann);
    expect((await bob.post(`/approvals/${approval.id}/approve`, { preview: stale })).error?.code).toBe(
      "version_conflict",
    );
    expect((await terminal(bob).whittle("approvals", "approve", approval.id)).err).toContain("revision 1");
    expect(sent()).toEqual([]);
    expect((await approve(approval, { preview: await preview() }, bob)).execution.status).toBe("completed");
  });

  test("that was raised meanwhile holds", async () => {
    const { api, mock, pause, approve, sent } = await withPayments();
    const { approval } = await pause("pay_refund", { amount: 500 }, await api.as("agent"));
    await api.put("/policy", { requests: payRules(mock, { approvers: 2 }) });
    expect((await approve(approval)).approval.status).toBe("pending");
    expect(sent()).toEqual([]);
  });

  test("is not ended by one person's `remember`", async () => {
    const { api, pause, approve, ann, bob } = await withQuorum();
    const { approval } = await pause("pay_refund", { amount: 500 });
    await approve(approval, {}, ann);
    await approve(approval, { remember: true }, bob);
    expect((await api.call("pay_refund", { amount: 500 })).status).toBe(202);
  });
});

describe("remember", () => {
  test("holds while its condition does, until it is forgotten", async () => {
    const { api, approve } = await withEffects();
    await api.rules("ask tools.fx_free");
    const { body } = await api.call("fx_free", { value: 1 });
    const wrong = await api.post(`/approvals/${body.approval.id}/approve`, { remember: { when: "value <= 5" } });
    expect(wrong.error.message).toContain("remember.when");
    await approve({ approvals: [body.approval] }, { remember: { when: "args.value <= 5" } });
    const statusOf = async (value) => (await api.call("fx_free", { value })).status;
    expect([await statusOf(5), await statusOf(6), await statusOf("5")]).toEqual([200, 202, 202]);
    const { remembered } = (await api.get("/policy/remembered")).body;
    expect(remembered).toMatchObject([{ call: "tools.fx_free", when: "args.value <= 5" }]);
    expect((await api.delete(`/policy/remembered/${remembered[0].id}`)).status).toBe(204);
    expect((await api.delete(`/policy/remembered/${remembered[0].id}`)).status).toBe(404);
    expect(await statusOf(5)).toBe(202);
  });

  test("of a request is for its method, its path and that code", async () => {
    const { api, mock, pause, approve } = await withPayments();
    const { approval } = await pause("pay_refund", { amount: 60 });
    await approve(approval, { remember: { when: "request.json.amount < 100" } });
    const other = (path, method) => api.call("pay_send", { path, init: { method, body: '{"amount":99}' } });
    const answers = [
      await api.call("pay_refund", { amount: 99 }),
      await api.call("pay_refund", { amount: 100 }),
      await other("/v1/payouts", "POST"),
      await other("/v1/refunds", "PUT"),
    ];
    await api.deploy("pay", paySource(mock, "// changed"));
    answers.push(await api.call("pay_refund", { amount: 99 }));
    expect(answers.map(({ status }) => status)).toEqual([200, 202, 202, 202, 202]);
  });
});

describe("a rejection", () => {
  test("with `continue` is an error that a script catches", async () => {
    const { api, effects } = await withEffects();
    const { approvals } =
      await api.execute(`const why = await tools.fx_gated({ value: 1 }).catch((error) => [error.code, error.message]);
      await tools.fx_free({ value: 2 });
      return why;`);
    const { body } = await api.post(`/approvals/${approvals[0].id}/reject`, { continue: true, reason: "Too much" });
    expect(body.execution).toMatchObject({
      status: "completed",
      result: ["rejected", expect.stringContaining("Too much")],
    });
    expect(effects()).toEqual(["free 2"]);
  });

  test("with `continue` is one that a tool catches; without, it ends the execution", async () => {
    const more = `export const both = (ctx: Context) => refund(500, ctx).catch((error) => refund(5, ctx).then(() => error.code as string));`;
    const { pause, reject, sent } = await withPayments({ more });
    expect((await reject((await pause("pay_both")).approval)).execution.status).toBe("rejected");
    expect(sent()).toEqual([]);
    expect((await reject((await pause("pay_both")).approval, { continue: true })).execution.result).toBe("rejected");
    expect(sent()).toEqual(['/v1/refunds {"amount":5}']);
  });

  test("with `continue` is not retried by a fiber", async () => {
    const { api, reject } = await withPayments();
    for (const job of [
      { tool: "pay_refund", input: { amount: 500 } },
      { code: "await tools.pay_refund({ amount: 500 })" },
    ]) {
      const fiber = await makeFiber(api, { ...job, retries: 2 });
      await fiber.execute();
      await reject((await api.get("/approvals")).body.approvals[0], { continue: true });
      expect((await fiber.read()).status).toBe("failed");
    }
  });

  test("of a direct call that has not begun ends it, `continue` or not", async () => {
    const { api } = await withEffects();
    const { approval } = (await api.call("fx_gated", { value: 1 })).body;
    const { body } = await api.post(`/approvals/${approval.id}/reject`, { continue: true });
    expect(body.execution.status).toBe("rejected");
  });
});
