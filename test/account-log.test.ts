import fs from "node:fs";
import { afterAll, expect, test } from "vitest";
import { openCheckpoint, verifyChain } from "../src/client/verify.ts";
import { accountEvents, accountToken, newTemplate, publish, reported, unique } from "./support/account.ts";
import { Api, eventually } from "./support/api.ts";
import { hashes, verifiedEvents } from "./support/audit.ts";
import { terminal } from "./support/cli.ts";
import { DAY_MS, faultyServer } from "./support/faulty.ts";
import { startServer } from "./support/server.ts";

const server = await startServer();
afterAll(() => server.dispose());
const admin = new Api(server.url);
const { root } = admin;
const jwks = (await root.get("/.well-known/jwks.json")).body;

test("the account has a chain of its own, which keeps a deleted session's last checkpoint", async () => {
  const template = await newTemplate(admin, {
    extensions: [await publish(admin, "echo", "export const it = (text: string) => text;")],
  });
  const api = await template.session("leaver");
  const { tokenId } = await accountToken(admin, "auditor", ["*"]);
  await root.delete(`/account/tokens/${tokenId}`);
  await api.result("echo_it", { text: "a private remark" });
  const lines = (await api.get("/audit/export")).text.trimEnd().split("\n");
  await api.delete("");
  await root.delete(template.path);
  await new Api(admin.url, "workshop").delete("/library/echo");

  const own = (await root.get("/account/audit/export?session=_account")).text.trimEnd().split("\n");
  const checkpoint = await openCheckpoint((await root.get("/account/audit/checkpoint")).body.checkpoint, jwks);
  expect(await verifyChain(own, checkpoint)).toMatchObject({ ok: true });
  expect(await verifyChain(own.toSpliced(2, 1), checkpoint)).toMatchObject({ ok: false });
  const events = own.map((line) => JSON.parse(line)).filter(({ data }) => data.session !== "workshop");
  expect(events.map(({ type }) => type)).toEqual([
    "library.published",
    "template.set",
    "session.created",
    "token.created",
    "token.revoked",
    "session.deleted",
    "template.deleted",
    "library.removed",
  ]);

  const last = await openCheckpoint(events[5].data.checkpoint, jwks);
  expect(await verifyChain(lines, last)).toMatchObject({ ok: true });
  expect(await verifyChain(lines.slice(0, -1), last)).toMatchObject({ ok: false });
  const left = await accountEvents(admin, "session=leaver");
  expect(hashes(left)).toEqual(hashes(lines.map((line) => JSON.parse(line))));
  expect(JSON.stringify(left)).not.toContain("a private remark");
});

test("a reader who follows the cursor gets every event once, across SIGKILL", async () => {
  const prefix = unique("busy");
  const sessions = [0, 1, 2, 3].map((n) => new Api(admin.url, `${prefix}-${n}`));
  const seen = [];
  let after = "0";
  async function read() {
    const { body } = await root
      .get(`/account/audit?session=${prefix}-*&limit=7&after=${after}`)
      .catch(() => ({ body: {} }));
    if (body?.events) after = (seen.push(...body.events), body.cursor);
    return seen.length;
  }
  const write = (round) =>
    Promise.allSettled(sessions.flatMap((api) => [0, 1, 2].map((n) => api.put(`/files/${round}-${n}`, "x"))));
  for (let round = 0; round < 4; round++) {
    await Promise.all([write(round), read()]);
    if (round === 1) await server.killSessions();
  }
  await write("last");
  const logs = await Promise.all(sessions.map(verifiedEvents));
  await eventually(read).toBeGreaterThanOrEqual(logs.flat().length);
  for (const [n, { session }] of sessions.entries())
    expect(hashes(seen.filter((event) => event.session === session))).toEqual(hashes(logs[n]));
});

test("it says how far it has got, and which session holds that back", async () => {
  const { api, server, setFaults } = await faultyServer();
  const progress = async () => (await api.root.get("/account/audit?limit=1")).body;
  await api.put("/files/a", "1");
  await reported(api);
  await setFaults({ cutOffSession: api.session });
  // The first of these arrives, and the session never hears so.
  await api.put("/files/b", "2");
  await reported(api);
  await api.put("/files/c", "3");
  const { at } = (await api.events()).at(-1);
  await setFaults({ clockMs: 31_000 });
  const { completeThrough, behind } = await progress();
  expect([completeThrough < at, behind]).toEqual([true, [api.session]]);
  expect((await api.root.get(`/sessions/${api.session}`)).body.session.health).toBe("not_reporting");

  await setFaults({ cutOffSession: null });
  await eventually(async () => (await progress()).completeThrough > at).toBe(true);
  expect(hashes(await accountEvents(api, `session=${api.session}`))).toEqual(hashes(await api.events()));

  await api.delete("");
  const { cursor } = (await api.root.get("/account/audit")).body;
  await server.crash({ WHITTLE_TEST_CLOCK_MS: String(8 * DAY_MS) });
  await eventually(() => accountEvents(api, `session=${api.session}`)).toEqual([]);
  const warning = async (after) => (await api.root.get(`/account/audit?after=${after}`)).body.warning;
  expect([await warning(1), await warning(cursor)]).toEqual([expect.stringContaining(api.session), undefined]);
});

