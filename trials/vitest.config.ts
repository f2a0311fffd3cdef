import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["trials/*.trial.ts", "test/{backup,roles}.test.ts"],
    globalSetup: "test/support/shared-server.ts",
    maxWorkers: 1,
    testTimeout: 20 * 60_000,
    hookTimeout: 60_000,
    disableConsoleIntercept: true,
  },
});
