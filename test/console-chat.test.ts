import { describe, expect, test } from "vitest";
import { eventually } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { open } from "./support/console.ts";
import { withEffects } from "./support/executions.ts";
import { startMock } from "./support/mock.ts";
import { calling, withModel } from "./support/model.ts";

const never = new Promise(() => undefined);

describe.skipIf(!browserPath)("the console's chat", () => {
  test("draws Markdown with no HTML and no remote image, and keeps each answer as a branch", async () => {
    const { api, model, chat } = await withModel();
    const outside = await startMock();
    model.say(
      [
        "## Late orders\n\nThere are **two**, in `orders.csv`:\n\n| Order | Days |\n|---|--:|\n| A-1001 | 4 |\n| A-1002 | 12 |",
        "1. Refund them\n2. Tell [the team](https://team.example/x)\n\n```ts\nawait tools.pay_late();\n```",
        `![chart](${outside.url}/leak) <img src="${outside.url}/raw"> [run](javascript:alert(1)) \u202Egpj.exe`,
      ].join("\n\n"),
      "Another answer",
    );
    await chat("Which orders are late?");
    const { page, click, answer, sees, lacks, inspect } = await open(api, "chat");
    await page.getByRole("heading", { name: "Late orders" }).waitFor();
    await page.getByRole("cell", { name: "A-1002" }).waitFor();
    for (const text of [
      "Image, not loaded: chart",
      "<img src=",
      "[run](javascript:",
      "U+202E",
      "(team.example)",
      /\d+ tokens read/,
    ])
      await sees(text);
    expect(await page.locator(".markdown img").count()).toBe(0);
    await inspect("chat-markdown");
    expect(outside.requests).toEqual([]);

    await click("Answer again");
    await sees("2 / 2");
    await click("Earlier branch");
    await sees("Late orders");
    await click("Go on from here…");
    await answer("Go on from here");
    await lacks("You are reading another branch");
    expect((await api.get("/messages")).body.messages.at(-1).content).toContain("Late orders");
  });

  test("follows a stream after an approval and a reload, stops it, and is not stopped by a double click", async () => {
    const { api, model } = await withModel();
    await withEffects(api);
    const { promise: hold, resolve } = Promise.withResolvers<string>();
    const call = calling("whittle_call", { tool: "fx_mail", input: { to: "everyone" } });
    model.say({ text: "I will send it.", hold, ...call }, "That waits for you.", {
      text: "It went to the team",
      hold: never,
    });
    const { page, control, click, sees, inspect } = await open(api, "chat");
    await page.getByLabel("Message", { exact: true }).fill("Mail everyone");
    await control("Send").dblclick({ delay: 150 });
    await sees("I will send it.");
    await page.getByLabel("Message", { exact: true }).pressSequentially("Typed meanwhile\n");
    await sees("The model is still answering");
    resolve("");
    await sees("That waits for you.");
    await click("Edit…");
    await page.getByLabel("Arguments to run with").fill('{"to": "team"}');
    await inspect("chat-approval");
    await click("Approve as edited");
    await sees("It went to the team");
    await page.reload();
    await sees("It went to the team");
    await sees("As admin edited it");
    expect(await page.locator(".tool code").allTextContents()).toEqual(["fx_mail"]);
    await inspect("chat-streaming");
    await click("Stop");
    await sees("The answer was stopped");
    expect(await page.getByRole("log").textContent()).not.toMatch(/waits no longer|Give the user/);
    expect(await page.getByLabel("Message", { exact: true }).inputValue()).toBe("Typed meanwhile");
    expect((await api.get("/chat/turns")).body.turns.map(({ status }) => status)).toEqual(["cancelled", "completed"]);
  });

  test("keeps a failure over a reload, retries from the last finished call, and links to a sub-agent", async () => {
    const { api, model, chat } = await withModel();
    const { effects } = await withEffects(api);
    model.say(calling("fx_free", { value: 1 }), { status: 402, text: "Out of credit" });
    await chat("Send the report");
    const { page, click, answer, sees, inspect } = await open(api, "chat");
    await sees(/The answer failed.*Out of credit/);
    await inspect("chat-failure");
    await click("Answer again");
    await sees("may call them again");
    await answer("Go back");
    model.say(
      calling("whittle_delegate", { task: "Check the totals" }),
      calling("fx_gated", { value: 2 }),
      "Waiting.",
      "It is checking.",
    );
    await click("Retry");
    await sees("It is checking.");
    await sees("Out of credit");
    expect(effects()).toEqual(["free 1"]);

    await click("Open the sub-agent");
    await sees("It may use every tool");
    await sees("Stop asking");
    await inspect("agent");
    await click("Cancel…");
    await answer("Cancel it");
    await click("← Sub-agents");
    await eventually(() => page.locator("td .status").allTextContents()).toEqual(["cancelled"]);
    await inspect("agents");
  });
});
