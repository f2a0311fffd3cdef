import { expect, test } from "vitest";
import { accountEvents, newTemplate, reported, serverWithClock } from "./support/account.ts";
import { eventually } from "./support/api.ts";
import { verifiedEvents } from "./support/audit.ts";
import { DAY_MS } from "./support/faulty.ts";
import { KEPT, keptMockUrl } from "./support/mock.ts";
import { calling, startModel } from "./support/model.ts";
import { deliver, SECRET } from "./support/senders.ts";

const {
  api: admin,
  server,
  later,
} = await serverWithClock({
  WHITTLE_MODEL: "openai-compatible/claude-fable-5-2",
  WHITTLE_MODEL_URL: `${await keptMockUrl()}/v1`,
});

const SOURCE = `export function echo(text: string) { console.log(text); return text; }
  export const long = (text: string) => text.repeat(200_000);
  export function fail(text: string) { throw new Error(text); }
  export const hook = ({ body }: { body: unknown }) => body;
  /** @approval */ export const gated = (text: string) => text;`;

test("payloads are erased wherever they are kept, and the chain still verifies", async () => {
  const model = await startModel(undefined, "ok", KEPT);
  const api = await (await newTemplate(admin, { retention: { payloadDays: 0.2 } })).session();
  await api.deploy("x", SOURCE);
  const agent = await api.as("agent");
  const text = "quokka";
  await agent.post("/tools/x_echo", { text }, { "idempotency-key": "k" });
  await agent.call("x_long", { text });
  await agent.call("x_fail", { text });
  await agent.execute(`return tools.x_echo({ text: "${text}" })`);
  await agent.post("/shell", { command: `echo ${text}` });
  await api.post(`/approvals/${(await agent.call("x_gated", { text })).body.approval.id}/approve`);
  const job = { idempotencyKey: "job", tool: "x_echo", input: { text } };
  const { fiber } = (await agent.post("/fibers", job)).body;
  await agent.post(`/fibers/${fiber.id}/execute`);
  await api.put("/triggers/push", { tool: "x_hook", verify: { scheme: "github", secret: SECRET } });
  await deliver((await api.get("/triggers")).body.triggers[0], JSON.stringify({ text }));
  model.say(calling("x_long", { text }), calling("whittle_delegate", { task: text }), text, `It is a ${text}.`);
  await agent.post("/chat", { message: `What is a ${text}?` });
  model.say({ status: 400, text: `No ${text} here.` });
  await agent.post("/chat", { message: "Again" });
  await eventually(async () => (await api.get("/triggers/push/deliveries")).text).toContain('"completed"');
  const { id: waiting } = (await agent.call("x_gated", { text: "wombat" })).body.approval;
  expect(server.tablesWith(text).length).toBeGreaterThan(7);

  await later(0.15 * DAY_MS);
  await agent.result("x_echo", { text: "numbat" });
  expect(await api.events("payload.expired")).toEqual([]);
  await later(0.1 * DAY_MS);
  await api.put("/files/wakes-it", "");
  await eventually(() => server.tablesWith(text)).toEqual([]);
  await reported(api);
  expect(JSON.stringify([await accountEvents(admin), await verifiedEvents(api)])).not.toContain(text);
  expect((await api.post("/search", { query: text })).body.messages).toEqual([]);
  expect(server.tablesWith("numbat"), "what is younger stays").toContain("audit");

  expect((await api.post(`/approvals/${waiting}/approve`)).body.execution.result, "open work keeps what it needs").toBe(
    "wombat",
  );
  expect((await agent.post("/fibers", job)).body.fiber, "its key still counts").toMatchObject({
    id: fiber.id,
    erased: true,
  });
  expect((await agent.post("/chat", { message: "And now?" })).body).toMatchObject({ status: "completed", text: "ok" });
  expect(model.last()).not.toContain(text);
});

test("a retention reaches a session that is idle, and one that was made longer in time erases nothing", async () => {
  const template = await newTemplate(admin, { retention: { payloadDays: 1 } });
  const api = await template.session();
  await api.execute('return "bilby"');
  await reported(api);
  await template.change({ retention: { payloadDays: 10 } });
  await later(2 * DAY_MS);
  await api.put("/files/wakes-it", "");
  await reported(api);
  expect(server.tablesWith("bilby")).toContain("audit");

  await template.change({ retention: { payloadDays: 1 } });
  await eventually(() => accountEvents(admin, `session=${api.session}&type=payload.expired`)).toHaveLength(1);
  expect(server.tablesWith("bilby")).toEqual([]);
});
