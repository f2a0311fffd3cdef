// Senders that try again until they are answered, while the sessions' process is killed under them.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { ownServer, withCapabilities } from "../test/support/api.ts";
import { verifiedEvents } from "../test/support/audit.ts";
import { startMock } from "../test/support/mock.ts";
import { deliver, SECRET } from "../test/support/senders.ts";
import { IS_FULL } from "../test/support/sized.ts";
import { report } from "./support.ts";

const [EVENTS, SENDERS, KILLS, FORGED] = [3000, 16, 15, 5000];

/** Gives how many were done in a second. */
async function inParallel(count, work) {
  const start = performance.now();
  let next = 0;
  await Promise.all(
    Array.from({ length: SENDERS }, async () => {
      while (next < count) await work(next++);
    }),
  );
  return Math.round((1000 * count) / (performance.now() - start));
}

test.runIf(IS_FULL)("no acknowledged delivery is lost, and none has its effect twice", async () => {
  const [{ server, api }, mock] = [await ownServer(), await startMock()];
  const source = `/** @durable */ export async function event({ body }: { body: { id: string } }) {
    return (await fetch("${mock.url}/" + body.id, { method: "POST" })).status;
  }`;
  await api.deploy("on", withCapabilities({ net: [mock.host] }, source));
  const { trigger } = (
    await api.put("/triggers/in", { tool: "on_event", verify: { scheme: "stripe", secret: SECRET } })
  ).body;
  const forgedPerSecond = await inParallel(FORGED, async () =>
    expect((await deliver(trigger, "{}", { secret: "wrong" })).status).toBe(401),
  );

  const fiberOf = new Map();
  const send = async (n) => {
    const id = `evt_${n}`;
    let answer;
    while ((answer = await deliver(trigger, JSON.stringify({ id })).catch(() => undefined))?.status !== 202)
      await sleep(100);
    expect(answer.body.id).toBe(fiberOf.get(id) ?? answer.body.id);
    fiberOf.set(id, answer.body.id);
  };
  const killing = (async () => {
    for (let n = 0; n < KILLS; n++) await sleep(1200).then(() => server.killSessions());
  })();
  await inParallel(2 * EVENTS, (n) => send(n >> 1));
  await killing;

  const all = async () => {
    const found = [];
    for (let after = ""; after !== null;) {
      const { body } = await api.get(`/triggers/in/deliveries?limit=1000${after && `&after=${after}`}`);
      found.push(...body.deliveries);
      after = body.next;
    }
    return found;
  };
  const isOpen = ({ status }) => status !== "completed" && status !== "failed";
  await expect.poll(async () => (await all()).filter(isOpen).length, { timeout: 300_000, interval: 2000 }).toBe(0);
  const deliveries = await all();
  const effects = Map.groupBy(mock.requests, ({ url }) => url.slice(1));
  const failed = deliveries.filter(({ status }) => status === "failed");
  const start = performance.now();
  const takenPerSecond = await inParallel(1000, (n) => send(EVENTS + n));
  await expect.poll(() => mock.requests.length - effects.size, { timeout: 300_000 }).toBe(1000);
  const runPerSecond = Math.round(1e6 / (performance.now() - start));
  const reasons = [...new Set(failed.map(({ error }) => error.message.replaceAll(/evt_\d+/g, "")))];
  report("deliveries", { failed: failed.length, reasons, forgedPerSecond, takenPerSecond, runPerSecond });

  expect(deliveries).toHaveLength(EVENTS);
  expect([...effects.values()].filter(({ length }) => length > 1)).toEqual([]);
  expect(deliveries.filter(({ status, eventId }) => status === "completed" && !effects.has(eventId))).toEqual([]);
  // Only one whose request was in flight may fail, and it says so.
  for (const reason of reasons) expect(reason).toMatch(/may or may not|not known|unknown/i);
  await verifiedEvents(api);
});
