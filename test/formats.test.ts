import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createClient, moveSession } from "../src/client/index.ts";
import { Api, eventually, ownServer } from "./support/api.ts";
import { hashes, verifiedEvents } from "./support/audit.ts";
import { terminal } from "./support/cli.ts";
import { faultyServer } from "./support/faulty.ts";
import { startMock } from "./support/mock.ts";
import { startModel } from "./support/model.ts";
import { deliver } from "./support/senders.ts";
import { startServer } from "./support/server.ts";
import { sized } from "./support/sized.ts";
import { accountEvents, reported } from "./support/account.ts";

const formats = fs.globSync("*.json", { cwd: "test/formats" }).map(Number.parseFloat);

test("the storage format of today has a fixture", async () => {
  const { server } = await ownServer();
  const format = Number(fs.readFileSync(`${server.data}/format`, "utf8"));
  expect(formats).toContain(format);
  expect(fs.existsSync(`test/formats/midway/${format}.tar.gz`)).toBe(true);
});

test.each([
  ["session-1.sql", "e75d5a994003254e"],
  ["directory-1.sql", "6c06b8c6ecb68647"],
])("the released migration %s is as it was", (file, digest) => {
  expect(
    createHash("sha256")
      .update(fs.readFileSync(`src/storage/migrations/${file}`))
      .digest("hex")
      .slice(0, 16),
  ).toBe(digest);
});

async function useIntegrations(api, mock) {
  const [adopted] = (await api.get("/fibers?query=adopted")).body.fibers;
  expect((await api.post(`/fibers/${adopted.id}/execute`)).body.fiber.status).toBe("completed");
  expect(mock.requests.slice(-2)).toMatchObject([
    { body: expect.stringContaining("refresh_token=rotated") },
    { url: "/people", headers: { authorization: "Bearer new" } },
  ]);
  const [trigger] = (await api.get("/triggers")).body.triggers;
  expect(await deliver(trigger, '{"new":1}')).toMatchObject({ status: 202, body: { repeated: false } });
}

async function useAccount(api, mock, { templates, events }) {
  expect((await api.root.get("/templates")).body).toMatchObject({ templates });
  expect((await accountEvents(api, "session=_account")).slice(0, events.length)).toMatchObject(events);
  const customer = new Api(api.url, "cust-1");
  await customer.result("send_to", { url: mock.url });
  expect(mock.requests.at(-1).headers.key).toBe("of-the-template");
  expect((await customer.execute('await state.writeFile({ path: "/a", content: "" })')).error.code).toBe("denied");
  expect((await api.root.get("/sessions/cust-1")).body.session.labels).toEqual({ plan: "pro" });
}

async function useMoves({ url }, mock) {
  await new Api(url, "arrived").result("send_to", { url: mock.url });
  expect(mock.requests.at(-1).headers.key).toBe("from-abroad");
  expect((await new Api(url, "gone").get("/files/a")).error.code).toBe("moved");
  const leaving = new Api(url, "leaving");
  expect((await leaving.get("/files/a")).error.message).toContain("is being moved");
  await leaving.delete("/departure");
  expect((await leaving.get("/files/a")).text).toBe("kept");
}

async function restored(format) {
  const { whittle, cwd } = terminal();
  await whittle("restore", path.resolve(`test/formats/${format}.tar.gz`));
  const server = await startServer({}, { data: `${cwd}/.whittle` });
  onTestFinished(() => server.end());
  return server;
}

test.each(sized([1, Math.max(...formats)], [1]))(
  "a session of format %i moves, and answers as it did",
  async (format) => {
    const [source, { server: target }] = await Promise.all([restored(format), ownServer()]);
    const [here, there] = [source, target].map(({ url }) => new Api(url, "kept"));
    const routes = Object.keys(JSON.parse(fs.readFileSync(`test/formats/${format}.json`, "utf8"))).filter(
      (route) => !/^(account|\/library|\/audit)/.test(route),
    );
    // Grants and triggers' URLs are signed by their installation.
    const read = async (api, route) =>
      (await api.get(route)).text.replaceAll(api.url, "").replaceAll(/"grant":"[^"]+"|\/hooks\/[^"]+/g, "");
    const before = await Promise.all(routes.map((route) => read(here, route)));
    const [from, to] = [here, there].map(({ url, key }) => createClient({ url, key }));
    await moveSession({ session: "kept", from, to });
    for (const [n, route] of routes.entries()) expect(await read(there, route), route).toBe(before[n]);
    expect(await there.result("npm_f")).toBe(7);
    const [{ id }] = (await there.get("/approvals")).body.approvals;
    expect((await there.post(`/approvals/${id}/approve`)).body.execution.result).toEqual([true, "BEFORE"]);
    await verifiedEvents(there);
    expect(source.log() + target.log()).toBe("");
  },
);

