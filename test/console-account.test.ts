import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { createClient, moveSession } from "../src/client/index.ts";
import { accountToken, newTemplate, publish, reported } from "./support/account.ts";
import { Api, eventually } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { open } from "./support/console.ts";
import { KEPT, keptMockUrl } from "./support/mock.ts";
import { calling, startModel } from "./support/model.ts";
import { startServer } from "./support/server.ts";

const server = await startServer({
  WHITTLE_MODEL: "openai-compatible/claude-fable-5-2",
  WHITTLE_MODEL_URL: `${await keptMockUrl()}/v1`,
});
afterAll(() => server.dispose());
const admin = new Api(server.url, "workshop");
const PAY = "/** @approval */ export const refund = (amount: number) => amount; export const ping = () => 1;";
const pins = [await publish(admin, "pay", PAY), await publish(admin, "pay", `${PAY} export const new_tool = () => 2;`)];
const template = await newTemplate(admin, { extensions: [pins[0]], quotas: { callsPerDay: 3 } }, "customer");
const acme = await template.session("cust-acme", { plan: "pro", note: "<img src=x onerror=alert(1)>" });
const bolt = await template.session("cust-bolt", { plan: "free" });

describe.skipIf(!browserPath)("the account's pages", () => {
  test("sessions are searched, made and changed, and show their use and health", async () => {
    for (let n = 0; n < 4; n++) await bolt.call("pay_ping");
    await reported(bolt);
    const { page, click, sees, lacks, inspect } = await open(admin, "sessions");
    await sees("It has used up its callsPerDay.");
    await sees("note=<img src=x onerror=alert(1)>");
    await inspect("sessions");
    await click("plan=pro");
    await lacks("cust-bolt", page.getByRole("main"));

    await click("Change cust-acme");
    await page.getByLabel("Labels, one a line").fill("plan = pro\n\nregion=eu\n");
    await click("Save");
    await sees("region=eu");
    await click("New session");
    await page.getByRole("dialog").getByLabel("Name").fill("cust-bolt");
    await page.getByRole("dialog").getByLabel("Template").selectOption("customer");
    await click("Make the session");
    await sees("There is a session cust-bolt already");
    await inspect("session-new");
    await page.getByRole("dialog").getByLabel("Name").fill(" cust-cone ");
    await click("Make the session");
    await sees("cust-cone is ready.");
    expect((await admin.root.get("/sessions?template=customer")).body.sessions).toHaveLength(3);

    await click("Use");
    await page.getByRole("row", { name: /cust-bolt 3/ }).waitFor();
    await inspect("sessions-use");
    await click("Tokens");
    await page.getByLabel("Subject").fill("on-call");
    await page.getByPlaceholder("cust-*").fill("cust-*, vip");
    await click("Mint a token");
    await page.getByRole("row", { name: /on-call approver cust-\*, vip/ }).waitFor();
    await inspect("sessions-tokens");
  });

  test("a template is changed after its diff, a stale page undoes nothing, and a failed rollout is taken back", async () => {
    await bolt.deploy("pay-new", "export const tool = () => 0;");
    const { page, click, answer, sees, inspect } = await open(admin, "templates");
    await sees("pay@1");
    await inspect("templates");
    await click("customer");
    await page.getByLabel("Extensions, from the library").fill(pins[1]);
    await click("Save…");
    await sees('"pay@2"', page.getByRole("dialog"));
    await inspect("template-diff");
    await template.change({ quotas: { callsPerDay: 100 } });
    await answer("Change it");
    await sees("It was not saved.");
    await eventually(() => page.getByLabel("Calls a day").inputValue()).toBe("100");
    await click("Save…");
    await answer("Change it");
    await sees("The rollout has stopped");
    await sees("pay_new_tool");
    await inspect("template-failed");
    await click("Take it back…");
    await answer("Take it back");
    await eventually(template.read).toMatchObject({
      extensions: [pins[0]],
      quotas: { callsPerDay: 100 },
      rollout: { status: "done" },
    });

    await click("Secrets");
    await page.getByLabel("Name").fill("PAY_KEY");
    await page.getByLabel("Value", { exact: true }).fill("hush-hush");
    await page.getByLabel("Hosts").fill("api.example.com");
    await page.keyboard.press("Enter");
    await page.getByRole("row", { name: /PAY_KEY/ }).waitFor();
    await inspect("template-secrets");
    await page.goto(`${admin.url}/#/sessions/cust-acme/extensions/pay`);
    await sees(/template/, page.getByRole("main"));
    await inspect("extension-of-template");
  });

  test("an auditor of some sessions reads their log, and an approver decides in them", async () => {
    const { approval } = (await (await acme.as("agent")).call("pay_refund", { amount: 12 })).body;
    const approver = await open(await accountToken(acme, "approver", ["cust-*"], { subject: "on-call" }), "approvals");
    await approver.sees("pay_refund");
    await approver.inspect("inbox-of-many");
    await approver.click("Approve");
    await eventually(async () => (await acme.get(`/approvals/${approval.id}`)).body.approval.status).toBe("approved");

    const { page, click, sees, inspect } = await open(await accountToken(acme, "auditor", ["cust-a*"]), "log");
    await sees("approval.approved");
    await inspect("account-log");
    expect(await page.getByRole("main").innerText()).not.toMatch(/cust-bolt|workshop/);
    await click("tool.invoked");
    await sees("12", page.getByRole("dialog"));
    await inspect("account-event");
  });

  test("a session's move is shown at each stage, and the admin signs in though it is the default one", async () => {
    const api = new Api(server.url, "default");
    await api.put("/files/notes.txt", "a");
    const { page, click, sees, inspect } = await open(api, "settings");
    await click("Session");
    await sees("whittle sessions move default --to");
    await inspect("settings-session");

    const abroad = await startServer();
    onTestFinished(abroad.dispose);
    const [from, to] = [server, abroad].map(({ url }) => createClient({ url, key: api.key, retries: 0 }));
    const stopHalfway = () => {
      throw new Error("interrupted");
    };
    await expect(moveSession({ session: "default", from, to, onProgress: stopHalfway })).rejects.toThrow("interrupted");
    await sees("This session is being moved");
    await page.reload();
    await click("Sessions");
    await sees("It does not run until");
    await inspect("sessions-moving");

    await moveSession({ session: "default", from, to });
    await page.reload();
    await click("Files");
    await sees(`has moved to ${abroad.url}`);
    await inspect("session-moved");
    await api.delete("");
  });

  test("the conductor's proposal shows its diff, and is approved in the chat", async () => {
    const model = await startModel(undefined, "It is done.", KEPT);
    const policy = { calls: [{ match: "tools.pay_refund", when: "args.amount > 500", action: "ask", approvers: 2 }] };
    model.say(calling("templates_update", { name: "customer", policy }), "It waits for you.");
    const { page, click, sees, inspect } = await open(admin, "conductor");
    await page.getByRole("main").getByRole("textbox").waitFor();
    await inspect("conductor-empty");
    await page.getByRole("main").getByRole("textbox").fill("Make refunds above 500 need two people");
    await page.keyboard.press("Enter");
    await sees("It waits for you.");
    await sees('"approvers": 2');
    await inspect("conductor");
    await click("Approve");
    await sees("It is done.");
    expect((await template.read()).policy).toEqual(policy);
  });
});