test("an event that a crash kept from the account is not claimed as arrived", async () => {
  const api = new Api(admin.url);
  await api.put("/files/a", "1");
  await eventually(async () => (await root.get("/metrics")).text).toContain("whittle_audit_lag_seconds 0\n");
  await api.put("/files/b", "2");
  const { at, hash } = (await api.events()).at(-1);
  await server.killSessions();
  const claims = [];
  await eventually(async () => {
    const { events, completeThrough } = (await root.get(`/account/audit?session=${api.session}`)).body;
    if (events.at(-1).hash !== hash) claims.push(completeThrough);
    return events.at(-1).hash;
  }).toBe(hash);
  expect(claims.filter((time) => time >= at)).toEqual([]);
});

test("it has a session's filters, and an auditor reads its own customers alone", async () => {
  const [eu, us] = [new Api(admin.url, "eu-1"), new Api(admin.url, "us-1")];
  for (const api of [eu, us]) {
    await api.deploy("echo", "export const it = (text: string) => text;");
    await api.result("echo_it", { text: `order of ${api.session}` });
    await (await api.as("agent", { subject: "bot" })).get("/tokens");
  }
  await reported(eu, us);
  const found = async (reader, query) =>
    (await accountEvents(reader, query)).map(({ session, type }) => `${session} ${type}`).sort();
  expect(await found(admin, "actor=bot&type=access.*")).toEqual(["eu-1 access.denied", "us-1 access.denied"]);
  expect(await found(admin, "search=order+us-1")).toEqual(["us-1 tool.invoked"]);
  expect(await found(admin, "extension=echo&type=tool.*&session=*-1")).toEqual([
    "eu-1 tool.invoked",
    "us-1 tool.invoked",
  ]);
  expect(await found(admin, "since=2999-01-01")).toEqual([]);
  expect((await root.get("/account/audit?session=eu-2")).body.warning).toContain("no session");

  const auditor = await accountToken(admin, "auditor", ["eu-*"]);
  const readable = (await auditor.root.get("/account/audit/export")).text;
  expect(readable).toContain("order of eu-1");
  expect(readable).not.toMatch(/us-1|workshop|template|token\.created.*auditor/);
  expect(await found(auditor, "search=order+us-1")).toEqual([]);
  expect((await auditor.root.get("/account/audit?session=us-1")).status).toBe(403);
  expect((await auditor.root.get("/account/sessions")).body.sessions.map(({ name }) => name)).toEqual(["eu-1"]);
});

test("an export goes on where it stopped, also from half a line, and one chain of it verifies", async () => {
  const api = new Api(admin.url, "exported");
  const { whittle, cwd, write } = terminal(root);
  const resume = () => whittle("audit", "export", "--account", "--resume", "all.ndjson");
  await api.put("/files/a", "1");
  await reported(api);
  await resume();
  fs.truncateSync(`${cwd}/all.ndjson`, fs.statSync(`${cwd}/all.ndjson`).size - 9);
  await api.put("/files/b", "2");
  await reported(api);
  expect(await resume()).toMatchObject({ exit: 0, err: "" });
  const lines = fs.readFileSync(`${cwd}/all.ndjson`, "utf8").trimEnd().split("\n");
  expect(hashes(lines.map((line) => JSON.parse(line)))).toEqual(
    hashes(await accountEvents(admin)).slice(0, lines.length),
  );

  write("checkpoint.json", (await whittle("audit", "checkpoint", "--session", "exported")).out);
  expect(await whittle("audit", "verify", "all.ndjson", "--checkpoint", "checkpoint.json")).toMatchObject({ exit: 0 });
  write("notes.txt", "mine, with no line break");
  expect((await whittle("audit", "export", "--resume", "notes.txt")).err).toContain("is not an export");
  expect(fs.readFileSync(`${cwd}/notes.txt`, "utf8")).toBe("mine, with no line break");
  const { seq } = (await api.events()).at(-2);
  expect((await api.get(`/audit/export?after=${seq}`)).text.trimEnd().split("\n")).toHaveLength(1);
});
