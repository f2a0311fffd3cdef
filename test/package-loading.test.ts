// What a package expects of Node, each on a package that has only what it takes.
import { expect, test } from "vitest";
import { startMock } from "./support/mock.ts";
import { withRegistry } from "./support/registry.ts";

const says = (word) => `module.exports = "${word}";`;

test("a package's files load as they do in Node", async () => {
  const { valueOf } = await withRegistry();
  const FAUX = 'Object.defineProperty(exports, "__esModule", { value: true }); exports.n = 1;';
  const cases = {
    // tslib, which pdf-lib imports.
    whole: [
      { "index.js": 'import all from "./lib.cjs"; export default all.n;', "lib.cjs": `${FAUX} exports.default = 2;` },
      1,
      "module",
    ],
    bundled: [
      { "index.js": 'import it from "./lib.js"; export default it;', "lib.js": `${FAUX} exports.default = 2;` },
      2,
    ],
    nodefault: [{ "index.js": FAUX }, { n: 1 }],
    sloppy: [
      { "index.js": "for (i = 0; i < 010; i++); module.exports = [i, typeof function () { return this; }()];" },
      [8, "object"],
    ],
    strict: [{ "index.js": 'module.exports = function () { "use strict"; return String(this); }();' }, "undefined"],
    names: [
      { "index.js": "class Refused extends Error { static of = Refused.name; } export default Refused.of;" },
      "Refused",
    ],
    awaits: [
      { "index.js": 'export { default } from "./late.js";', "late.js": "export default await Promise.resolve(3);" },
      3,
      "module",
    ],
    order: [
      {
        "index.js": 'import "./a.js"; import "./b.js"; import "./c.js"; export default globalThis.seen;',
        "a.js": 'globalThis.seen = ["a"];',
        "b.js": 'seen.push("b"); await null; seen.push("b done");',
        "c.js": 'seen.push("c");',
      },
      ["a", "b", "c", "b done"],
      "module",
    ],
    cycle: [
      {
        "index.js": 'import { late } from "./late.js"; export function early() { return 1; } export default late;',
        "late.js": 'import { early } from "./index.js"; export const late = await early();',
      },
      1,
      "module",
    ],
    twice: [
      {
        "index.js":
          'export default (await Promise.all([import("./late.js"), import("./late.js")].map(async (it) => (await it).n)));',
        "late.js": "export const n = await new Promise((resolve) => setTimeout(resolve, 1, 2));",
      },
      [2, 2],
      "module",
    ],
    computed: [
      {
        "index.js": 'module.exports = require("./lib/all");',
        "lib/all.js": `const path = require("path"), [d, e] = "de";
          module.exports = [require(require.resolve("../a")), require(__dirname + "/../b"), require(path.join(__dirname, "..", "c.js")),
            require("./" + d), require(\`\${__dirname}/\${e}\`)].join("");`,
        ...Object.fromEntries(["a", "b", "c", "lib/d"].map((name) => [`${name}.js`, says(name.at(-1))])),
        "lib/e/index.js": says("e"),
      },
      "abcde",
    ],
    folders: [
      {
        "index.js": 'module.exports = [require("./a/"), require("./a/b"), require("./c")];',
        "a.js": says("file"),
        "a/index.js": says("folder"),
        "a/b.js": 'module.exports = require(".");',
        "c.json": '"json"',
        "c.mjs": 'export default "mjs";',
      },
      ["folder", "folder", "json"],
    ],
    aliased: [
      {
        "index.js": `import { createRequire as make } from "module"; const get = make(import.meta.url);
          export default [get("./a.cjs"), (await import(new URL("./b.js", import.meta.url))).default, import.meta.resolve("./b.js").slice(-5)];`,
        "a.cjs": says("a"),
        "b.js": 'export default "b";',
      },
      ["a", "b", "/b.js"],
      "module",
    ],
    declares: [{ "index.js": 'const __dirname = "own"; module.exports = __dirname;' }, "own"],
    locales: [
      { "index.js": 'const name = "de"; module.exports = require("./locale/" + name);', "locale/de.js": says("Hallo") },
      "Hallo",
    ],
    creates: [
      {
        "index.js":
          'import { createRequire } from "node:module"; const load = createRequire(import.meta.url); export default load("./package.json").version;',
      },
      "1.0.0",
      "module",
    ],
    reads: [
      {
        "index.js": 'module.exports = require("fs").readFileSync(__dirname + "/fonts/" + "a b.afm", "utf8");',
        "fonts/a b.afm": "Köln",
      },
      "Köln",
    ],
    optional: [
      {
        "index.js": 'try { require("./old.js"); } catch (error) { module.exports = error.name; }',
        "old.js": "with (a) b;",
      },
      "SyntaxError",
    ],
    // Slack's SDK reads process.title.
    process: [
      {
        "index.js":
          'module.exports = [require("path").basename(process.title), typeof setTimeout(() => {}, 1).unref().refresh];',
      },
      ["node", "function"],
    ],
    // axios takes its adapter for Node by this tag.
    tagged: [
      {
        "index.js":
          'module.exports = [String(process), process.on("exit", () => {}) === process, typeof process.getBuiltinModule("fs").readFileSync];',
      },
      ["[object process]", true, "function"],
    ],
    // In a script `<!--` would begin a comment, and hide what follows from the guards.
    comment: [{ "index.js": "let n = 2; export default 0<!--n || `\n`;" }, "\n", "module"],
    hidden: [
      { "index.js": "export default [typeof module, typeof exports, typeof __dirname];" },
      Array(3).fill("undefined"),
      "module",
    ],
  };
  for (const [name, [files, expected, type]] of Object.entries<any>(cases))
    expect(await valueOf(`p${name}`, files, { type }), name).toEqual(expected);
});

