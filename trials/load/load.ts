// A mixed load for a trial to make its faults under:
//
//   const outside = await startOutside();           // each server needs outside.env
//   const load = await startLoad(outside, () => url);
//   ...
//   const figures = await load.finish();
import { expect, onTestFinished } from "vitest";
import { IS_FULL } from "../../test/support/sized.ts";
import { all } from "../support.ts";
import { expectGrantsKept } from "./actions/oauth.ts";
import { expectTemplateEverywhere, PATH } from "./actions/templates.ts";
import { TRIGGERS } from "./actions/triggers.ts";
import * as checks from "./checks.ts";
import { act, KINDS, newClient, newOperator, work } from "./clients.ts";

const SESSIONS = ["customer-0", "customer-1", "customer-2", "customer-3"];
const KINDS_WITH_EFFECTS = ["call", "execute", "fiber", "chat", "durable", "preview", "oauth", "trigger"];
const SETTLING = { timeout: 120_000, interval: 200 };

const OPEN_WORK = [
  ["/fibers?status=scheduled", "fibers"],
  ["/fibers?status=running", "fibers"],
  ...Object.keys(TRIGGERS).map((name) => [`/triggers/${name}/deliveries?status=scheduled`, "deliveries"]),
  ["/executions?status=running", "executions"],
  ["/executions?status=paused", "executions"],
];

/** Decides what waits, and gives what has still not ended. */
async function unfinished(load, client) {
  await act(load, client, "decide");
  await client.admin.get("/chat");
  return (await Promise.all(OPEN_WORK.map(([path, field]) => all(client.admin, path, field)))).flat();
}

async function settle(load, operator, clients) {
  const stillOpen = async () => (await Promise.all(clients.map((client) => unfinished(load, client)))).flat();
  await expect.poll(stillOpen, { ...SETTLING, message: "work that has not ended" }).toEqual([]);
  const rollout = async () => (await operator.admin.root.get(PATH)).body.template.rollout;
  await expect.poll(rollout, SETTLING).not.toMatchObject({ status: "running" });
  expect(await rollout()).toMatchObject({ status: "done", failures: [] });
  // A grant that the last fault cost is found out here, and connected again.
  for (const client of clients)
    await expect.poll(() => act(load, client, "oauth"), { ...SETTLING, message: "a secret works" }).toBe(true);
}

/** No check may pass for want of anything to check. */
function expectEveryKindHadEffects({ effects }, refreshed) {
  const count = (isOne) => effects.filter(isOne).length;
  const counts = Object.fromEntries(
    KINDS_WITH_EFFECTS.map((kind) => [kind, count(({ value }) => value.startsWith(kind))]),
  );
  counts.approved = count(({ path }) => path === "/gated");
  counts.approvedByPreview = count(({ value }) => /^preview.*-c$/.test(value));
  counts.afterRollout = count(({ version }) => version > 1);
  counts.refreshesAfterTheFirst = refreshed - SESSIONS.length;
  // A short load is sure only of those that an acknowledgement implies.
  const required = IS_FULL ? Object.keys(counts) : ["call", "execute", "durable", "preview", "oauth", "approved"];
  for (const kind of required) expect(counts[kind], `effects: ${kind}`).toBeGreaterThan(0);
}

async function check(load, operator, clients, crashes) {
  const { outside } = load;
  checks.expectNoFailures(load.unexpected, "answers that no fault excuses");
  await checks.expectAnswersKept(load);
  const seen = await checks.gather(load, clients);
  checks.expectEffectsOnceAndApproved(load, seen);
  const members = await expectTemplateEverywhere(operator, SESSIONS);
  const logs = await checks.verifiedLogs(load, [...members, operator.admin.session]);
  const events = [...logs.values()].flat();
  await checks.expectAccountChain(load);
  checks.expectEffectsLogged(load, events);
  await checks.expectActionsHeld(load, seen);
  const grants = clients.map((client) => expectGrantsKept(client, logs.get(client.admin.session), crashes));
  const total = (field) => grants.reduce((sum, each) => sum + each[field], 0);
  expectEveryKindHadEffects(outside, total("refreshed"));
  return {
    effects: outside.effects.length,
    events: events.length,
    refreshes: total("refreshed"),
    lostGrants: total("lost"),
  };
}

/** `urlOf` is asked for a server's address at each request. */
export async function startLoad(outside, urlOf) {
  const byKind = Object.fromEntries(KINDS.map((kind) => [kind, 0]));
  const counts = { acknowledged: 0, cutShort: 0, resent: 0, byKind };
  const load = { outside, urlOf, counts, checks: [], keyed: [], unexpected: [], isStopped: false };
  onTestFinished(() => void (load.isStopped = true));
  const operator = await newOperator(load);
  const clients = await Promise.all(SESSIONS.map((session, stream) => newClient(load, session, stream)));
  const working = Promise.all([operator, ...clients].map((actor) => work(load, actor)));
  return {
    sessions: SESSIONS,
    counts,
    /** Call after the last fault. `crashes`, if given, are the times at which a process with sessions was killed. */
    async finish({ crashes = undefined } = {}) {
      // A short load goes on until it has done everything once.
      const missing = () => KINDS.filter((kind) => byKind[kind] === 0);
      const patience = { timeout: IS_FULL ? 1 : 60_000, message: "actions that were never acknowledged" };
      await expect.poll(() => (load.unexpected.length > 0 ? [] : missing()), patience).toEqual([]);
      load.isStopped = true;
      await working;
      const underFaults = structuredClone(counts);
      await settle(load, operator, clients).catch((error) => {
        checks.expectNoFailures(load.unexpected, "answers that no fault excuses");
        throw error;
      });
      return { ...underFaults, ...(await check(load, operator, clients, crashes)) };
    },
  };
}
