// What an operator does to the template that all the sessions have. Its policies and releases are numbered, and only go up.
import { expect } from "vitest";
import { all } from "../../support.ts";
import { PatientApi, Refused, unlessOvertaken } from "../requests.ts";
import { shopSource } from "../sources.ts";

export const TEMPLATE = "customer";
export const PATH = `/templates/${TEMPLATE}`;
/** Sessions that are made during the load are deleted again, so that a rollout stays short. */
const NEWCOMERS = 4;

/** Its revision shows in which calls of `shop_version` it denies. */
export const policyOf = ({ shop }, revision) => ({
  requests: [{ host: shop.host, path: "/gated", action: "ask" }],
  calls: [{ match: "tools.shop_version", when: `args.revision < ${revision}`, action: "deny" }],
});

/** What is known of the template. A number is `tried` as it is sent, and `acknowledged` once that is answered. */
export const newPlan = (pin) => ({
  policy: { tried: 1, acknowledged: 1 },
  release: { tried: 1, acknowledged: 1 },
  releaseOf: new Map([[pin, 1]]),
  /** By name: "tried", "made", "deleting" or "deleted". */
  newcomers: new Map(),
});

/** Gives the template's numbers, which are the last that were acknowledged, or later ones that were cut short. */
function expectCurrent({ policy, extensions, rollout }, plan) {
  const now = { policy: Number(/\d+$/.exec(policy.calls[0].when)), release: plan.releaseOf.get(extensions[0]) };
  for (const [field, number] of Object.entries(now)) {
    expect(number, `the template's ${field}`).toBeGreaterThanOrEqual(plan[field].acknowledged);
    expect(number, `the template's ${field}`).toBeLessThanOrEqual(plan[field].tried);
  }
  expect(rollout).toMatchObject({ failures: [] });
  return now;
}

/** With `expectedVersion`, a change that was cut short cannot arrive after a later one. */
async function change({ account, plan, inDoubt }, fields) {
  const { template } = await account("GET", PATH);
  expectCurrent(template, plan);
  const body = { ...fields, expectedVersion: template.version };
  await unlessOvertaken(inDoubt, PATH, "version_conflict", () => account("PATCH", PATH, body));
}

export async function policy(operator) {
  const { plan, outside } = operator;
  const revision = ++plan.policy.tried;
  await change(operator, { policy: policyOf(outside, revision) });
  plan.policy.acknowledged = revision;
}

export async function release(operator) {
  const { admin, owner, plan, outside, later } = operator;
  const number = ++plan.release.tried;
  const { extension } = await owner("POST", "/extensions", { name: "shop", source: shopSource(outside, number) });
  const { entry } = await owner("POST", "/library", { extension: "shop", version: extension.version });
  later(async () => {
    const { body } = await admin.get(`/library/shop?version=${entry.version}`);
    expect(body).toMatchObject({ entry: { digest: extension.digest } });
  });
  const pin = `shop@${entry.version}`;
  plan.releaseOf.set(pin, number);
  await change(operator, { extensions: [pin] });
  plan.release.acknowledged = number;
}

async function remove({ account, plan: { newcomers } }, name) {
  const before = newcomers.get(name);
  newcomers.set(name, "deleting");
  try {
    await account("DELETE", `/sessions/${name}`);
  } catch (error) {
    // A request that was cut short may have deleted it, or never have made it.
    const isGone = error instanceof Refused && error.answer.status === 404;
    if (!isGone || (before === "made" && !error.answer.wasResent)) throw error;
  }
  newcomers.set(name, "deleted");
}

export async function newcomer(operator) {
  const { account, id } = operator;
  const { newcomers } = operator.plan;
  const present = [...newcomers.keys()].filter((name) => newcomers.get(name) !== "deleted");
  for (const name of present.slice(0, -NEWCOMERS)) await remove(operator, name);
  newcomers.set(id, "tried");
  await account("POST", "/sessions", { name: id, template: TEMPLATE });
  newcomers.set(id, "made");
}

/** Every session of the template has its latest policy and release. Gives their names. */
export async function expectTemplateEverywhere({ admin, urlOf, plan }, sessions) {
  const { template } = (await admin.root.get(PATH)).body;
  const now = expectCurrent(template, plan);
  const listed = (await all(admin.root, `/sessions?template=${TEMPLATE}`, "sessions")).map(({ name }) => name);
  const named = (state) => [...plan.newcomers.keys()].filter((name) => plan.newcomers.get(name) === state);
  expect(listed, "the template's sessions").toEqual(expect.arrayContaining([...sessions, ...named("made")]));
  const everyName = (await all(admin.root, "/sessions", "sessions")).map(({ name }) => name);
  for (const name of named("deleted")) {
    expect.soft(everyName, "the sessions, after a deletion").not.toContain(name);
    expect.soft(await new PatientApi(urlOf, name).events(), `what is left of ${name}`).toEqual([]);
  }

  // One whose deletion was cut short is promised nothing.
  const members = listed.filter((name) => plan.newcomers.get(name) !== "deleting");
  for (const name of members) {
    const api = new PatientApi(urlOf, name);
    const ask = async (revision) => (await api.call("shop_version", { revision })).body;
    await expect
      .poll(() => ask(now.policy - 1), { timeout: 10_000, message: `the policy of ${name}` })
      .toMatchObject({ error: { code: "denied" } });
    expect(await ask(now.policy), `the release of ${name}`).toMatchObject({ result: now.release });
    const applied = (await api.events("template.applied")).map(({ data }) => data.templateVersion);
    expect(applied, `the versions that ${name} took`).toEqual(applied.toSorted((a, b) => a - b));
  }
  return members;
}
