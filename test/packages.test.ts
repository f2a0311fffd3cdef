// The rules that trials/packages.trial.ts taught, each on a package that has only what it takes.
import { expect, test } from "vitest";
import { LIMITS } from "../capabilities/limits.ts";
import { ownServer } from "./support/api.ts";
import { startMock } from "./support/mock.ts";
import { startRegistry, withRegistry } from "./support/registry.ts";

const says = (word) => `module.exports = "${word}";`;
const BUILDS = { "node.js": says("node"), "browser.js": says("browser"), "worker.js": says("worker") };

test("a package gets its build for workers, or else Node's, and the browser's if that one cannot start", async () => {
  const { valueOf, api, server, state } = await withRegistry();
  const [node, browser, worker] = ["./node.js", "./browser.js", "./worker.js"];
  for (const [name, manifest, expected] of [
    ["a", { exports: { browser, default: node } }, "node"],
    ["b", { exports: { node, default: browser } }, "node"],
    ["c", { exports: { node, workerd: worker, default: browser } }, "worker"],
    ["d", { main: node, module: browser, browser }, "node"],
    ["e", { main: node, browser: { [node]: browser } }, "node"],
    ["g", { exports: { browser } }, "browser"],
  ])
    expect(await valueOf(name, BUILDS, manifest), JSON.stringify(manifest)).toBe(expected);

  const unbundled = { ...BUILDS, "node.js": 'import "node:sqlite";' };
  expect(await valueOf("unbundled", unbundled, { main: node, browser })).toBe("browser");
  const throws = { ...BUILDS, "node.js": 'require("worker_threads").start();' };
  expect(await valueOf("throws", throws, { main: node, browser: { [node]: browser } })).toBe("browser");
  state.down = true;
  await server.crash();
  const source = 'import it from "throws"; export const f = () => [it];';
  expect((await api.post("/extensions", { name: "throws", source, dependencies: { throws: "1" } })).status).toBe(201);
  expect(await api.result("throws_f")).toEqual(["browser"]);
});

test("large types are checked without their comments, and past the limit are any, with a warning", async () => {
  const { deploy, api } = await withRegistry();
  const code = { "index.js": "exports.each = (visit) => visit(1);" };
  const typed = "export function each(visit: (n: number) => number): number;";
  const using = (name, type) => `import { each } from "${name}"; export const f = (): ${type} => each((n) => n + 1);`;
  const commented = { ...code, "index.d.ts": `/** ${"word ".repeat(LIMITS.packageTypeBytes / 4)} */\n${typed}` };
  expect((await deploy("commented", commented, {}, using("commented", "string"))).error.message).toContain(
    "'number' is not assignable",
  );
  const huge = { ...code, "index.d.ts": `${typed} export type Long = "${"a".repeat(LIMITS.packageTypeBytes)}";` };
  expect((await deploy("huge", huge, {}, using("huge", "number"))).body.warnings).toMatchObject([
    { code: "untyped_package", message: expect.stringContaining("over the limit of 10 MiB") },
  ]);
  expect(await api.result("huge_f")).toBe(2);

  const emitter = {
    "index.js": 'module.exports = require("events");',
    "index.d.ts": 'import { Readable } from "stream"; export default class Parser extends Readable {}',
  };
  const listens =
    'import Parser from "emitter"; export const f = () => void new Parser().on("error", (error) => error.nope);';
  expect((await deploy("emitter", emitter, {}, listens)).error.message).toContain(
    "'nope' does not exist on type 'Error'",
  );
});

test("types are found where TypeScript finds them", async () => {
  const { deploy, publish } = await withRegistry();
  const code = { "index.js": "exports.n = 1;" };
  const typed = "export const n: number;";
  const messageOf = async (name, files, manifest?) =>
    (await deploy(name, files, manifest, `import { n } from "${name}"; export const f = (): string => n;`)).error
      ?.message;
  const dotted = { ...code, "index.d.ts": 'export * from "./types.d.js";', "types.d.ts": typed };
  expect(await messageOf("dotted", dotted)).toContain("'number' is not assignable");
  const exports = { import: "./index.js", default: { types: "./all.d.ts", default: "./index.js" } };
  expect(await messageOf("last", { ...code, "all.d.ts": typed }, { exports })).toContain("'number' is not assignable");
  const apart = { node: "./index.js", browser: "./index.js", default: { types: "./all.d.ts" } };
  expect(await messageOf("apart", { ...code, "all.d.ts": typed }, { exports: apart })).toContain("is not assignable");
  // DefinitelyTyped leaves a stub once a later version has types of its own.
  await publish("@types/old@1.0.3", { "index.d.ts": typed });
  await publish("@types/old@1.1.0", {});
  expect(await messageOf("old", code)).toContain("'number' is not assignable");
});

