// A session goes whole to another installation, which has other keys, and never runs in both.
import { randomBytes } from "node:crypto";
import { afterAll, expect, test } from "vitest";
import { cancelMove, createClient, moveSession } from "../src/client/index.ts";
import { openCheckpoint, verifyChain } from "../src/client/verify.ts";
import { accountEvents, newTemplate, publish, reported, unique } from "./support/account.ts";
import { Api, eventually, newSession, withCapabilities } from "./support/api.ts";
import { hashes, verifiedEvents } from "./support/audit.ts";
import { terminal } from "./support/cli.ts";
import { withEffects } from "./support/executions.ts";
import { startFaultyServer } from "./support/faulty.ts";
import { makeFiber } from "./support/fibers.ts";
import { startHeldMock, startMock } from "./support/mock.ts";
import { startProvider, withCrm } from "./support/oauth.ts";
import { startOutside } from "./support/outside.ts";
import { deliver, SECRET } from "./support/senders.ts";
import { startServer } from "./support/server.ts";
import { connect } from "./support/socket.ts";

const OTHER_KEY = "the-other-admin-key";
const [{ server: home, setFaults }, abroad] = await Promise.all([
  startFaultyServer(),
  startServer({ WHITTLE_ADMIN_KEY: OTHER_KEY }),
]);
afterAll(async () => {
  await Promise.all([home.dispose(), abroad.dispose()]);
  expect(home.log() + abroad.log()).toBe("");
});

const clientOf = ({ url, key }, options = {}) => createClient({ url, key, retries: 0, ...options });

/** One name at both installations. */
function pair(session = unique("mover")) {
  const [here, there] = [new Api(home.url, session), new Api(abroad.url, session, OTHER_KEY)];
  const ends = (options?) => ({ session, from: clientOf(here, options), to: clientOf(there, options) });
  return { here, there, ends, move: (options?) => moveSession(ends(options)) };
}

const cli = (here, ...args) => terminal(here).whittle("sessions", "move", here.session, ...args);
const toAbroad = ["--to", abroad.url, "--to-key", OTHER_KEY];
const statusOf = async (api) => (await api.get("/move")).body.status;
const isRunning = async (api) => (await api.get("/files/mark")).status === 200;

/** A `fetch` that loses its connection at the first request that `isTheOne`: before that arrives, or after. */
function cutAt(isTheOne, isDelivered = false) {
  let count = 0;
  return async (url, init) => {
    if (!isTheOne(`${init.method} ${url}`, ++count)) return fetch(url, init);
    if (isDelivered) await (await fetch(url, init)).arrayBuffer();
    throw new Error("cut");
  };
}

const stopBefore = (step) => ({ fetch: cutAt((request) => request.includes(step)) });

