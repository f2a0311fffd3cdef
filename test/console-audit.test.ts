// The audit page answers a reviewer's questions.
import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { eventually, newSession, withCapabilities } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { open } from "./support/console.ts";
import { makeFiber } from "./support/fibers.ts";
import { startMock } from "./support/mock.ts";

const saved = async ({ page, click }, button) =>
  (await Promise.all([page.waitForEvent("download"), click(button)]))[0].path();

describe.skipIf(!browserPath)("the console's audit page", () => {
  test("sums an extension up, opens each figure's events, searches, and takes a date with no time", async () => {
    const api = newSession();
    const mock = await startMock((request, response) => request.url === "/drop" && response.destroy());
    await api.put("/secrets/CRM", { value: "hush-hush", hosts: [mock.host] });
    const source = withCapabilities(
      { net: [mock.host], secrets: ["CRM"], state: { write: ["/out"] } },
      `export async function sync(name: string, ctx: Context) {
        await fetch("${mock.url}/contacts", { headers: { authorization: ctx.secrets.CRM } });
        await ctx.state.writeFile({ path: "/out/contacts.csv", content: name });
        await ctx.state.writeFile({ path: "/elsewhere", content: name }).catch(() => undefined);
      }
      export const drop = () => fetch("${mock.url}/drop", { method: "POST" }).then(() => 1);`,
    );
    const bot = await api.as("agent", { subject: "=bot" });
    const { approval } = (await bot.post("/extensions", { name: "crm", source })).body;
    await (await api.as("approver", { subject: "ann" })).post(`/approvals/${approval.id}/approve`);
    for (const name of ["Ada", "Grace"]) await bot.result("crm_sync", { name });
    await bot.post(`/fibers/${(await makeFiber(api, { tool: "crm_drop", input: {} })).id}/execute`);

    const driver = await open(await api.as("auditor"), "audit", { timezoneId: "Asia/Tokyo" });
    const { page, click, sees, inspect } = driver;
    const region = (name) => page.getByRole("region", { name });
    const rows = () => page.locator("tbody tr").count();
    await region("Extensions").getByRole("link", { name: /crm/ }).click();
    await sees("3×", region("Hosts contacted"));
    await sees("/out/contacts.csv", region("Files written"));
    await sees("capability.denied", region("Denials"));
    await sees("ann", region("Versions"));
    await inspect("audit-summary");
    await region("Secrets used").getByRole("link").click();
    await page.reload();
    await eventually(rows).toBe(2);
    expect(await page.getByRole("searchbox", { name: "Secret" }).inputValue()).toBe("CRM");
    const csv = fs
      .readFileSync(await saved(driver, "Export CSV"), "utf8")
      .trim()
      .split("\r\n");
    expect(csv).toHaveLength(3);
    expect(csv[1]).toContain(`"'=bot"`);

    await click("Clear the filters");
    await sees("outcome unknown · set off by =bot · crm_drop");
    await inspect("audit-events");
    await page.getByLabel("Search").fill("grace");
    await eventually(rows).toBe(1);
    await page.getByRole("link", { name: /tool.invoked/ }).click();
    await sees("Grace", page.getByRole("dialog"));
    await inspect("audit-event");
    await click("Events of this call");
    await eventually(rows).toBe(4);

    const today = new Date().toLocaleDateString("sv", { timeZone: "Asia/Tokyo" });
    await page.getByLabel("To: date").fill(today);
    await page.getByLabel("From: date").fill("2020-01-02");
    await eventually(() => decodeURIComponent(page.url())).toContain(
      `until=${today}T14:59:59.999Z&since=2020-01-01T15:00:00.000Z`,
    );
    await eventually(rows).toBe(4);
    await page.getByLabel("To: date").fill("2020-01-02");
    await sees("Nothing matches");
  });

  test("checks the log against a saved checkpoint, which shows a log that was written anew", async () => {
    const api = newSession();
    await api.put("/files/a", "x");
    const driver = await open(api, "audit?tab=verify");
    const { page, click, sees, inspect } = driver;
    const checkpoint = fs.readFileSync(await saved(driver, "Save a checkpoint"), "utf8");
    const check = (buffer) =>
      page.locator("input[type=file]").setInputFiles({ name: "kept.json", mimeType: "text/plain", buffer });
    await api.put("/files/b", "x");
    await check(Buffer.from(`\uFEFF${checkpoint}\r\n`, "utf16le"));
    await sees("The log still has the 1 event that kept.json signed, unchanged, and 1 more");
    await inspect("audit-verify");
    await check(fs.readFileSync(await saved(driver, "Export NDJSON")));
    await sees("kept.json is not a checkpoint");

    await api.root.delete(`/sessions/${api.session}`);
    await api.put("/files/forged", "x");
    await click("Verify the chain");
    await sees("this browser hashed 1 event");
    await check(Buffer.from(checkpoint));
    await sees("Event 1 is not the one that the checkpoint signed");
  });
});
