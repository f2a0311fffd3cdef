import { expect, test } from "vitest";
import { accountToken, unique } from "./support/account.ts";
import { Api, eventually, newSession, ownServer, withCapabilities } from "./support/api.ts";

const ORDERS = withCapabilities(
  { tools: ["inner_*"] },
  `export function who(ctx: Context) { console.log("the developer's own note"); return ctx.caller; }
   export const through = (ctx: Context) => ctx.tools.inner_who({});
   export function fail() { throw new Error("no such order"); }
   /** @approval */ export const refund = (ctx: Context) => ctx.caller;`,
);

async function withCaller() {
  const api = newSession();
  await api.deploy("inner", withCapabilities({}, "export const who = (ctx: Context) => ctx.caller;"));
  await api.deploy("orders", ORDERS);
  return { api, caller: await api.as("caller", { subject: "storefront", tools: ["orders_*"] }) };
}
const MCP_HEADERS = { accept: "application/json, text/event-stream", "content-type": "application/json" };
const STOREFRONT = { role: "caller", subject: "storefront" };

test("a caller lists and calls its tools, and learns nothing else of the session", async () => {
  const { api, caller } = await withCaller();
  const { tools } = (await caller.get("/tools")).body;
  expect(tools.map(({ name }) => name).sort()).toEqual([
    "orders_fail",
    "orders_refund",
    "orders_through",
    "orders_who",
  ]);
  expect([await caller.result("orders_who"), await caller.result("orders_through")]).toEqual([STOREFRONT, STOREFRONT]);
  expect(await api.result("orders_who")).toEqual({ role: "admin", subject: "admin" });

  const [hidden, absent] = [await caller.call("inner_who"), await caller.call("inner_nothing")];
  expect([hidden.status, hidden.error]).toEqual([403, absent.error]);
  const seen = [
    await caller.call("orders_who"),
    await caller.call("orders_fail"),
    await caller.call("orders_whom"),
    await caller.get("/tools?search=who"),
    await caller.get("/model/tools"),
    await caller.post("/model/tools/whittle_describe", { target: "inner" }),
    await caller.post("/model/tools/whittle_execute", { code: "return tools.inner_who({})" }),
    await caller.post("/model/tools/whittle_call", { tool: "inner_who", input: {} }),
    await caller.post("/model/tools/orders_who", {}),
    await caller.post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/list" }, MCP_HEADERS),
  ];
  const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } };
  seen.splice(
    2,
    0,
    await caller.post("/mcp", { jsonrpc: "2.0", id: 1, method: "initialize", params: hello }, MCP_HEADERS),
  );
  expect(seen[1].error.message).toContain("no such order");
  expect(seen.at(-1).text).toContain("orders_refund");
  expect(seen.map(({ text }) => text).join()).not.toMatch(/inner_who|own note|index\.ts|whittle_deploy/);
  expect((await api.events("tool.invoked")).filter(({ data }) => data.tool === "inner_who")).toHaveLength(1);
});

test("a caller follows its own executions, and no one else's", async () => {
  const { api, caller } = await withCaller();
  const twin = await api.as("caller", { subject: "storefront", tools: ["orders_*"] });
  const { executionId, approval } = (await caller.call("orders_refund")).body;
  await api.execute("return 1");
  await api.post(`/approvals/${approval.id}/approve`);
  expect((await caller.get(`/executions/${executionId}`)).body.execution.result).toEqual(STOREFRONT);
  expect((await caller.get("/executions")).body.executions.map(({ id }) => id)).toEqual([executionId]);
  expect([
    (await twin.get(`/executions/${executionId}`)).status,
    (await twin.get("/executions")).body.executions,
  ]).toEqual([404, []]);
});

test.for([{ role: "caller" }, { role: "caller", tools: [] }, { role: "agent", tools: ["a_*"] }])(
  "the token %j is refused",
  async (fields) => {
    expect((await newSession().post("/tokens", fields)).error.message).toContain("tools");
  },
);

test("an approver of many sessions has them in one inbox, and decides by name until it is revoked", async () => {
  const { url } = newSession();
  const prefix = unique("cust");
  const asked = [];
  for (const session of [`${prefix}-a`, `${prefix}-b`, unique("other")]) {
    const api = new Api(url, session);
    await api.deploy("orders", "/** @approval */ export const refund = () => 1;");
    asked.push({ api, id: (await (await api.as("agent")).call("orders_refund")).body.approval.id });
  }
  const { key, tokenId, root } = await accountToken(asked[0].api, "approver", [`${prefix}-*`], { subject: "Zoë" });
  const approve = async ({ api, id }) => (await new Api(url, api.session, key).post(`/approvals/${id}/approve`)).status;
  await eventually(async () => (await root.get("/inbox")).body.approvals.map(({ id }) => id).sort()).toEqual(
    [asked[0].id, asked[1].id].sort(),
  );
  expect([await approve(asked[0]), await approve(asked[2])]).toEqual([200, 403]);
  expect((await asked[0].api.events("approval.approved"))[0].actor).toEqual({ role: "approver", subject: "Zoë" });

  expect((await new Api(url, `${prefix}-typo`, key).get("/approvals")).status, "it makes no session").toBe(404);
  await asked[0].api.root.delete(`/account/tokens/${tokenId}`);
  expect([await approve(asked[1]), (await root.get("/inbox")).status]).toEqual([401, 401]);
});

test("with WHITTLE_SESSIONS=explicit, a slip in a name makes no session", async () => {
  const { api } = await ownServer({ WHITTLE_SESSIONS: "explicit" });
  const real = new Api(api.url, "real");
  await api.root.post("/sessions", { name: "real" });
  const { id } = (await real.post("/messages", { role: "user", content: "hello" })).body.message;
  const tries = [
    await api.put("/files/a", "1"),
    await api.get("/tools"),
    await api.post("/tokens", { role: "agent" }),
    await api.root.put("/files/a", "1"),
    await real.post("/fork", { fromMessageId: id, target: "copy" }),
  ];
  expect(tries.map(({ error }) => error?.message)).toEqual(Array(5).fill(expect.stringContaining("POST /sessions")));
  await real.delete("");
  expect((await real.put("/files/a", "1")).status).toBe(404);
  expect((await api.root.get("/sessions")).body.sessions).toEqual([]);
});
