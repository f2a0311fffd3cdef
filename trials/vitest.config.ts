import { defineConfig } from "vitest/config";

export default defineConfig(({ mode }) => ({
  test: {
    // The short form goes with `npm test`, which has these.
    include: [
      "trials/*.trial.ts",
      ...(mode === "short"
        ? []
        : [
            "test/{backup,compiler,formats,matrix,mcp,neighbours,roles}.test.ts",
            "test/*-properties.test.ts",
            "test/console*.test.ts",
          ]),
    ],
    globalSetup: "test/support/shared-server.ts",
    env: { TRIALS: mode === "short" ? "" : "1" },
    maxWorkers: mode === "short" ? 2 : 1,
    testTimeout: 20 * 60_000,
    hookTimeout: 60_000,
    disableConsoleIntercept: true,
  },
}));
