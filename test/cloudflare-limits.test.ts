// What differs where there are no runners: an isolate has 128 MB, and the clock stands still while code runs.
import { expect, onTestFinished, test } from "vitest";
import { CLOUDFLARE_LIMITS, LIMITS } from "../capabilities/limits.ts";
import { Api, newSession, withCapabilities } from "./support/api.ts";
import { faultyCloudflare } from "./support/faulty.ts";
import { startOneProcess } from "./support/one-process.ts";
import { startRegistry } from "./support/registry.ts";

async function withCappedHeap(env = {}) {
  const server = await startOneProcess(env, { v8Flags: ["--max-old-space-size=128"] });
  onTestFinished(() => server.dispose());
  return new Api(server.url);
}

const NAMES_THE_CAUSE = expect.stringContaining("on Cloudflare, where an isolate has 128 MB");

function denseSource(bytes) {
  let source = "export const f = () => 1;\n";
  for (let n = 0; source.length < bytes - 200; n++)
    source += `const f${n} = (a: number[]) => a.map((x) => ({ x, n: ${n} })).filter(({ x }) => x > ${n});\n`;
  return source;
}

test("source at the limit compiles in a heap of 128 MB, and more is refused before it can kill the compiler", async () => {
  const api = await withCappedHeap();
  const large = denseSource(1000 * 1024);
  expect((await api.post("/extensions", { name: "a", source: large })).error).toMatchObject({
    code: "too_large",
    message: NAMES_THE_CAUSE,
  });
  const code = `return 1; /*${" ".repeat(LIMITS.codeBytes - 100)}*/`;
  expect((await api.post("/executions", { code })).error).toMatchObject({
    code: "too_large",
    message: NAMES_THE_CAUSE,
  });
  await api.deploy("a", denseSource(CLOUDFLARE_LIMITS.compiledBytes));
});

test("packages that 128 MB cannot hold are refused", async () => {
  const registry = await startRegistry();
  const api = await withCappedHeap(registry.env);
  const text = (bytes) => `exports.text = "${"a".repeat(bytes)}";`;
  const { bundleBytes, packageFileBytes, packageTypeBytes } = CLOUDFLARE_LIMITS;
  const inFiles = (count, content) => ({
    ...Object.fromEntries(Array.from({ length: count }, (_, n) => [`${n}.js`, content])),
    "index.js": Array.from({ length: count }, (_, n) => `require("./${n}.js");`).join(""),
  });
  const packages = {
    file: { "index.js": text(packageFileBytes) },
    code: inFiles(bundleBytes / 100_000 + 1, text(100_000)),
    unused: { "index.js": "", "other.js": text(CLOUDFLARE_LIMITS.unpackedBytes) },
  };
  for (const [name, files] of Object.entries(packages)) {
    await registry.publish(`${name}@1.0.0`, files);
    const source = `import "${name}"; export const f = () => 1;`;
    const { error } = await api.post("/extensions", { name, source, dependencies: { [name]: "1" } });
    expect(error?.message, name).toEqual(NAMES_THE_CAUSE);
  }

  const line =
    "e.f=(a,b)=>{for(let i=0;i<a.length;i++)b.push({x:a[i],n:i>1?[i,2]:e.g(i)});return b.length>2?a.slice(1):[a,b,{c:1,d:null},a+b*2]};";
  const dense = `var e=exports;${line.repeat(packageFileBytes / line.length - 1)}`;
  const types = `export type Long = "${"a".repeat(packageTypeBytes)}";`;
  await registry.publish("fits@1.0.0", { ...inFiles(1, dense), "index.d.ts": types });
  const source = 'import "fits"; export const f = () => 1;';
  expect((await api.post("/extensions", { name: "fits", source, dependencies: { fits: "1" } })).body).toMatchObject({
    warnings: [{ code: "untyped_package", message: NAMES_THE_CAUSE }],
  });
});

test("a script cannot read or write a file of 19 MB there, a tool can, and on one machine both can", async () => {
  const [there, here] = [await withCappedHeap(), newSession()];
  const scripts = [
    'return (await state.readFileBytes({ path: "/large" })).length',
    'return (await state.readFile({ path: "/large" })).length',
    'await state.writeFileBytes({ path: "/copy", content: new Uint8Array(19e6) }); return 19e6',
  ];
  for (const api of [there, here]) await api.put("/files/large", Buffer.alloc(19e6, "a"));
  for (const code of scripts) {
    expect((await there.execute(code)).error).toMatchObject({ code: "limit_exceeded", message: NAMES_THE_CAUSE });
    expect((await here.execute(code)).result).toBe(19e6);
  }
  const source = 'export const f = async (ctx: Context) => (await ctx.state.readFileBytes({ path: "/large" })).length;';
  await there.deploy("read", withCapabilities({ state: { read: ["/"] } }, source));
  expect(await there.result("read_f")).toBe(19e6);
});

test("with a clock that stands still, the guards stop a loop over a built-in after about as many turns as its budget has time for", async () => {
  const { api, setFaults } = await faultyCloudflare({ WHITTLE_CPU_MS: "100" });
  await setFaults({ stillClock: true });
  const loops = {
    stringify: "JSON.stringify(rows)",
    parse: "JSON.parse(text)",
    sort: "rows.toSorted(() => 0)",
    clone: "structuredClone(rows)",
    encode: "new TextEncoder().encode(text)",
  };
  const tools = Object.entries(loops).map(
    ([name, work]) =>
      `export function ${name}(limit: number) { for (let n = 0; n < limit; n++) ${work}; return Date.now(); }`,
  );
  await api.deploy(
    "t",
    `const rows = Array.from({ length: 1000 }, (_, id) => ({ id, name: "row" })), text = JSON.stringify(rows);${tools.join("")}`,
  );
  for (const name of Object.keys(loops)) {
    expect(await api.result(`t_${name}`, { limit: 100 }), name).toBe(1e12);
    expect((await api.call(`t_${name}`, { limit: 40_000 })).error, name).toMatchObject({
      code: "limit_exceeded",
      message: expect.stringContaining("100 ms of CPU"),
    });
  }
});
