// Calls of a durable tool, which pause at a rule of the template's, and previews of those.
import { expect } from "vitest";
import { GATED_STEPS, STEPS } from "../sources.ts";
import { decideOne, valueOf } from "./decisions.ts";

/** Whatever became of an order, its requests and writes are the first of its steps, once each, and its end says how many. */
export async function expectOrder(admin, id, execution, { effects }) {
  const requests = STEPS.flatMap((step) => effects.get(`${id}-${step}`) ?? []);
  const sent = requests.map(({ value }) => value.at(-1)).join("");
  const file = await admin.get(`/files/orders/${id}`);
  const [kv] = await admin.result("shop_notes", { values: [id] });
  const done = { sent, kv, file: file.status === 404 ? "" : file.text };
  const first = (count) => STEPS.slice(0, count).join("");
  const after = (count) => ({ sent: first(count), kv: first(count), file: first(count) });
  if (!execution) return expect(done, "with no execution").toEqual(after(0));

  expect(new Set(requests.map(({ version }) => version)).size, "the versions that it ran on").toBeLessThan(2);
  if (execution.status === "completed") return expect(done, "completed").toEqual(after(STEPS.length));
  const posts = execution.calls.filter(({ call, args }) => call === "fetch" && args.method === "POST");
  const answered = posts.filter(({ status }) => status === "done").length;
  if (execution.status === "rejected") return expect(done, "rejected").toEqual(after(answered));

  // It goes on after any fault, unless a request was in flight. That one may have arrived.
  expect(execution.error).toMatchObject({ code: "tool_failed", cause: "outcome_unknown" });
  expect(posts.at(-1), "its last request").toMatchObject({ status: "unknown" });
  expect(done, "failed").toEqual({
    ...after(answered),
    sent: expect.toBeOneOf([first(answered), first(answered + 1)]),
  });
}

/** An order is checked even if its request is cut short. */
async function startOrder({ admin, agent, id, later }) {
  let answer = undefined;
  later((seen) => {
    const executions = seen.orders.get(id) ?? [];
    if (answer) expect(executions, "its executions").toMatchObject([{ id: answer.executionId }]);
    else expect(executions.length, "its executions").toBeLessThan(2);
    return expectOrder(admin, id, executions[0], seen);
  });
  answer = await agent("POST", "/tools/shop_order", { value: id });
  // After 30 s it is answered as it stands.
  if (answer.status !== "running") expect(valueOf(answer.approval)).toBe(`${id}-${GATED_STEPS[0]}`);
  return answer;
}

export async function durable(client) {
  await startOrder(client);
}

export async function preview(client) {
  const { person, outside, id, choose } = client;
  const { executionId, approval } = await startOrder(client);
  if (!approval) return;
  const { preview } = await person("POST", `/executions/${executionId}/preview`, {});
  const rest = STEPS.slice(STEPS.indexOf(GATED_STEPS[0]));
  expect(preview.error, "the preview's error").toBeUndefined();
  expect(preview).toMatchObject({
    status: "completed",
    effects: rest.map((step) => ({ call: "fetch", needsApproval: GATED_STEPS.includes(step) })),
    files: [{ path: `/orders/${id}`, change: "changed" }],
  });
  const values = preview.effects.map(valueOf);
  expect(values).toEqual(rest.map((step) => `${id}-${step}`));
  const sent = outside.effects.filter(({ value }) => values.includes(value));
  expect(sent, "what the preview sent").toEqual([]);
  if (choose.below(4) === 0) return decideOne(client, approval, "reject");

  for (const value of values) outside.approved.add(value);
  await decideOne(client, approval, "approve", { preview: preview.id });
  return ({ approvalsOf, executions }) => {
    expect(approvalsOf.get(executionId), "its approvals").toMatchObject([{ id: approval.id }]);
    expect(executions.get(executionId).status).toMatch(/^(completed|failed)$/);
  };
}
