// A company's worth of sessions under one template.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { accountEvents, newTemplate, publish } from "../test/support/account.ts";
import { Api, ownServer, withCapabilities } from "../test/support/api.ts";
import { hashes, verifiedEvents } from "../test/support/audit.ts";
import { sized } from "../test/support/sized.ts";
import { chooser, report } from "./support.ts";

const [CUSTOMERS, OTHERS, KILLS, CALLS] = sized([1000, 9000, 10, 2000], [16, 0, 1, 20]);
const version = (n) => withCapabilities({ kv: true }, `export const version = () => ${n};`);
const median = (times) => Number(times.toSorted((a, b) => a - b)[times.length >> 1].toFixed(2));

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function inTurns(items, work) {
  const queue = items.values();
  await Promise.all(
    Array.from({ length: 8 }, async () => {
      for (const item of queue) await work(item);
    }),
  );
}

async function withFleet(size) {
  const { server, api } = await ownServer({ WHITTLE_RATE_LIMIT: "100000" });
  const pins = [await publish(api, "app", version(1)), await publish(api, "app", version(2))];
  const template = await newTemplate(api, { extensions: [pins[0]], quotas: { callsPerDay: 1e9 } });
  const sessions = Array.from({ length: size }, (_, n) => new Api(server.url, `cust-${n}`));
  const creationMs = await timed(() => inTurns(sessions, ({ session }) => template.session(session)));
  async function rolledOut() {
    const read = async () => (await template.read().catch(() => undefined))?.rollout;
    let rollout = await read();
    for (; !rollout || rollout.status === "running"; rollout = await read()) await sleep(100);
    expect(rollout, server.log()).toMatchObject({ status: "done", done: size, failures: [] });
  }
  return { server, api, pins, template, sessions, creationMs, rolledOut };
}

test(`a rollout to ${CUSTOMERS} sessions, its rollback under ${KILLS} SIGKILLs, and a log that misses nothing`, async () => {
  const { server, api, pins, template, sessions, creationMs, rolledOut } = await withFleet(CUSTOMERS);
  const expectVersion = (n) => inTurns(sessions, async (each) => expect(await each.result("app_version")).toBe(n));
  const rolloutMs = await timed(() => template.change({ extensions: [pins[1]] }).then(rolledOut));
  await expectVersion(2);

  const followed = [];
  let after = "0";
  async function follow() {
    const { body } = await api.root
      .get(`/account/audit?payloads=false&limit=1000&after=${after}`)
      .catch(() => ({ body: {} }));
    if (body?.events) after = (followed.push(...body.events), body.cursor);
    return body?.next;
  }
  const choose = chooser(0);
  await api.root.post(`${template.path}/rollback`);
  for (let kill = 0; kill < KILLS; kill++) {
    const until = Date.now() + 200 + choose.below(1500);
    while (Date.now() < until) await Promise.allSettled([follow(), choose.one(sessions).call("app_version")]);
    await server.killSessions();
  }
  await rolledOut();
  await expectVersion(1);

  // Each busy session is called without a pause, so that none has to ask before its call.
  const busy = sessions.slice(0, 8);
  const untilDenied = async (each) => {
    while ((await each.call("app_version")).status === 200);
  };
  const denied = Promise.all(busy.map(untilDenied));
  await sleep(300);
  await template.change({ policy: { calls: [{ match: "tools.*", action: "deny" }] } });
  const bindingMs = await timed(() => denied);
  await sleep(Math.max(0, 5000 - bindingMs));
  await inTurns(sessions, async (each) => expect((await each.call("app_version")).status).toBe(403));

  const logs = new Map();
  await inTurns(sessions, async (each) => logs.set(each.session, await verifiedEvents(each)));
  const ofCustomers = () => followed.filter(({ session }) => logs.has(session));
  const count = [...logs.values()].flat().length;
  await expect
    .poll(async () => (await follow(), ofCustomers().length), { timeout: 120_000, interval: 10 })
    .toBeGreaterThanOrEqual(count);
  const bySession = Map.groupBy(ofCustomers(), ({ session }) => session);
  for (const [session, events] of logs) expect(hashes(bySession.get(session)), session).toEqual(hashes(events));
  expect(server.log()).not.toContain("The code:");
  const exportMs = await timed(() => accountEvents(api));
  const ms = Object.entries({ creationMs, rolloutMs, bindingMs, exportMs }).map(([name, each]) => [
    name,
    Math.round(each),
  ]);
  report("fleet", { ...Object.fromEntries(ms), events: count });
});

test.runIf(OTHERS > 0)(`a call with 10 sessions, and with ${CUSTOMERS + OTHERS}`, async () => {
  const [few, many] = [await withFleet(10), await withFleet(10)];
  const { name: template } = await newTemplate(many.api);
  await inTurns(
    Array.from({ length: CUSTOMERS + OTHERS - 10 }, (_, n) => `other-${n}`),
    async (name) =>
      expect((await many.api.root.post("/sessions", { name, template, labels: { plan: "free" } })).status).toBe(201),
  );
  await sleep(15_000);
  const times = [[], []];
  for (let n = 0; n < CALLS; n++)
    for (const [which, { sessions }] of [few, many].entries())
      times[which].push(await timed(() => sessions[0].result("app_version")));
  const reads = {};
  for (const path of ["/sessions", "/sessions?search=nothing", "/metrics", "/account/usage/top", "/templates"])
    reads[path] = Math.round(await timed(async () => expect((await many.api.root.get(path)).status).toBe(200)));
  const metricsBytes = await Promise.all(
    [few, many].map(async ({ api }) => (await api.root.get("/metrics")).bytes.length),
  );
  report("fleet's calls", { fewMs: median(times[0]), manyMs: median(times[1]), reads, metricsBytes });
  expect(many.server.log()).toBe("");
});
