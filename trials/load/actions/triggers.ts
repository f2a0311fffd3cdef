// Signed deliveries, to a durable tool and to a usual one.
import { expect } from "vitest";
import { deliver, SECRET } from "../../../test/support/senders.ts";
import { answerTo, CutShort } from "../requests.ts";
import { expectOrder } from "./orders.ts";

export const TRIGGERS = {
  orders: { tool: "shop_event", verify: { scheme: "stripe", secret: SECRET }, retries: 2 },
  inbox: { tool: "inbox_event", verify: { scheme: "standard", secret: SECRET }, retries: 2 },
};

/** A repeat is of one of this many latest deliveries. */
const RECENT = 10;

/** Gives each trigger's path, which is the same on every server. */
export async function setTriggers(admin) {
  const paths = {};
  for (const [name, definition] of Object.entries(TRIGGERS)) {
    const { status, text, body } = await admin.put(`/triggers/${name}`, definition);
    expect(status, text).toBe(200);
    paths[name] = new URL(body.trigger.url).pathname;
  }
  return paths;
}

async function send({ urlOf, triggerPaths }, delivery) {
  const { id, name, fiberId } = delivery;
  const trigger = { ...TRIGGERS[name], url: urlOf() + triggerPaths[name] };
  const answer = await answerTo(() => deliver(trigger, JSON.stringify({ id }), { id }));
  if (!answer || answer.body.error?.code === "outcome_unknown") throw new CutShort();
  expect(answer).toMatchObject({ status: 202, body: fiberId ? { id: fiberId, repeated: true } : {} });
  delivery.fiberId = answer.body.id;
}

function expectDelivery(admin, { id, name, fiberId }, seen) {
  const fibers = seen.deliveries.get(id) ?? [];
  if (fiberId) expect(fibers, "its fibers").toMatchObject([{ id: fiberId }]);
  else expect(fibers.length, "its fibers").toBeLessThan(2);
  const [fiber] = fibers;
  if (name === "orders") {
    const execution = seen.executions.get(fiber?.executionId);
    if (fiber) expect(fiber.status).toBe(execution.status === "completed" ? "completed" : "failed");
    return expectOrder(admin, id, execution, seen);
  }
  if (fiber?.status !== "failed") return expect(seen.effects.has(id), "its effect").toBe(!!fiber);
  expect(fiber.error.code).toMatch(/^(interrupted|outcome_unknown)$/);
  expect(seen.executions.get(fiber.executionId).calls).toMatchObject([{ status: "unknown" }]);
}

export async function trigger(client) {
  const { admin, id, choose, deliveries, later } = client;
  const delivery = { id, name: choose.one(Object.keys(TRIGGERS)) };
  deliveries.push(delivery);
  later((seen) => expectDelivery(admin, delivery, seen));
  await send(client, delivery);
}

/** A sender repeats what was cut short, and sometimes what was acknowledged too. */
export async function redeliver(client) {
  const recent = client.deliveries.slice(-RECENT);
  if (recent.length === 0) return trigger(client);
  await send(client, recent.find(({ fiberId }) => !fiberId) ?? client.choose.one(recent));
}
