// The console in real Chromium. With SCREENSHOTS set to a folder, each inspected page is also saved there.
import axe from "axe-core";
import { chromium } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import { browserPath } from "./browser.ts";
import { IS_FULL } from "./sized.ts";

const browser = browserPath && (await chromium.launch({ executablePath: browserPath }));
afterAll(() => browser && browser.close());

const DESKTOP = { width: 1280, height: 860 };
export const PHONE = { width: 380, height: 740 };
const LOOKS = [
  ["dark", DESKTOP, "dark"],
  ["phone", PHONE, "light"],
  ["light", DESKTOP, "light"],
] as const;

/** It fails the test on any script error or breach of the content security policy, in any of its tabs. */
export async function newPage(options = {}) {
  const context = await browser.newContext({ viewport: DESKTOP, ...options });
  const faults = [];
  context.setDefaultTimeout(15_000);
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  onTestFinished(() => context.close().then(() => expect(faults).toEqual([])));
  return context.newPage();
}

async function expectAccessible(page, name) {
  if (!(await page.evaluate("!!window.axe"))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })");
  const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 160)}`));
  expect.soft(found, `what axe finds in ${name}`).toEqual([]);
  const overflow = await page.evaluate("document.documentElement.scrollWidth - innerWidth");
  expect.soft(overflow, `how far ${name} is cut off`).toBeLessThanOrEqual(0);
}

export function driverOf(page) {
  const control = (name, within = page) =>
    within
      .getByRole("button", { name, exact: true })
      .or(within.getByRole("link", { name, exact: true }))
      .first();
  return {
    page,
    control,
    click: (name, within = page) => control(name, within).click(),
    /** Answers the question that is open. */
    answer: (verb) => control(verb, page.getByRole("dialog")).click(),
    sees: (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor(),
    lacks: (text, within = page) => within.getByText(text).first().waitFor({ state: "detached" }),
    /** Runs the accessibility checker on the page as it stands; in the full trials, in dark and on a phone too. */
    async inspect(name) {
      const { SCREENSHOTS } = process.env;
      if (!IS_FULL && !SCREENSHOTS) return expectAccessible(page, name);
      const own = page.viewportSize();
      for (const [look, viewport, colorScheme] of LOOKS) {
        await page.setViewportSize(viewport);
        await page.emulateMedia({ colorScheme });
        await expectAccessible(page, `${name} (${look})`);
        if (!SCREENSHOTS) continue;
        // Or what sticks to the top is drawn in the middle.
        await page.evaluate("scrollTo(0, 0)");
        await page.screenshot({ path: `${SCREENSHOTS}/${name}-${look}.png`, fullPage: true });
      }
      await page.setViewportSize(own);
    },
    /** Another tab of the same browser, on the same page. */
    async secondTab() {
      const other = await page.context().newPage();
      await other.goto(page.url());
      return driverOf(other);
    },
    /** The page hears nothing new, and can still send. The result undoes that. */
    async freeze() {
      const held = Promise.withResolvers<void>();
      await page.route("**/sessions/**", async (route) => {
        if (route.request().method() === "GET") await held.promise;
        await route.continue().catch(() => undefined);
      });
      return held.resolve;
    },
  };
}

/** Signs in by the link. */
export async function open(api, path, options = {}) {
  const page = await newPage(options);
  await page.goto(`${api.url}/#key=${api.key}`);
  await page.getByRole("banner").waitFor();
  const url = path.startsWith("http") ? path : `${api.url}/#/sessions/${api.session}/${path}`;
  await page.evaluate((hash) => void (location.hash = hash), new URL(url).hash);
  return driverOf(page);
}
