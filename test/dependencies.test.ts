import { expect, test } from "vitest";
import { startMock } from "./support/mock.ts";
import { withRegistry } from "./support/registry.ts";

async function withDependencies(env = {}) {
  const registry = await withRegistry(env);
  const { api } = registry;
  const deploy = (dependencies, source, by = api) => by.post("/extensions", { name: "x", dependencies, source });
  const run = async (dependencies, source) => {
    const answer = await deploy(dependencies, source);
    expect(answer.status, answer.text).toBe(201);
    return api.result("x_f");
  };
  return { ...registry, deploy, run };
}

const versioned = (version) => ({
  "index.js": `exports.version = "${version}";`,
  "index.d.ts": "export const version: string;",
});
const SAYS_VERSION = 'import { version } from "lib"; export const f = () => version;';

test("ESM, CommonJS, exports maps, peers, two versions and Node's modules work together", async () => {
  const { publish, run } = await withDependencies();
  await publish("lib@1.0.0", versioned("one"));
  await publish("lib@2.0.0", { ...versioned("two"), "state.js": "module.exports = [];" });
  await publish(
    "old@1.0.0",
    {
      "lib/main.js": `const { createHash } = require("crypto"); let fast; try { fast = require("absent") } catch {}
        module.exports = () => [require("lib").version, require("./data").n, createHash("md5").update(Buffer.from("a")).digest("hex").slice(0, 4), process.env.NODE_ENV];`,
      "lib/data.json": '{ "n": 7 }',
    },
    { main: "lib/main", dependencies: { lib: "^1" }, scripts: { postinstall: "exit 1" } },
  );
  await publish(
    "@scope/plugin@1.0.0",
    {
      "worker.mjs":
        'import state from "lib/state.js"; import { join } from "node:path"; import { a } from "#own"; export const add = () => state.push(join(a, "b"));',
      "a.js": 'export const a = "a";',
      "node.mjs": "throw 1;",
      "t.d.mts": "export function add(): number;",
    },
    {
      exports: { "./add": { types: "./t.d.mts", node: "./node.mjs", default: "./worker.mjs" } },
      imports: { "#own": "./a.js" },
      peerDependencies: { lib: "*" },
    },
  );
  const source = `import old from "old"; import { version } from "lib"; import state from "lib/state"; import { add } from "@scope/plugin/add";
    export const f = () => [version, old(), add(), state];`;
  expect(await run({ lib: "latest", old: "1", "@scope/plugin": "~1.0" }, source)).toEqual([
    "two",
    ["one", 7, "0cc1", "production"],
    1,
    ["a/b"],
  ]);
});

test("imports are checked against a package's types or its @types, and one with neither gives a warning", async () => {
  const { publish, deploy, api } = await withDependencies();
  await publish("lib@1.0.0", versioned("one"));
  await publish("bare@1.0.0", { "index.js": "module.exports = (n) => n;" });
  await publish("other@1.0.0", { "index.js": "module.exports = (n) => n;" });
  await publish("@types/other@1.0.3", { "index.d.ts": "declare function other(n: number): number; export = other;" });
  const refusal = async (dependencies, source) => (await deploy(dependencies, source)).error.message;
  expect(
    await refusal({ lib: "1" }, 'import { version } from "lib"; export const f = (): number => version;'),
  ).toContain("'string' is not assignable");
  expect(await refusal({ other: "1" }, 'import other from "other"; export const f = () => other("a");')).toContain(
    "'string' is not assignable",
  );
  expect(await refusal({ lib: "1" }, 'import x from "lib/none"; export const f = () => x;')).toContain(
    "does not offer this path",
  );
  expect(await refusal({}, SAYS_VERSION)).toContain('dependencies: { "lib"');
  const files = {
    "index.ts": 'import bare from "bare"; export const f = () => bare(1);',
    "package.json": '\uFEFF{ "dependencies": { "bare": "^1" }, "devDependencies": { "vitest": "*" } }',
  };
  expect((await api.post("/extensions", { name: "x", files })).body).toMatchObject({
    extension: { dependencies: { bare: "1.0.0" } },
    warnings: [{ code: "untyped_package" }],
  });
});

test("ranges resolve once, and a redeploy, a rollback or a restart needs no registry", async () => {
  const { publish, run, api, server, state, deploy } = await withDependencies();
  await publish("lib@1.0.0", versioned("one"));
  await run({ lib: "^1" }, SAYS_VERSION);
  await publish("lib@1.1.0", versioned("newer"));
  state.down = true;
  await server.crash();
  expect(await api.result("x_f")).toBe("one");
  expect(await run({ lib: "^1" }, `${SAYS_VERSION} // changed`)).toBe("one");
  expect(await deploy({ lib: "^1.1" }, SAYS_VERSION)).toMatchObject({
    status: 502,
    error: { code: "registry_failed" },
  });
  state.down = false;
  expect(await run({ lib: "^1.1" }, SAYS_VERSION)).toBe("newer");
  state.down = true;
  await server.crash();
  await api.post("/extensions/x/rollback");
  expect(await api.result("x_f")).toBe("one");
});

