// What a node serves, what it refuses at its start, and what a client sees when another node falls silent.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { generateKeys, rotateKeys } from "../capabilities/keys.ts";
import { createClient, moveSession } from "../src/client/index.ts";
import { newTemplate, unique } from "../test/support/account.ts";
import { Api, eventually, newSession } from "../test/support/api.ts";
import { verifiedEvents } from "../test/support/audit.ts";
import { browserPath } from "../test/support/browser.ts";
import { terminal } from "../test/support/cli.ts";
import { withEffects } from "../test/support/executions.ts";
import { faultyCli } from "../test/support/faulty.ts";
import { startMock } from "../test/support/mock.ts";
import { startModel } from "../test/support/model.ts";
import { startOutside } from "../test/support/outside.ts";
import { ADMIN_KEY, freePort, startServer } from "../test/support/server.ts";
import { IS_FULL } from "../test/support/sized.ts";
import { connect } from "../test/support/socket.ts";
import { installationEnv, LEASE_MS, startCluster, startNode } from "./cluster/nodes.ts";
import { BUCKET, hasWeed, startSeaweed } from "./cluster/seaweed.ts";

const PATIENCE = { timeout: 60_000, interval: 100 };

/** What a node says as it refuses to start. */
const refusal = (env, options = {}) =>
  startNode(env, options).then(
    (node) => node.lose().then(() => "It started."),
    ({ message }) => message,
  );

const prefixOf = (env) => `${env.WHITTLE_BUCKET.slice(`s3://${BUCKET}/`.length)}/`;
const clientOf = ({ url }, session?) => createClient({ url, key: ADMIN_KEY, session });

