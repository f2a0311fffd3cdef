// What must hold once the faults are over, of all that the mocks received and the servers now say.
import { inspect } from "node:util";
import { expect } from "vitest";
import { LIMITS } from "../../capabilities/limits.ts";
import { openCheckpoint, verifyChain } from "../../src/client/verify.ts";
import { accountEvents } from "../../test/support/account.ts";
import { hashes, verifiedEvents } from "../../test/support/audit.ts";
import { all } from "../support.ts";
import { TRIGGERS } from "./actions/triggers.ts";
import { PatientApi } from "./requests.ts";

const FAILURES_SHOWN = 10;
const CHECKS_AT_ONCE = 4;

const byId = (records) => new Map(records.map((record) => [record.id, record]));

/** The sessions' records, and the effects by their values, for the actions' checks. */
export async function gather({ outside }, clients) {
  async function records(path, field) {
    const lists = await Promise.all(clients.map(({ admin }) => all(admin, path, field)));
    for (const { length } of lists)
      expect(length, `${field}: the load is too long for all to be kept`).toBeLessThan(LIMITS.recordsKept);
    return lists.flat();
  }
  const executions = await records("/executions", "executions");
  const approvals = await records("/approvals?status=all", "approvals");
  const deliveries = [];
  for (const name of Object.keys(TRIGGERS))
    deliveries.push(...(await records(`/triggers/${name}/deliveries`, "deliveries")));
  const messages = (await Promise.all(clients.map(({ admin }) => all(admin, "/messages", "messages")))).flat();
  const said = messages.filter(({ role }) => role === "user").flatMap(({ parts }) => parts);
  const orders = executions.filter(({ calls }) => calls[0]?.call === "tools.shop_order");
  return {
    effects: Map.groupBy(outside.effects, ({ value }) => value),
    executions: byId(executions),
    orders: Map.groupBy(orders, ({ calls }) => calls[0].args.value),
    approvals: byId(approvals),
    approvalsOf: Map.groupBy(approvals, ({ executionId }) => executionId),
    fibers: byId(await records("/fibers", "fibers")),
    deliveries: Map.groupBy(deliveries, ({ eventId }) => eventId),
    said: Map.groupBy(said, ({ text }) => text),
  };
}

/** Each failure is named by its action's id. The trial goes on, so that one run shows all that is wrong. */
export function expectNoFailures(failures, what) {
  const describe = ({ id, error: { message, actual, expected } }) =>
    `${id}: ${message}${actual === undefined ? "" : `\n${inspect({ actual, expected }, { depth: 5 })}`}`;
  expect.soft(failures.slice(0, FAILURES_SHOWN).map(describe), `${what} (${failures.length})`).toEqual([]);
}

export async function expectActionsHeld({ checks }, seen) {
  const failures = [];
  const queue = checks.values();
  async function checkSome() {
    for (const { id, check } of queue) {
      try {
        await check(seen);
      } catch (error) {
        failures.push({ id, error });
      }
    }
  }
  await Promise.all(Array.from({ length: CHECKS_AT_ONCE }, checkSome));
  expectNoFailures(failures, "actions whose checks failed");
}

/** A key whose request was acknowledged gives that answer again. Any effect of this would show as a second one. */
export async function expectAnswersKept({ urlOf, keyed }) {
  for (const { api, path, body, headers, text } of keyed) {
    const again = await new PatientApi(urlOf, api.session, api.key).post(path, body, headers);
    expect.soft(again.text, `the kept answer to ${path}`).toBe(text);
  }
}

export function expectEffectsOnceAndApproved({ outside }, seen) {
  const twice = [...seen.effects].filter(([, each]) => each.length > 1).map(([value]) => value);
  expect.soft(twice, "effects that came twice").toEqual([]);
  const unapproved = outside.effects.filter(({ path, wasApproved }) => path === "/gated" && !wasApproved);
  expect.soft(unapproved, "effects that no one had approved").toEqual([]);
}

/** The call that had an effect is in the log, whatever became of it. */
export function expectEffectsLogged({ outside }, events) {
  const inputs = events.filter(({ type }) => type === "tool.invoked").map(({ payload }) => payload.input);
  const invoked = new Set(inputs.map(({ value, body }) => value ?? body?.id));
  // An order's effects have its value and a step.
  const isLogged = ({ value }) => invoked.has(value) || invoked.has(value.replace(/-[a-d]$/, ""));
  const unlogged = outside.effects.filter((effect) => !isLogged(effect));
  expect.soft(unlogged, "effects whose call is not in the log").toEqual([]);
}

/** Every chain verifies, and the account's log has each of its events once, in order. Gives each session's events. */
export async function verifiedLogs({ urlOf }, sessions) {
  const logs = new Map();
  for (const session of sessions) {
    const api = new PatientApi(urlOf, session);
    const events = await verifiedEvents(api);
    const newest = `/account/audit?payloads=false&session=${session}&order=newest&limit=1`;
    await expect
      .poll(async () => (await api.root.get(newest)).body.events[0]?.seq, { timeout: 60_000, message: session })
      .toBeGreaterThanOrEqual(events.length);
    const copies = await accountEvents(api, `payloads=false&session=${session}`);
    // Its template may have been applied since its chain was read.
    expect(hashes(copies.slice(0, events.length)), `the account's log of ${session}`).toEqual(hashes(events));
    const misplaced = copies.filter(({ seq }, index) => seq !== index + 1);
    expect(misplaced, `the account's log of ${session}`).toEqual([]);
    logs.set(session, events);
  }
  return logs;
}

/** The account's own chain verifies, and has no session going on from an older copy of itself. */
export async function expectAccountChain({ urlOf }) {
  const root = new PatientApi(urlOf, null);
  const jwks = (await root.get("/.well-known/jwks.json")).body;
  const checkpoint = await openCheckpoint((await root.get("/account/audit/checkpoint")).body.checkpoint, jwks);
  const lines = (await root.get("/account/audit/export?session=_account")).text.trimEnd().split("\n");
  expect(await verifyChain(lines, checkpoint), "the account's chain").toMatchObject({ ok: true });
  const alarming = lines.map((line) => JSON.parse(line)).filter(({ type }) => /diverged|rollout\.failed/.test(type));
  expect(alarming).toEqual([]);
}