test("it arrives with its extensions, files, secrets, triggers, paused work and chain", async () => {
  const { here, there } = pair();
  const [mock, hooks] = [await startMock(), await startMock()];
  await here.put("/secrets/KEY", { value: "hush-hush-hush", hosts: [mock.host] });
  const pay = `/** @durable */ export async function pay(ctx: Context) {
    const post = (path: string) => fetch("${mock.url}" + path, { method: "POST", headers: { key: ctx.secrets.KEY }, body: crypto.randomUUID() });
    await post("/first");
    await ctx.kv.put("n", 7);
    await post("/second");
    return ctx.kv.get("n");
  }
  export const note = (input: { body: unknown }) => input.body;`;
  await here.deploy("shop", withCapabilities({ net: [mock.host], secrets: ["KEY"], kv: true }, pay));
  await here.put("/policy", { requests: [{ host: mock.host, path: "/second", action: "ask" }] });
  await here.put("/triggers/push", { tool: "shop_note", verify: { scheme: "github", secret: SECRET } });
  await here.put("/webhook", { url: hooks.url, events: ["approval.requested"] });
  const large = randomBytes(3_500_000);
  await here.put("/files/a/größe.bin", large);
  await here.post("/messages", { role: "user", content: "Zebras have stripes" });
  await here.put("/context/facts", { content: "Okapis are shy.", searchable: true });
  await here.root.patch(`/sessions/${here.session}`, { labels: { plan: "pro" } });
  const agent = await here.as("agent");
  const { approval } = (await agent.call("shop_pay")).body;
  const before = await verifiedEvents(here);

  const { exit, out, err } = await cli(here, ...toAbroad);
  expect({ exit, err }).toEqual({ exit: 0, err: "" });
  const [trigger] = (await there.get("/triggers")).body.triggers;
  expect(out).toContain(`The trigger push is now at ${abroad.url}/hooks/`);

  expect((await there.get("/files/a/größe.bin")).bytes.equals(large)).toBe(true);
  expect((await there.post("/search", { query: "zebra" })).body.messages).toHaveLength(1);
  expect((await there.root.get(`/sessions/${there.session}`)).body.session).toMatchObject({
    labels: { plan: "pro" },
    pendingApprovals: 1,
  });
  const { execution } = (await there.post(`/approvals/${approval.id}/approve`)).body;
  expect(execution).toMatchObject({ status: "completed", result: 7 });
  expect(mock.requests).toMatchObject([
    { url: "/first" },
    { url: "/second", headers: { key: "hush-hush-hush" }, body: approval.args.body },
  ]);
  expect(await deliver(trigger, "{}")).toMatchObject({ status: 202 });
  await there.call("shop_pay");
  await eventually(() => hooks.requests.at(-1).body).toContain(`${abroad.url}/#/sessions/`);

  const after = await verifiedEvents(there);
  expect(hashes(after.slice(0, before.length))).toEqual(hashes(before));
  const { data } = after.find(({ type }) => type === "session.arrived");
  expect(data.jwks).toEqual((await here.root.get("/.well-known/jwks.json")).body);
  const lines = after.map((event) => JSON.stringify(event));
  expect(await verifyChain(lines, await openCheckpoint(data.checkpoint, data.jwks))).toMatchObject({ ok: true });
  await reported(there);
  expect(hashes(await accountEvents(there, `session=${there.session}`)).slice(0, after.length)).toEqual(hashes(after));

  for (const caller of [here, agent])
    expect(await caller.call("shop_pay")).toMatchObject({
      status: 410,
      error: { code: "moved", details: { url: abroad.url } },
    });
  expect(home.tablesWith("Zebras")).toEqual([]);
  expect((await accountEvents(here, `session=${here.session}`)).at(-1).type).toBe("session.leaving");
  expect(await accountEvents(here, "type=session.moved")).toMatchObject([
    { data: { session: here.session, to: abroad.url, isWhole: true, seq: data.seq } },
  ]);
  expect((await cli(here, ...toAbroad)).exit).toBe(0);
});

test("an OAuth grant and an outside MCP server go on where it arrives", async () => {
  const { here, there, move } = pair();
  const provider = await startProvider(here);
  await withCrm(here, provider, { refreshToken: await provider.refreshToken("ann") });
  await (await startOutside()).attach(here);
  await here.rules("allow tools.out_*");
  expect(await here.result("crm_get")).toMatchObject({ account: "ann" });
  const sum = await here.result("out_add", { a: 1, b: 2 });

  await move();
  expect(await there.result("out_add", { a: 1, b: 2 })).toEqual(sum);
  expect(await there.result("crm_get")).toMatchObject({ account: "ann" });
  expect(provider.asked).toHaveLength(1);
  // The provider takes each refresh token once, so this shows that the latest came along.
  provider.refuseTokens();
  expect(await there.result("crm_get")).toMatchObject({ account: "ann" });
  expect(provider.asked).toHaveLength(2);
});

test("nothing that passes between the two shows a secret, and the source's template keeps its own", async () => {
  const { here, there, move } = pair();
  const mock = await startMock();
  const source = withCapabilities(
    { net: [mock.host], secrets: ["SHARED"] },
    `export const f = async (ctx: Context) => (await fetch("${mock.url}", { headers: { key: ctx.secrets.SHARED } })).ok;`,
  );
  const name = unique("plan");
  const plan = async (api, value) => {
    const definition = {
      extensions: [await publish(api, "ping", `${source} export const whose = () => "${api.url}";`)],
      secrets: { SHARED: { value, hosts: [mock.host] } },
    };
    return newTemplate(api, definition, name);
  };
  await (await plan(here, "of-the-source")).session(here.session);
  await here.put("/secrets/OWN", { value: "of-the-session", hosts: [mock.host] });
  await expect(move()).rejects.toThrow(`follows the template ${name}, and the destination has none`);
  expect(await here.result("ping_f")).toBe(true);

  await plan(there, "of-the-destination");
  let passed = "";
  await move({
    async fetch(url, init) {
      const response = await fetch(url, init);
      passed += await response.clone().text();
      return response;
    },
  });
  expect(passed).toContain(`"table":"template","rows":[[1,1,"${name}",""]]`);
  for (const value of ["of-the-source", "of-the-session"]) expect(passed).not.toContain(value);
  await there.result("ping_f");
  expect(mock.requests.map(({ headers }) => headers.key)).toEqual(["of-the-source", "of-the-destination"]);
  // Each library has a ping@1 of its own.
  await eventually(() => there.result("ping_whose")).toBe(abroad.url);
});

