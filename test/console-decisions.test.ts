// A decision applies to exactly what the person saw, and its outcome stays on the screen.
import { describe, expect, test } from "vitest";
import { eventually, newSession } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { open, PHONE } from "./support/console.ts";
import { withEffects } from "./support/executions.ts";

const parallel = (...values) =>
  `return Promise.allSettled(${JSON.stringify(values)}.map((value) => tools.fx_gated({ value })))`;

describe.skipIf(!browserPath)("in the console", () => {
  test("a batch leaves out a card with an open edit, names what a rejection ends, and forgets its note", async () => {
    const { api, effects } = await withEffects();
    await api.execute(parallel("a", "b", "c"));
    for (const value of ["edit me", "plain"]) await api.call("fx_gated", { value });
    const { page, click, answer, sees, inspect } = await open(
      await api.as("approver", { subject: "ann" }),
      "approvals",
      { viewport: PHONE },
    );
    const card = (n) => page.getByRole("article").nth(n);
    for (const n of [0, 1]) await card(n).getByLabel("Select").check();
    await page.getByLabel("Note or reason").fill("Not these");
    await click("Reject 2…");
    await sees(/also ends 1 other call that waits.*"c"/, page.getByRole("dialog"));
    await page.getByLabel("The whole execution").check();
    await inspect("batch-rejection");
    await answer("Reject 2");
    for (const n of [0, 1]) await sees(/ann rejected this.*Not these/, card(n));
    await sees(/ended undecided.*ann rejected tools.fx_gated/, card(2));

    await click("Edit…", card(3));
    await card(3).getByRole("textbox").fill('{"value": "edited"}');
    await click("Select all");
    await sees("1 card with an open edit or rejection is left out");
    await inspect("batch");
    await click("Approve 1");
    await sees('The call returned "plain"', card(4));
    await click("Approve as edited", card(3));
    await sees('The call returned "edited"', card(3));
    await sees("As ann edited it", card(3));
    expect(effects()).toEqual(['gated "plain"', 'gated "edited"']);
    expect((await api.events("approval.approved")).map(({ data }) => data.note)).toEqual([undefined, undefined]);

    await click("History");
    await page.getByLabel("Status").selectOption("rejected");
    await eventually(() => page.getByRole("row", { name: /Not these/ }).count()).toBe(2);
    await inspect("history");
  });

  test("a second click decides nothing, no card moves, and the keyboard stays on the outcome", async () => {
    const { api, effects } = await withEffects();
    const { id } = await api.execute(parallel(1, "fail", 3));
    const { page, control, click, sees, inspect } = await open(api, `executions/${id}`);
    const card = (n) => page.getByRole("article").nth(n);
    await control("Approve", card(0)).click({ trial: true });
    const before = await card(1).boundingBox();
    await control("Approve", card(0)).click();
    await sees("The call returned 1", card(0));
    await page.mouse.down();
    await page.mouse.up();
    expect(await card(1).boundingBox()).toEqual(before);
    expect(await page.evaluate("document.activeElement.textContent")).toContain("admin approved this");

    // The second half of a double click that began elsewhere. This call must still be there to reject.
    await control("Approve", card(2)).click({ trial: true });
    await control("Approve", card(2)).hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    await control("Approve", card(1)).dblclick({ delay: 80 });
    await sees("The call failed: ", card(1));
    await control("Reject…", card(2)).press("Enter");
    await sees("First choose what to reject");
    await page.keyboard.press("Enter");
    await card(2).getByLabel("Only this call").check();
    await inspect("rejection");
    await click("Reject this call", card(2));
    await sees("The call did not run. Its execution is completed.", card(2));
    expect(effects()).toEqual(["gated 1", 'gated "fail"']);
    await page.reload();
    await sees("admin rejected this", card(2));
    await inspect("decided-execution");
  });

  test("the card under the pointer stays there when one above it grows, and a note does not outlive its selection", async () => {
    const { api } = await withEffects();
    const { approvals } = await api.execute(parallel(1, 2, 3));
    const { page, control, click, sees } = await open(await api.as("approver"), "approvals");
    const card = (n) => page.getByRole("article").nth(n);
    await card(2).getByLabel("Select").check();
    await page.getByLabel("Note or reason").fill("Wrong customer");
    await click("Clear all");
    await page.evaluate("scrollTo(0, 0)");
    await control("Approve", card(1)).click({ trial: true });
    await card(1).getByRole("heading").first().hover();
    const { y } = await card(1).boundingBox();
    await api.post(`/approvals/${approvals[0].id}/approve`, { args: { value: "a line\n".repeat(12) } });
    await sees("The call returned", card(0));
    // The page makes up for a change just before it paints.
    const drift = async () => Math.abs((await card(1).boundingBox()).y - y);
    await expect.poll(drift).toBeLessThan(2);
    // It grows again between that scroll and its event.
    await card(0).evaluate(
      ({ style }) =>
        new Promise((resolve) => {
          addEventListener("scroll", () => resolve((style.paddingTop = "120px")), { once: true, capture: true });
          style.paddingTop = "60px";
        }),
    );
    await expect.poll(drift).toBeLessThan(2);
    await card(1).getByLabel("Select").check();
    expect(await page.getByLabel("Note or reason").inputValue()).toBe("");
  });

  test("a card that has just come under the pointer takes no click", async () => {
    const { api } = await withEffects();
    const { page, control, sees } = await open(await api.as("approver"), "approvals");
    await sees("Nothing is waiting");
    // In the very frame in which the button appears.
    const clicked = page.evaluate(`new Promise((resolve) => new MutationObserver((_, observer) => {
      const button = document.querySelector(".approval button.primary");
      if (!button) return;
      observer.disconnect();
      resolve(button.dispatchEvent(new MouseEvent("click", { detail: 1, bubbles: true, cancelable: true })));
    }).observe(document.body, { childList: true, subtree: true }))`);
    await api.call("fx_gated", { value: 1 });
    await clicked;
    await control("Approve").click({ trial: true });
    expect((await api.get("/approvals")).body.approvals).toHaveLength(1);
  });

  test("the tab that loses says so, and keeps what was typed; an edit by another must be read first", async () => {
    const { api, effects } = await withEffects();
    await api.put("/policy", { calls: [{ match: "tools.fx_gated", action: "ask", approvers: 2 }] });
    const agent = await api.as("agent");
    const ask = async () => (await agent.call("fx_gated", { value: 1 })).body.approval.id;
    const [first, second] = [await ask(), await ask()];
    const bob = await api.as("approver", { subject: "bob" });
    const { page, control, click, sees, freeze, inspect } = await open(
      await api.as("approver", { subject: "ann" }),
      "approvals",
    );
    const card = (n) => page.getByRole("article").nth(n);
    await click("Edit…", card(0));
    await card(0).getByRole("textbox").fill('{"value": "mine"}');

    const thaw = await freeze();
    await bob.post(`/approvals/${first}/reject`, { reason: "No" });
    await bob.post(`/approvals/${second}/approve`, { args: { value: 1000 } });
    await click("Approve as edited", card(0));
    await click("Approve", card(1));
    await sees("This call has been edited since you read it", card(1));
    thaw();
    await sees("bob rejected this", card(0));
    await sees(/Your decision was not applied.*already rejected by bob/, card(0));
    await sees('"mine"', card(0));
    await sees("bob edited this call while you had it open", card(1));
    expect(await control("Approve", card(1)).isEnabled()).toBe(false);
    await inspect("stale");
    await click("I have read the edit");
    await click("Approve", card(1));
    await sees("bob and ann approved this, as edited", card(1));
    await eventually(effects).toEqual(["gated 1000"]);
  });

  test("slow calls do not use up the browser's connections, and go on when their requests are let go", async () => {
    const { promise: held, resolve } = Promise.withResolvers<void>();
    const { api, effects } = await withEffects(newSession(), () => held);
    const ids = [];
    for (let value = 0; value < 7; value++) ids.push((await api.call("fx_gated", { value })).body.executionId);
    const { page, control, sees } = await open(await api.as("approver"), "approvals");
    for (const n of ids.keys()) await control("Approve", page.getByRole("article").nth(n)).click();
    await eventually(() => effects().length).toBe(7);
    await sees("The call is under way", page.getByRole("article").last());
    resolve();
    await eventually(() => page.getByText("The call returned").count()).toBe(7);
  });

  test("a deploy that drops @approval says so, and pressing Enter twice mints one token", async () => {
    const api = newSession();
    await api.deploy("x", "/** @approval */\nexport const pay = () => 1;");
    const { body } = await (
      await api.as("agent")
    ).post("/extensions", { name: "x", source: "export const pay = () => 1;" });
    const { page, click, sees, inspect } = await open(api, body.approval.url);
    await sees("It may now run x_pay without a person's approval");
    await inspect("deploy");
    await click("Settings");
    await click("Tokens");
    await page.getByLabel("Role").selectOption("auditor");
    await page.getByLabel("Subject").fill("eve");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    await sees("The auditor token of eve");
    await page.keyboard.press("Enter");
    await inspect("tokens");
    expect((await api.get("/tokens")).body.tokens.map(({ role }) => role).sort()).toEqual(["agent", "auditor"]);
  });
});