test("what a package writes to its output is logged, and never reaches the server's", async () => {
  const { deploy, api, server } = await withRegistry();
  const logs = `const fs = require("fs");
    module.exports = async () => {
      await new Promise((resolve) => process.stdout.write("hush 1\\n", resolve));
      process.stderr.write(Buffer.from("hush 2\\n"));
      fs.writeSync(1, "hush 3\\n");
      await new Promise((resolve) => fs.write(2, "hush 4\\n", "utf8", resolve));
      try { fs.writeFileSync("/dev/stdout", "hush 5\\n"); } catch {}
      process.exit(3);
    };`;
  await deploy("logs", { "index.js": logs }, {}, 'import log from "logs"; export const f = () => log();');
  const { error } = await api.call("logs_f");
  expect(error.message).toContain("process.exit(3)");
  expect(error.details.logs.slice(0, 4)).toEqual(
    ["log", "error", "log", "error"].map((level, n) => ({ level, message: `hush ${n + 1}` })),
  );
  expect(server.wholeLog()).not.toContain("hush");
});

test("undici sends with fetch, and only to the grant's hosts", async () => {
  const { deploy, publish, api } = await withRegistry();
  const [mock, elsewhere] = [await startMock(), await startMock()];
  await publish("undici@1.0.0", { "index.js": 'throw new Error("It needs WebAssembly.");' });
  const sdk = `const { Agent, Pool, request, fetch } = require("undici");
    module.exports = async (url) => {
      const first = await request(url + "/a", { method: "POST", query: { n: 1 }, headers: ["key", "k"], body: "sent", dispatcher: new Agent() });
      const second = await new Pool(url).request({ method: "PUT", path: "/b", body: require("stream").Readable.from(["str", "eam"]) });
      let text = "";
      for await (const chunk of second.body.setEncoding("utf8")) text += chunk;
      return [first.statusCode, first.headers["content-type"], await first.body.json(), text, (await fetch(url)).ok];
    };`;
  const source = `import send from "sdk"; export const capabilities = { net: ["${mock.host}"] }; export const f = (url: string) => send(url);`;
  await deploy("sdk", { "index.js": sdk }, { dependencies: { undici: "1" } }, source);
  expect(await api.result("sdk_f", { url: mock.url })).toEqual([
    200,
    "application/json",
    { ok: true },
    '{"ok":true}',
    true,
  ]);
  expect(mock.requests).toMatchObject([
    { method: "POST", url: "/a?n=1", headers: { key: "k" }, body: "sent" },
    { method: "PUT", url: "/b", body: "stream" },
    { method: "GET" },
  ]);
  expect((await api.call("sdk_f", { url: elsewhere.url })).error.message).toContain("not among the allowed hosts");
  expect(elsewhere.requests).toEqual([]);
});

test("a client over node:http gets a socket and all headers, and only the grant's hosts", async () => {
  const { deploy, api } = await withRegistry();
  const mock = await startMock((_, response) => {
    response.setHeader("set-cookie", ["a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2"]);
    return 1;
  });
  const elsewhere = await startMock();
  const client = `module.exports = (url) => new Promise((resolve, reject) => {
    const request = require("http").request(url, { method: "POST", headers: { accept: ["a/b"], "content-length": ["4"] }, lookup() {} }, (response) => resolve([response.rawHeaders, response.headers["set-cookie"]]));
    request.on("error", reject).once("socket", () => request.end("sent"));
  });`;
  const source = `import post from "client"; export const capabilities = { net: ["${mock.host}"] }; export const f = (url: string) => post(url);`;
  await deploy("client", { "index.js": client }, {}, source);
  const [rawHeaders, cookies] = await api.result("client_f", { url: mock.url });
  expect(rawHeaders.join(": ")).toContain("content-type: application/json");
  expect(cookies).toEqual(["a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2"]);
  expect(mock.requests).toMatchObject([{ method: "POST", headers: { accept: "a/b" }, body: "sent" }]);
  expect((await api.call("client_f", { url: elsewhere.url })).error.message).toContain("not among the allowed hosts");
  expect(elsewhere.requests).toEqual([]);
});