test("cut off at any request, it runs in at most one place, and a second run finishes it", async () => {
  const steps = ["/move", "/arrival", "/departure", "/arrival/manifest", "/departure/page", "/arrival/page"];
  steps.push("/arrival/check", "/departure/release", "/arrival/start", "/departure/end");
  const cuts = steps.flatMap((step) => [false, true].map((isDelivered) => ({ step, isDelivered })));
  const places = await Promise.all(
    cuts.map(async ({ step, isDelivered }) => {
      const { here, there, move } = pair();
      await here.put("/files/mark", step);
      const cut = cutAt((request) => request.split("?")[0].endsWith(step), isDelivered);
      await expect(move({ fetch: cut }), step).rejects.toThrow("cut");
      const where = [(await isRunning(here)) && "here", (await isRunning(there)) && "there"].filter(Boolean).join();
      await move();
      expect((await there.get("/files/mark")).text).toBe(step);
      expect((await here.get("/files/mark")).status).toBe(410);
      const types = (await verifiedEvents(there)).map(({ type }) => type);
      expect(types.filter((type) => type.startsWith("session."))).toEqual(["session.leaving", "session.arrived"]);
      return where;
    }),
  );
  expect(places).toEqual([...Array(5).fill("here"), ...Array(12).fill(""), ...Array(3).fill("there")]);
});

test("it goes on from where it was after both servers crash, and what fell due meanwhile runs once, there", async () => {
  const { here, there, move } = pair();
  const { effects } = await withEffects(here);
  await here.put("/files/mark", randomBytes(2_500_000));
  const runAt = Date.now() + 2500;
  await makeFiber(here, { tool: "fx_free", input: { value: "due" }, runAt: new Date(runAt).toISOString() });
  await expect(move({ fetch: cutAt((_, count) => count === 14) })).rejects.toThrow("cut");
  const { rows } = (await there.get("/move")).body;
  expect(rows).toBeGreaterThan(0);
  await Promise.all([home.crash(), abroad.crash()]);
  await eventually(() => Date.now()).toBeGreaterThan(runAt + 300);
  expect((await here.get("/files/mark")).error.message).toContain(`is being moved to ${abroad.url}`);
  expect((await here.root.get(`/sessions/${here.session}`)).body.session.health).toBe("moving");
  expect((await here.delete("")).status).toBe(503);
  expect((await here.patch("", { labels: { lost: "if it were taken" } })).status).toBe(409);
  expect(effects()).toEqual([]);

  const progress = [];
  await moveSession({ ...pair(here.session).ends(), onProgress: (each) => progress.push(each) });
  expect(progress[0].rows).toBeGreaterThan(rows);
  expect(progress.at(-1).rows).toBe(progress.at(-1).of);
  await eventually(effects).toEqual(['free "due"']);
  await eventually(async () => (await there.root.get(`/sessions/${here.session}`)).body.session.health).toBe("ok");
});

test("work that is under way ends first, and new work is refused", async () => {
  const { here, there, move } = pair();
  const held = await startHeldMock();
  const source = `export const f = async () => (await fetch("${held.url}", { method: "POST" })).status;`;
  await here.deploy("slow", withCapabilities({ net: [held.host] }, source));
  const calling = here.result("slow_f");
  const chat = await connect(here);
  const following = fetch(`${here.base}/events`, { headers: { authorization: `Bearer ${here.key}` } });
  await eventually(() => held.requests).toHaveLength(1);

  const refused = move().catch((error) => error);
  await eventually(async () => (await here.get("/me")).status).toBe(503);
  chat.ask("late", "Hello");
  await eventually(() => chat.socket.readyState).toBeGreaterThan(WebSocket.OPEN);
  await setFaults({ clockMs: 31_000 });
  expect(await refused).toMatchObject({ code: "conflict", message: expect.stringContaining("still at work") });
  await setFaults({ clockMs: 0 });
  expect([await statusOf(here), await statusOf(there)]).toEqual(["here", "none"]);

  const moving = move();
  await eventually(async () => (await here.get("/me")).status).toBe(503);
  held.release();
  expect(await calling).toBe(200);
  await moving;
  await (await following).text();
  expect(await there.events("tool.invoked")).toMatchObject([{ payload: { result: 200 } }]);
  expect(held.requests).toHaveLength(1);
  expect((await there.get("/messages")).body.messages).toEqual([]);
});

