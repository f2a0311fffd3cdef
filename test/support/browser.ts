import { findBrowser } from "../../src/serve/chromium.ts";

export const browserPath = findBrowser(process.env.WHITTLE_BROWSER);

if (!browserPath) {
  if (process.env.CI) throw new Error("CI must run the browser tests, and there is no Chromium on the PATH.");
  process.stderr.write("\n!!! BROWSER TESTS SKIPPED: install Chromium, or set WHITTLE_BROWSER, to run them. !!!\n\n");
}
