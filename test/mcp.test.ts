import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { builtinDefinitions } from "../src/contract/builtins.ts";
import { eventually, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { withRegistry } from "./support/registry.ts";
import { IS_FULL } from "./support/sized.ts";

async function connect(api, mode: any = "legacy") {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${api.base}/mcp`), {
      requestInit: { headers: { authorization: `Bearer ${api.key}` } },
    }),
  );
  onTestFinished(() => client.close());
  const call = async (name, input = {}): Promise<any> => {
    const result: any = await client.callTool({ name, arguments: input });
    return { ...result, ...result.structuredContent, text: result.content[0].text };
  };
  return { client, call };
}

const MODERN = { pin: "2026-07-28" };

describe.each([
  ["initialize", "legacy"],
  ["2026-07-28", MODERN],
])("a client of %s", (_, mode) => {
  test("writes a tool, reads the diagnostics, mends it and calls it", async () => {
    const { client, call } = await connect(await newSession().as("agent"), mode);
    const source =
      "interface T { n: number; kids: T[] }\nexport const grow = (n: number): T => ({ n: process.argv.length + n, kids: [{ n, kids: [] }] });";
    expect(await call("whittle_deploy", { name: "tree", source })).toMatchObject({
      isError: true,
      text: expect.stringMatching(/index.ts:2:[^]*Hint:/),
    });
    expect((await call("whittle_deploy", { name: "tree", edits: [{ find: "n: ", replace: "" }] })).text).toContain(
      "more than once",
    );
    expect(
      (await call("whittle_deploy", { name: "tree", edits: [{ find: "process.argv", replace: "'$&'" }] })).text,
    ).toContain("tree_grow(input: { n: number })");
    expect((await call("whittle_call", { tool: "tree_grow", input: '{"n":1}' })).result.n).toBe(3);

    expect((await client.listTools()).tools.at(-1)).toMatchObject({
      name: "tree_grow",
      annotations: { readOnlyHint: true },
    });
    expect((await call("tree_grow", { n: 2 })).result).toEqual({ n: 4, kids: [{ n: 2, kids: [] }] });
    expect(await call("tree_grow", { m: 2 })).toMatchObject({ isError: true, code: "invalid_input" });
    for (const target of ["tree", "tree_grow", "grow"])
      expect((await call("whittle_describe", { target })).text).toContain("tree_grow(input");
    expect(await client.readResource({ uri: "whittle://guide" })).toMatchObject({
      contents: [{ text: (await call("whittle_describe")).text }],
    });
  });

  test("gets a pause as a result, and waits for the outcome", async () => {
    const { api, effects } = await withEffects();
    const { client, call } = await connect(api, mode);
    await client.listTools();
    const paused = await call("fx_gated", { value: 7 });
    expect(paused).toMatchObject({
      status: "paused",
      text: expect.stringContaining(`/approvals/${paused.approvalId}`),
    });
    expect(paused.isError).toBeUndefined();
    const waiting = call("whittle_status", { id: paused.id, waitSeconds: 20 });
    await api.post(`/approvals/${paused.approvalId}/approve`);
    expect([(await waiting).result, effects()]).toEqual([7, ["gated 7"]]);
  });
});

test("a model has an agent's authority even with the admin key, and an approver's token is no model's", async () => {
  const api = newSession();
  const { call } = await connect(api);
  const { status, id } = await call("whittle_deploy", {
    name: "web",
    source: withCapabilities({ net: ["example.com"] }, "export const f = () => 1;"),
  });
  expect(status).toBe("paused");
  await api.post(`/approvals/${id}/approve`);
  expect((await call("whittle_status", { id })).text).toContain("web_f(");
  expect((await (await api.as("approver")).post("/mcp", { jsonrpc: "2.0", id: 1, method: "ping" })).status).toBe(403);
});

test("a client that listens hears of a deploy", async () => {
  const api = newSession();
  const { client } = await connect(api, MODERN);
  let heard = 0;
  client.setNotificationHandler("notifications/tools/list_changed", () => void heard++);
  await client.listen({ toolsListChanged: true });
  await api.deploy("a", "export const f = () => 1;");
  await eventually(() => heard).toBe(1);
});

test("images pass through, a long result is read on, and odd tools are still reached", async () => {
  const api = newSession();
  await api.deploy(
    "x",
    `export const dot = () => ({ content: [{ type: "image", data: "AAAA", mimeType: "image/png" }] });
     export const long = () => "a".repeat(40_000) + "end";
     export const größe = () => 1;
     export const area = (shape: { kind: "dot" } | { kind: "square"; side: number }) => shape.kind;`,
  );
  const { client, call } = await connect(api);
  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name).filter((name) => name.startsWith("x_"))).toEqual(["x_area", "x_dot", "x_long"]);
  expect(Object.keys(tools.find(({ name }) => name === "x_area").inputSchema).sort()).toEqual([
    "properties",
    "required",
    "type",
  ]);
  expect((await call("whittle_call", { tool: "x_größe" })).result).toBe(1);
  expect((await call("x_dot")).content).toEqual([{ type: "image", data: "AAAA", mimeType: "image/png" }]);
  const [, id, offset] = /id: "(\w+)", offset: (\d+)/.exec((await call("x_long")).text);
  expect((await call("whittle_status", { id, offset: Number(offset) })).text).toBe(`${"a".repeat(8000)}end`);
});

test("a result reaches a client whole, whichever half it shows, and a long one once", async () => {
  const api = newSession();
  await api.deploy(
    "x",
    `export const user = (): { bio: string } => JSON.parse('{ "bio": null }');
     export const words = () => ({ content: [{ type: "text", text: "Seen" }, { type: "text", text: "" }] });
     export const dot = () => ({ content: [{ type: "image", data: "AAAA", mimeType: "image/png" }] });
     export const half = () => "hi 😀".slice(0, 4);
     export const path = () => "C:\\\\udacity";
     export const long = (n: number) => "Once" + "a".repeat(n);`,
  );
  const { client, call } = await connect(api);
  await client.listTools({ cursor: "" });
  expect((await call("x_user")).result).toEqual({ bio: null });
  expect((await call("x_path")).result).toBe("C:\\udacity");
  expect((await api.get("/model/tools")).body.tools.at(-2).outputSchema.properties.result.required).toEqual(["bio"]);
  const words = await client.callTool({ name: "x_words" });
  expect(words.content).toEqual([{ type: "text", text: "Seen" }]);
  expect(JSON.stringify(words.structuredContent)).toContain("Seen");
  expect(await client.callTool({ name: "x_dot" })).not.toHaveProperty("structuredContent");
  expect(JSON.stringify(await client.callTool({ name: "x_half" }))).not.toContain("\\ud83d");
  for (const n of [20_000, 40_000]) {
    const long = await client.callTool({ name: "x_long", arguments: { n } });
    expect(JSON.stringify(long).match(/Once/g)).toHaveLength(1);
    expect(long).toMatchObject({ content: [{ text: expect.stringMatching(/^Once/) }] });
    expect(long._meta["whittle/outcome"]).toMatchObject({ status: "completed" });
  }
});

test("past a budget tools are found by search, and only what can change nothing is hinted so", async () => {
  const api = newSession();
  const tool = (n) =>
    `/** Look up record kind${n} of a customer, by its id. */ export const get${n} = (id: string, limit?: number) => ${n};`;
  for (const [name, from] of [
    ["a", 0],
    ["b", 75],
  ] as const)
    await api.deploy(
      name,
      withCapabilities({ kv: name === "a" }, Array.from({ length: 75 }, (_, n) => tool(from + n)).join("\n")),
    );
  const { client, call } = await connect(api);
  const { tools } = await client.listTools();
  const { encode } = await import("gpt-tokenizer/encoding/o200k_base");
  expect(encode(JSON.stringify(tools)).length).toBeLessThan(8000);
  expect(tools.find(({ name }) => name === "whittle_call").description).toContain(`${156 - tools.length} more`);
  const hinted = tools
    .filter(({ annotations }) => annotations?.readOnlyHint)
    .map(({ name }) => name.replace(/\d+$/, ""));
  expect([...new Set(hinted)]).toEqual(["whittle_describe", "whittle_status", "b_get"]);
  expect(tools.map(({ name }) => name)).not.toContain("b_get99");
  expect((await call("whittle_describe", { target: "kind99" })).text).toContain("b_get99(");
  expect((await call("whittle_call", { tool: "b_get99", input: { id: "1" } })).result).toBe(99);
  expect((await api.get("/model/tools?limit=1000")).body.tools).toHaveLength(156);
});

test("a tool with no JSDoc is not listed with a blank description", async () => {
  const api = newSession();
  await api.deploy("x", "export const bare = () => 1;\n/** Count. */ export const told = () => 1;");
  const { tools } = await (await connect(api)).client.listTools();
  expect(tools.slice(-2).map(({ description }) => description)).toEqual(["x_bare", "Count."]);
});

test.runIf(IS_FULL)(
  "the longest wait of whittle_status ends before the official client gives up",
  async () => {
    const { api } = await withEffects();
    const { client, call } = await connect(api);
    const { id } = await call("fx_mail", { to: "team" });
    expect(await call("whittle_status", { id, waitSeconds: 120 })).toMatchObject({ status: "paused" });
    const heard = [];
    const params = { name: "whittle_status", arguments: { id, waitSeconds: 25 } };
    await client.callTool(params, { onprogress: ({ progress }) => heard.push(progress) });
    expect(heard).toEqual([0, 1, 2]);
  },
  120_000,
);

test("a client that asks hears of progress", async () => {
  const { client } = await connect(newSession());
  const heard = [];
  await client.callTool(
    { name: "whittle_execute", arguments: { code: "return 1" } },
    { onprogress: (each) => heard.push(each) },
  );
  expect(heard[0]).toMatchObject({ progress: 0 });
});

test("a page of another origin is refused unless it is listed, and a client that listens does not hold up a stop", async () => {
  const { api, server } = await ownServer({
    WHITTLE_DRAIN_SECONDS: "10",
    WHITTLE_MCP_ORIGINS: "https://app.example/, chrome-extension://abc",
  });
  const ping = async (origin) => (await api.post("/mcp", { jsonrpc: "2.0", id: 1, method: "ping" }, { origin })).status;
  for (const origin of [
    "https://evil.example",
    "null",
    "http://app.example",
    "http://127.0.0.1.evil.example",
    "chrome-extension://x",
  ])
    expect(await ping(origin), origin).toBe(403);
  for (const origin of [api.url, "http://localhost:6274", "https://app.example", "chrome-extension://abc"])
    expect(await ping(origin), origin).toBe(200);

  const { client } = await connect(api, MODERN);
  await client.listen({ toolsListChanged: true });
  await server.end();
  expect(server.log()).toBe("");
});

test("the built-ins take under 1,500 tokens", async () => {
  const { encode } = await import("gpt-tokenizer/encoding/o200k_base");
  expect(encode(JSON.stringify(builtinDefinitions(true))).length).toBeLessThan(1500);
});

test.each([
  ["whittle_deploy", { name: "x", source: "export const f = () => nowhere + nothing;" }],
  ["whittle_execute", { code: "return nowhere + nothing" }],
])("%s shows each diagnostic once", async (tool, input) => {
  const { call } = await connect(newSession());
  const { text, structuredContent } = await call(tool, input);
  for (const shown of [text, JSON.stringify(structuredContent)])
    expect(shown.match(/Cannot find name '\w+'/g)).toEqual([
      "Cannot find name 'nowhere'",
      "Cannot find name 'nothing'",
    ]);
});

test("a range that an edit puts into package.json replaces the one that was sent beside the code", async () => {
  const { api, publish } = await withRegistry();
  for (const n of [1, 2]) await publish(`twice@${n}.0.0`, { "index.js": `module.exports = ${n};` });
  const { call } = await connect(api);
  const files = { "index.ts": 'import it from "twice"; export const f = () => it;', "package.json": "{}" };
  await call("whittle_deploy", { name: "x", files, dependencies: { twice: "1" } });
  expect(await api.result("x_f")).toBe(1);
  const edits = [{ file: "package.json", find: "{}", replace: '{ "dependencies": { "twice": "2" } }' }];
  await call("whittle_deploy", { name: "x", edits });
  expect(await api.result("x_f")).toBe(2);
});
