import * as z from "zod";
import type { Page } from "../../drivers/browser/page.ts";

/**
 * What `cdp.send` may send. Each acts on the execution's own page. Left out: whatever reaches other targets or the
 * browser itself, reads or writes local files, or makes requests past the page's own network.
 */
export const ALLOWED_COMMANDS = Object.entries({
  Page: "enable navigate reload stopLoading getFrameTree getLayoutMetrics getNavigationHistory navigateToHistoryEntry captureScreenshot printToPDF setDocumentContent",
  Runtime: "enable evaluate callFunctionOn awaitPromise getProperties releaseObject",
  DOM: "enable getDocument querySelector querySelectorAll describeNode resolveNode getAttributes getOuterHTML getBoxModel focus scrollIntoViewIfNeeded",
  Input: "dispatchKeyEvent dispatchMouseEvent dispatchTouchEvent insertText",
  Emulation:
    "setDeviceMetricsOverride clearDeviceMetricsOverride setEmulatedMedia setLocaleOverride setTimezoneOverride setUserAgentOverride",
  Network: "enable getCookies setCookie deleteCookies setExtraHTTPHeaders",
  Accessibility: "getFullAXTree",
}).flatMap(([domain, names]) => names.split(" ").map((name) => `${domain}.${name}`));

export interface PageMethod<Input extends z.ZodObject = z.ZodObject> {
  description: string;
  input: Input;
  /** Its result's TypeScript type. */
  gives: string;
  run(page: Page, input: z.output<Input>): Promise<unknown>;
}

const method = <Input extends z.ZodObject>(spec: PageMethod<Input>): PageMethod => spec;
const selector = z.string().max(2000).describe("A CSS selector.");

export const PAGE_METHODS: Record<string, PageMethod> = {
  open: method({
    description: "Open a URL in this execution's page, and wait for it to load.",
    input: z.strictObject({ url: z.string() }),
    gives: "{ url: string; title: string; status: number }",
    run: (page, { url }) => page.open(url),
  }),
  text: method({
    description: "Read the visible text of the page, or of one element.",
    input: z.strictObject({ selector: selector.default("body") }),
    gives: "string",
    run: (page, input) => page.text(input.selector),
  }),
  evaluate: method({
    description: "Evaluate a JavaScript expression in the page, and give its value as JSON.",
    input: z.strictObject({ expression: z.string() }),
    gives: "any",
    run: (page, { expression }) => page.evaluate(expression),
  }),
  click: method({
    description: "Click an element.",
    input: z.strictObject({ selector }),
    gives: "null",
    run: (page, input) => page.click(input.selector),
  }),
  type: method({
    description: "Type into a field, in place of what it holds. `submit` presses Enter.",
    input: z.strictObject({ selector, text: z.string(), submit: z.boolean().default(false) }),
    gives: "null",
    run: (page, input) => page.type(input.selector, input.text, input.submit),
  }),
  waitFor: method({
    description: "Wait until an element exists.",
    input: z.strictObject({ selector, timeoutMs: z.number().min(0).max(30_000).optional() }),
    gives: "null",
    run: (page, input) => page.waitFor(input.selector, input.timeoutMs),
  }),
  screenshot: method({
    description: "Save a PNG screenshot of the page to the workspace.",
    input: z.strictObject({ path: z.string(), fullPage: z.boolean().default(false) }),
    gives: "{ path: string; size: number }",
    run: (page, { fullPage }) => page.screenshot(fullPage),
  }),
  send: method({
    description:
      "Send a raw DevTools command to the page: Page, Runtime, DOM, Input, Emulation, Network or Accessibility.",
    input: z.strictObject({ method: z.string(), params: z.record(z.string(), z.unknown()).default({}) }),
    gives: "any",
    run: (page, input) => page.send(input.method, input.params),
  }),
};
