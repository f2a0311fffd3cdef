// Runs @modelcontextprotocol/conformance with Whittle as the client, and holds docs/conformance.md to what passes.
import fs from "node:fs";
import { expect, test } from "vitest";
import { newSession } from "../test/support/api.ts";
import { conformance } from "./conformance/suite.ts";
import { IS_FULL } from "../test/support/sized.ts";

/** Without OAuth these cannot start, so they are not run. */
const NEEDS_OAUTH = /^auth\//;

async function passes(scenario, version) {
  const { base, key } = newSession();
  const { ok, printed } = await conformance(
    [
      ...["client", "--command", "node trials/conformance/client.ts", "--scenario", scenario],
      ...(version === "extension" ? [] : ["--spec-version", version]),
    ],
    { SESSION_URL: base, ADMIN_KEY: key },
  );
  const [summary, passed] = /^Passed: (\d+).*/m.exec(printed) ?? [];
  expect(summary, printed).toBeDefined();
  console.log(`${scenario} at ${version}: ${summary}`);
  if (!ok) console.log(printed.match(/^(POST|PUT) .*|^ +- .*/gm)?.join("\n"));
  return ok && Number(passed) > 0;
}

function listedAfter(words) {
  const [, section] = fs.readFileSync("docs/conformance.md", "utf8").split("## Whittle as an MCP client");
  const paragraph = section.split(words)[1].split("\n\n")[0];
  return [...paragraph.matchAll(/`([\w-]+)`/g)].map(([, name]) => name).sort();
}

test.runIf(IS_FULL)("the client scenarios that pass are the ones that the docs list", async () => {
  const { printed } = await conformance(["list", "--client"]);
  const outcomes = { passed: [], failed: [] };
  for (const [, scenario, versions] of printed.matchAll(/^ +- (\S+) \[(.*)\]/gm)) {
    if (NEEDS_OAUTH.test(scenario)) continue;
    const results = [];
    for (const version of versions.split(",")) results.push(await passes(scenario, version));
    outcomes[results.every(Boolean) ? "passed" : "failed"].push(scenario);
  }
  expect(outcomes.passed.sort()).toEqual(listedAfter("These pass"));
  expect(outcomes.failed.sort()).toEqual(listedAfter("These need what is not built"));
});
