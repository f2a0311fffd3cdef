import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { eventually, fixture, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { open } from "./support/console.ts";
import { withEffects } from "./support/executions.ts";
import { makeFiber } from "./support/fibers.ts";
import { startMock } from "./support/mock.ts";
import { calling, withModel } from "./support/model.ts";

describe.skipIf(!browserPath)("the console", () => {
  test("the inbox is live across sessions, shows why and what, and decides", async () => {
    const { api } = await ownServer();
    const { effects } = await withEffects(api);
    const { page, click, sees, shoot } = await open(api.root, `${api.url}/`);
    await sees("Nothing is waiting");
    const agent = await api.as("agent", { subject: "reporter" });
    await agent.execute(
      `await state.writeFile({ path: "/a", content: "x" });\nawait tools.fx_mail({ to: "<img src=x onerror=alert(1)>\\u202Egpj.exe" });`,
    );
    await agent.post("/extensions", { name: "github", source: fixture("examples/github") });
    const [call, deploy] = [
      page.getByRole("article", { name: "tools.fx_mail" }),
      page.getByRole("article", { name: "Deploy github" }),
    ];
    await sees("It may now reach api.github.com", deploy);
    for (const text of ["is tagged @approval", "<img src=x", "U+202E", "Already run"]) await sees(text, call);
    expect(await call.locator(".marked").textContent()).toContain("tools.fx_mail");
    await shoot("approvals");

    await click("Edit…", call);
    await call.getByRole("textbox").fill('{"to": 5}');
    await click("Approve as edited", call);
    await sees("input.to", call);
    await call.getByRole("textbox").fill('{"to": 9007199254740993}');
    await click("Approve as edited", call);
    await sees("Send it as a string", call);
    await call.getByRole("textbox").fill('{"to": "team"}');
    await click("Approve as edited", call);
    await sees("admin approved this", call);
    await click("Reject…", deploy);
    await page.keyboard.type("Not today\n");
    await sees(/admin rejected this.*Not today/, deploy);

    await agent.execute("await Promise.all([tools.fx_gated({ value: 1 }), tools.fx_gated({ value: 2 })])");
    await click("Select all");
    await click("Approve 2");
    await eventually(() => effects().sort()).toEqual(["gated 1", "gated 2", 'mail {"to":"team"}']);
  });

  test("an approval's url opens it on a phone, and a stale card says who decided", async () => {
    const { api } = await withEffects();
    const { approval } = (await api.call("fx_gated", { value: "x".repeat(300) })).body;
    const { page, sees, shoot } = await open(await api.as("approver"), approval.url, {
      viewport: { width: 380, height: 740 },
      colorScheme: "dark",
    });
    await sees("Stop asking");
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(380);
    await shoot("phone");
    await (await api.as("approver", { subject: "on-call" })).post(`/approvals/${approval.id}/approve`);
    await sees("on-call approved this");
  });

  test("an empty session offers an example, which is edited, tried and rolled back", async () => {
    const { page, click, sees, shoot } = await open(newSession(), "extensions");
    const type = async (text) => {
      await page.getByRole("textbox", { name: "index.ts" }).press("Control+A");
      await page.keyboard.press("Backspace");
      await page.keyboard.insertText(text);
    };
    await click("Start from an example");
    await sees("No errors. Tools: hello_greet");
    await click("Deploy");
    await page.getByLabel("Who to greet").fill("world");
    await click("Call");
    await sees('"greeting": "Hello, world"');
    await shoot("tools");
    await click("Source");
    await type("export const greet = (name: string) => process.env[name];");
    await sees("Cannot find name 'process'");
    await page.locator(".cm-lintRange-error").waitFor();
    await shoot("editor");
    await type("export const greet = (name: string) => name;");
    await click("Deploy");
    await sees("Version 2.");
    await click("Versions");
    await page.getByText("Changes").first().click();
    await sees("+export const greet = (name: string) => name;");
    await shoot("versions");
    await click("Roll back to 1");
    await sees("A rollback to version 1");
    await click("← Extensions");
    await sees("keep its own key-value data");
    await shoot("extensions");
  });

  test("an execution shows its calls, logs and screenshots, and its files are never a page", async () => {
    const api = newSession();
    const site = await startMock((_, response) =>
      response.writeHead(200, { "content-type": "text/html" }).end("<h1>A page</h1>"),
    );
    await api.put("/policy", { capabilities: { net: [site.host] } });
    const { page, click, sees, shoot } = await open(api, "executions");
    await page.getByText("Run code").click();
    await page
      .getByLabel("Code")
      .fill(
        `await cdp.open({ url: "${site.url}" });\nawait cdp.screenshot({ path: "/shot.png" });\nconsole.log("<b>saved</b>");\nreturn 1;`,
      );
    await click("Run");
    await sees("log   <b>saved</b>");
    await eventually(() => page.locator("img.screenshot").evaluate((image: any) => image.naturalWidth)).toBeGreaterThan(
      100,
    );
    await shoot("execution");
    await click("Roll back…");
    await sees("Restored: /shot.png");
    await click("← Executions");
    await sees("rolled back");
    await shoot("executions");
    await api.put("/files/a.html", "<script>alert(1)</script>");
    expect((await api.get("/files/a.html")).headers.get("content-type")).toBe("application/octet-stream");
  });

  test("the audit log filters, draws only what is in view, exports and verifies", async () => {
    const api = newSession();
    await api.deploy(
      "fill",
      withCapabilities(
        { kv: true },
        "export async function it(ctx: Context) { for (let n = 0; n < 1500; n++) await ctx.kv.get('k'); }",
      ),
    );
    await api.result("fill_it");
    await api.call("no_such");
    const { page, click, sees, shoot } = await open(await api.as("auditor"), "audit");
    await sees("1,504 events");
    await click("Verify the chain");
    await sees("this browser hashed 1,504 events");
    await shoot("audit");
    await eventually(async () => {
      await page.locator(".card.events").evaluate((list) => (list.scrollTop = 1e9));
      return page.locator(".event").last().textContent();
    }).toContain("extension.deployed");
    expect(await page.locator(".event").count()).toBeLessThan(60);
    await page.getByLabel("Type").selectOption("Denied or refused");
    await page.getByRole("button", { name: /tool.refused/ }).click();
    await sees("There is no tool", page.getByRole("dialog"));
    await shoot("event");
    await page.keyboard.press("Escape");
    const [saved] = await Promise.all([page.waitForEvent("download"), click("Export")]);
    expect(JSON.parse(fs.readFileSync(await saved.path(), "utf8")).type).toBe("tool.refused");
  });

  test("the chat has its approvals inline, and goes on once one is decided", async () => {
    const { api, model } = await withModel();
    await withEffects(api);
    model.say({ text: "I will send it.", ...calling("fx_mail", { to: "team" }) }, "That waits for you.", "It is sent.");
    const { page, click, sees, shoot } = await open(api, "chat");
    await page.getByLabel("Message").fill("Mail the team");
    await page.keyboard.press("Enter");
    await sees("That waits for you.");
    await sees("Stop asking");
    const { inputTokens } = (await api.get("/chat")).body.usage;
    await sees(`The last answer read ${inputTokens.toLocaleString("en")} tokens`);
    await shoot("chat");
    await click("Approve");
    await sees("It is sent.");
  });

  test("a library entry is installed, a fiber is read and run, and a sub-agent is followed", async () => {
    const { api, model } = await withModel();
    const { effects } = await withEffects(api);
    await api.deploy("todo", fixture("examples/todo"));
    await api.post("/library", { extension: "todo" });
    await api.post("/fibers", {
      idempotencyKey: "digest",
      tool: "fx_free",
      input: { value: "weekly" },
      cron: "0 9 1 1 *",
    });
    model.say(calling("fx_gated", { value: 1 }));
    await api.post("/agents", { task: "Send the report" });
    const { page, click, sees, shoot } = await open(api, "library");
    await page.getByLabel("Install as").fill("chores");
    await shoot("library");
    await click("Install");
    await sees("chores_add");
    await click("Fibers");
    await page.getByText("fx_free").click();
    await sees("weekly");
    await click("Run now");
    await sees("went well");
    await shoot("fibers");
    await click("Sub-agents");
    await click("Send the report");
    await sees("It may use every tool");
    await shoot("agent");
    await click("Cancel");
    await sees("cancelled");
    await page.setViewportSize({ width: 360, height: 700 });
    await click("Fibers");
    await sees("digest");
    await shoot("phone-fibers");
    expect(effects()).toEqual(['free "weekly"']);
  });

  test("policy, secrets and tokens are set, and a wrong key is refused", async () => {
    const api = newSession();
    const { page, click, sees, shoot } = await open(api, "settings", { colorScheme: "dark" });
    await click("Add a rule");
    await page.getByLabel("Rule 1: match").fill("tools.mail_*");
    await page.getByLabel("Hosts").fill("example.com, example.org");
    await click("Save the policy");
    await sees("Saved.");
    await shoot("settings");
    expect((await api.get("/policy")).body.policy).toMatchObject({
      calls: [{ match: "tools.mail_*", action: "ask" }],
      capabilities: { kv: true, net: ["example.com", "example.org"] },
    });
    await click("Secrets");
    for (const [label, text] of [
      ["Name", "KEY"],
      ["Value", "hush"],
      ["Hosts", "example.com"],
    ])
      await page.getByLabel(label, { exact: true }).fill(text);
    await click("Set the secret");
    await page.getByRole("cell", { name: "KEY", exact: true }).waitFor();
    await click("Tokens");
    await click("Mint a token");
    await sees("Copy it now");
    await shoot("tokens");
    await click("Sign out");
    await page.getByLabel("Admin key or token").fill("wrong");
    await click("Sign in");
    await sees("neither the admin key nor a token");
    await shoot("sign-in");
  });

  test("the inbox names a session that did not answer", async () => {
    const { api, server } = await ownServer();
    await withEffects(api);
    await api.call("fx_gated", { value: 1 });
    await server.end();
    const [file] = server.sessionFiles();
    for (const ending of ["", "-wal", "-shm"]) fs.rmSync(file + ending, { force: true });
    await server.crash();
    const { sees, shoot } = await open(api.root, `${api.url}/`);
    await sees(`What waits in "${api.session}" is not shown`);
    await shoot("damaged");
  });

  test("a fiber's run says who set it off, and the log marks an outcome that is unknown", async () => {
    const api = newSession();
    const mock = await startMock((_, response) => response.destroy());
    const body = `export const send = () => fetch("${mock.url}", { method: "POST" }).then(() => 1);`;
    await api.deploy("reset", withCapabilities({ net: [mock.host] }, body));
    const { id } = await makeFiber(api, { tool: "reset_send", input: {} });
    const { fiber } = (await (await api.as("agent", { subject: "planner" })).post(`/fibers/${id}/execute`)).body;
    const { page, click, sees, shoot } = await open(api, `executions/${fiber.executionId}`);
    await sees("Set off by planner.");
    await shoot("set-off");
    await click("Audit log", page.getByRole("navigation"));
    await sees("outcome unknown · set off by planner · reset_send");
    await shoot("unknown");
  });
});