// The first and the last. The full trials open every one.
const opened = sized(formats, [1, Math.max(...formats)]);

test.each(opened)("a data folder of format %i opens whole, and its work goes on", async (format) => {
  const server = await restored(format);
  const api = new Api(server.url, "kept");
  // The port that the stored grant names.
  const mock = await startMock(() => ({ access_token: "new" }), 18931);
  const { account, ...answers } = JSON.parse(
    fs.readFileSync(`test/formats/${format}.json`, "utf8").replaceAll("<origin>", server.url),
  );
  // A token is listed only until it expires.
  answers["/tokens"].tokens = answers["/tokens"].tokens.filter(({ expiresAt }) => Date.parse(expiresAt) > Date.now());
  for (const [route, answer] of Object.entries<object>(answers))
    expect((await api.get(route)).body, route).toMatchObject(answer);

  const [asked] = (await api.get("/messages")).body.messages;
  expect((await api.get("/chat/turns")).body.turns).toMatchObject([{ askedId: asked.id }]);
  const fibers = (await api.get("/fibers?query=npm_f")).body.fibers.filter(({ trigger }) => !trigger);
  expect(fibers).toHaveLength(1);

  const [{ id }] = (await api.get("/approvals")).body.approvals;
  const [fiber] = fibers;
  await api.result("send_to", { url: mock.url });
  expect([
    (await api.post(`/approvals/${id}/approve`)).body.execution.result,
    (await api.post(`/fibers/${fiber.id}/execute`)).body.fiber.result,
    (await api.result("todo_add", { text: "eggs" })).id,
    (await api.execute('return codemode.run("double", 2)')).result,
    (await api.get("/files/notes/large")).text === "é".repeat(600_000),
    (await api.post("/search", { query: "zebra" })).body.messages.length,
    mock.requests[0].headers.key,
  ]).toEqual([[true, "BEFORE"], 7, 2, 4, true, 1, "hush-hush"]);
  expect(await api.result("npm_f")).toBe(7);
  if (format >= 7) await useIntegrations(api, mock);
  if (account) await useAccount(api, mock, account);
  if (format >= 9) await useMoves(api, mock);
  await reported(api);
  const inFeed = await accountEvents(api, "session=kept&payloads=false");
  expect(hashes(await verifiedEvents(api)).slice(0, inFeed.length)).toEqual(hashes(inFeed));
  expect(server.log()).toBe("");
});

/** What was shown before the upgrade is what leaves after it. */
async function finishDurable(api, mock, { approval, preview, sleeping }) {
  mock.requests.length = 0;
  const { body } = await api.post(`/approvals/${approval}/approve`, { preview: preview.id });
  expect(body.execution).toMatchObject({ status: "completed", result: 1 });
  expect(mock.requests.map((request) => request.body)).toEqual(preview.effects.map(({ args }) => args.body));
  await api.result("up_small");
  await eventually(async () => (await api.get(`/executions/${sleeping}`)).body.execution.result).toBe("awake");
}

// The first format goes through every migration.
const some = sized(formats, [1]);

