// Every page shows the server's present state, and every list keeps its filters and its page in the URL.
import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { Api, eventually, newSession, ownServer } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { open } from "./support/console.ts";
import { withEffects } from "./support/executions.ts";
import { makeFiber } from "./support/fibers.ts";

const GATED = "/** @approval */ export const f = (n: number) => n;";

describe.skipIf(!browserPath)("in the console", () => {
  test("the inbox shows a quiet session beside a crowded one, and goes on past a deleted one, a restart and a damaged one", async () => {
    const { server } = await ownServer();
    const [crowded, quiet] = [new Api(server.url, "crowded"), new Api(server.url, "quiet")];
    for (const api of [crowded, quiet]) await api.deploy("x", GATED);
    await crowded.execute("await Promise.all(Array.from({ length: 25 }, (_, n) => tools.x_f({ n })))");
    await quiet.call("x_f", { n: 1 });
    const { page, click, sees, lacks, inspect } = await open(quiet.root, `${server.url}/`);
    await sees(/in quiet/);
    await quiet.root.delete("/sessions/quiet");
    await sees("The server no longer has this approval");
    await click("More wait in crowded: see all 25");
    await click("Next");
    await eventually(() => page.getByRole("article").count()).toBe(5);

    await click("Audit log");
    await click("Events");
    await sees("execution.paused");
    await server.end();
    await sees("The server does not answer");
    await inspect("offline");
    await server.crash();
    await crowded.put("/files/after-the-restart", "x");
    await sees("/after-the-restart");
    await lacks("The server does not answer");

    await click("Sign out");
    await server.end();
    for (const file of server.sessionFiles())
      for (const ending of ["", "-wal", "-shm"]) fs.rmSync(file + ending, { force: true });
    await server.crash();
    await page.goto(`${server.url}/#key=${crowded.key}`);
    await sees('What waits in "crowded" is not shown');
  });

  test("signing out reaches every tab, and a revoked token stops asking", async () => {
    const api = newSession();
    const ann = await api.as("approver");
    const first = await open(ann, "approvals");
    const { page, click, sees, inspect } = await first.secondTab();
    await sees("Nothing is waiting");
    await first.click("Sign out");
    await sees("You signed out in another tab");
    await first.page.close();
    await page.getByLabel("Admin key or token").fill("wrong");
    await click("Sign in");
    await sees("neither the admin key nor a token");
    await inspect("sign-in");

    await page.clock.install();
    await page.getByLabel("Admin key or token").fill(` ${ann.key} `);
    await click("Sign in");
    await sees("Nothing is waiting");
    await page.evaluate("location.hash = '#/sessions/another/approvals'");
    await sees("This link is for the session");
    expect(await api.events("access.denied")).toEqual([]);
    await api.delete(`/tokens/${ann.tokenId}`);
    await page.clock.runFor(4000);
    await sees(/You were signed out.*revoked/);
    let requests = 0;
    page.on("request", () => requests++);
    await page.clock.runFor(60_000);
    expect(requests).toBe(0);
  });

  test("a list keeps its filter and its page over a reload and a look at a row, which marks the failing line", async () => {
    const api = newSession();
    for (let n = 0; n < 27; n++) await api.execute("const n = 1;\nthrow new Error('no ' + n);");
    await api.execute("return 'fine'");
    const { page, click, sees, lacks, inspect } = await open(api, "executions");
    await page.getByLabel("Status").selectOption("failed");
    await lacks("return 'fine'");
    await click("Next");
    await page.reload();
    await sees("Page 2");
    await inspect("executions");
    await page
      .getByRole("link", { name: /throw new Error/ })
      .first()
      .click();
    await sees("Error, at line 2");
    expect(await page.locator(".marked").textContent()).toContain("throw new Error");
    await inspect("failed-execution");
    await click("← Executions");
    await sees("Page 2");
    expect(await page.getByLabel("Status").inputValue()).toBe("failed");
    expect(await page.getByRole("row").count()).toBe(3);
  });

  test("a slow run does not pull its person back from another page, and Enter twice runs code once", async () => {
    const { promise: held, resolve } = Promise.withResolvers<void>();
    const { api, effects } = await withEffects(newSession(), () => held);
    const { page, click, sees } = await open(api, "executions");
    await page.getByText("Run code").click();
    await page.getByLabel("Code").fill("return tools.fx_free({ value: 1 })");
    await click("Run");
    await click("Extensions");
    await click("fx");
    resolve();
    await eventually(() => page.evaluate("Object.keys(localStorage).length")).toBe(1);
    const form = page.getByRole("region", { name: "fx_free" });
    await form.getByLabel("value").fill("2");
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 1000);
    await form.getByRole("button", { name: "Call" }).press("Enter");
    await eventually(() => form.locator("output").count()).toBe(1);
    await page.keyboard.press("Enter");
    await page.clock.resume();
    await click("Its calls");
    await sees("fx_free", page.getByRole("table"));
    expect(effects()).toEqual(["free 1", "free 2"]);
  });

  test("a fiber is made, found behind many others, and cancelled while it runs; its earlier run stays completed", async () => {
    const { promise: held, resolve } = Promise.withResolvers<void>();
    let runs = 0;
    const { api, effects } = await withEffects(newSession(), () => (++runs > 1 ? held : undefined));
    const { page, click, answer, sees, inspect } = await open(api, "fibers");
    await click("New fiber");
    for (const [label, text] of Object.entries({
      Key: "digest",
      Tool: "fx_free",
      Input: '{"value": "weekly"}',
      Cron: "0 9 1 1 *",
    }))
      await page.getByLabel(label).first().fill(text);
    await inspect("new-fiber");
    await click("Make the fiber");
    await click("Run now");
    await sees("completed", page.getByRole("table"));
    for (let n = 0; n < 26; n++) await makeFiber(api, {});
    await click("← Fibers");
    await sees("Page 1");
    await page.getByLabel("Kind").selectOption("On a schedule");
    await sees("digest");
    await inspect("fibers");
    await click("digest");
    await click("Run now");
    await eventually(effects).toHaveLength(2);
    await click("Cancel…");
    await answer("Cancel it");
    await eventually(() => page.locator("td .status").allTextContents()).toEqual(["cancelled", "completed"]);
    resolve();
    await inspect("fiber");
  });

  test("the workspace is browsed, and a file is never a page", async () => {
    const api = newSession();
    await api.put("/files/out/%23%3F%20report.html", "<script>alert(1)</script>");
    await api.put("/files/out/data.bin", new Uint8Array([0xc3, 0x28, 0xff]));
    const { page, click, answer, sees, inspect } = await open(api, "files");
    await click("out");
    await page
      .locator("input[type=file]")
      .setInputFiles({ name: "é.txt", mimeType: "text/plain", buffer: Buffer.from("uploaded") });
    await sees("é.txt");
    await inspect("files");
    await click("#? report.html");
    await sees("<script>alert(1)</script>");
    await api.put("/files/out/%23%3F%20report.html", "changed");
    await sees(/^changed$/);
    await inspect("file");
    const [saved] = await Promise.all([page.waitForEvent("download"), click("Download")]);
    expect(fs.readFileSync(await saved.path(), "utf8")).toBe("changed");
    await click("out");
    await click("data.bin");
    await sees("It is not text");
    await click("Delete /out/data.bin");
    await answer("Delete");
    await sees("é.txt");
    expect((await api.get("/files/out")).body.entries).toHaveLength(2);
  });
});
