import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { spawn, spawnSync } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { program } from "../src/cli/program.ts";
import { Api, eventually, newSession } from "./support/api.ts";
import { terminal } from "./support/cli.ts";
import { withEffects } from "./support/executions.ts";
import { CLI, scratchFolder, startServer } from "./support/server.ts";
import { withPayments } from "./support/payments.ts";

test("with no flags it finds the local server, and a starter is checked by an editor as by the server", async () => {
  const cwd = scratchFolder();
  const server = await startServer({ WHITTLE_ADMIN_KEY: "" }, { data: `${cwd}/.whittle` });
  const { whittle, write } = terminal(undefined, cwd);
  onTestFinished(() => server.end());
  const editor = () => spawnSync("tsc", ["-p", `${cwd}/counter`], { encoding: "utf8" }).stdout;
  await whittle("init", "counter");
  expect(editor()).toBe("");
  expect((await whittle("deploy", "counter")).out).toContain("counter_greet(input: { name: string })");
  expect(JSON.parse((await whittle("call", "counter_greet", "name=007")).out).greeting).toBe("Hello, 007");

  write(
    "counter/index.ts",
    'import type { Context } from "whittle";\nexport const f = (ctx: Context) => ctx.kv.get(process.title);',
  );
  expect(editor()).toMatch(/'kv' does not exist[^]*Cannot find name 'process'/);
  expect(await whittle("check", "counter")).toMatchObject({
    exit: 1,
    err: expect.stringMatching(/^counter\/index.ts:2:40: error TS2339: [^]*\nhint: /),
  });
  write("counter/index.ts", Buffer.from("\uFEFFexport const f = () => 'é';\r\n", "utf16le"));
  await whittle("deploy", "counter/index.ts");
  expect((await whittle("exec", "return tools.counter_f()")).out).toBe("é\n");
  expect((await whittle("rollback", "counter", "--json")).json.extension).toMatchObject({ version: 3, rollbackOf: 1 });
  expect((await whittle("ls")).out).toMatch(/counter_greet +counter v3/);
  await server.end();
  expect(await whittle("ls")).toMatchObject({ exit: 4, err: expect.stringContaining("whittle serve") });
});

test("deploy --watch deploys each save", async () => {
  const api = newSession();
  const { cwd, env, write } = terminal(api);
  write("My Tool.ts", "export const f = () => 1;");
  const child = spawn(process.execPath, [CLI, "deploy", "My Tool.ts", "--watch"], { cwd, env });
  onTestFinished(() => void child.kill());
  await eventually(async () => (await api.call("my_tool_f")).body.result).toBe(1);
  write("My Tool.ts", "export const f = () => 2;");
  await eventually(async () => (await api.call("my_tool_f")).body.result).toBe(2);
});

test("a pause has an exit code, and is decided from the terminal", async () => {
  const { api, effects } = await withEffects();
  const { whittle, piped } = terminal(api);
  await whittle("policy", "set", '{"calls": [{"match": "tools.fx_free", "action": "ask"}]}');
  const paused = await whittle("call", "fx_free", "value=1", "--json");
  expect(paused.exit).toBe(3);
  expect((await whittle("approvals")).out).toContain(paused.json.approval.id);
  await whittle("approvals", "approve", paused.json.approval.id, "--args", '{"value": 2}');
  expect(effects()).toEqual(["free 2"]);
  expect(await whittle("approvals", "reject", paused.json.approval.id, "--json")).toMatchObject({
    exit: 1,
    json: { error: { code: "already_decided" } },
  });
  await piped("hush\n", "secret", "set", "KEY", "--hosts", "example.com");
  expect((await whittle("secret")).out).toMatch(/KEY +example.com/);
  expect(
    (await new Api(api.url, null, (await whittle("token", "create", "auditor")).out.trim()).get("/me")).body.role,
  ).toBe("auditor");
  expect((await whittle("token", "create")).exit).toBe(2);
});

test("a request is explained, shown, previewed and approved from the terminal", async () => {
  const more = `export async function two(ctx: Context) {
    for (const amount of [60, 70]) await api(ctx, "POST", "/v1/refunds", { amount, note: "\\u001b[2J" });
  }`;
  const { api, mock, sent } = await withPayments({ more });
  const { whittle } = terminal(api);
  const explain = async (body) => (await whittle("policy", "explain", "POST", `${mock.url}/v1/refunds`, body)).out;
  expect([await explain('{"amount": 5}'), await explain('{"amount": 80}')]).toEqual([
    expect.stringMatching(/^allow: /),
    expect.stringMatching(/^ask: /),
  ]);
  expect((await whittle("exec", "--dry-run", "await tools.pay_two()")).out).toContain("2 need a person");
  const called = await whittle("call", "pay_two");
  expect(called.exit).toBe(3);
  const [id] = /apr_\w+/.exec(called.out);
  const [shown, previewed] = [
    (await whittle("approvals", "show", id)).out,
    (await whittle("approvals", "preview", id)).out,
  ];
  expect(shown).toMatch(/POST http.*"amount": 60.*the secret PAY.*Made by pay_two, index.ts:5/s);
  expect(shown + previewed).not.toContain("\u001b");
  expect(sent()).toEqual([]);
  const command = previewed.split("To approve all of it: whittle ")[1].trim().split(" ");
  expect((await whittle(...command)).out).toContain("Its execution is completed");
  expect(sent()).toHaveLength(2);
});

