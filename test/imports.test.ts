// The import rules that keep `perform` the only way to an effect do refuse what they are meant to.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "./support/server.ts";

test("a driver cannot reach the policy, the journal or the log, and nothing else can reach a driver", () => {
  const cwd = scratchFolder();
  onTestFinished(() => fs.rmSync(cwd, { recursive: true }));
  const imports = {
    "kernel/policy": [],
    "kernel/journal": [],
    "kernel/audit/log": [],
    "kernel/effect": [],
    "credentials/secrets": ["kernel/audit/log"],
    "drivers/good": ["kernel/effect"],
    "drivers/asks": ["kernel/policy"],
    "drivers/journals": ["kernel/journal"],
    "drivers/logs-by-way-of-another": ["credentials/secrets"],
    "drivers/index": ["drivers/good"],
    "chat/shortcut": ["drivers/good"],
    "session/handler": ["drivers/index"],
    "session/wiring": ["drivers/index"],
  };
  for (const [name, targets] of Object.entries(imports)) {
    const file = path.join(cwd, "src", `${name}.ts`);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, targets.map((target) => `import type {} from "../${target}.ts";`).join("\n"));
  }
  const args = ["src", "--config", path.resolve(".dependency-cruiser.cjs"), "--output-type", "json"];
  const { summary } = JSON.parse(
    spawnSync(path.resolve("node_modules/.bin/depcruise"), args, { cwd, encoding: "utf8" }).stdout,
  );
  expect([...new Set(summary.violations.map(({ from }) => from))].sort()).toEqual([
    "src/chat/shortcut.ts",
    "src/drivers/asks.ts",
    "src/drivers/journals.ts",
    "src/drivers/logs-by-way-of-another.ts",
    "src/session/handler.ts",
  ]);
});
