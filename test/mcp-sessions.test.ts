// The session that an outside MCP server keeps for Whittle.
import { expect, test, vi } from "vitest";
import { McpLink } from "../src/tools/mcp/link.ts";
import { Api, eventually, newSession, ownServer } from "./support/api.ts";
import { startEverything } from "./support/everything.ts";
import { startOddServer, toolOf, withOddServer } from "./support/odd-server.ts";

const rpc = (code, message) => JSON.stringify({ jsonrpc: "2.0", id: null, error: { code, message } });

test("a session lasts through a pause and a restart, which also finds the definitions of an earlier release", async () => {
  const { api, server } = await ownServer();
  const properties = {
    a: { type: "object", required: true },
    b: { type: "string", not: { pattern: "^x" } },
    id: { type: "integer" },
  };
  const { odd } = await withOddServer("2025", [toolOf("t", properties)], api);
  const other = new Api(server.url);
  const { odd: streamed } = await withOddServer("sse", [toolOf("t")], other);
  await other.result("odd_t");
  await api.result("odd_t");
  await api.rules();
  const { approval } = (await api.call("odd_t", { a: {}, b: "b", id: "1234567890123456789" })).body;
  await server.editSessions((db) =>
    db.exec(`UPDATE mcp_tools SET json = json_remove(json, '$.inputSchema.properties.b.not.pattern')`),
  );

  expect((await api.execute('return (await codemode.search("odd")).total')).result).toBe(1);
  expect((await api.post(`/approvals/${approval.id}/approve`)).body.execution.result).toEqual({ count: 2 });
  const [first, second] = odd.calls;
  expect(second).toMatchObject({ session: "s1", headers: { "mcp-protocol-version": "2025-06-18" } });
  expect(odd.requests.at(-1).body).toContain('"id":1234567890123456789');
  // An answer to a request from before the restart must not pass for that of a new one.
  expect(second.id).toBeGreaterThan(first.id + 1000);
  expect(await api.events("mcp_server.*")).toMatchObject([{ type: "mcp_server.set" }]);

  // The older transport's session is its connection.
  await other.result("odd_t");
  expect(streamed.opened).toBe(2);
  expect(await other.events("mcp_server.session_lost")).toHaveLength(1);
});

test.each(["2025", "sse"])("a session lasts through idle minutes (%s)", async (dialect) => {
  const odd = await startOddServer(dialect);
  const link = new McpLink({ url: odd.url, headers: {} }, fetch, 5000, () => {});
  const call = () => link.use({ isRepeatable: false }, (to) => to.request("tools/call", { arguments: {} }, {}));
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date"] });
  try {
    await call();
    await vi.advanceTimersByTimeAsync(10 * 60_000);
  } finally {
    vi.useRealTimers();
  }
  await call();
  await link.end();
  expect(odd.calls.map(({ session }) => session)).toEqual(["s1", "s1"]);
});

test("a session is ended when its server is replaced or detached, or Whittle's own is deleted", async () => {
  const { api, odd } = await withOddServer();
  await odd.attach(api);
  expect(odd.deleted).toEqual(["s1"]);
  await api.delete("/mcp-servers/odd");
  expect(odd.deleted).toEqual(["s1", "s2"]);
  odd.before = ({ method }) => method === "tools/list" && [500, "Not now"];
  expect((await odd.attach(api)).error.code).toBe("mcp_failed");
  odd.before = () => {};
  await odd.attach(api);
  await api.delete("");
  expect(odd.deleted).toEqual(["s1", "s2", "s3", "s4"]);
});

test("a call that has left finishes before its session is ended", async () => {
  const { api, odd } = await withOddServer();
  const [arrived, released] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  odd.before = () => (arrived.resolve(), released.promise);
  const call = api.result("odd_t");
  await arrived.promise;
  expect((await api.delete("/mcp-servers/odd")).status).toBe(204);
  expect(odd.deleted).toEqual([]);
  released.resolve();
  expect(await call).toEqual({ count: 1 });
  await eventually(() => odd.deleted).toEqual(["s1"]);
});