test("starting has a budget of its own", async () => {
  const { deploy, api } = await withRegistry({ WHITTLE_CPU_MS: "300" });
  const slow = (ms) => ({
    "index.js": `exports.spin = (ms) => { for (const end = Date.now() + ms; Date.now() < end; ); }; exports.spin(${ms});`,
  });
  const lazily = 'export async function f(ms: number) { (await import("slow")).spin(ms); }';
  await deploy("slow", slow(450), {}, lazily);
  expect((await api.call("slow_f", { ms: 0 })).status).toBe(200);
  expect((await api.call("slow_f", { ms: 450 })).error.message).toContain("stopped after 300 ms of CPU time");
  expect((await deploy("endless", slow(Infinity))).error.message).toContain(
    "Starting the module was stopped after 1200 ms",
  );
});

test("a package that cannot work is named at deploy, with the reason and what to use", async () => {
  const { deploy, api } = await withRegistry();
  const compiles = { "index.js": 'module.exports = (text) => new Function("return " + text)();' };
  const calling = (name) => `import run from "${name}"; export const f = () => run("1");`;
  const warningsOf = async (name, files) =>
    (await deploy(name, files, {}, calling(name))).body.warnings.filter(({ code }) => code !== "untyped_package");
  expect(await warningsOf("handlebars", compiles)).toMatchObject([
    {
      code: "unusable_package",
      message: expect.stringContaining("EvalError"),
      hint: expect.stringContaining("mustache"),
    },
  ]);
  expect(await warningsOf("unheard", compiles)).toMatchObject([
    { code: "package_makes_code", message: expect.stringMatching(/^unheard uses eval.* in index.js/) },
  ]);
  expect((await api.call("unheard_f")).error.message).toContain("A sandbox has no eval");
  const probes = { "index.js": "module.exports = (text) => { try { return eval(text); } catch { return 1; } };" };
  expect(await warningsOf("probes", probes)).toEqual([]);
  expect((await deploy("bcrypt", { "index.js": "", "binding.gyp": "{}" })).error.message).toMatch(
    /native addon.*Use bcryptjs/,
  );
  expect((await deploy("sharp", { "index.js": 'throw new Error("no binary");' })).error.message).toMatch(
    /sharp needs native code.*Use jimp.*no binary/,
  );
  for (const missing of ["@img/resize-linux-x64-gnu", "./build/Release/resize.node"])
    expect((await deploy(`n${missing.length}`, { "index.js": `require("${missing}");` })).error.message).toContain(
      "A sandbox runs no native code",
    );
});

test("each scope has its registry and its token, which does not follow a tarball to another host", async () => {
  const storage = await startMock(({ url }, response) => response.end(own.tarballs.get(url.slice(1))));
  const own = await startRegistry({ authorization: "Bearer hush", tarballsAt: storage.url });
  const [locked, open] = [await startRegistry({ authorization: "Bearer other" }), await startRegistry()];
  await own.publish(
    "@acme/lib@1.0.0",
    { "index.js": 'module.exports = require("open");' },
    { dependencies: { open: "1" } },
  );
  await open.publish("open@1.0.0", { "index.js": says("both") });
  const npmrc = [
    "\uFEFF; as Windows saves it",
    `registry = ${open.url}`,
    `@acme:registry=${own.url}/`,
    `//${own.host}/:_authToken="hush"`,
    `@locked:registry=${locked.url}`,
    `@unset:registry=\${NPM_URL}`,
  ];
  const { api } = await ownServer({ WHITTLE_NPMRC: npmrc.join("\r\n") });
  const deploy = (name) =>
    api.post("/extensions", {
      name: "x",
      source: `import it from "${name}"; export const f = () => it;`,
      dependencies: { [name]: "1" },
    });
  await deploy("@acme/lib");
  expect(await api.result("x_f")).toBe("both");
  expect(storage.requests).toHaveLength(1);
  expect((await deploy("@locked/lib")).error.message).toMatch(/answered 401.*needs credentials.*WHITTLE_NPMRC/);
  expect((await deploy("@unset/lib")).error.message).toContain("${NPM_URL}, which is not filled in");
  for (const { headers } of [...storage.requests, ...open.requests, ...locked.requests])
    expect(headers).not.toHaveProperty("authorization");
});