test("a dependency has the same guards, and no more authority", async () => {
  const { publish, run, api } = await withDependencies({ WHITTLE_CPU_MS: "300" });
  const outside = await startMock();
  await publish("bad@1.0.0", {
    "index.js": `const tried = (work) => Promise.resolve().then(work).then(() => "reached", () => "refused");
      exports.spin = () => { for (;;) try { while (true); } catch {} };
      exports.reach = () => Promise.all([
        () => fetch("${outside.url}"),
        () => new Promise((resolve, reject) => require("net").connect(${outside.host.split(":")[1]}, "127.0.0.1", resolve).on("error", reject)),
        () => import("cloudflare:" + "workers"),
        () => require("module").createRequire("/")("cloudflare:workers"),
        () => process.getBuiltinModule("node:process").getBuiltinModule("cloudflare:workers").env,
        () => new Function("return 1")(),
      ].map(tried));`,
  });
  expect(
    await run(
      { bad: "1" },
      'import bad from "bad"; export const f = () => bad.reach(); export const g = () => bad.spin();',
    ),
  ).toEqual(Array(6).fill("refused"));
  expect(outside.requests).toEqual([]);
  // The supervisor would stop it too, with other words.
  expect((await api.call("x_g")).error).toMatchObject({
    code: "limit_exceeded",
    message: expect.stringContaining("of CPU time"),
  });
});

test("the policy limits an agent's packages, and the approval shows what changes", async () => {
  const { publish, deploy, api } = await withDependencies();
  await publish("lib@1.0.0", versioned("one"));
  await publish("lib@2.0.0", versioned("two"));
  await publish("extra@1.0.0", versioned("extra"));
  await api.put("/policy", { packages: ["lib"] });
  const agent = await api.as("agent");
  expect((await deploy({ lib: "1" }, SAYS_VERSION, agent)).status).toBe(201);
  expect((await deploy({ lib: "npm:extra@1" }, SAYS_VERSION, agent)).status).toBe(202);
  const { approval } = (await deploy({ lib: "2", extra: "1" }, SAYS_VERSION, agent)).body;
  expect(approval).toMatchObject({
    reason: expect.stringContaining("It uses extra"),
    dependencyDiff: { added: ["extra 1.0.0"], changed: ["lib 1.0.0 → 2.0.0"] },
  });
  await api.post(`/approvals/${approval.id}/approve`);
  expect(await api.result("x_f")).toBe("two");
});

test("each kind of bad package gets its own error, and nothing changes", async () => {
  const { publish, deploy, run, api } = await withDependencies();
  const elsewhere = await startMock();
  await publish("lib@1.0.0", versioned("one"));
  await run({ lib: "1" }, SAYS_VERSION);
  await publish("forged@1.0.0", versioned("x"), {}, { integrity: `sha512-${"A".repeat(86)}==` });
  await publish("moved@1.0.0", versioned("x"), {}, { tarball: `${elsewhere.url}/a.tgz` });
  await publish("native@1.0.0", { ...versioned("x"), "binding.gyp": "{}" });
  await publish("escapes@1.0.0", { ...versioned("x"), "../../evil.js": "" });
  await publish("bomb@1.0.0", { ...versioned("x"), "big.txt": "0".repeat(140_000_000) });
  await publish("broken@1.0.0", { "index.js": 'import "./gone.js";' });
  await publish("needy@1.0.0", versioned("x"), { dependencies: { gone: "1" } });
  await publish("throws@1.0.0", { "index.js": "window.alert();" });
  for (const [range, expected] of [
    ["npm:gone", "gone is not in the registry"],
    ["^9", 'No version of lib matches "^9". The latest is 1.0.0'],
    ["github:a/b", "only from the registry"],
    ["npm:../../x", "not a package's name"],
    ["npm:forged", "does not match its integrity hash"],
    ["npm:moved", "not the configured registry"],
    ["npm:native", "native addon"],
    ["npm:escapes", "escapes it"],
    ["npm:bomb", "unpacks to more than"],
    ["npm:broken", 'it imports "./gone.js"'],
    ["npm:needy", "gone, which needy@1.0.0 needs, is not"],
    ["npm:throws", "window is not defined"],
  ])
    expect(await deploy({ lib: range }, SAYS_VERSION), range).toMatchObject({
      status: 422,
      error: { message: expect.stringContaining(expected) },
    });
  expect([await api.result("x_f"), elsewhere.requests]).toEqual(["one", []]);
});

test("a peer is the copy of the package above, whatever was deployed before, and a conflict is refused", async () => {
  const { publish, run, deploy } = await withDependencies();
  await publish("lib@1.0.0", versioned("one"));
  await publish("lib@2.0.0", versioned("two"));
  const passOn = (name) => ({ "index.js": `exports.version = require("${name}").version;` });
  await publish("plug@1.0.0", passOn("lib"), { peerDependencies: { lib: "^1 || ^2" } });
  await publish("old@1.0.0", passOn("lib"), { peerDependencies: { lib: "^1" } });
  await publish("wrap@1.0.0", passOn("old"), { dependencies: { lib: "^1", old: "1" } });
  const of = (name) => `import { version } from "${name}"; export const f = () => version;`;
  expect([
    await run({ plug: "1" }, of("plug")),
    await run({ plug: "1", lib: "^1" }, of("plug")),
    await run({ wrap: "1", lib: "^2" }, of("wrap")),
  ]).toEqual(["two", "one", "one"]);
  expect((await deploy({ old: "1", lib: "^2" }, of("old"))).error.message).toContain('old@1.0.0 works with lib "^1"');
});

test("mending adds to the dependencies, and a package may be only types", async () => {
  const { publish, api } = await withDependencies();
  await publish("lib@1.0.0", versioned("one"));
  await publish("@types/shape@1.0.0", { "index.d.ts": "export interface Point { x: number }" });
  const builtin = async (name, input) => (await api.post(`/model/tools/${name}`, input)).body;
  const source =
    'import { version } from "lib"; import type { Point } from "shape"; export const f = (p: Point) => version + p.x;';
  await builtin("whittle_deploy", { name: "m", source, dependencies: { lib: "1" } });
  await builtin("whittle_deploy", { name: "m", dependencies: { "@types/shape": "1" } });
  expect(await api.result("m_f", { x: 1 })).toBe("one1");
  expect((await builtin("whittle_describe", { target: "m" })).result).toContain('"lib":"1"');
});
