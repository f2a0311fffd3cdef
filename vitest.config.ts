import { defineConfig } from "vitest/config";

export default defineConfig(({ mode }) => ({
  test: {
    include: [mode === "fixture" ? "test/formats/write*.ts" : "test/**/*.test.ts"],
    globalSetup: "test/support/shared-server.ts",
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
}));
