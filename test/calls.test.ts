// A failure can be understood afterwards.
import { spawn } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../capabilities/limits.ts";
import { eventually, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { terminal } from "./support/cli.ts";
import { open } from "./support/console.ts";
import { DAY_MS, faultyServer } from "./support/faulty.ts";
import { startMock } from "./support/mock.ts";
import { CLI } from "./support/server.ts";

const SOURCE = (url) => `export async function get(paths: string[], ctx: Context) {
    for (const path of paths) {
      console.log("asking", path);
      const response = await fetch("${url}" + path, { method: path.startsWith("/post") ? "POST" : "GET", headers: { key: ctx.secrets.KEY } });
      await response.text();
      if (!response.ok) throw new Error("The API answered " + response.status);
    }
    return paths.length;
  }
  /** @durable */ export const durably = (paths: string[], ctx: Context) => get(paths, ctx);
  export const outer = (paths: string[], ctx: Context) => ctx.tools.shop_get({ paths });
  export function echo(text: string, lines = 0) { for (let n = 0; n < lines; n++) console.log(String(n).padEnd(100)); return text; }
  export const many = async (ctx: Context) => { for (let n = 0; n < 110; n++) await ctx.tools.shop_echo({ text: "" }); };
  export const waits = (ms?: number) => new Promise((resolve) => ms && setTimeout(resolve, ms));`;

async function withShop(api = newSession()) {
  const mock = await startMock(({ url, headers }, response) => {
    if (url === "/500") response.writeHead(500).end();
    if (url === "/moved")
      response
        .writeHead(302, {
          location: `/to?echo=${headers.key}&X-Amz-Signature=abc&apiKey=a&keywords=b&author=c&zipcode=1`,
        })
        .end();
    if (url === "/lost") response.destroy();
    if (url === "/half") response.writeHead(200).write("a");
    return url.endsWith("/held") || url === "/half" ? new Promise(() => undefined) : 1;
  });
  await api.put("/secrets/KEY", { value: "hush-hush", hosts: [mock.host] });
  await api.deploy(
    "shop",
    withCapabilities({ net: [mock.host], secrets: ["KEY"], tools: ["shop_get", "shop_echo"] }, SOURCE(mock.url)),
  );
  const calls = async (query = "", by = api) => (await by.get(`/calls${query}`)).body.calls;
  const sent = (path, status, method = "GET") => ({
    method,
    url: mock.url + path,
    status,
    durationMs: expect.any(Number),
  });
  return { api, mock, calls, sent };
}

test("a past call has its input, logs, stack and requests, and no secret", async () => {
  const { api, calls, sent } = await withShop();
  await api.result("shop_get", { paths: ["/moved"] });
  await api.call("shop_outer", { paths: ["/a", "/500"] });
  await api.call("shop_get", { paths: ["/lost"] });
  const [lost, outer, inner, moved] = await calls();
  expect(inner).toMatchObject({
    id: `${outer.id}.1`,
    tool: "shop_get",
    version: 1,
    status: "failed",
    input: { paths: ["/a", "/500"] },
    error: {
      code: "tool_failed",
      message: "The API answered 500",
      stack: expect.stringContaining("at get (index.ts:8"),
    },
    logs: [{ message: "asking /a" }, { message: "asking /500" }],
    requests: [sent("/a", 200), sent("/500", 500)],
  });
  expect(outer).toMatchObject({ tool: "shop_outer", status: "failed", logs: [], requests: [] });
  expect(moved).toMatchObject({ status: "completed", result: 1 });
  expect(moved.requests).toEqual([
    sent("/moved", 302),
    sent("/to?echo={{secret:KEY}}&X-Amz-Signature=...&apiKey=...&keywords=b&author=c&zipcode=1", 200),
  ]);
  expect(lost.requests).toEqual([{ ...sent("/lost", null), error: expect.any(String) }]);
  expect((await api.get(`/calls/${inner.id}`)).body.call).toEqual(inner);

  expect(await calls("?tool=shop_get&status=failed")).toEqual([lost, inner]);
  expect(await calls(`?extension=shop&newerThan=${inner.seq}`)).toEqual([lost, outer]);
  const { next } = (await api.get("/calls?limit=3")).body;
  expect((await api.get(`/calls?after=${next}`)).body).toEqual({ calls: [moved], next: null });
  expect((await api.get("/calls?status=error")).error.message).toContain("failed");

  await api.post("/executions", { code: 'return tools.shop_get({ paths: ["/a"] })', dryRun: true });
  await api.delete(`/audit/${inner.seq}/payload`);
  expect(await calls()).toEqual([lost, outer, moved]);
});

test("a message has an SDK's status, and guesses no short code", async () => {
  const api = newSession();
  const source = `export function f(country: "CK" | "GB") { throw Object.assign(new Error("bad auth"), { statusCode: 401 }); }
    export const refused = () => fetch("https://a.test").then(() => 1);`;
  await api.deploy("x", source);
  const messageFor = async (country) => (await api.call("x_f", { country })).error.message;
  expect(await messageFor("GB")).toBe("bad auth (status 401)");
  expect((await api.call("x_refused")).error.message).not.toContain("(status");
  expect(await messageFor("gb")).toContain('Did you mean "GB"');
  expect(await messageFor("UK")).not.toContain("Did you mean");
});

test("what is large is cut, and says so", async () => {
  const { api, calls, sent } = await withShop();
  const text = "é".repeat(300_000);
  await api.result("shop_echo", { text, lines: 900 });
  const [{ id, truncated, logs }] = await calls();
  expect(truncated).toBe(true);
  expect(logs[0].message).toContain("Earlier logs are left out");
  expect(logs.at(-1).message.trim()).toBe("899");
  expect(JSON.stringify(logs).length).toBeLessThan(1.1 * LIMITS.keptLogBytes);
  expect((await api.get(`/calls/${id}`)).body.call.result === text).toBe(true);

  await api.call("shop_durably", { paths: [...Array(LIMITS.keptRequests + 4).fill("/a"), "/500"] });
  const [{ requests, omittedRequests }] = await calls();
  expect(requests).toHaveLength(LIMITS.keptRequests);
  expect(requests.at(-1)).toEqual(sent("/500", 500));
  expect(omittedRequests).toBe(5);
});

test("an agent reads from others' calls nothing that the policy would keep from it", async () => {
  const { api, calls } = await withShop();
  const agent = await api.as("agent");
  for (const text of ["salaries", "menu"]) await api.result("shop_echo", { text, lines: 1 });
  await agent.result("shop_echo", { text: "own" });
  const [own, menu, salaries] = await calls("", await api.as("auditor"));
  const withheld = (call) => ({ ...call, input: null, result: undefined, logs: [], withheld: true });
  const seenUnder = async (rule) => {
    await api.put("/policy", { calls: [rule] });
    return calls("", agent);
  };
  for (const action of ["deny", "ask"])
    expect(await seenUnder({ match: "tools.shop_echo", when: 'args.text == "salaries"', action })).toEqual([
      own,
      menu,
      withheld(salaries),
    ]);
  // A tool may have read that on the admin's behalf.
  const below = { match: "state.read", when: 'caller.role == "agent"', action: "deny" };
  expect(await seenUnder(below)).toEqual([own, withheld(menu), withheld(salaries)]);
  expect((await agent.get(`/calls/${salaries.id}`)).body.call).toEqual(withheld(salaries));
  const { result } = (await agent.post("/model/tools/whittle_describe", { target: salaries.id })).body;
  expect(result).toMatch(/shop_echo v1 completed.*\nhidden/);
});

test("a durable call keeps its requests across pauses and a crash, and a slow call names what it waited for", async () => {
  const { server, api } = await ownServer({ WHITTLE_WALL_MS: "1000" });
  const { mock, calls, sent } = await withShop(api);
  const [held, half, timer, stuck] = await Promise.all([
    api.call("shop_get", { paths: ["/a", "/held"] }),
    api.call("shop_get", { paths: ["/half"] }),
    api.call("shop_waits", { ms: 5000 }),
    api.call("shop_waits"),
  ]);
  expect(held.error.message).toMatch(
    new RegExp(`waited \\d+ ms for the answer to GET ${mock.url}/held. It had made 2 requests.*@durable`),
  );
  expect(half.error.message).toContain(`the rest of the answer to GET ${mock.url}/half`);
  expect(timer.error.message).toContain("while it waited for a timer");
  expect(stuck.error.message).toContain("Look for a promise that never settles");
  const slow = (await calls()).find(({ input }) => input.paths?.[1] === "/held");
  expect(slow.requests).toMatchObject([sent("/a", 200), sent("/held", null)]);

  await api.put("/policy", { requests: [{ host: mock.host, methods: ["POST"], action: "ask" }] });
  const pause = async () => (await api.call("shop_get", { paths: ["/a", "/post", "/500"] })).body.approval.id;
  const [approved, rejected] = [await pause(), await pause()];
  await server.killSessions();
  await api.post(`/approvals/${approved}/approve`);
  await api.post(`/approvals/${rejected}/reject`);
  expect(await calls("?limit=2")).toMatchObject([
    { error: { code: "rejected" }, logs: [{}, { message: "asking /post" }], requests: [sent("/a", 200)] },
    {
      error: { message: "The API answered 500" },
      logs: [{}, {}, {}],
      requests: [sent("/a", 200), sent("/post", 200, "POST"), sent("/500", 500)],
    },
  ]);
  expect(server.rows("name = 'open_requests'")).toEqual([0]);
});

test("a call that a crash cut short names the request whose outcome is unknown", async () => {
  const { server, api } = await ownServer();
  const { mock, calls, sent } = await withShop(api);
  const lost = api.call("shop_get", { paths: ["/a", "/post/held"] }).catch(() => undefined);
  await eventually(() => mock.requests).toHaveLength(2);
  await server.killSessions();
  await lost;
  const [call] = await calls();
  expect(call).toMatchObject({ error: { code: "outcome_unknown" }, requests: [sent("/post/held", null, "POST")] });
  expect(call).not.toHaveProperty("durationMs");
});

test("calls are dropped by age, and by a count that spares the failed ones", async () => {
  const { server, api, setFaults } = await faultyServer();
  const { calls } = await withShop(api);
  await api.call("shop_get", { paths: ["/500"] });
  await api.result("shop_echo", { text: "first", lines: 1 });
  await server.editSessions((db) => {
    db.exec(`UPDATE past_calls SET seq = -seq - 20000; UPDATE call_traces SET seq = -seq - 20000;
      WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${LIMITS.recordsKept - 1})
      INSERT INTO past_calls SELECT -i, 'call', 'other', NULL, 'completed', ${Date.now()} FROM n`);
  });
  const kept = () => server.rows("name IN ('past_calls', 'call_traces')");
  await api.result("shop_echo", { text: "second" });
  expect(kept()).toEqual([LIMITS.recordsKept + 1, 1]);
  for (const days of [31, 32]) {
    await setFaults({ clockMs: days * DAY_MS });
    await api.result("shop_echo", { text: `day ${days}` });
  }
  expect((await calls()).map(({ result }) => result)).toEqual(["day 32", "day 31"]);
  expect(kept()).toEqual([2, 0]);
});

test("a model, a terminal and the console each show it", async () => {
  const { api, mock, calls } = await withShop();
  await api.call("shop_get", { paths: ["/<b>\u001b[2J\nforged", "/500"] });
  await api.result("shop_echo", { text: "fine" });
  const [, { id }] = await calls();
  const facts = new RegExp(`"/500"[^]*GET ${mock.url}/500 -> 500 in \\d+ ms[^]*asking /500[^]*at get \\(index.ts:8`);
  for (const target of ["shop", "shop_get", "calls", id])
    expect((await api.post("/model/tools/whittle_describe", { target })).body.result, target).toMatch(facts);

  const { whittle, env } = terminal(api);
  for (const { out } of await Promise.all([
    whittle("logs", "shop", "--failed"),
    whittle("logs", "shop_get"),
    whittle("logs", id),
  ])) {
    expect(out).toMatch(facts);
    expect(out).not.toMatch(/^forged|fine/m);
    expect(out).not.toContain("\u001b");
  }
  const following = spawn(process.execPath, [CLI, "logs", "--follow", "--json", "--limit", "1"], { env });
  onTestFinished(() => void following.kill());
  let printed = "";
  following.stdout.on("data", (chunk) => (printed += chunk));
  await eventually(() => printed).toContain("fine");
  await api.result("shop_many");
  const ids = async () => (await calls("?limit=112")).map((call) => call.id).reverse();
  await eventually(() => printed.match(/(?<=^\{"id":")[^"]+/gm)).toEqual(await ids());

  if (!browserPath) return;
  const { page, click, sees, inspect } = await open(await api.as("auditor"), "calls");
  await sees("shop_many", page.locator("table"));
  await page.getByLabel("Status").selectOption("failed");
  await click("shop_get");
  for (const text of ["index.ts:8", `GET ${mock.url}/500`, "asking /<b>"]) await sees(text);
  await inspect("call");
});
