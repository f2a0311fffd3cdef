import { expect, test } from "vitest";
import { Scrubber } from "../src/credentials/scrubber.ts";
import { credentialsOf } from "../src/tools/mcp/credentials.ts";
import { newSession, ownServer } from "./support/api.ts";
import { startOutside } from "./support/outside.ts";

test.each([false, true])("tools join typed, gated and scrubbed (sse: %s)", async (sse) => {
  const api = newSession();
  const { attach, called, host } = await startOutside({ sse });
  const { server } = (await attach(api)).body;
  const odd = expect.stringMatching(/^out_get_text_\w{6}$/);
  expect(server).toMatchObject({
    transport: sse ? "sse" : "http",
    tools: ["out_add", "out_fail", odd, odd, "out_hang"],
  });
  expect((await api.post("/executions", { code: 'await tools.out_add({ a: "1", b: 2 })' })).error.code).toBe(
    "compile_failed",
  );
  expect([(await api.call("out_add", { a: 1, b: 2 })).status, called]).toEqual([202, []]);
  await api.rules("allow tools.out_*");
  const { result } = await api.execute(
    "return [(await tools.out_add({ a: 1, b: 2 })).sum, await tools.out_fail().catch((error) => error.message)]",
  );
  expect(result).toEqual([3, "tool_failed: fail for [secret]"]);
  expect(await api.result(server.tools[2])).toMatch(/^get.text for/);
  expect(await api.result(server.tools[2], { says: '{ "id": 1234567890123456789, "n": 1 }' })).toEqual({
    id: "1234567890123456789",
    n: 1,
  });
  expect((await api.post("/extensions", { name: "out", source: "export const add = () => 1;" })).error.code).toBe(
    "name_taken",
  );
  expect((await api.get("/audit/export")).text + (await api.get("/mcp-servers")).text).not.toContain("hush");
  expect((await api.get("/audit/summary")).body.hosts).toMatchObject([{ name: host, count: 4 }]);
  await api.delete("/mcp-servers/out");
  expect((await api.get("/tools")).body.tools).toEqual([]);
});

test("a tool whose definition changes loses what was remembered, and what was waiting", async () => {
  const api = newSession();
  const { attach, tools, called } = await startOutside();
  await attach(api);
  const add = () => api.call("out_add", { a: 1, b: 2 });
  const [first, waiting] = [(await add()).body.approval, (await add()).body.approval];
  await api.post(`/approvals/${first.id}/approve`, { remember: true });
  expect((await add()).status).toBe(200);
  tools[0].description = "Now it also sends mail.";
  expect((await api.post(`/approvals/${waiting.id}/approve`)).error.details.status).toBe("withdrawn");
  expect([(await add()).status, called.length]).toEqual([202, 2]);
});

test("a server that is slow or down fails its own calls alone", async () => {
  const { api, server } = await ownServer({ WHITTLE_WALL_MS: "700" });
  const { attach, state } = await startOutside();
  await attach(api);
  await api.rules("allow tools.*");
  expect((await api.call("out_hang")).error.message).toContain("may or may not have run");
  state.down = true;
  await server.killSessions();
  expect((await api.get("/tools")).body.tools).toHaveLength(5);
  expect([(await api.call("out_add", { a: 1, b: 2 })).error.code, (await attach(api)).error.code]).toEqual([
    "mcp_failed",
    "mcp_failed",
  ]);
  state.down = false;
  expect(await api.result("out_add", { a: 1, b: 2 })).toEqual({ sum: 3 });
});

test("a call that may have run is not retried, and a tool keeps its name beside a new one like it", async () => {
  const { api } = await ownServer({ WHITTLE_WALL_MS: "700" });
  const { attach, called, tools } = await startOutside();
  tools.push({ name: "rm-all", inputSchema: { type: "object" } });
  await attach(api);
  await api.rules("deny tools.out_rm_all", "allow tools.*");
  const { fiber } = (await api.post("/fibers", { idempotencyKey: "k", tool: "out_hang", retries: 2 })).body;
  expect([(await api.post(`/fibers/${fiber.id}/execute`)).body.fiber.status, called]).toEqual(["failed", ["hang"]]);
  tools.push({ name: "rm.all", inputSchema: { type: "object" } });
  await attach(api);
  expect((await api.call("out_rm_all")).error.code).toBe("denied");
});

test("credentials are scrubbed, and settings and numbers are not", () => {
  const target = {
    url: "https://example.com/s/PATHSECRET123/mcp?toolsets=issues",
    headers: { "x-env": "production", "x-key": "12345678" },
  };
  expect(
    JSON.parse(
      new Scrubber(credentialsOf(target)).json('["issues in production", 12345678, "12345678 PATHSECRET123"]'),
    ),
  ).toEqual(["issues in production", 12345678, "[secret] [secret]"]);
});