describe.runIf(hasWeed)("a cluster", { timeout: 180_000 }, async () => {
  const store = hasWeed ? await startSeaweed() : undefined;
  afterAll(() => store.dispose());

  test("a bad bucket is refused at the start, with the cure", async () => {
    const env = await installationEnv(store);
    const lax = await startMock(({ method }, response) => {
      if (method === "GET") response.writeHead(404).end("<Error><Code>NoSuchKey</Code></Error>");
      else response.writeHead(200, { etag: '"1"' }).end();
    });
    const cases: [object, string][] = [
      [{ AWS_SECRET_ACCESS_KEY: "wrong" }, "Check AWS_SECRET_ACCESS_KEY"],
      [{ AWS_ACCESS_KEY_ID: "wrong" }, "Check AWS_ACCESS_KEY_ID"],
      [{ AWS_ACCESS_KEY_ID: "", AWS_SECRET_ACCESS_KEY: "" }, "Set AWS_ACCESS_KEY_ID and"],
      [{ WHITTLE_BUCKET: "s3://no-such-bucket/x" }, "The bucket must exist"],
      [{ AWS_ENDPOINT_URL: `http://127.0.0.1:${await freePort()}` }, "Check that the store is running"],
      [{ AWS_ENDPOINT_URL: lax.url }, "honours If-Match"],
    ];
    for (const [change, cure] of cases) {
      const said = await refusal({ ...env, ...change });
      expect(said).toContain(cure);
      expect(said).toMatch(/^whittle: Cannot use s3:[^\n]*\n$/);
    }
  });

  test("keys that differ are refused, and those that may change do so once every node has stopped", async () => {
    const { WHITTLE_BUCKET } = await installationEnv(store);
    // A first node that never served has not made the bucket its own.
    const misset = { ...(await installationEnv(store)), WHITTLE_BUCKET, WHITTLE_SESSIONS: "sometimes" };
    expect(await refusal(misset)).toContain("WHITTLE_SESSIONS must be");
    const { env, nodes } = await startCluster(store, 1, { WHITTLE_BUCKET });
    const [first] = nodes;
    const api = new Api(first.url);
    await api.deploy("x", "export const f = () => 1;");
    const rotated = JSON.stringify(await rotateKeys(JSON.parse(env.WHITTLE_KEYS)));
    const changed = { ...env, WHITTLE_KEYS: rotated, WHITTLE_ADMIN_KEY: "a-new-admin-key" };
    expect(await refusal({ ...env, WHITTLE_KEYS: JSON.stringify(await generateKeys()) })).toContain(
      "WHITTLE_KEYS is not the one",
    );
    expect(await refusal(changed)).toContain(
      `differs from the running ${first.address} in WHITTLE_ADMIN_KEY and the signing key`,
    );
    expect((await terminal().whittle("backup", "x.tgz", "--data", first.data)).err).toContain("Back up s3://");

    await first.end();
    const data = first.data;
    expect(await refusal({ ...env, WHITTLE_BUCKET: `${env.WHITTLE_BUCKET}-typo` }, { data })).toContain(
      "Correct WHITTLE_BUCKET",
    );
    await expect(startServer({}, { data })).rejects.toThrow("Start it with --cluster");
    await first.crash(changed);
    expect(await new Api(first.url, api.session, "a-new-admin-key").result("x_f")).toBe(1);
    expect(await refusal(env)).toContain("from before the last rotation");
  });

  test("any node serves any session, and gives an honest answer once the session's node is frozen", async () => {
    const model = await startModel();
    const { nodes } = await startCluster(store, 2, model.env);
    const session = unique("s");
    const [own, other] = nodes.map(({ url }) => new Api(url, session));
    const held = Promise.withResolvers();
    const { effects } = await withEffects(own, ({ body }) => body.includes("held") && held.promise);

    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const heard = [];
    void (async () => {
      for await (const { type } of clientOf(other, session).events({ after: 0, signal: stop.signal })) heard.push(type);
    })();
    const mcp = new Client({ name: "trial", version: "1" });
    const headers = { authorization: `Bearer ${ADMIN_KEY}` };
    await mcp.connect(new StreamableHTTPClientTransport(new URL(`${other.base}/mcp`), { requestInit: { headers } }));
    onTestFinished(() => mcp.close());
    const callOverMcp = async (value) =>
      (await mcp.callTool({ name: "fx_free", arguments: { value } })).structuredContent;
    expect(await callOverMcp("mcp")).toMatchObject({ result: "mcp" });
    const chat = await connect(other);
    chat.ask("one", "Hello");
    await eventually(chat.text).toBe("ok");
    const { approval } = (await other.call("fx_gated", { value: "gated" })).body;
    await eventually(() => heard).toContain("approval.requested");

    model.say({ text: "Half", hold: new Promise(() => undefined) });
    const body = JSON.stringify({ message: "Go on", stream: true });
    const streamed = (await fetch(`${other.base}/chat`, { method: "POST", headers, body }))
      .text()
      .catch(() => "broken");
    const key = { "idempotency-key": "k" };
    const inFlight = other.post("/tools/fx_free", { value: "held" }, key);
    await eventually(effects).toContain('free "held"');
    const closed = once(chat.socket, "close");

    nodes[0].freeze();
    const approving = clientOf(other, session).approvals.approve({ id: approval.id });
    const sentToTheFrozen = own.post(`/approvals/${approval.id}/approve`).catch(() => ({ status: 0 }));
    expect(await inFlight).toMatchObject({
      status: 503,
      error: { message: expect.stringContaining("may or may not have run"), details: { takeover: true } },
    });
    expect((await closed)[0].code).toBe(1013);
    expect(await streamed).not.toContain("[DONE]");
    expect((await approving).execution).toMatchObject({ status: "completed" });
    expect((await other.post("/tools/fx_free", { value: "held" }, key)).error.code).toBe("outcome_unknown");
    expect(await callOverMcp("after")).toMatchObject({ result: "after" });
    await eventually(() => heard).toContain("approval.approved");

    nodes[0].thaw();
    held.resolve({});
    expect((await sentToTheFrozen).status).not.toBe(200);
    await expect.poll(nodes[0].log, PATIENCE).toContain("back in its cluster");
    await verifiedEvents(own);
    expect(effects()).toEqual(['free "mcp"', 'free "held"', 'gated "gated"', 'free "after"']);
  });

  test("a node that stops is not ready, finishes its work, and hands its sessions over without their pages", async () => {
    // With so long a drain, a timer or a connection that holds the session up fails the trial.
    const settings = {
      WHITTLE_BROWSER: browserPath ?? "none",
      WHITTLE_DRAIN_SECONDS: "1800",
      WHITTLE_WALL_MS: "60000",
    };
    const { nodes } = await startCluster(store, 2, settings);
    const session = unique("s");
    const [own, other] = nodes.map(({ url }) => new Api(url, session));
    const held = Promise.withResolvers();
    const { mock, effects } = await withEffects(own, ({ body }) => body.includes("held") && held.promise);
    await own.put("/policy", {
      capabilities: { net: [mock.host] },
      calls: [{ match: "tools.out_*", action: "allow" }],
    });
    await (await startOutside({ sse: true })).attach(own);
    await own.result("out_add", { a: 1, b: 2 });
    const browsing = `await cdp.open({ url: "${mock.url}" }); await tools.fx_gated({ value: 1 });
      const lost = await cdp.text({ selector: "body" }).catch((error) => error.message);
      return [lost, (await cdp.open({ url: "${mock.url}" })).status];`;
    const paused = browserPath && (await own.execute(browsing));
    mock.requests.length = 0;
    const idle = new Api(other.url);
    await new Api(own.url, idle.session).put("/files/a", "a");
    await idle.get("/files/a");
    const calling = other.result("fx_free", { value: "held" });
    await eventually(() => mock.requests.filter(({ method }) => method === "POST")).toHaveLength(1);

    const stopped = nodes[0].end();
    await eventually(nodes[0].health).toBe(503);
    // Work that outlasts a lease is not taken for a frozen node's.
    await sleep(1.4 * LEASE_MS);
    held.resolve({});
    expect(await calling).toBe("held");
    await stopped;
    // workerd sends the first request for each object to the node that has left.
    expect((await idle.post("/tokens", { role: "agent", subject: "first" })).status).toBe(201);
    expect(await other.result("fx_free", { value: "first" })).toBe("first");
    expect((await other.root.post("/sessions", { name: unique("new") })).status).toBe(201);
    expect(effects()).toEqual(['free "held"', 'free "first"']);
    expect(nodes[0].log()).toBe("");
    if (!paused) return;
    const { execution } = (await other.post(`/approvals/${paused.approvals[0].id}/approve`)).body;
    expect(execution.result).toEqual([expect.stringContaining("page is gone. Open it again"), 200]);
  });

  test.runIf(IS_FULL)("a request that outlasts its node's drain has its effect once", async () => {
    const { nodes } = await startCluster(store, 2, { WHITTLE_DRAIN_SECONDS: "1" });
    const session = unique("s");
    const [own, other] = nodes.map(({ url }) => new Api(url, session));
    const { effects } = await withEffects(own, () => effects().length === 1 && new Promise(() => undefined));
    const calling = other.call("fx_free", { value: 1 });
    await eventually(effects).toHaveLength(1);
    await nodes[0].end();
    expect((await calling).error.message).toContain("may or may not have run");
    expect(effects()).toEqual(["free 1"]);
  });

  test.runIf(IS_FULL)("an effect waits for an account that is out of reach, but not for ever", async () => {
    const node = await startNode(await installationEnv(store), { cli: faultyCli() });
    onTestFinished(node.lose);
    const { root } = new Api(node.url);
    const api = await (await newTemplate(root)).session();
    await api.deploy("x", "export const f = () => 1;");

    // The clock makes the session's copy of its template too old to go on with.
    await root.post("/faults", { cutOffSession: api.session, clockMs: 60_000 });
    const waiting = api.call("x_f");
    expect(await Promise.race([waiting, sleep(LEASE_MS / 2, "waiting")])).toBe("waiting");
    await root.post("/faults", { cutOffSession: null });
    expect((await waiting).body).toMatchObject({ result: 1 });

    await root.post("/faults", { cutOffSession: api.session, clockMs: 120_000 });
    expect((await api.call("x_f")).error.message).toContain("cannot reach the account");
  });

  test.runIf(IS_FULL)("a session that is damaged in the bucket spares the others, and can be deleted", async () => {
    const { env, nodes } = await startCluster(store, 1);
    const [node] = nodes;
    const [broken, sound] = [new Api(node.url), new Api(node.url)];
    await sound.put("/files/a", "a");
    const folders = async () =>
      new Set((await store.list(`${prefixOf(env)}v1/do/`)).map(({ key }) => key.split("/")[4]));
    const others = await folders();
    await broken.put("/files/a", "a");
    const [id] = (await folders()).difference(others);
    await node.end();
    const objects = async () => (await store.list(`${prefixOf(env)}v1/do/`)).filter(({ key }) => key.includes(id));
    for (const { key } of await objects())
      if (key.includes("/log/")) await store.send("PUT", `/${key}`, { body: "garbage ".repeat(500) });
    await node.lose();
    await node.crash(env);

    expect((await broken.get("/files/a")).error).toMatchObject({
      code: "unavailable",
      message: expect.stringContaining("the nodes' logs say why"),
    });
    expect((await sound.get("/files/a")).text).toBe("a");
    await eventually(() => node.log()).toContain(`session/${id}: takeover failed: log`);

    // The cure that docs/cluster.md gives.
    await node.end();
    for (const { key } of await objects()) await store.send("DELETE", `/${key}`);
    await node.crash(env);
    expect((await broken.get("/files/a")).error.code).toBe("storage_damaged");
    expect((await broken.delete("")).status).toBe(204);
    expect((await broken.put("/files/a", "")).status).toBe(204);
  });

  test.runIf(IS_FULL)(
    "a session that has moved out leaves the bucket once another node has been asked for it",
    async () => {
      const { env, nodes } = await startCluster(store, 1);
      const [api, machine] = [new Api(nodes[0].url), newSession()];
      const large = randomBytes(2_000_000);
      await api.put("/files/large", large);
      await moveSession({ session: api.session, from: clientOf(api), to: clientOf(machine) });
      expect((await new Api(machine.url, api.session).get("/files/large")).bytes.equals(large)).toBe(true);
      await nodes[0].end();
      await nodes[0].crash(env);
      expect((await api.get("/move")).body.status).toBe("moved");
      const bytes = async () => (await store.list(prefixOf(env))).reduce((sum, { size }) => sum + size, 0);
      await eventually(bytes).toBeLessThan(large.length);
    },
  );

  test.runIf(IS_FULL)(
    "a session moves in from one machine, and a copy of the stopped cluster's prefix is a backup",
    async () => {
      const machine = newSession();
      const { effects } = await withEffects(machine);
      const { approval } = (await machine.call("fx_gated", { value: 1 })).body;
      const { env, nodes } = await startCluster(store, 1);
      const [node] = nodes;
      await moveSession({ session: machine.session, from: clientOf(machine), to: clientOf(node) });
      await node.end();

      const prefix = prefixOf(env);
      for (const { key } of await store.list(prefix)) {
        const body = await (await store.send("GET", `/${key}`)).arrayBuffer();
        await store.send("PUT", `/backup-of-${key}`, { body });
      }
      const restored = await startNode({ ...env, WHITTLE_BUCKET: `s3://${BUCKET}/backup-of-${prefix}` });
      onTestFinished(restored.lose);
      const api = new Api(restored.url, machine.session);
      expect((await api.post(`/approvals/${approval.id}/approve`)).body.execution.status).toBe("completed");
      expect(effects()).toEqual(["gated 1"]);
      await verifiedEvents(api);
    },
  );
});
