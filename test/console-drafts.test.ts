// No typed work is lost silently, and whatever replaces or destroys something asks first.
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseNumber } from "../src/console/extensions/fields.ts";
import { eventually, newSession } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { open } from "./support/console.ts";
import { withRegistry } from "./support/registry.ts";

const upload = (page, name, text) =>
  page.locator("input[type=file]").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(text) });

async function type(page, file, text) {
  await page.getByRole("textbox", { name: file }).press("Control+A");
  await page.keyboard.press("Backspace");
  await page.keyboard.insertText(text);
}

describe.skipIf(!browserPath)("in the console", () => {
  test("a draft of an extension outlives another's deploy, an upload and its tab, and asks before it replaces", async () => {
    const api = newSession();
    await api.deploy("x", "export const f = () => 1;");
    const first = await open(api, "extensions/x?tab=source");
    await first.sees("() => 1");
    await api.deploy("x", "export const f = () => 2;");
    await first.sees("() => 2");
    await first.page.getByRole("textbox", { name: "index.ts" }).press("Control+Z");
    expect(await first.page.locator(".cm-content").textContent()).toContain("() => 2");
    const mine = 'import { n } from "./util";\nexport const f = () => n;';
    await type(first.page, "index.ts", mine);
    await first.sees("Unsaved");
    await first.click("Deploy");
    await first.sees("It was not deployed");
    await upload(first.page, "util.ts", "export const n = 7;");
    await first.sees("No errors");
    await first.lacks("It was not deployed");

    await api.deploy("x", "export const f = () => 'theirs';");
    const { page, click, answer, sees, inspect } = await first.secondTab();
    await first.page.close();
    await sees("admin made version 3 live while you were editing version 2");
    await page.getByText("What they changed").click();
    await sees("+export const f = () => 'theirs';");
    await inspect("editor");
    await upload(page, "util.ts", "export const n = 8;");
    await answer("Go back");
    await click("util.ts");
    await click("Remove…");
    await answer("Go back");
    await click("Deploy");
    await answer("Deploy over it");
    await sees("Version 4.");
    expect((await api.get("/extensions/x/versions/4")).body.extension.files).toEqual({
      "index.ts": mine,
      "util.ts": "export const n = 7;",
    });

    await click("Versions");
    await page.getByLabel("Changes from version").fill("1");
    await page.keyboard.press("Tab");
    await sees("-export const f = () => 1;");
    await click("Roll back to 1…");
    await answer("Roll back");
    await sees("A rollback to version 1");
    await inspect("versions");
  });

  test("packages that were sent beside the files are in the editor's package.json, and an edit of it wins", async () => {
    const { api, publish, valueOf } = await withRegistry();
    expect(await valueOf("pad", { "index.js": "module.exports = 1;" })).toBe(1);
    await publish("pad@2.0.0", { "index.js": "module.exports = 2;" });
    const { page, click, sees, inspect } = await open(api, "extensions/pad?tab=source");
    await click("package.json");
    await sees('"pad": "1"');
    await type(page, "package.json", '{ "dependencies": { "pad": "2" } }');
    await click("Deploy");
    await sees("Version 2.");
    expect(await api.result("pad_f")).toBe(2);
    await click("Packages");
    await sees("pad@2.0.0");
    await sees("Asked for as 2");
    await inspect("packages");
  });

  test("a policy page follows the server until something is typed, and then does not undo a change unasked", async () => {
    const api = newSession();
    const { page, click, answer, sees, inspect } = await open(api, "settings", { colorScheme: "dark" });
    await api.rules("deny cdp.*");
    await eventually(() => page.getByLabel("Rule 1: match").inputValue()).toBe("cdp.*");
    await page.getByLabel("Rule 1: match").fill("cdp.open");
    await api.rules("deny cdp.*", "ask tools.mail_*");
    await page.reload();
    await sees("The policy was changed while you were editing it");
    await click("Save the policy");
    await sees("tools.mail_*", page.getByRole("dialog"));
    await inspect("policy-question");
    await answer("Go back");
    expect(await page.getByLabel("Rule 1: match").inputValue()).toBe("cdp.open");
    await page.getByRole("button", { name: "Remove" }).dblclick();
    await sees("deny cdp.open", page.getByRole("dialog"));
    await answer("Go back");
    await click("Discard…");
    await answer("Discard");
    await page.getByLabel("Hosts").fill("example.com, example.org");
    await api.rules("deny cdp.*", "ask tools.mail_*", "deny state.write");
    await page.getByLabel("Rule 3: match").waitFor();
    await click("Save the policy");
    await sees("Saved.");
    expect((await api.get("/policy")).body.policy).toMatchObject({
      calls: [{ match: "cdp.*" }, { match: "tools.mail_*" }, { match: "state.write" }],
      capabilities: { kv: true, net: ["example.com", "example.org"] },
    });
  });

  test("a secret, a webhook, a file and another session's entry are replaced only after a question", async () => {
    const [api, other] = [newSession(), newSession()];
    const name = `e${Date.now()}`;
    for (const [n, each] of [other, api].entries()) await each.deploy(name, `export const f = () => ${n};`);
    await other.post("/library", { extension: name });
    await api.put("/secrets/KEY", { value: "old", hosts: ["old.example"] });
    await api.put("/webhook", { url: "http://127.0.0.1:9/old" });
    await api.put("/files/a.txt", "old");
    const { page, click, answer, sees, inspect } = await open(api, "settings?tab=secrets");
    for (const [label, text] of Object.entries({ Name: "KEY", Value: "hush", Hosts: "example.com" }))
      await page.getByLabel(label, { exact: true }).fill(text);
    expect(await page.evaluate("JSON.stringify([localStorage, sessionStorage])")).not.toContain("hush");
    expect(await page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")).toBe(false);
    await click("Set the secret");
    await sees("It is set already, for old.example");
    await answer("Replace it");
    await page.getByRole("cell", { name: "example.com" }).waitFor();
    await inspect("secrets");

    await click("Webhook");
    await page.getByLabel("URL").fill("http://127.0.0.1:9/new");
    await click("Set the webhook");
    await answer("Replace it");
    await sees("whsec_");
    await inspect("webhook");
    await click("I have copied it");

    await click("Files");
    await sees("a.txt");
    await upload(page, "a.txt", "new");
    await answer("Go back");
    expect((await api.get("/files/a.txt")).text).toBe("old");

    await click("Extensions");
    await click(name);
    await click("Publish…");
    await sees(`from admin in ${other.session}`, page.getByRole("dialog"));
    await answer("Replace it");
    await click("Version 1");
    await sees("export const f = () => 0;");
    await inspect("library-entry");
    await click("Install version 1");
    await answer("Replace it");
    await sees("Version 2.");
    expect(await api.result(`${name}_f`)).toBe(0);
    await page.goBack();
    await click("Remove…");
    await answer("Remove");
    await eventually(async () => (await api.get(`/library/${name}`)).status).toBe(404);
  });

  test("a tool's form keeps each value by its name, takes numbers as typed, and follows a call that waits", async () => {
    const api = newSession();
    const source = (order) => `enum Speed { Slow = "slow", Fast = "fast" }
      /** @approval */
      export const send = (${order}, rate: number, urgent: boolean, note: string | null, speed: Speed, again: Speed | null) =>
        ({ from, to, rate, urgent, note, speed, again });`;
    await api.deploy("x", source("from: string, to: string"));
    const { page, click, sees, inspect } = await open(api, "extensions/x");
    const field = (name) => page.locator(`[name="${name}"]`);
    for (const [name, text] of Object.entries({ from: "ann", to: "bob", rate: "1,5" })) await field(name).fill(text);
    expect(await field("urgent").inputValue()).toBe("");
    await api.deploy("x", source("to: string, from: string"));
    await sees("Version 2.");
    for (const [name, label] of Object.entries({ urgent: "false", speed: "fast", again: "null" }))
      await field(name).selectOption({ label });
    await page.getByLabel("Send null for note").check();
    await click("Call");
    await sees("rate is not a number");
    await field("rate").fill(".5");
    await click("Call");
    await click("Approve");
    await sees('"rate": 0.5');
    await inspect("tools");
    const [{ result }] = (await api.get("/calls")).body.calls;
    expect(result).toEqual({
      from: "ann",
      to: "bob",
      rate: 0.5,
      urgent: false,
      note: null,
      speed: "fast",
      again: null,
    });
  });
});

test("a form reads every way of writing a number as that number, and refuses the rest", () => {
  const digits = fc.stringMatching(/^\d{0,6}$/);
  const parts = fc.tuple(
    fc.constantFrom("", "+", "-", " "),
    digits,
    fc.constantFrom("", "."),
    digits,
    fc.constantFrom("", "e3", "E-2"),
  );
  fc.assert(
    fc.property(parts, (each) => {
      const typed = each.join("");
      if (each[1] + each[3] === "") expect(() => parseNumber(typed, "n")).toThrow("n is not a number");
      else expect(parseNumber(typed, "n")).toBe(Number(typed));
    }),
    { seed: 17, numRuns: 500 },
  );
  for (const typed of ["1,5", "0x10", "1 000", "Infinity", "1..2"])
    expect(() => parseNumber(typed, "n")).toThrow("not a number");
  expect(() => parseNumber("9007199254740993", "n")).toThrow("Send it as a string");
});