test.each(some)("work that SIGKILL cut short in format %i goes on, and repeats nothing", async (format) => {
  const { whittle, cwd } = terminal();
  await whittle("restore", path.resolve(`test/formats/midway/${format}.tar.gz`));
  const { at, tokens, executions, approvals, fibers, durable } = JSON.parse(
    fs.readFileSync(`test/formats/midway/${format}.json`, "utf8"),
  );
  const [mock, model] = [await startMock(undefined, 18932), await startModel(undefined, "It was sent.")];
  // The clock is put back to when it was written, since its tokens and approvals expire.
  const clock = { WHITTLE_TEST_CLOCK_MS: String(at + 1000 - Date.now()) };
  const { server } = await faultyServer({ ...model.env, ...clock }, { data: `${cwd}/.whittle` });
  const api = new Api(server.url, "midway");
  const agent = new Api(server.url, "midway", tokens.agent);
  const read = async (kind, id) => (await agent.get(`/${kind}s/${id}`)).body[kind];
  const approve = async ({ id }) => (await api.post(`/approvals/${id}/approve`)).body;
  expect((await new Api(server.url, "midway", tokens.revoked).get("/me")).status).toBe(401);

  await eventually(() => read("fiber", fibers.sleeping)).toMatchObject({
    status: "completed",
    result: "after",
    runs: 1,
  });
  expect(await read("fiber", fibers.inDoubt)).toMatchObject({ status: "failed", error: { code: "interrupted" } });
  expect((await api.get(`/executions?fiber=${fibers.inDoubt}`)).body.executions).toMatchObject([{ status: "failed" }]);
  expect((await api.get("/fibers?recurring=true")).body.fibers).toMatchObject([{ id: fibers.cron }]);
  await agent.put("/snippets/report", { code: '() => "as an agent saved it"' });
  expect((await agent.post(`/fibers/${fibers.cron}/execute`)).body.fiber.result).toBe("as the admin saved it");

  const [first, second] = (await read("execution", executions.paused)).approvals;
  await approve(second);
  expect((await approve(first)).execution).toMatchObject({ status: "completed", result: [first.args.value, "second"] });
  const again = await agent.post("/tools/fx_gated", { value: "direct" }, { "idempotency-key": "k" });
  expect(again.body.executionId).toBe(executions.direct);
  expect((await approve(again.body.approval)).execution.result).toBe("direct");
  await approve({ id: approvals.deploy });
  expect(await agent.result("proposed_f")).toBe("proposed");
  await approve({ id: approvals.chat });
  await eventually(async () => (await api.get("/messages")).body.messages.at(-1).content).toBe("It was sent.");

  const { id } = await api.execute('await state.appendFile({ path: "/large", content: "?" })');
  expect((await api.get("/files/large")).text.slice(-3)).toBe("é!?");
  for (const each of [id, executions.ended]) await api.post(`/executions/${each}/rollback`);
  expect((await api.get("/files/large")).text === "é".repeat(600_000)).toBe(true);

  expect(mock.requests.map(({ body }) => JSON.parse(body).value)).toEqual([
    "after",
    "second",
    first.args.value,
    "direct",
    "chat",
  ]);
  if (durable) await finishDurable(new Api(server.url, "durable"), mock, durable);
  expect((await api.get("/audit?extension=fx&type=extension.*")).body.events).toHaveLength(1);
  await verifiedEvents(api);
  expect(server.log()).toBe("");
});

test("conversations that the first release broke work again, and its open turns go on", async () => {
  const { whittle, cwd } = terminal();
  await whittle("restore", path.resolve("test/formats/chats/1.tar.gz"));
  const model = await startModel("anthropic");
  const server = await startServer(model.env, { data: `${cwd}/.whittle` });
  onTestFinished(() => server.end());
  const sentWith = (text) => model.requests.map(({ body }) => body).findLast((body) => body.includes(text));
  const turn = async (session, id) => (await new Api(server.url, session).get(`/chat?turnId=${id}`)).body;

  expect(await turn("streaming", "cut")).toMatchObject({ status: "completed", text: "Half\n\nok" });
  expect(await turn("streaming", "again")).toMatchObject({ status: "completed", text: "ok" });
  expect(await turn("streaming", "next")).toMatchObject({ status: "completed", text: "ok" });
  expect(sentWith('"three"')).toMatch(/^(?!.*Half).*"name":"locate"/);
  expect(await turn("running", "result")).toMatchObject({ status: "completed", text: "ok" });
  expect(sentWith("Oslo")).toMatch(/may or may not have taken effect.*city.*Oslo/);

  const shared = new Api(server.url, "shared");
  for (const { id } of (await shared.get("/approvals")).body.approvals) await shared.post(`/approvals/${id}/approve`);
  for (const session of ["approved", "listed", "returned", "shared"]) {
    const { body } = await new Api(server.url, session).post("/chat", { message: `Now, ${session}?` });
    expect(body, session).toMatchObject({ status: "completed", text: "ok" });
  }
  expect(sentWith("Now, approved?")).toContain("the outcome");
  const { parts } = (await shared.get("/messages")).body.messages[1];
  expect(parts.flatMap(({ output }) => output?.result ?? [])).toEqual(["one", "two"]);
  expect(server.log()).toBe("");
});
