// What outside MCP servers really say, in lists, results and refusals.
import { describe, expect, test } from "vitest";
import { canonicalJson } from "../src/storage/canonical.ts";
import { sha256 } from "../src/storage/ids.ts";
import { newSession } from "./support/api.ts";
import { DIALECTS, startOddServer, toolOf, withOddServer } from "./support/odd-server.ts";

const marked = (type, header) => ({ type, "x-mcp-header": header });

describe("a parameter marked x-mcp-header", () => {
  test.each(["2026", "2025"])("is also sent as a header (%s)", async (dialect) => {
    const properties = {
      owner: marked("string", "owner"),
      page: marked("integer", "Page"),
      draft: marked("boolean", "Draft"),
      where: { type: "object", properties: { region: marked("string", "Region") } },
    };
    const { api, odd } = await withOddServer(dialect, [toolOf("t", properties)]);
    const sent = async (input) => {
      await api.result("odd_t", input);
      return Object.fromEntries(Object.entries(odd.calls.at(-1).headers).filter(([name]) => /^mcp-param/.test(name)));
    };
    expect(await sent({ owner: "a b", page: 0, draft: false, where: { region: "eu" } })).toEqual({
      "mcp-param-owner": "a b",
      "mcp-param-page": "0",
      "mcp-param-draft": "false",
      "mcp-param-region": "eu",
    });
    expect(await sent({ draft: null })).toEqual({});
    for (const owner of ["Zoë 世界", " padded", "a\r\nb: c", "a\tb", "=?base64?YQ==?=", ""])
      expect(await sent({ owner })).toEqual({
        "mcp-param-owner": `=?base64?${Buffer.from(owner).toString("base64")}?=`,
      });
  });

  test("that no header can carry leaves its tool out, but only in the revision that says so", async () => {
    const tools = [
      toolOf("good"),
      toolOf("spaced", { a: marked("string", "A B") }),
      toolOf("twice", { a: marked("string", "A"), b: marked("string", "a") }),
      toolOf("list", { a: marked("array", "A") }),
    ];
    const { attached } = await withOddServer("2026", tools);
    expect(attached.server.tools).toEqual(["odd_good"]);
    expect(attached.skipped.map(({ tool }) => tool)).toEqual(["spaced", "twice", "list"]);
    const { api } = await withOddServer("2025", tools);
    expect(await api.result("odd_spaced", { a: "x" })).toEqual({ count: 1 });
  });
});

describe("a list", () => {
  test.each(DIALECTS)("keeps every tool that has a name (%s)", async (dialect) => {
    const nulls = { title: null, description: null, annotations: null, outputSchema: null, icons: null, _meta: null };
    const { api, attached } = await withOddServer(dialect, [
      { name: "empty", inputSchema: {} },
      { name: "missing" },
      { name: "nulls", inputSchema: null, ...nulls },
      { name: "types", inputSchema: "{}", description: 7, title: "Titled", outputSchema: [], annotations: "x" },
      { name: "array", inputSchema: { type: "array" }, icons: [null] },
      { name: "deep", inputSchema: JSON.parse(`${'{"items":'.repeat(200)}{}${"}".repeat(200)}`) },
      ...[{ inputSchema: {} }, { name: 7 }, null, "tool", []],
    ]);
    expect(attached.server.tools).toEqual(["odd_array", "odd_empty", "odd_missing", "odd_nulls", "odd_types"]);
    expect(attached.skipped).toHaveLength(6);
    expect((await api.events("mcp_server.set"))[0].data.skipped).toBe(6);
    for (const name of attached.server.tools) await api.result(name, { any: 1 });
    expect((await api.get("/tools")).body.tools.at(-1)).toMatchObject({
      description: "Titled",
      inputSchema: { type: "object" },
    });
  });

  test.each<[string, (cursor) => object, number, number]>([
    ["null", () => ({ tools: [toolOf("a")], nextCursor: null, _meta: null }), 1, 1],
    ["empty", () => ({ tools: [toolOf("a")], nextCursor: "" }), 1, 1],
    ["stuck", () => ({ tools: [toolOf("a")], nextCursor: "x" }), 1, 2],
    ["cycling", (at = "a") => ({ tools: [toolOf(at)], nextCursor: { a: "b", b: "c", c: "b" }[at] }), 3, 3],
    ["a number", (at = 0) => ({ tools: [toolOf(`t${at}`)], nextCursor: at < 2 && at + 1 }), 3, 3],
    ["ever new, over the same page", (at = "") => ({ tools: [toolOf("a")], nextCursor: `${at}x` }), 1, 11],
    ["after a page of null", (at) => (at ? { tools: [toolOf("a")] } : { tools: null, nextCursor: "x" }), 1, 2],
  ])("ends when its cursor is %s", async (_, page, tools, pages) => {
    const odd = Object.assign(await startOddServer("2026"), { page });
    expect((await odd.attach(newSession())).body.server?.tools).toHaveLength(tools);
    expect(odd.requests.filter(({ body }) => body.includes("tools/list"))).toHaveLength(pages);
  });

  test.each(["2026", "2025"])("gives a digest of the protocol's fields alone (%s)", async (dialect) => {
    const known = {
      ...toolOf("t", { a: { type: "string", pattern: "^a", nullable: true } }, { extra: 1 }),
      title: "T",
      description: "D",
      outputSchema: { type: "object" },
      _meta: { a: null },
    };
    const [annotations, icon, execution] = [{ readOnlyHint: true }, { src: "data:," }, { taskSupport: "optional" }];
    const more = (fields) => ({ ...fields, more: 1 });
    const tool = more({ ...known, annotations: more(annotations), icons: [more(icon)], execution: more(execution) });
    const { api, odd } = await withOddServer(dialect, [tool]);
    await api.result("odd_t");
    expect((await api.events("tool.invoked"))[0].data.digest).toBe(
      sha256(
        canonicalJson([odd.url, { ...known, annotations, icons: [icon], ...(dialect === "2025" && { execution }) }]),
      ),
    );
  });
});

