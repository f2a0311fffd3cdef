// Popular npm packages from the real registry, each used as its README does, in Whittle and in plain Node.
// It needs the network, so the short form leaves it out. ONLY=stripe,jimp picks cases.
import { execFile } from "node:child_process";
import fs from "node:fs";
import { isBuiltin } from "node:module";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { importsIn, splitSpecifier } from "../runtime/bundler/protocol.ts";
import { newSession } from "../test/support/api.ts";
import { startMock } from "../test/support/mock.ts";
import { scratchFolder } from "../test/support/server.ts";
import { report } from "./support.ts";
import { IS_FULL } from "../test/support/sized.ts";

const FOLDER = "trials/packages";
const run = promisify(execFile);
const read = (file) => fs.readFileSync(`${FOLDER}/${file}`, "utf8");
const { dependencies: RANGES } = JSON.parse(read("package.json"));
const CASES =
  process.env.ONLY?.split(",") ?? fs.globSync("*.ts", { cwd: `${FOLDER}/cases` }).map((file) => file.slice(0, -3));

function dependenciesOf(source) {
  const names = importsIn(source).filter((each) => !isBuiltin(each));
  return Object.fromEntries(names.map((each) => splitSpecifier(each).name).map((name) => [name, RANGES[name]]));
}

function startVendor(name) {
  const routes = fs.existsSync(`${FOLDER}/cases/${name}.json`) ? JSON.parse(read(`cases/${name}.json`)) : [];
  return startMock(({ method, url }, response) => {
    const route = routes.find((each) => each.method === method && each.path === url.split("?")[0]);
    const {
      status = 200,
      json,
      text = JSON.stringify(json),
      contentType,
      headers,
    } = route ?? { status: 404, json: {} };
    const type = contentType ?? (json ? "application/json" : "text/plain");
    response.writeHead(status, { "content-type": type, ...headers }).end(text);
  });
}

/** What a vendor would act on. It empties the mock's list. */
function takeRequests({ requests }) {
  return requests.splice(0).map(({ method, url, headers, body }) => {
    const boundary = /boundary=(.+)/.exec(headers["content-type"] ?? "")?.[1];
    const authorization = headers.authorization?.replace(/, SignedHeaders.*/, "");
    return { method, url, authorization, body: boundary ? body.replaceAll(boundary, "") : body };
  });
}

describe.runIf(IS_FULL)("a package gives what it gives in Node", () => {
  const installed = scratchFolder();
  const outcomes = { same: [], other: [], warned: [], deployMs: [] };

  beforeAll(async () => {
    fs.cpSync(FOLDER, installed, { recursive: true });
    const dependencies = Object.assign({}, ...CASES.map((name) => dependenciesOf(read(`cases/${name}.ts`))));
    fs.writeFileSync(`${installed}/package.json`, JSON.stringify({ type: "module", dependencies }));
    await run("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund"], { cwd: installed });
  }, 600_000);

  afterAll(() => {
    fs.rmSync(installed, { recursive: true });
    const times = outcomes.deployMs.toSorted((a, b) => a - b);
    report("packages", {
      ...outcomes,
      same: outcomes.same.length,
      deployMs: { median: times[times.length >> 1], slowest: times.at(-1) },
    });
  });

  test.for(CASES)("%s", async (name) => {
    outcomes.other.push(name);
    const vendor = await startVendor(name);
    const script = `const { run } = await import("./cases/${name}.ts"); console.log(JSON.stringify(await run("${vendor.url}")));`;
    const { stdout } = await run(process.execPath, ["-e", script], { cwd: installed, env: { TZ: "UTC" } });
    const inNode = { result: JSON.parse(stdout.trim().split("\n").at(-1)), requests: takeRequests(vendor) };

    const api = newSession();
    const source = read(`cases/${name}.ts`);
    const input = source.includes("run(base") ? { base: vendor.url } : {};
    const files = {
      "case.ts": source,
      "index.ts": `import { run } from "./case";
        export const capabilities = { net: ["${vendor.host}"] };
        export const warm = (input: { base?: string }): Promise<unknown> => Reflect.apply(run, null, [input.base]);
        /** @durable */
        export const durable = (input: { base?: string }) => warm(input);`,
    };
    const started = performance.now();
    const deployed = await api.post("/extensions", { name: "x", files, dependencies: dependenciesOf(source) });
    outcomes.deployMs.push(Math.round(performance.now() - started));
    expect(deployed.status, deployed.text).toBe(201);
    for (const { code } of deployed.body.warnings ?? []) outcomes.warned.push(`${name}: ${code}`);
    for (const tool of ["x_warm", "x_durable"])
      expect({ result: await api.result(tool, input), requests: takeRequests(vendor) }, tool).toEqual(inNode);
    outcomes.same.push(outcomes.other.pop());
  });
});
