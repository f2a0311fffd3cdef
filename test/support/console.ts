// The console in real Chromium. With SCREENSHOTS set to a folder, each page is also saved there.
import { chromium } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import { browserPath } from "./browser.ts";

const browser = browserPath && (await chromium.launch({ executablePath: browserPath }));
afterAll(() => browser && browser.close());

/** It fails the test on any script error or breach of the content security policy. */
export async function newPage(options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 860 }, ...options });
  const page = await context.newPage();
  const faults = [];
  page.setDefaultTimeout(15_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on("dialog", (dialog) => (dialog.type() === "confirm" ? dialog.accept() : faults.push(dialog.message())));
  onTestFinished(() => context.close().then(() => expect(faults).toEqual([])));
  return page;
}

/** Signs in by the link. */
export async function open(api, path, options = {}) {
  const page = await newPage(options);
  await page.goto(`${api.url}/#key=${api.key}`);
  await page.getByRole("navigation").waitFor();
  await page.goto(path.startsWith("http") ? path : `${api.url}/#/sessions/${api.session}/${path}`);
  return {
    page,
    click: (name, within: any = page) =>
      within
        .getByRole("button", { name, exact: true })
        .or(within.getByRole("link", { name, exact: true }))
        .first()
        .click(),
    sees: (text, within: any = page) => within.getByText(text).first().waitFor(),
    shoot: (name) =>
      process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true }),
  };
}