test.each<[string, number, string]>([
  ["2025", 404, ""],
  ["2025", 404, rpc(-32600, "Session not found")],
  ["2025 streamed", 400, rpc(-32000, "Bad Request: No valid session ID provided")],
  ["2025", 400, rpc(-32000, "Bad Request: Server not initialized")],
  ["2025", 400, rpc(-32602, "Invalid session ID")],
  ["2025", 401, "Unauthorized: Session not found"],
  ["sse", 404, "Could not find session"],
])("calls that meet a forgotten session each run once, in one new session (%s, %i %s)", async (dialect, ...unknown) => {
  const { api, odd } = await withOddServer(dialect);
  odd.unknown = unknown;
  odd.sessions.clear();
  // The refusals come one by one, some after the new session is open.
  let waited = 0;
  odd.before = ({ method }) =>
    method === "tools/call" && waited < 60 && new Promise((r) => setTimeout(r, (waited += 15)));
  const results = await Promise.all(Array.from({ length: 6 }, () => api.result("odd_t")));
  expect(results.map(({ count }) => count).sort()).toEqual([1, 2, 3, 4, 5, 6]);
  expect(odd.opened).toBe(2);
  expect(await api.events("mcp_server.session_lost")).toMatchObject([{ data: { name: "odd" } }]);
});

test("a call is sent at most twice, and one that finds no new session did nothing", async () => {
  const { api, odd } = await withOddServer();
  odd.before = ({ method }) => method === "tools/call" && [404, ""];
  expect((await api.call("odd_t")).error.code).toBe("mcp_failed");
  expect(odd.requests.filter(({ body }) => body.includes("tools/call"))).toHaveLength(2);
  odd.before = () => [503, "Starting"];
  const { error } = await api.call("odd_t");
  expect(error).toMatchObject({ code: "mcp_failed", message: expect.stringContaining("nothing was done") });
  expect(error.details?.outcome).toBeUndefined();
});

test("the list that precedes an approval finds a session gone, however the server words that", async () => {
  const { api, odd } = await withOddServer();
  await api.rules();
  for (const unknown of [
    [400, ""],
    [500, "Error: session not found"],
  ] as [number, string][]) {
    odd.unknown = unknown;
    odd.sessions.clear();
    expect((await api.call("odd_t")).status).toBe(202);
  }
  odd.before = () => [503, "Busy"];
  expect((await api.call("odd_t")).error.code).toBe("mcp_failed");
  odd.before = () => {};
  expect((await api.call("odd_t")).status).toBe(202);
  expect(odd.opened).toBe(3);
});

test.each(["http", "sse"])("the reference server works (%s)", async (transport) => {
  const api = newSession();
  const everything = await startEverything();
  const { body } = await api.put("/mcp-servers/all", { url: `${everything.url}/${transport}` });
  expect(body).toMatchObject({ server: { transport }, skipped: [] });
  await api.rules("allow tools.*");
  const { result, error } = await api.execute(`return {
    sum: await tools.all_get_sum({ a: 1, b: 2 }),
    degrees: (await tools.all_get_structured_content({ location: "Chicago" })).temperature,
    image: (await tools.all_get_tiny_image()).content.map(({ type }) => type),
    links: (await tools.all_get_resource_links({ count: 1 })).content.at(-1).type,
    types: (await codemode.describe("tools")).types,
  }`);
  expect(result, error?.message).toEqual({
    sum: expect.stringContaining("is 3"),
    degrees: expect.any(Number),
    image: ["text", "image", "text"],
    links: "resource_link",
    types: expect.stringContaining("all_echo(input: {"),
  });
  expect((await api.call("all_get_sum", { a: "1" })).error.code).toBe("invalid_input");

  const toggle = () => api.result("all_toggle_simulated_logging");
  expect(await toggle()).toMatch(/^Started/);
  expect(await toggle()).toMatch(/^Stopped/);
  everything.sessions.clear();
  const echoes = await Promise.all(["a", "b", "c", "d"].map((message) => api.result("all_echo", { message })));
  expect(echoes).toEqual(["Echo: a", "Echo: b", "Echo: c", "Echo: d"]);
  expect(everything.sessions.size).toBe(1);
  await api.delete("/mcp-servers/all");
  await eventually(() => everything.sessions.size).toBe(0);
});
