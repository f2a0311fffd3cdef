import { describe, expect, test } from "vitest";
import { WEB_GLOBALS } from "../runtime/compiler/web-globals.ts";
import { fixture, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { IS_FULL } from "./support/sized.ts";

const api = newSession();
const refusal = async (source) => (await api.post("/extensions", { name: "x", source })).error;

describe("diagnostics", () => {
  test("give the file, line, column and a frame", async () => {
    const { status, error } = await api.post("/extensions", {
      name: "x",
      files: {
        "index.ts": 'export { f } from "./lib/f";',
        "lib/f.ts": "// é\nexport function f(): number {\n\treturn 'é';\n}",
      },
    });
    expect([status, error.code]).toEqual([422, "compile_failed"]);
    expect(error.details.diagnostics).toEqual([
      {
        file: "lib/f.ts",
        line: 3,
        column: 2,
        code: "TS2322",
        message: "Type 'string' is not assignable to type 'number'.",
        frame: "  2 | export function f(): number {\n> 3 | \treturn 'é';\n    | \t^^^^^^\n  4 | }",
      },
    ]);
  });

  test.each([
    ["export const f = () => process.env.KEY;", "ctx.secrets"],
    ["export const f = () => document.title;", "no DOM"],
    ["const x = require('x'); export const f = () => 1;", "no require"],
    ["import 'node:sqlite'; export const f = () => 1;", "crypto, dgram"],
    ["import 'ajv'; export const f = () => 1;", "Use @cfworker/json-schema"],
    ["import './missing'; export const f = () => 1;", "The files sent are: index.ts"],
    ["// @ts-ignore\nimport x from 'left-pad'; export const f = () => x;", "own files"],
    ["export default function f() {}", "by name"],
    ["export const n = 1;", "by name"],
    ["function f() {}", "by name"],
    ["", "by name"],
    ["module.exports = { f() {} };", "no module.exports"],
    ["export const f = (text) => text;", "Give it a type"],
    ["export const f = (ctx: Context) => 1;", 'from "whittle"'],
    [withCapabilities({}, "export const f = (ctx: Context) => ctx.kv.get('a');"), "kv: true"],
    [withCapabilities({ secrets: ["A"] }, "export const f = (ctx: Context) => ctx.secrets.B;"), 'secrets: ["B"]'],
    ["export const capabilities = { net: [location.host] }; export const f = () => 1;", "Write it out"],
    [withCapabilities({ network: [] }, "export const f = () => 1;"), "The capabilities are"],
  ])("%j has a hint", async (source, hint) => {
    expect((await refusal(source)).details.diagnostics[0].hint).toContain(hint);
  });

  test("a URL given as a host is corrected", async () => {
    expect(
      (await refusal(withCapabilities({ net: ["https://api.example.com/v1"] }, "export const f = () => 1;"))).message,
    ).toContain('Write "api.example.com"');
  });

  test("fetch with no hosts is a warning", async () => {
    const { body } = await api.post("/extensions/check", {
      name: "x",
      source: "export const f = async () => (await fetch('https://example.com')).json();",
    });
    expect(body).toMatchObject({ ok: true, diagnostics: [], warnings: [{ code: "undeclared_capability", line: 1 }] });
  });

  test.each([
    ["a runaway type", fixture("misbehaving/runaway-type")],
    ["deep nesting", `export const f = () => ${"[".repeat(20_000)}${"]".repeat(20_000)};`],
    ["an endless schema", "type N<T> = { next: N<[T]> }; export const f = (n: N<1>) => 1;"],
  ])("%s is stopped, and the next compile works", async (_, source) => {
    expect((await refusal(source)).details.diagnostics[0].code).toBe("too_complex");
    expect((await api.post("/extensions/check", { name: "x", source: "export const f = () => 1;" })).body.ok).toBe(
      true,
    );
  });
});

describe("modules", () => {
  test("several files, JSON, cycles and top-level await work", async () => {
    await api.deploy("files", {
      "index.ts": `import data from "./data.json" with { type: "json" }; import { late } from "./sub"; import { odd } from "./sub/odd.js";
        export function even(n: number): boolean { return n === 0 || odd(n - 1); }
        export const all = async () => [data.n, late, (await import("./sub/index.ts")).late, [...new Set([1]).union(new Set([2]))]];`,
      "data.json": '{ "n": 1 }',
      "sub/index.ts": "export const late = await Promise.resolve(crypto.randomUUID().length);",
      "sub/odd.ts":
        'import { even } from "../index"; export const odd = (n: number): boolean => n !== 0 && even(n - 1);',
      "README.md": "```\nKept, and not compiled.\n```",
    });
    expect(await api.result("files_all")).toEqual([1, 36, 36, [1, 2]]);
    expect(await api.result("files_even", { n: 7 })).toBe(false);
  });

  test("every global that the checker knows is in the sandbox", async () => {
    await api.deploy(
      "globals",
      `export const missing = () => Object.entries({ ${WEB_GLOBALS.join()} }).filter(([, value]) => !value).map(([name]) => name);`,
    );
    expect(await api.result("globals_missing")).toEqual([]);
  });

  test.runIf(IS_FULL)("a source of 1 MiB in 200 files compiles", async () => {
    // It holds the thread for seconds, which would fire the timers of other tests on the shared server.
    const { api } = await ownServer();
    const body = (file) =>
      Array.from(
        { length: 45 },
        (_, n) =>
          `export function f${n}(items: { id: number }[]) { return items.filter((item) => item.id > ${file}).map(({ id }) => id * ${n}); }`,
      ).join("\n");
    const files = Object.fromEntries(Array.from({ length: 200 }, (_, file) => [`f${file}.ts`, body(file)]));
    const index = `${Object.keys(files)
      .map((name) => `import "./${name}";`)
      .join("\n")}\nexport { f2 } from "./f1";`;
    expect(Object.values(files).join("").length).toBeGreaterThan(1024 * 1024);
    await api.deploy("large", { ...files, "index.ts": index });
    expect(await api.result("large_f2", { items: [{ id: 4 }] })).toEqual([8]);
  });
});

describe("source as people send it", () => {
  const clean = "// Grüße\nexport const grüß = (name: string) =>\n  `こんにちは\n${name}`;\n";
  const utf16 = (text) => Buffer.from(text, "utf16le");

  test.each([
    ["a byte-order mark", `\uFEFF${clean}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["UTF-16", utf16(`\uFEFF${clean}`)],
    ["big-endian UTF-16", utf16(`\uFEFF${clean}`).swap16()],
    ["UTF-16 with no mark", utf16(clean)],
    ["a Markdown fence", `\`\`\`typescript\n${clean}\`\`\`\n`],
    [
      "a fence in prose",
      `Here is the tool:\n\n\`\`\`ts\n${clean}\`\`\`\nIt greets; call it so:\n\`\`\`sh\ncurl\n\`\`\``,
    ],
    ["JSON in UTF-16", utf16(`\uFEFF${JSON.stringify({ source: clean })}`)],
  ])("%s gives the same extension", async (_, body) => {
    const session = newSession();
    const sent = await session.post("/extensions?name=hi", body, {
      "content-type": "application/x-www-form-urlencoded",
    });
    expect(sent.status, sent.text).toBe(201);
    expect(await session.result(encodeURIComponent("hi_grüß"), { name: "世界" })).toBe("こんにちは\n世界");
    expect((await session.post("/extensions", { name: "hi", source: clean })).status).toBe(200);
  });

  test("a fence inside the code stays", async () => {
    await api.deploy("fence", "/**\n```ts\nf()\n```\n*/\nexport const f = () => 1;");
    expect(await api.result("fence_f")).toBe(1);
  });

  test("bytes that are not UTF-8, or lines that curl -d joined, are refused with the cure", async () => {
    expect((await api.post("/extensions?name=x", Buffer.from("\n// é", "latin1"))).error.message).toMatch(
      /line 2.*UTF-8/,
    );
    const joined = await api.post("/extensions?name=x", "export const a = () => 1; // oneexport const b; export", {
      "content-type": "application/x-www-form-urlencoded",
    });
    expect(joined.error.message).toContain("--data-binary");
  });

  test.each([
    ["My Tool", "my-tool"],
    ["csvReport.ts", "csv-report"],
    ["Größe", "grosse"],
    ["2fa", "my-2fa"],
    ["whittle", "my-whittle"],
    ["日本", "my-tool"],
  ])("the name %s is refused, and %s suggested", async (name, suggestion) => {
    const { status, error } = await api.post("/extensions", { name, source: clean });
    expect([status, error.code, error.details.suggestion]).toEqual([400, "invalid_name", suggestion]);
  });
});
