import { defineConfig } from "vitest/config";

export default defineConfig(({ mode }) => ({
  test: {
    // The short form follows `npm test`, which has these two.
    include: ["trials/*.trial.ts", ...(mode === "short" ? [] : ["test/{backup,roles}.test.ts"])],
    globalSetup: "test/support/shared-server.ts",
    maxWorkers: 1,
    testTimeout: 20 * 60_000,
    hookTimeout: 60_000,
    disableConsoleIntercept: true,
  },
}));
