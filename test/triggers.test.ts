import fs from "node:fs";
import { expect, test } from "vitest";
import { eventually, fixture, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { verifiedEvents } from "./support/audit.ts";
import { startMock } from "./support/mock.ts";
import { deliver, post, SECRET, SENDERS } from "./support/senders.ts";

const SOURCE = `export const any = (input: { body: unknown; headers: Record<string, string> }) => input;
  export const text = (body: string) => body;
  export const typed = (input: { body: { order: { id: number } } }) => input.body.order.id;
  /** @approval */ export const gated = (input: { body: { order: { id: number } } }) => input.body.order.id;
  export const other = (id: string) => id;`;

async function withTrigger(scheme = "token", tool = "on_any", api = newSession(), source = SOURCE) {
  await api.deploy("on", source);
  const set = async (fields) => {
    const answer = await api.put("/triggers/in", { tool, verify: { scheme, secret: SECRET }, ...fields });
    expect(answer.status, answer.text).toBe(200);
    return answer.body.trigger;
  };
  const deliveries = async (query = "") =>
    (await api.get(`/triggers/in/deliveries?limit=1000${query}`)).body.deliveries;
  const ended = async ({ status, body }) => {
    expect(status, JSON.stringify(body)).toBe(202);
    const read = async () => (await api.get(`/fibers/${body.id}`)).body.fiber;
    await eventually(async () => (await read()).status).not.toMatch(/scheduled|running/);
    return read();
  };
  return { api, trigger: await set({}), set, deliveries, ended };
}

test("each scheme takes its sender's delivery once, and nothing that is altered, stale or another's", async () => {
  const { api, set, deliveries, ended } = await withTrigger();
  for (const [index, scheme] of Object.keys(SENDERS).entries()) {
    const trigger = await set({ verify: { scheme, secret: SECRET } });
    const id = `evt_${scheme}`;
    // Parsing and writing this again would change its bytes.
    const body = `{ "id": "${id}", "event_id": "${id}", "name": "K\\u00f6ln ü", "big": 12345678901234567890 }\n`;
    const status = async (options) => (await deliver(trigger, body, { id, ...options })).status;
    expect(await status({ secret: `whsec_${btoa("another key of enough bytes")}` }), scheme).toBe(401);
    expect((await post(trigger.url, body)).status, scheme).toBe(401);
    if (scheme !== "token") expect(await status({ sent: body.trim() }), scheme).toBe(401);
    if (scheme !== "token" && scheme !== "github")
      for (const ageSeconds of [320, -320]) expect(await status({ ageSeconds }), scheme).toBe(401);
    expect(await deliveries()).toHaveLength(index);

    const answers = await Promise.all([280, 0, 1].map((ageSeconds) => deliver(trigger, body, { id, ageSeconds })));
    expect(new Set(answers.map((answer) => answer.body.id)).size, scheme).toBe(1);
    expect(answers.filter((answer) => !answer.body.repeated)).toHaveLength(1);
    const fiber = await ended(answers[0]);
    expect(fiber).toMatchObject({
      status: "completed",
      runs: 1,
      eventId: id,
      createdBy: { role: "agent", subject: "trigger/in" },
    });
    expect(fiber.result.body).toMatchObject({ name: "Köln ü", big: "12345678901234567890" });
    expect(Object.keys(fiber.result.headers).join()).not.toMatch(/signature|authorization/);
  }
  expect((await api.root.get(`/sessions/${api.session}/export`)).text).not.toContain(SECRET.slice(6));
});

test("what counts as a repeat, and Slack's challenge", async () => {
  const { set, deliveries } = await withTrigger();
  const isRepeat = async (...args) => (await deliver(...(args as [unknown, string]))).body.repeated;
  const github = await set({ verify: { scheme: "github", secret: SECRET } });
  expect(await isRepeat(github, '{"n":1}', { id: "a" })).toBe(false);
  expect(await isRepeat(github, '{"n":1}', { id: "changed by whoever replays it" })).toBe(true);
  const stripe = await set({ verify: { scheme: "stripe", secret: SECRET } });
  expect(await isRepeat(stripe, '{"id":"evt_1","pending_webhooks":2}')).toBe(false);
  expect(await isRepeat(stripe, '{"id":"evt_1","pending_webhooks":1}')).toBe(true);
  const token = await set({});
  expect(await isRepeat(token, "{}", { id: "one" })).toBe(false);
  expect(await isRepeat(token, "{}", { id: "two" })).toBe(false);
  expect((await post(`${token.url}?${new URLSearchParams({ token: SECRET })}`, "[]")).body.repeated).toBe(false);
  expect((await post(token.url, "[]", { "x-telegram-bot-api-secret-token": SECRET })).body.repeated).toBe(true);

  const slack = await set({ verify: { scheme: "slack", secret: SECRET } });
  const challenge = JSON.stringify({ type: "url_verification", challenge: "<b>3eZ" });
  expect(await deliver(slack, challenge)).toEqual({ status: 200, body: { challenge: "<b>3eZ" } });
  expect((await post(slack.url, challenge)).status).toBe(401);
  expect(await deliveries()).toHaveLength(5);
});

test("a body is given as its tool takes it, with fields that the tool does not name", async () => {
  const { api, trigger, set, ended } = await withTrigger();
  let count = 0;
  const sent = async (body, headers = {}) => ended(await deliver(trigger, body, { id: String(++count), headers }));
  const bodyOf = async (...args) => (await sent(...(args as [string]))).result.body;
  const form = { "content-type": "application/x-www-form-urlencoded" };
  expect(await bodyOf("a=1&b=%C3%BC", form)).toEqual({ a: "1", b: "ü" });
  expect(await bodyOf('\ufeff{"a":1}', form)).toEqual({ a: 1 });
  const github = await set({ verify: { scheme: "github", secret: SECRET } });
  const inForm = await deliver(github, "payload=%7B%22ref%22%3A%22main%22%7D", { headers: form });
  expect((await ended(inForm)).result.body).toEqual({ ref: "main" });
  await set({});
  expect(await bodyOf("{broken")).toBe("{broken");
  expect(await bodyOf("[".repeat(200) + "]".repeat(200))).toHaveLength(400);
  expect(await bodyOf(Buffer.from([200, 200, 1]))).toEqual({ $bytes: "yMgB" });
  expect(await bodyOf(`{"echo":"${SECRET}","half":"\\ud800"}`)).toMatchObject({ echo: "[secret]" });
  expect((await deliver(trigger, "x".repeat(4 * 1024 * 1024 + 1))).status).toBe(413);

  const order = '{"order": {"id": 7, "more": true}, "livemode": false}';
  await set({ tool: "on_text" });
  expect((await sent(order)).result).toBe(order);
  await set({ tool: "on_typed" });
  expect((await sent(order)).result).toBe(7);
  expect((await sent('{"order": {"id": "7"}}')).error.message).toMatch(/body.order.id/);
  expect((await api.call("on_typed", { body: JSON.parse(order) })).status).toBe(400);
  await set({ tool: "on_gated" });
  const paused = await sent(order);
  expect(paused.status).toBe("paused");
  expect((await (await api.as("agent")).post(`/fibers/${paused.id}/cancel`)).status).toBe(403);
  const [approval] = (await api.get("/approvals")).body.approvals;
  expect((await api.post(`/approvals/${approval.id}/approve`)).body.execution).toMatchObject({ result: 7 });
});

test("a delivery has an agent's authority, is kept when it fails, and runs again for a person, once", async () => {
  const { api, trigger, deliveries, ended } = await withTrigger("token", "on_typed");
  await api.put("/policy", { calls: [{ match: "tools.*", when: "caller.role == 'agent'", action: "deny" }] });
  const failed = await ended(await deliver(trigger, '{"order":{"id":1}}'));
  expect(failed).toMatchObject({ status: "failed", error: { code: "denied" } });
  expect(await deliveries("&status=failed")).toHaveLength(1);
  await api.rules();
  const approver = await api.as("approver", { subject: "on-call" });
  const rerun = () => approver.post(`/triggers/in/deliveries/${failed.id}/rerun`, { expectedRuns: 1 });
  const answers = await Promise.all([rerun(), rerun()]);
  expect(answers.map(({ status }) => status).sort()).toEqual([202, 409]);
  const again = await ended({ status: 202, body: failed });
  expect(again).toMatchObject({ status: "completed", result: 1, runs: 2 });
  expect((await rerun()).error.code).toBe("version_conflict");
  expect((await api.get(`/executions/${again.executionId}`)).body.execution.setOffBy.subject).toBe("on-call");

  await api.delete("/extensions/on");
  expect((await ended(await deliver(trigger, "{}", { id: "2" }))).error.code).toBe("not_found");
  await api.delete("/triggers/in");
  expect((await deliver(trigger, "{}", { id: "3" })).status).toBe(404);
  expect(await deliveries()).toHaveLength(2);
});

test("a trigger's secret is its own, one of the session's or a new one, and a slip is refused", async () => {
  const { api, trigger, set } = await withTrigger();
  const refusal = async (fields) => (await api.put("/triggers/in", { tool: "on_any", ...fields })).error.message;
  const verify = (scheme, secret?) => ({ verify: { scheme, secret } });
  await api.put("/secrets/HOOK_KEY", { type: "hmac", value: "kept by name" });
  expect(await refusal(verify("github", "HOOK_KYE"))).toMatch(/Did you mean "HOOK_KEY"/);
  expect(await refusal(verify("stripe"))).toMatch(/signing secret that Stripe shows/);
  expect(await refusal(verify("standard", "not base64!"))).toMatch(/whsec_ and base64/);
  expect(await refusal({ ...verify("token"), tool: "on_other" })).toMatch(/on_other needs id/);
  expect(await refusal({ ...verify("token"), tool: "on_anyy" })).toMatch(/Did you mean/);
  expect((await deliver(await set(verify("token")), "{}")).status).toBe(202);

  const named = await set(verify("github", "HOOK_KEY"));
  expect(named).toMatchObject({ url: trigger.url, verify: { secretName: "HOOK_KEY" } });
  expect((await deliver(named, "{}", { secret: "HOOK_KEY" })).status).toBe(401);
  expect((await deliver(named, "{}", { secret: "kept by name" })).status).toBe(202);
  await api.delete("/secrets/HOOK_KEY");
  expect((await deliver(named, "[]", { secret: "kept by name" })).status).toBe(503);
  const { body: made } = await api.put("/triggers/in", { tool: "on_any", ...verify("standard") });
  expect((await deliver(made.trigger, "{}", { id: "new", secret: made.secret })).status).toBe(202);
});

test("a flood that does not verify stores nothing, and what was acknowledged runs once across SIGKILL", async () => {
  const { server, api } = await ownServer();
  const source = withCapabilities(
    { kv: true },
    `/** @durable */ export const any = ({ body }: { body: { n: number } }, ctx: Context) => ctx.kv.update<number>("n" + body.n, (runs = 0) => runs + 1);`,
  );
  const { trigger, deliveries } = await withTrigger("github", "on_any", api, source);
  const pagesWritten = () => server.sessionFiles().map((file) => fs.statSync(`${file}-wal`).size / 4096);
  const [before] = pagesWritten();
  const urls = [trigger.url, trigger.url.replace(api.session, "nobody"), `${trigger.url}0`];
  const flood = await Promise.all(
    Array.from({ length: 90 }, (_, n) => post(urls[n % 3], "{}", { "x-hub-signature-256": "sha256=0" })),
  );
  expect(flood.slice(0, 3).map(({ status }) => status)).toEqual([401, 404, 404]);
  expect((await api.get("/triggers")).body.triggers[0].refused).toMatchObject({
    count: 30,
    reason: expect.stringMatching(/does not match/),
  });
  // The session reports its set-up to the account meanwhile.
  expect(pagesWritten().map((pages) => pages - before < 15)).toEqual([true]);

  const send = (n) => deliver(trigger, JSON.stringify({ n })).catch(() => undefined);
  const sending = Array.from({ length: 16 }, (_, n) => send(n));
  await sending[5];
  await server.crash();
  const acknowledged = (await Promise.all(sending)).flatMap((answer) => answer?.body.id ?? []);
  expect((await deliveries()).map(({ id }) => id)).toEqual(expect.arrayContaining(acknowledged));
  await Promise.all(sending.map((_, n) => send(n)));
  await eventually(() => deliveries("&status=completed")).toMatchObject(Array(16).fill({ result: 1 }));
  expect((await verifiedEvents(api)).filter(({ type }) => type === "trigger.delivered")).toHaveLength(16);
});

test("the example of a payment webhook, whose refund a person approves", async () => {
  const api = newSession();
  const stripe = await startMock(() => ({ id: "re_9" }));
  await api.put("/secrets/STRIPE_KEY", { value: "sk_test_1", hosts: [stripe.host] });
  const source = fixture("examples/refund-webhook").replaceAll("https://", "http://");
  await api.deploy("payments", source.replaceAll("api.stripe.com", stripe.host));
  const { trigger } = (
    await api.put("/triggers/stripe", { tool: "payments_onEvent", verify: { scheme: "stripe", secret: SECRET } })
  ).body;
  const object = { id: "issfr_1", charge: "ch_9", actionable: true, fraud_type: "misc" };
  const event = JSON.stringify({
    id: "evt_9",
    type: "radar.early_fraud_warning.created",
    livemode: false,
    data: { object },
  });
  const { id } = (await deliver(trigger, event)).body;
  const pending = async () => (await api.get("/approvals")).body.approvals;
  await eventually(pending).toMatchObject([{ call: "tools.payments_refund", args: { charge: "ch_9" } }]);
  await deliver(trigger, event);
  expect(stripe.requests).toEqual([]);
  await (await api.as("approver")).post(`/approvals/${(await pending())[0].id}/approve`);
  expect((await api.get(`/fibers/${id}`)).body.fiber).toMatchObject({ status: "completed", result: "re_9" });
  expect(stripe.requests).toMatchObject([
    { body: "charge=ch_9&reason=fraudulent", headers: { authorization: "Bearer sk_test_1" } },
  ]);
});
