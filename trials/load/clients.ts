// Those who make the load: a client for each session, and an operator for their template.
//
// An action does one thing under a new `id`, which is also the value of its effects. If the server acknowledged it, it may
// give a check of that, to be made after the last fault. What must hold even if it is cut short, it hands to `later`.
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { effectSource } from "../../test/support/executions.ts";
import { chooser } from "../support.ts";
import { call, chat, deploy, execute, fiber } from "./actions/basics.ts";
import { decide } from "./actions/decisions.ts";
import { connect, oauth } from "./actions/oauth.ts";
import { durable, preview } from "./actions/orders.ts";
import { newcomer, newPlan, PATH, policy, policyOf, release, TEMPLATE } from "./actions/templates.ts";
import { redeliver, setTriggers, trigger } from "./actions/triggers.ts";
import { CutShort, PatientApi, RoamingApi, sender } from "./requests.ts";
import { crmSource, inboxSource, shopSource } from "./sources.ts";

const OF_CLIENTS = { deploy, call, execute, decide, fiber, chat, durable, preview, oauth, trigger, redeliver };
const OF_OPERATOR = { policy, release, newcomer };
export const KINDS = Object.keys({ ...OF_CLIENTS, ...OF_OPERATOR });

/** So that most rollouts end before the next. */
const OPERATOR_PAUSE_MS = 1000;

function expectOk({ status, text, body }) {
  expect(status, text).toBeLessThan(300);
  return body;
}

/** `admin` is for setting up and checking. `owner` is the same key during the load. */
function newActor(load, session, stream) {
  const { urlOf, outside } = load;
  const choose = chooser(stream);
  const senderFor = (name, key?) => sender(new RoamingApi(urlOf, name, key), { ...load, choose });
  const admin = new PatientApi(urlOf, session);
  return { urlOf, outside, choose, senderFor, admin, owner: senderFor(session), stream, steps: 0, inDoubt: new Set() };
}

export async function newOperator(load) {
  const actor = newActor(load, "workshop", 50);
  const { admin, outside, senderFor } = actor;
  await admin.deploy("shop", shopSource(outside, 1));
  const { entry } = expectOk(await admin.post("/library", { extension: "shop" }));
  const pin = `shop@${entry.version}`;
  expectOk(await admin.root.put(PATH, { extensions: [pin], policy: policyOf(outside, 1) }));
  return { ...actor, actions: OF_OPERATOR, pauseMs: OPERATOR_PAUSE_MS, account: senderFor(null), plan: newPlan(pin) };
}

export async function newClient(load, session, stream) {
  const actor = newActor(load, session, stream);
  const { admin, outside, senderFor } = actor;
  expectOk(await admin.root.post("/sessions", { name: session, template: TEMPLATE }));
  await admin.deploy("fx", effectSource(outside.api));
  await admin.deploy("inbox", inboxSource(outside));
  const client = {
    ...actor,
    actions: OF_CLIENTS,
    pauseMs: 0,
    agent: senderFor(session, (await admin.as("agent")).key),
    person: senderFor(session, (await admin.as("approver")).key),
    triggerPaths: await setTriggers(admin),
    deliveries: [],
    /** The first refresh token of each grant that its secret has been given. */
    grants: [],
    secret: { isConnected: false },
  };
  await connect(client);
  await admin.deploy("crm", crmSource(outside));
  return client;
}

/** Gives whether the action was acknowledged. */
export async function act({ counts, checks, unexpected }, actor, kind) {
  const id = `${kind}-${actor.stream}-${actor.steps++}`;
  const later = (check) => checks.push({ id, check });
  try {
    const check = await actor.actions[kind]({ ...actor, id, later });
    if (check) later(check);
    counts.acknowledged++;
    counts.byKind[kind]++;
    return true;
  } catch (error) {
    if (error instanceof CutShort) counts.cutShort++;
    else unexpected.push({ id, error });
    return false;
  }
}

/** Each round has every action once, in a new order. */
export async function work(load, actor) {
  let round = [];
  while (!load.isStopped) {
    if (round.length === 0) round = Object.keys(actor.actions);
    const [kind] = round.splice(actor.choose.below(round.length), 1);
    const isAcknowledged = await act(load, actor, kind);
    await sleep(isAcknowledged ? actor.pauseMs : actor.pauseMs + 50);
  }
}
