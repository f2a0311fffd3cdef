// Writes this storage format's fixture: `npm test -- --mode fixture`. One that exists is never written again.
import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { createClient, moveSession } from "../../src/client/index.ts";
import { Api, eventually, fixture, newSession, ownServer, withCapabilities } from "../support/api.ts";
import { terminal } from "../support/cli.ts";
import { startMock } from "../support/mock.ts";
import { calling, startModel } from "../support/model.ts";
import { startRegistry } from "../support/registry.ts";
import { deliver, SECRET } from "../support/senders.ts";
import { accountToken, newTemplate, reported } from "../support/account.ts";

const READ = [
  "/extensions",
  "/extensions/todo/versions",
  "/extensions/todo/versions/1",
  "/tools",
  "/policy",
  "/secrets",
  "/tokens",
  "/files/notes",
  "/calls",
  "/executions",
  "/approvals?status=all",
  "/snippets",
  "/fibers",
  "/agents",
  "/messages",
  "/context",
  "/library",
  "/apis",
  "/triggers",
  "/webhook",
  "/audit?limit=1000",
];

const SEND = withCapabilities(
  { net: ["127.0.0.1:18931"], secrets: ["KEY"] },
  "export const to = async (url: string, ctx: Context) => (await fetch(url, { headers: { key: ctx.secrets.KEY } })).status;",
);

/** A refresh token that has been rotated, an API that uses it, a delivery that has run, and an adopted job. */
async function integrate(api) {
  const { url, host } = await startMock(
    () => ({ access_token: "old", refresh_token: "rotated", expires_in: 1 }),
    18931,
  );
  const oauth = { type: "oauth2", tokenUrl: `${url}/token`, clientId: "c", refreshToken: "first" };
  await api.put("/secrets/CRM", { ...oauth, hosts: [host] });
  const spec = { openapi: "3.1.0", paths: { "/people": { get: { operationId: "people" } } } };
  await api.put("/apis/crm", { spec, baseUrl: url, secret: "CRM" });
  await api.result("crm_people");
  await api.put("/triggers/push", { tool: "npm_f", verify: { scheme: "github", secret: SECRET } });
  await deliver((await api.get("/triggers")).body.triggers[0], "{}");
  await eventually(
    async () => (await api.get("/triggers/push/deliveries?status=completed")).body.deliveries,
  ).toHaveLength(1);
  const job = { idempotencyKey: "adopted", tool: "crm_people", runAt: "2999-01-01" };
  await api.post(`/fibers/${(await (await api.as("agent")).post("/fibers", job)).body.fiber.id}/adopt`);
  await api.put("/webhook", { url, events: ["fiber.failed"] });
}

/** A customer under a template with a secret and a quota, a token for many sessions, and a session that was deleted. */
async function organize(api) {
  await api.post("/library", { extension: "send" });
  const definition = {
    extensions: ["send@1"],
    secrets: { KEY: { value: "of-the-template", hosts: ["127.0.0.1:18931"] } },
    policy: { calls: [{ match: "state.write", action: "deny" }] },
    quotas: { callsPerDay: 100 },
  };
  const template = await newTemplate(api, definition, "customer");
  const customer = await template.session("cust-1", { plan: "pro" });
  await customer.result("send_to", { url: "http://127.0.0.1:18931" });
  await (await template.session("cust-gone")).delete("");
  await accountToken(api, "auditor", ["cust-*"]);
  await reported(api, customer);
}

/** A session that came from another installation with a secret, one that has gone there, and one that is on its way. */
async function move(api) {
  const other = newSession();
  const [here, there] = [api, other].map(({ url, key }) => createClient({ url, key }));
  const immigrant = new Api(other.url, "arrived");
  await immigrant.put("/secrets/KEY", { value: "from-abroad", hosts: ["127.0.0.1:18931"] });
  await immigrant.deploy("send", SEND);
  await moveSession({ session: "arrived", from: there, to: here });
  for (const session of ["gone", "leaving"]) await new Api(api.url, session).put("/files/a", "kept");
  await moveSession({ session: "gone", from: here, to: there });
  const { format, incarnation } = await here.in("leaving").move.status();
  const { key } = await there.in("leaving").arrival.begin({ from: api.url, format, incarnation });
  await here.in("leaving").departure.begin({ to: other.url, key });
}

test("a session with one of everything", async () => {
  const [model, registry] = [await startModel(), await startRegistry()];
  const { server } = await ownServer({
    ...model.env,
    ...registry.env,
    WHITTLE_APPROVAL_SECONDS: String(100 * 365 * 86_400),
  });
  const api = new Api(server.url, "kept");
  await api.deploy("todo", fixture("examples/todo"));
  await api.deploy(
    "todo",
    `${fixture("examples/todo")}\n/** @approval */ export const shout = (text: string) => text.toUpperCase();`,
  );
  await api.result("todo_add", { text: "milk" });
  await registry.publish("lib@1.0.0", { "index.js": "exports.n = 7;" });
  await api.post("/extensions", {
    name: "npm",
    dependencies: { lib: "1" },
    source: 'import { n } from "lib"; export const f = () => n;',
  });
  await api.put("/secrets/KEY", { value: "hush-hush", hosts: ["127.0.0.1:18931"] });
  await api.deploy("send", SEND);
  await api.rules("deny cdp.*");
  await api.put("/files/notes/large", "é".repeat(600_000));
  await api.put("/snippets/double", { code: "(n) => n * 2" });
  await api.put("/context/goal", { content: "Keep it all." });
  await api.post("/library", { extension: "todo" });
  await api.post("/fibers", { idempotencyKey: "later", tool: "npm_f", runAt: "2999-01-01" });
  model.say(calling("whittle_delegate", { task: "Say seven" }), calling("npm_f"), "Seven.", "It said seven.");
  await api.post("/chat", { message: "Ask a sub-agent about zebras" });
  await integrate(api);
  await api.post("/executions", { code: "return 1" });
  await api.as("agent");
  await api.execute(
    'await state.writeFile({ path: "/notes/a", content: "before" }); return [Math.random() < 1, await tools.todo_shout({ text: await state.readFile({ path: "/notes/a" }) })];',
  );

  await organize(api);
  await move(api);

  const answers = {};
  for (const route of READ) answers[route] = JSON.parse((await api.get(route)).text.replaceAll(server.url, "<origin>"));
  // These are not the session's, and are read with no prefix.
  const read = ["/templates", "/account/audit?session=_account&limit=1000"];
  const [{ templates }, { events }] = await Promise.all(read.map(async (route) => (await api.root.get(route)).body));
  answers["account"] = { templates, events };
  const stem = path.resolve(`test/formats/${fs.readFileSync(`${server.data}/format`, "utf8").trim()}`);
  fs.writeFileSync(`${stem}.json`, JSON.stringify(answers), { flag: "wx" });
  await server.end();
  expect((await terminal().whittle("backup", `${stem}.tar.gz`, "--data", server.data)).exit).toBe(0);
});