test("guest text sends no escape to a terminal, and no formula to a spreadsheet", async () => {
  const api = newSession();
  const { whittle } = terminal(api);
  const agent = await api.as("agent", { subject: "=cmd|'/c calc'!A1\u001b[2J" });
  await agent.deploy(
    "loud",
    '/** \u001b]0;x\u0007 */ export function f() { console.log("\\x1b[2J\\x9b\\u202e"); return "\\x1b[31m\\r"; }',
  );
  const printed = await Promise.all(
    [
      ["call", "loud_f"],
      ["call", "loud_f", "--json"],
      ["ls"],
      ["audit"],
      ["audit", "export"],
      ["token"],
      ["exec", 'throw "\\x1b[2J"'],
    ].map((args) => whittle(...args)),
  );
  expect(printed[0].out).toBe("<U+001B>[31m<U+000D>\n");
  for (const { out, err } of printed) expect((out + err).replaceAll("\n", "")).toMatch(/^[^\p{Cc}\p{Cf}]+$/u);
  expect((await whittle("audit", "export", "--format", "csv")).out).toContain(`,"'=cmd|`);
});

test("audit list prints as many events as --limit says, even none", async () => {
  const api = newSession();
  for (const name of ["a", "b"]) await api.put(`/files/${name}`, "");
  const { whittle } = terminal(api);
  expect((await whittle("audit", "list", "--limit", "1")).out).toMatch(/^[^\n]*\/b[^\n]*\n$/);
  expect(await whittle("audit", "list", "--limit", "0")).toMatchObject({ exit: 0, out: "" });
});

test("audit verify names the first changed, missing or reordered event, offline", async () => {
  const api = newSession();
  await api.deploy("a", "export const f = (n: number) => n;");
  for (const n of [1, 2, 3, 4]) await api.result("a_f", { n });
  const { whittle: online } = terminal(api);
  const { whittle, write } = terminal();
  write("checkpoint.json", (await online("audit", "checkpoint")).out);
  const lines = (await online("audit", "export")).out.trim().split("\n");
  const verdict = async (changed, encoding: any = "utf8") => {
    write("log", Buffer.from(`\uFEFF${changed.join("\r\n")}`, encoding));
    const { exit, json } = await whittle("audit", "verify", "log", "--checkpoint", "checkpoint.json", "--json");
    return [exit, json.problem, json.seq];
  };
  expect(await verdict(lines, "utf16le")).toEqual([0, undefined, undefined]);
  expect(await verdict(lines.with(2, lines[2].replace('"admin"', '"agent"')))).toEqual([1, "changed", 3]);
  expect(await verdict(lines.with(2, lines[2].replace('"result":2', '"result":9')))).toEqual([1, "changed", 3]);
  expect(await verdict(lines.toSpliced(1, 1))).toEqual([1, "missing", 2]);
  expect(await verdict(lines.slice(0, 4))).toEqual([1, "missing", 5]);
  expect(await verdict(lines.with(2, lines[3]).with(3, lines[2]))).toEqual([1, "reordered", 3]);
  const other = newSession();
  for (const n of [1, 2, 3, 4, 5]) await other.call(`none_${n}`);
  expect(await verdict((await other.get("/audit/export")).text.split("\n"))).toEqual([1, "rewritten", 5]);
});

test.each([["legacy"], [{ pin: "2026-07-28" }]])("mcp bridges standard input and output, for %j", async (mode: any) => {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp"], env: terminal(newSession()).env }),
  );
  onTestFinished(() => client.close());
  expect(
    (await client.callTool({ name: "whittle_execute", arguments: { code: "return 6 * 7" } })).structuredContent,
  ).toMatchObject({ result: 42 });
});

test("every command has help with an example, and every one that runs has --json", async () => {
  const visit = (command) => {
    let out = "";
    command.configureOutput({ writeOut: (text) => (out += text) }).outputHelp();
    expect(out, command.name()).toMatch(command.commands.length > 0 ? /Example/ : /--json[^]*Example/);
    return 1 + command.commands.reduce((sum, each) => sum + visit(each), 0);
  };
  expect(visit(program)).toBeGreaterThan(30);
  expect((await terminal().whittle("files", "put", "--help")).out).toMatch(/--json[^]*Example/);
});

test("of a folder, only what is imported is sent", async () => {
  const api = newSession();
  const { whittle, write } = terminal(api);
  write("index.ts", 'import { n } from "./my part.js"; export const f = () => n;');
  write("my part.ts", 'import data from "./data.json"; export const n = data.n;');
  write("data.json", '{ "n": 1 }');
  write("credentials.json", "{}");
  expect((await whittle("deploy", ".", "--name", "x")).exit).toBe(0);
  expect(Object.keys((await api.get("/extensions/x/versions/1")).body.extension.files).sort()).toEqual([
    "data.json",
    "index.ts",
    "my part.ts",
  ]);
});
