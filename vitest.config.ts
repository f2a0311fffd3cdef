import { defineConfig } from "vitest/config";

export default defineConfig(({ mode }) => ({
  test: {
    include: [mode === "fixture" ? "test/formats/write*.ts" : "test/**/*.test.ts"],
    globalSetup: "test/support/shared-server.ts",
    // One more than two cores, since tests also wait for timers and for processes to start.
    maxWorkers: 3,
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
}));