test("of moves at once, to one place or two, with a cancel among them, one copy is left running", async () => {
  const race = async (round) => {
    const { here, there, ends, move } = pair();
    const third = new Api(newSession().url, here.session);
    await here.put("/files/mark", "x");
    const elsewhere = { ...ends(), to: clientOf(third) };
    const cancelSoon = async () => {
      await new Promise((resolve) => setTimeout(resolve, round * 60));
      await cancelMove(ends());
    };
    const results = await Promise.allSettled([move(), move(), moveSession(elsewhere), cancelSoon()]);
    for (const result of results)
      if (result.status === "rejected") expect(result.reason.code).toBeOneOf(["conflict", "moved", "unavailable"]);
    const running = async () => (await Promise.all([here, there, third].map(isRunning))).filter(Boolean);
    expect((await running()).length).toBeLessThanOrEqual(1);
    const { status, url } = (await here.get("/move")).body;
    if (status === "leaving" || status === "released") await moveSession(url === abroad.url ? ends() : elsewhere);
    expect(await running()).toHaveLength(1);
  };
  await Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map(race));
});

test("the destination starts only a whole copy, and only once the source has released it", async () => {
  const { here, there, move } = pair();
  await here.put("/files/mark", "x");
  await expect(move(stopBefore("/arrival/page"))).rejects.toThrow("cut");
  const { departureId } = (await here.get("/move")).body;
  const page = (await here.get("/departure/page")).bytes;
  const damaged = Buffer.from(page.toString().replace("admin", "agent"));
  expect((await there.put("/arrival/page", damaged)).error.message).toContain("not as its source gave it");
  expect((await there.put("/arrival/check", { departureId })).error.message).toContain("Not all of");
  expect((await here.put("/departure/end", { departureId })).error.message).toContain("has not been released");
  expect((await here.get("/departure/page?after=%5B%22move%22%2C0%5D")).status).toBe(400);

  await expect(move(stopBefore("/departure/release"))).rejects.toThrow("cut");
  const guessed = await there.put("/arrival/start", { departureId, release: "a guess" });
  expect(guessed.error.message).toContain("may still run there");
  expect(await statusOf(there)).toBe("ready");
});

test("a move is cancelled, and one that was released only by force", async () => {
  const { here, there, move, ends } = pair();
  const { effects } = await withEffects(here);
  await here.put("/files/mark", "x");
  await makeFiber(here, { tool: "fx_free", input: { value: 1 }, runAt: new Date(Date.now() + 1500).toISOString() });
  await expect(move(stopBefore("/departure/release"))).rejects.toThrow("cut");
  expect(await cli(here, ...toAbroad, "--cancel")).toMatchObject({ exit: 0, out: `${here.session} goes on here.\n` });
  await eventually(effects).toEqual(["free 1"]);
  expect(await statusOf(there)).toBe("none");
  expect((await there.root.get(`/sessions/${there.session}`)).status).toBe(404);

  await expect(move(stopBefore("/arrival/start"))).rejects.toThrow("cut");
  await expect(cancelMove(ends())).rejects.toThrow("may be running at");
  const unreachable = { ...ends(), to: clientOf(there, { fetch: cutAt(() => true) }), force: true };
  expect(await cancelMove(unreachable)).toMatchObject({ code: "unavailable" });
  await here.put("/files/mark", "changed since");

  // The copy that was left is replaced.
  await expect(move(stopBefore("/departure/end"))).rejects.toThrow("cut");
  expect((await there.get("/files/mark")).text).toBe("changed since");
  await expect(cancelMove({ ...ends(), force: true })).rejects.toThrow("runs at");
  expect((await cli(here, "--to", abroad.url, "--cancel", "--force")).err).toContain("Give the admin key");
  await expect(moveSession({ ...ends(), from: ends().to, to: ends().from })).rejects.toThrow("Finish that move");
  expect((await there.events("session.stayed")).map(({ data }) => data.wasReleased)).toEqual([false, true]);

  const third = newSession();
  await moveSession({ ...ends(), from: ends().to, to: clientOf(third) });
  await expect(cancelMove({ ...ends(), force: true })).rejects.toThrow(`moved on to ${third.url}`);
  expect((await cli(here, ...toAbroad)).err).toContain("--force alone");
  expect((await cli(here, ...toAbroad, "--force")).exit).toBe(0);
  expect((await here.get("/me")).status).toBe(410);
});

