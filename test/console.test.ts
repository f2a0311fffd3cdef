import { describe, expect, test } from "vitest";
import { eventually, fixture, newSession } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { open, PHONE } from "./support/console.ts";
import { withEffects } from "./support/executions.ts";
import { startMock } from "./support/mock.ts";

describe.skipIf(!browserPath)("the console", () => {
  test("the inbox is live, shows why and what, and decides", async () => {
    const { api, effects } = await withEffects();
    const { page, click, sees, inspect } = await open(api, "approvals?in=session");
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
    await inspect("approvals");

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
    await eventually(() => page.getByRole("article").count()).toBe(4);
    await click("Select all");
    await click("Approve 2");
    await eventually(() => effects().sort()).toEqual(["gated 1", "gated 2", 'mail {"to":"team"}']);
  });

  test("an approval's url opens it on a phone, and a stale card says who decided", async () => {
    const { api } = await withEffects();
    const { approval } = (await api.call("fx_gated", { value: "x".repeat(300) })).body;
    const { page, sees, inspect } = await open(await api.as("approver"), approval.url, {
      viewport: PHONE,
      colorScheme: "dark",
    });
    await sees("Stop asking");
    await inspect("phone");
    await (await api.as("approver", { subject: "on-call" })).post(`/approvals/${approval.id}/approve`);
    await sees("on-call approved this");
    await page.getByRole("button", { name: /^Menu/ }).click();
    await inspect("menu");
    await page.getByRole("link", { name: "Calls" }).click();
    await page.getByRole("link", { name: "fx_gated" }).waitFor();
    await inspect("calls");
  });

  test("an empty session offers an example, which is tried and edited", async () => {
    const { page, control, click, sees, inspect } = await open(newSession(), "extensions");
    const type = async (text) => {
      await page.getByRole("textbox", { name: "index.ts" }).press("Control+A");
      await page.keyboard.press("Backspace");
      await page.keyboard.insertText(text);
    };
    await click("Start from an example");
    await sees("No errors. Tools: hello_greet");
    await click("Deploy");
    await page.getByLabel("Who to greet").fill("world");
    await control("Call").press("Enter");
    await sees('"greeting": "Hello, world"');
    await click("Source");
    await type("export const greet = (name: string) => process.env[name];");
    await sees("Cannot find name 'process'");
    await page.locator(".cm-lintRange-error").waitFor();
    await inspect("editor-error");
    await type("export const greet = (name: string) => name;");
    await click("Deploy");
    await sees("Version 2.");
    await click("← Extensions");
    await sees("only compute");
    await inspect("extensions");
    await click("Library");
    await page.getByLabel("Search").waitFor();
    await inspect("library");
    await click("Settings");
    for (const tab of ["MCP servers", "Session"]) {
      await click(tab);
      await inspect(tab.toLowerCase().replace(" ", "-"));
    }
  });

  test("an execution shows its calls, logs and screenshots, and is rolled back", async () => {
    const api = newSession();
    const site = await startMock((_, response) =>
      response.writeHead(200, { "content-type": "text/html" }).end("<h1>A page</h1>"),
    );
    await api.put("/policy", { capabilities: { net: [site.host] } });
    const { page, click, answer, sees, inspect } = await open(api, "executions");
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
    await inspect("execution");
    await click("Roll back…");
    await answer("Roll back");
    await sees("Restored: /shot.png");
    await click("← Executions");
    await sees("rolled back");
    const { hosts, files } = (await api.get("/audit/summary")).body;
    expect(hosts).toMatchObject([{ name: site.host }]);
    expect(files).toMatchObject([{ name: "/shot.png" }]);
    await api.put("/files/a.html", "<script>alert(1)</script>");
    expect((await api.get("/files/a.html")).headers.get("content-type")).toBe("application/octet-stream");
  });
});
