import { expect, test } from "vitest";
import { newTemplate, publish, reported, serverWithClock, unique } from "./support/account.ts";
import { Api, eventually, withCapabilities } from "./support/api.ts";
import { DAY_MS } from "./support/faulty.ts";
import { KEPT, keptMockUrl, startMock } from "./support/mock.ts";
import { startModel } from "./support/model.ts";

const FAR = await keptMockUrl();
const {
  api: admin,
  root,
  later,
} = await serverWithClock({
  WHITTLE_METRICS_KEY: "only-for-the-scraper",
  WHITTLE_MODEL: "openai-compatible/claude-fable-5-2",
  WHITTLE_MODEL_URL: `${FAR}/v1`,
});
// No test meets a midnight that it has not asked for.
await later(DAY_MS - (Date.now() % DAY_MS) + 60_000);
const APP = await publish(
  admin,
  "app",
  withCapabilities(
    { kv: true, net: [new URL(FAR).host], state: { write: ["/"] } },
    `export const ping = () => 1;
   export function spin(rounds: number) { let n = 0; for (let i = 0; i < rounds; i++) n += Math.sqrt(i); return n; }
   export async function get(times: number) { for (let n = 0; n < times; n++) await fetch("${FAR}"); }
   export const keep = (bytes: number, ctx: Context) => ctx.kv.put("k", "x".repeat(bytes));`,
  ),
);

async function limitedTo(quotas) {
  const template = await newTemplate(admin, { extensions: [APP], quotas });
  return { template, api: await template.session() };
}
const over = (quota) => ({ status: 429, error: { code: "quota_exceeded", message: expect.stringContaining(quota) } });

test("calls stop at their quota exactly, for that session and that day alone", async () => {
  const { api, template } = await limitedTo({ callsPerDay: 5 });
  const answers = await Promise.all(Array.from({ length: 12 }, () => api.call("app_ping")));
  expect(answers.filter(({ status }) => status === 200)).toHaveLength(5);
  const refused = await api.call("app_ping");
  expect(refused).toMatchObject(over("callsPerDay"));
  expect(Number(refused.headers.get("retry-after"))).toBeGreaterThan(80_000);
  expect((await api.execute("return tools.app_ping({})")).error.code).toBe("quota_exceeded");
  expect(await (await template.session()).result("app_ping")).toBe(1);

  await reported(api);
  expect((await root.get(`/sessions/${api.session}`)).body.session).toMatchObject({
    health: "over_quota",
    today: { calls: 5, denials: 9 },
  });
  await later(DAY_MS);
  expect(await api.result("app_ping")).toBe(1);
  await reported(api);
  const { usage } = (await root.get(`/account/usage?session=${api.session.slice(0, -1)}${"*".repeat(60)}`)).body;
  expect(usage.map(({ calls }) => calls)).toEqual([5, 1]);
  const top = (await root.get("/account/usage/top?by=denials")).body.sessions;
  expect(top).toMatchObject([{ session: api.session, denials: 9, calls: 6 }]);
});

test("a quota that is raised holds within five seconds", async () => {
  const { api, template } = await limitedTo({ callsPerDay: 0 });
  expect(await api.call("app_ping")).toMatchObject(over("callsPerDay"));
  await template.change({ quotas: { callsPerDay: 1 } });
  await later(5000);
  expect(await api.result("app_ping")).toBe(1);
  expect((await api.get("/usage")).body).toMatchObject({ use: { calls: 1 }, quotas: { callsPerDay: 1 } });
});

test("no request leaves past the quota, even within one call", async () => {
  const far = await startMock(undefined, KEPT);
  const { api } = await limitedTo({ requestsPerDay: 3 });
  expect(await api.call("app_get", { times: 10 })).toMatchObject(over("requestsPerDay"));
  expect([far.requests.length, await api.result("app_ping")]).toEqual([3, 1]);
});

test("the call that uses up the CPU time ends, and no more code runs", async () => {
  const { api } = await limitedTo({ cpuMsPerDay: 10 });
  await api.result("app_spin", { rounds: 50_000_000 });
  expect(await api.call("app_ping")).toMatchObject(over("cpuMsPerDay"));
  expect(await api.post("/executions", { code: "return 1" })).toMatchObject(over("cpuMsPerDay"));
});

test("a session that is out of CPU time still gets a rollout, and its agent runs no examples", async () => {
  const { api, template } = await limitedTo({ cpuMsPerDay: 0 });
  const source = 'export const examples = [{ tool: "one", input: {}, output: 1 }]; export const one = () => 1;';
  await template.change({ extensions: [await publish(admin, "tried", source)] });
  expect(await template.settled()).toMatchObject({ status: "done", done: 1 });
  expect(await (await api.as("agent")).post("/extensions", { name: "own", source })).toMatchObject(over("cpuMsPerDay"));
});

test("storage counts the workspace and kv together, and can always shrink", async () => {
  const { api, template } = await limitedTo({ storageBytes: 1000 });
  await api.put("/files/a", "x".repeat(600));
  expect(await api.call("app_keep", { bytes: 600 })).toMatchObject(over("storageBytes"));
  expect(await api.put("/files/b", "x".repeat(600))).toMatchObject(over("storageBytes"));
  expect((await api.post("/shell", { command: "cp /a /c" })).text).toContain("storageBytes");
  expect((await api.get("/usage")).body.use.storageBytes).toBe(600);
  await template.change({ quotas: { storageBytes: 100 } });
  await later(5000);
  expect((await api.put("/files/a", "x".repeat(500))).status).toBeLessThan(300);
  expect((await api.delete("/files/a")).status).toBe(204);
  await api.result("app_keep", { bytes: 50 });
});

test("the model is not asked once its tokens are used up", async () => {
  const model = await startModel(undefined, "ok", KEPT);
  const { api } = await limitedTo({ modelTokensPerDay: 1 });
  expect((await api.post("/chat", { message: "one" })).body.status).toBe("completed");
  expect(await api.post("/chat", { message: "two" })).toMatchObject(over("modelTokensPerDay"));
  expect(model.requests).toHaveLength(1);
  expect((await api.get("/usage")).body.use.modelTokens).toBeGreaterThan(1);
});

test("metrics have the same series with more sessions, and their counters outlast a session", async () => {
  const scraper = new Api(admin.url, null, "only-for-the-scraper");
  async function scrape() {
    const { text, headers } = await scraper.get("/metrics");
    expect(headers.get("content-type")).toMatch(/^text\/plain/);
    const samples = text
      .trimEnd()
      .split("\n")
      .filter((line) => !line.startsWith("# "));
    for (const sample of samples) expect(sample).toMatch(/^whittle_[a-z_]+(\{[a-z]+="[\w.+]+"\})? \d[\d.]*$/);
    return Object.fromEntries(samples.map((sample) => sample.split(" ")).map(([name, value]) => [name, Number(value)]));
  }
  await eventually(async () => (await scrape()).whittle_audit_lag_seconds).toBe(0);
  const before = await scrape();
  for (let n = 0; n < 3; n++) {
    const api = new Api(admin.url);
    const name = unique("ext").replace("-", "");
    await api.deploy(name, "export const f = () => 1;");
    await api.result(`${name}_f`);
    await api.delete("");
  }
  const after = await scrape();
  expect(Object.keys(after)).toEqual(Object.keys(before));
  const counters = ["calls_total", "call_duration_seconds_count", 'audit_events_total{type="session.deleted"}'];
  expect(counters.map((name) => after[`whittle_${name}`] - before[`whittle_${name}`])).toEqual([3, 3, 3]);
  expect((await scraper.get("/sessions")).status).toBe(401);
});