test("a session that is released cannot be deleted, and a copy that has not started can", async () => {
  const { here, there, move, ends } = pair();
  await here.put("/files/mark", "x");
  await expect(move(stopBefore("/arrival/page"))).rejects.toThrow("cut");
  expect((await there.delete("")).status).toBe(204);
  await expect(move(stopBefore("/arrival/start"))).rejects.toThrow("cut");
  expect((await here.delete("")).status).toBe(503);

  await cancelMove({ ...ends(), force: true });
  expect([await statusOf(here), await statusOf(there)]).toEqual(["here", "none"]);
  await move();
  await there.delete("");
  await expect(move()).rejects.toThrow("is no longer there");
});

test("a refusal that comes once the session has stopped says that it has", async () => {
  const { here, there, move } = pair();
  const name = unique("plan");
  await (await newTemplate(here, {}, name)).session(here.session);
  await newTemplate(there, {}, name);
  await expect(move(stopBefore("/arrival/check"))).rejects.toThrow("cut");
  await there.root.delete(`/templates/${name}`);
  expect((await cli(here, ...toAbroad)).err).toMatch(/Make it there first.*\n.*is stopped.*--cancel/);
});

test("it can come back, with its old secrets and its new, and the account's log has each event once", async () => {
  const { here, there, move, ends } = pair();
  const mock = await startMock();
  const source = `export const f = async (ctx: Context) => (await fetch("${mock.url}", { headers: { a: ctx.secrets.A, b: ctx.secrets.B } })).ok;`;
  await here.put("/secrets/A", { value: "set-at-home", hosts: [mock.host] });
  await here.deploy("x", withCapabilities({ net: [mock.host], secrets: ["A", "B"] }, source));
  await move();
  await there.put("/secrets/B", { value: "set-abroad", hosts: [mock.host] });
  const back = (options?) => ({ session: here.session, from: ends(options).to, to: ends(options).from });
  await expect(moveSession(back(stopBefore("/departure/release")))).rejects.toThrow("cut");
  await cancelMove(back());
  expect((await here.delete("")).status).toBe(204);
  await moveSession(back());
  await here.result("x_f");
  expect(mock.requests[0].headers).toMatchObject({ a: "set-at-home", b: "set-abroad" });
  await reported(here);
  const inFeed = await accountEvents(here, `session=${here.session}`);
  expect(hashes(inFeed)).toEqual(hashes(await verifiedEvents(here)));

  expect((await there.get("/me")).status).toBe(410);
  expect((await there.delete("")).status).toBe(204);
  expect((await there.get("/me")).status).toBe(200);
});

test("what cannot be moved is refused with the cure, and goes on where it is", async () => {
  const { here, there } = pair();
  const refusal = async (api, ...args) => (await cli(api, ...args)).err;
  expect(await refusal(here, ...toAbroad)).toContain(`There is no session ${here.session} to move`);
  await Promise.all([here.put("/files/mark", "x"), there.put("/files/mark", "theirs")]);
  const said = await Promise.all([
    refusal(here),
    refusal(here, "--to", abroad.url),
    refusal(here, "--to", `${abroad.url}/#key=x`),
    refusal(here, "--to", home.url.replace("http://", "")),
    refusal(here, ...toAbroad),
    refusal(new Api(home.url, "_conductor"), ...toAbroad),
  ]);
  expect(said).toEqual(
    [
      "with --to <url>",
      `Give the admin key of ${abroad.url}`,
      "URL alone",
      "has this very session",
      "has a session",
      "cannot be moved",
    ].map((text) => expect.stringContaining(text)),
  );
  expect([await isRunning(here), (await there.get("/files/mark")).text]).toEqual([true, "theirs"]);
  const older = await pair().there.put("/arrival", { from: home.url, format: 1, incarnation: "x" });
  expect(older.error.message).toContain("Upgrade the source first");
});

test("the admin still sees what waits once the default session has moved away", async () => {
  const { here, move } = pair("default");
  await here.put("/files/mark", "a");
  await move();
  expect((await here.root.get("/me")).body).toMatchObject({ role: "admin", session: "default" });
  expect((await here.get("/me")).status).toBe(410);
  expect(await terminal(here.root).whittle("approvals")).toMatchObject({ exit: 0 });
});