test.each(DIALECTS)("a result arrives whole (%s)", async (dialect) => {
  const { api } = await withOddServer(dialect);
  const id = "1234567890123456789";
  const text = (text) => ({ type: "text", text });
  const image = { type: "image", data: "AAAA", mimeType: "image/png" };
  const cases = [
    [{ content: [text("hi")], isError: null, structuredContent: null, _meta: null }, "hi"],
    [{ content: [{ ...text("[1]"), annotations: null }, null] }, [1]],
    [{ content: null, structuredContent: { a: null } }, { a: null }],
    [{ content: [text("one")], structuredContent: [1] }, [1]],
    [{ content: "hi" }, "hi"],
    [{ content: text("hi") }, "hi"],
    [{}, null],
    [null, null],
    ["hi", "hi"],
    [{ content: [{ ...image, annotations: null }] }, { content: [image] }],
    [{ content: [{ type: "video", url: "v" }] }, { content: [{ type: "video", url: "v" }] }],
    [
      { content: [image], structuredContent: { width: 1 } },
      { width: 1, content: [image] },
    ],
    [
      { content: [image], structuredContent: { content: "mine" } },
      { content: "mine", _content: [image] },
    ],
    [{ content: [image], structuredContent: { content: [image] } }, { content: [image] }],
    [
      { content: [image], structuredContent: 1 },
      { structuredContent: 1, content: [image] },
    ],
    [{ structuredContent: { ids: ["ID", 1.5] } }, { ids: [id, 1.5] }],
    [{ content: [{ type: "row", id: "ID" }] }, { content: [{ type: "row", id }] }],
  ];
  for (const [result, expected] of cases) {
    const answer = `"error":null,"took":1,"result":${JSON.stringify(result).replace('"ID"', id)}`;
    expect(await api.result("odd_t", { answer }), answer).toEqual(expected);
  }
  expect(await api.result("odd_t", { answer: '"error":null' })).toBeNull();
  expect(await api.result("odd_t", { answer: '"error":{"code":0,"message":""},"result":"hi"' })).toBe("hi");
  const failure = async (result) => (await api.call("odd_t", { answer: `"result":${result}` })).error;
  expect(await failure('{"isError":true,"content":null,"structuredContent":{"why":"full"}}')).toMatchObject({
    code: "tool_failed",
    message: '{"why":"full"}',
  });
  const deep = `${"[".repeat(20_000)}${id}${"]".repeat(20_000)}`;
  for (const result of [`{"structuredContent":${deep}}`, JSON.stringify({ content: [text(deep)] })])
    expect((await failure(result)).message).toContain("nested too deep");
});

test.each(DIALECTS)("a refusal is that error, and only a call that may have run is in doubt (%s)", async (dialect) => {
  const { api, odd } = await withOddServer(dialect);
  const cases = [
    [undefined, { code: -32602, message: "Invalid params", data: { a: "missing" } }, "tool_failed", false],
    [undefined, { code: -32601, message: "No such tool", data: null }, "tool_failed", false],
    [400, { code: -32020, message: "Header mismatch" }, "tool_failed", false],
    [400, { code: -32602, message: "Invalid session id in arguments" }, "tool_failed", false],
    [500, { code: -32602, message: "Invalid params" }, "tool_failed", false],
    [401, "Token expired", "mcp_failed", false],
    [403, { code: -32000, message: "Forbidden" }, "mcp_failed", false],
    [429, "Slow down", "mcp_failed", false],
    [undefined, { code: -32603, message: "Broke halfway" }, "tool_failed", true],
    [undefined, { code: -32602, message: "Output validation error" }, "tool_failed", true],
    [undefined, "Only words", "tool_failed", true],
    [502, "Bad gateway", "outcome_unknown", true],
  ] as const;
  for (const [status, said, code, isInDoubt] of cases) {
    const { error } = await api.call("odd_t", { status, answer: `"error":${JSON.stringify(said)}` });
    const words = typeof said === "string" ? said : said.message;
    expect(error, words).toMatchObject({ code, message: expect.stringContaining(words) });
    expect(error.details?.outcome === "unknown", words).toBe(isInDoubt);
    expect(error.message.includes("may or may not"), words).toBe(code === "outcome_unknown");
  }
  expect(odd.calls).toHaveLength(cases.length);
  expect(odd.opened).toBe(dialect === "2026" ? 0 : 1);
});

test("a server that fails on a method that it does not know, or greets with nulls, is attached", async () => {
  const odd = await startOddServer();
  odd.before = ({ method }) => method === "server/discover" && [500, "No handler"];
  odd.greeting = { instructions: null, capabilities: { tools: { listChanged: null }, logging: null } };
  expect((await odd.attach(newSession())).body.server?.tools).toEqual(["odd_t"]);
});

test("a call in several rounds is not sent anew when a later one is refused, and cannot ask for input", async () => {
  const { api, odd } = await withOddServer("2026");
  const answer = (fields) => `"result":${JSON.stringify({ resultType: "input_required", ...fields })}`;
  odd.before = ({ params }) => params.requestState === "half done" && [404, ""];
  expect((await api.call("odd_t", { answer: answer({ requestState: "half done" }) })).error.code).toBe(
    "outcome_unknown",
  );
  expect(odd.calls).toHaveLength(1);
  const asking = answer({ inputRequests: { name: { method: "elicitation/create" } } });
  expect((await api.call("odd_t", { answer: asking })).error.message).toContain("asks its client for input");
});
