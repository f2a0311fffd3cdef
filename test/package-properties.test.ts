// A package's modules are rewritten and guarded. Whatever their shape, they must do what they do in Node.
import * as fc from "fast-check";
import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { ownServer } from "./support/api.ts";
import { terminal } from "./support/cli.ts";
import { startRegistry } from "./support/registry.ts";

/** Statements that use the imported `v`, `f`, `d` and `ns`, or hide them. `say` logs what its callback gives or throws. */
const STATEMENTS = [
  "say(() => v);",
  "say(() => [f(), v, ns.v]);",
  "say(() => ({ v, k: v, [v]: 1 }));",
  "say(() => typeof d);",
  "say(() => d());",
  "say(() => Object.getOwnPropertyNames(ns).filter((key) => key !== '__esModule').sort());",
  "say(() => Object.getOwnPropertyNames(ns).filter((key) => key !== '__esModule').sort().map((key) => typeof ns[key]));",
  "say(() => { const n = 1\nf()\nf`x`\nreturn [n, v] });",
  "say(() => { const n = 1 /* a\nb */\nreturn n /* c */ + v // d\n});",
  "say(() => { { var v = 'var'; } return v; });",
  "say(() => { { let v = 'let'; say(() => v); } return v; });",
  "say(() => ((v, { f = v } = {}) => [v, f])('parameter'));",
  "say(() => (function (a = v) { var v = 'body'; return [a, v]; })());",
  "say(() => [(function v() { return typeof v; })(), (class v { static n = typeof v; }).n, v]);",
  "say(() => { try { throw ['caught']; } catch ([v]) { say(() => v); } return v; });",
  "say(() => { const r = f(); { function f() { return 'inner'; } return [r, f()]; } });",
  "say(() => { switch (v) { default: let v = 'case'; return v; } });",
  "say(() => { const all = []; for (const v of 'ab') all.push(v); for (let v in [1]) all.push(v); return [all, v]; });",
  "say(() => { v: for (const o = { v: 1 }; ; ) { for (;;) break v; } return { v: 2 }.v; });",
  "say(() => { class A { v = v; static { var v = 1; } v2() { return f?.(); } } return [new A().v, new A().v2()]; });",
  "say(() => { const { v: a = v, ...rest } = { b: 1 }; return [a, rest]; });",
  "say(() => { let n = 0, i; for (i = 0; i < 5000; i++) { if (i % 2) continue; if (i > 4100) break; n++; } return [n, i]; });",
  "say(() => { let n = 0; if (n) while (n < 9) n++\nelse do n += 2; while (n < 5)\nreturn n; });",
  "say(() => { const later = []; for (let i = 0; i < 3; i++) later.push(() => i); return later.map((each) => each()); });",
  "say(() => { let a, n = 0; for ({ a } = { a: 70 }; n < a, n < 64; n++, String(n)); return n; });",
  "say(() => { let n = 0; a: b: for (let i = 0; i < 3; i++) for (;;) { n++; continue a; } return n; });",
  "say(() => [...(function* () { for (let i = 0; i < 40; i++) yield String(i); })()].length);",
  "say(() => [() => () => String(1), () => ({ n: String(2) })].map((each) => typeof each()));",
];

const DEFAULTS = [
  "export default function () { return 'anonymous'; }",
  "export default function (a = v, ...b) { return [a, b]; }",
  "export default function named() { return named.name; }",
  "export default async function* /* ( */ () {}",
  "export default class {}\n[1].length;",
  "export default (() => v)\n",
  "export { bump as default };",
];

const shape = fc.record({
  from: fc.nat(),
  stars: fc.array(fc.nat(), { maxLength: 2 }),
  ownDefault: fc.constantFrom(...DEFAULTS),
  before: fc.array(fc.constantFrom(...STATEMENTS), { maxLength: 3 }),
  after: fc.array(fc.constantFrom(...STATEMENTS), { maxLength: 3 }),
});

function filesOf(graph, folder) {
  const path = (n) => `"./${n % graph.length}.js"`;
  return graph.map(({ from, stars, ownDefault, before, after }, n) => [
    `${folder}/${n}.js`,
    [
      'import { say } from "../say.js";',
      ...before,
      `import d, { v, bump as f } from ${path(from)}; import * as ns from ${path(from)}`,
      ...stars.map((each) => `export * from ${path(each)}`),
      `let own = ${n * 10}; export { own as v, own as "own ${n}" }; export * as all${n} from "../old.cjs";`,
      `export const { a${n}, b: [b${n}] } = { a${n}: 1, b: [2] }; export { f as again${n} };`,
      "export function bump() { return [++own, typeof this]; }",
      ownDefault,
      ...after,
    ].join("\n"),
  ]);
}

test("any graph of modules does in a sandbox what it does in Node", async () => {
  const graphs = await fc.sample(fc.array(shape, { minLength: 1, maxLength: 4 }), {
    seed: Number(process.env.SEED ?? 15),
    numRuns: 200,
  });
  const files = {
    ...Object.fromEntries(graphs.flatMap(filesOf)),
    "old.cjs": "exports.n = 1;",
    "say.js":
      "export const said = []; export function say(read) { try { said.push(read() ?? null); } catch (error) { said.push(error.name); } }",
    "index.js": `import { said } from "./say.js"; export default async () => {
      const all = []; ${graphs.map((_, n) => `await import("./${n}/0.js"); all.push(said.splice(0));`).join("\n")} return all; };`,
  };
  const { cwd, write } = terminal();
  for (const [name, text] of Object.entries({ ...files, "package.json": '{ "type": "module" }' })) write(name, text);
  const script = 'console.log(JSON.stringify(await (await import("./index.js")).default()))';
  const inNode = JSON.parse(execFileSync(process.execPath, ["-e", script], { cwd, encoding: "utf8" }));

  const registry = await startRegistry();
  const { api } = await ownServer(registry.env);
  await registry.publish("graphs@1.0.0", files, { type: "module" });
  const source = 'import run from "graphs"; export const f = () => run();';
  const deployed = await api.post("/extensions", { name: "x", source, dependencies: { graphs: "1" } });
  expect(deployed.status, deployed.text).toBe(201);
  const inSandbox = await api.result("x_f");
  expect(inNode.flat().length).toBeGreaterThan(500);
  for (const [n, graph] of graphs.entries()) expect(inSandbox[n], filesOf(graph, n).join("\n\n")).toEqual(inNode[n]);
});
