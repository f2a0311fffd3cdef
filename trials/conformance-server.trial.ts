// Runs @modelcontextprotocol/conformance with Whittle as the server, and holds docs/conformance.md to what passes.
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fixture, newSession } from "../test/support/api.ts";
import { startMock } from "../test/support/mock.ts";
import { scratchFolder } from "../test/support/server.ts";
import { conformance } from "./conformance/suite.ts";
import { IS_FULL } from "../test/support/sized.ts";

/** Nearly every scenario has this check, and passes it even with "Method not found", so a pass is not counted. */
const WELL_FORMED = "wire-schema-valid";

/** The suite sends no credential, so this adds one. All else passes as it is, `Host` and `Origin` too, and as it comes. */
function startProxy({ base, key }) {
  return startMock(({ method, headers, bytes }, response) => {
    const sent = http.request(`${base}/mcp`, { method, headers: { ...headers, authorization: `Bearer ${key}` } });
    sent.on("response", (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(response);
    });
    sent.on("error", () => response.destroy()).end(bytes);
    return new Promise((resolve) => response.on("close", () => resolve(sent.destroy())));
  });
}

/** Each scenario's checks, from a new session. */
async function run(revision, scenarios) {
  const api = newSession();
  let deploys = 0;
  const deployer = await startMock(() => api.deploy(`more${deploys++}`, "export const f = () => 1;"));
  await api.deploy("test", fixture("conformance").replaceAll("deployer.example", deployer.host));
  const proxy = await startProxy(await api.as("agent"));
  const folder = scratchFolder();
  onTestFinished(() => fs.rmSync(folder, { recursive: true }));
  // The suite cannot select the extensions as a whole.
  const selections =
    revision === "extension"
      ? scenarios.map((scenario) => ["--scenario", scenario])
      : [["--suite", "all", "--spec-version", revision]];
  for (const selection of selections)
    await conformance(["server", "--url", `${proxy.url}/mcp`, "--output-dir", folder, ...selection]);
  return scenarios.map((scenario) => {
    const [file] = fs.globSync(path.join(folder, `server-${scenario}-[0-9][0-9][0-9][0-9]-*/checks.json`));
    expect(file, `${scenario} at ${revision}`).toBeDefined();
    const checks = JSON.parse(fs.readFileSync(file, "utf8"));
    const having = (...statuses) => checks.filter(({ status }) => statuses.includes(status));
    const passed = having("SUCCESS").filter(({ id }) => id !== WELL_FORMED);
    const unmet = having("FAILURE", "WARNING");
    for (const { status, id, errorMessage = "" } of unmet)
      console.log(`${scenario} at ${revision}: ${status} ${id} ${errorMessage.slice(0, 100)}`);
    const isPassed = unmet.length === 0 && passed.length > 0;
    return { revision, scenario, isPassed, passed, unmet };
  });
}

const DOCS = fs.readFileSync("docs/conformance.md", "utf8");
const quotedIn = (text) => [...text.matchAll(/`([\w*-]+)`/g)].map(([, name]) => name);

/** The cells of the table whose header starts so. */
function tableOf(words) {
  const lines = DOCS.split(`| ${words}`)[1].split("\n\n")[0].trim().split("\n").slice(2);
  return lines.map((line) => line.split(/ *\| */).slice(1, -1));
}

test.runIf(IS_FULL)("the server scenarios that pass are the ones that the docs list", async () => {
  const { printed } = await conformance(["list", "--server"]);
  const offered = [...printed.matchAll(/^ +- (\S+) \[(.*)\]/gm)].flatMap(([, scenario, revisions]) =>
    revisions.split(",").map((revision) => ({ scenario, revision })),
  );
  // Side by side, since each waits 21 s for progress.
  const runs = await Promise.all(
    [...Map.groupBy(offered, ({ revision }) => revision)].map(([revision, some]) =>
      run(
        revision,
        some.map(({ scenario }) => scenario),
      ),
    ),
  );
  const outcomes = runs.flat();
  const figures = runs.map((some) => {
    const [passed, unmet] = ["passed", "unmet"].map((kind) => some.flatMap((each) => each[kind]).length);
    const scenarios = `${some.filter(({ isPassed }) => isPassed).length} of ${some.length}`;
    return [some[0].revision, scenarios, `${passed} of ${passed + unmet}`];
  });
  console.log(figures.map((row) => row.join(" | ")).join("\n"));

  const namesOf = (some) => [...new Set<string>(some.map(({ scenario }) => scenario))].sort();
  const passing = namesOf(outcomes.filter(({ isPassed }) => isPassed));
  expect.soft(passing).toEqual(quotedIn(DOCS.split("These pass")[1].split("\n\n")[0]).sort());
  expect.soft(figures.sort()).toEqual(tableOf("Revision").sort());

  const excused = tableOf("These do not pass").flatMap(([names]) => quotedIn(names));
  const failing = namesOf(outcomes.filter(({ isPassed }) => !isPassed));
  expect.soft(failing.filter((name) => !excused.some((each) => path.matchesGlob(name, each)))).toEqual([]);
  expect.soft(excused.filter((each) => !failing.some((name) => path.matchesGlob(name, each)))).toEqual([]);
  // A reason for a scenario excuses no message that breaks the protocol's schema.
  expect.soft(namesOf(outcomes.filter(({ unmet }) => unmet.some(({ id }) => id === WELL_FORMED)))).toEqual([]);
});
