import { describe, expect, test } from "vitest";
import { eventually } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { open } from "./support/console.ts";
import { withPayments } from "./support/payments.ts";

const LATE = `export async function late(ctx: Context) {
  for (const order of await read("/v1/orders?late=true", ctx)) {
    await api(ctx, "POST", "/v1/refunds", { order, amount: 120, note: "<b>Sorry</b>" });
    await ctx.state.appendFile({ path: "/refunds.csv", content: order + ",120\\n" });
  }
}`;
const handle = () => ["A-1001", "A-1002", "A-1003"];

describe.skipIf(!browserPath)("the console", () => {
  test("shows a request as a person reads one, with its quorum and its preview", async () => {
    const { api, mock, pause, approve, sent } = await withPayments({ more: LATE, handle, asking: { approvers: 2 } });
    const { approval, executionId } = await pause("pay_late", {}, await api.as("agent", { subject: "support-bot" }));
    const { page, click, sees, inspect } = await open(await api.as("approver", { subject: "ann" }), approval.url);
    const facts = [
      mock.host,
      "/v1/refunds",
      "<b>Sorry</b>",
      "PAY",
      "Made by pay_late",
      "Already run",
      "0 of 2 approved",
    ];
    for (const text of facts) await sees(text);
    expect(await page.locator(".marked").textContent()).toContain("await fetch(");
    await click("Preview the rest");
    await sees("+A-1003,120");
    await inspect("request");
    await click("Approve all 3");
    await sees("1 of 2 approved");
    const { preview } = (await api.post(`/executions/${executionId}/preview`)).body;
    await approve(approval, { preview: preview.id }, await api.as("approver", { subject: "bob" }));
    await sees("ann and bob approved this");
    expect(sent()).toHaveLength(3);
    await page.goto(`${api.url}/#/sessions/${api.session}/executions/${executionId}`);
    await sees("state.appendFile");
    await inspect("durable-execution");
  });

  test("rejects one call, and remembers another under a condition", async () => {
    const more = "export const two = (ctx: Context) => refund(900, ctx).catch(() => refund(60, ctx));";
    const { api, pause, sent } = await withPayments({ more });
    await pause("pay_two");
    const { page, click, answer, sees, inspect } = await open(
      await api.as("approver", { subject: "ann" }),
      "approvals",
    );
    await click("Reject…");
    await page.getByLabel("Only this call").check();
    await click("Reject this call");
    await sees("ann rejected this");
    await page.getByLabel("Stop asking").check();
    await page.getByLabel("Only while this holds").fill("request.json.amount <= 60");
    await click("Approve");
    await eventually(sent).toEqual(['/v1/refunds {"amount":60}']);
    await click("Remembered");
    await sees("request.json.amount <= 60");
    await inspect("remembered");
    await page.getByRole("button", { name: /^Forget/ }).click();
    await answer("Forget");
    await eventually(async () => (await api.get("/policy/remembered")).body.remembered).toEqual([]);
  });

  test("draws a very wide body in few elements, and shows the text in one that is not all text", async () => {
    const more = `export const odd = (ctx: Context) => Promise.all([
      api(ctx, "POST", "/wide", Object.fromEntries(Array.from({ length: 60_000 }, (_, n) => ["key" + n, n]))),
      send("/bytes", { method: "POST", body: new Blob(["DROP TABLE users", new Uint8Array([255])]) }),
    ]);`;
    const { api, pause } = await withPayments({ more });
    await pause("pay_odd");
    const { page, sees } = await open(await api.as("approver"), "approvals");
    await sees("more characters are not shown");
    await page.getByText("The body is not all text").click();
    await page.locator("details[open]").getByText("DROP TABLE users").waitFor();
    expect(await page.locator("*").count()).toBeLessThan(1000);
  });

  test("edits rules, and tries them before they are saved", async () => {
    const { api } = await withPayments();
    const { page, click, sees, inspect } = await open(api, "settings");
    await click("Add a request rule");
    await page.getByLabel("Request rule 4: host").fill("mail.example");
    await page.getByLabel("Request rule 4: when").fill("request.json.to = 'x'");
    await click("Save the policy");
    await sees("CEL writes ==");
    await page.getByLabel("Request rule 4: when").fill("!request.json.to.endsWith('@example.com')");
    await page.getByLabel("Request rule 4: approvers").fill("2");
    await page.getByLabel("URL", { exact: true }).first().fill("mail.example/send");
    await page.getByLabel("Body").fill('{"to": "a@elsewhere.example"}');
    await click("Try it");
    await sees("asks 2 people about POST https://mail.example/send");
    await inspect("policy");
    await click("Save the policy");
    await sees("Saved.");
    expect((await api.get("/policy")).body.policy.requests[3]).toMatchObject({ host: "mail.example", approvers: 2 });
  });
});
