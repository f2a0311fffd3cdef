import * as z from "zod";

const selector = z.string().max(2000).describe("A CSS selector.");

/** `gives` is the TypeScript type of a method's result. */
export const CDP_METHODS = {
  open: {
    description: "Open a URL in this execution's page, and wait for it to load.",
    input: z.strictObject({ url: z.string() }),
    gives: "{ url: string; title: string; status: number }",
  },
  text: {
    description: "Read the visible text of the page, or of one element.",
    input: z.strictObject({ selector: selector.default("body") }),
    gives: "string",
  },
  evaluate: {
    description: "Evaluate a JavaScript expression in the page, and give its value as JSON.",
    input: z.strictObject({ expression: z.string() }),
    gives: "any",
  },
  click: {
    description: "Click an element.",
    input: z.strictObject({ selector }),
    gives: "null",
  },
  type: {
    description: "Type into a field, in place of what it holds. `submit` presses Enter.",
    input: z.strictObject({ selector, text: z.string(), submit: z.boolean().default(false) }),
    gives: "null",
  },
  waitFor: {
    description: "Wait until an element exists.",
    input: z.strictObject({ selector, timeoutMs: z.number().min(0).max(30_000).optional() }),
    gives: "null",
  },
  screenshot: {
    description: "Save a PNG screenshot of the page to the workspace.",
    input: z.strictObject({ path: z.string(), fullPage: z.boolean().default(false) }),
    gives: "{ path: string; size: number }",
  },
  send: {
    description:
      "Send a raw DevTools command to the page: Page, Runtime, DOM, Input, Emulation, Network or Accessibility.",
    input: z.strictObject({ method: z.string(), params: z.record(z.string(), z.unknown()).default({}) }),
    gives: "any",
  },
};
