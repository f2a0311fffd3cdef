// The sections behind docs/scale.md: what a session's work uses, what a cluster adds to it, and a move.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient, moveSession } from "../dist/client/index.js";
import { buildWith } from "../test/support/embedded-build.ts";
import { ADMIN_KEY, startServer } from "../test/support/server.ts";
import { installationEnv, startNode } from "../trials/cluster/nodes.ts";
import { startSeaweed } from "../trials/cluster/seaweed.ts";
import { server, session, SETTINGS, withOrders } from "./contestants.ts";
import { figures, quantile, race, ratios, timed } from "./measure.ts";
import { request } from "./servers.ts";
import { extension, ORDER } from "./sources.ts";

const SESSIONS = 40;
/** Long enough for the last report and the last alarm. */
const SETTLE_MS = 12_000;

/** Sessions of one template, each with an agent. */
async function customers(on) {
  const { url } = on;
  await request(`${url}/sessions/workshop/extensions`, { name: "orders", source: extension(0) });
  await request(`${url}/sessions/workshop/library`, { extension: "orders" });
  await request(`${url}/templates/plan`, { extensions: ["orders@1"] }, ADMIN_KEY, "PUT");
  return async () => {
    const made = [];
    for (let n = 0; n < SESSIONS; n++) {
      await request(`${url}/sessions`, { name: `cust-${n}`, template: "plan" });
      made.push(await session(`cust-${n}`, on));
    }
    return made;
  };
}

const call = (whittle) => whittle("/tools/orders_total", ORDER);

/** Ten calls in half a minute, as in a conversation. */
async function visit(whittle, n) {
  await sleep((n * 3000) / SESSIONS);
  for (let calls = 0; calls < 10; calls++) await Promise.all([call(whittle), sleep(3000)]);
}

/** Runs each kind of work in every session, and prints what `read` counted of it, for one session. */
async function perSession(title, on, read) {
  const make = await customers(on);
  let sessions = [];
  const kinds = {
    "making it": async () => (sessions = await make()),
    "a lone call": async () => {
      for (const whittle of sessions) await call(whittle);
    },
    "a visit": () => Promise.all(sessions.map(visit)),
    "idle for 12 s": () => undefined,
  };
  await sleep(SETTLE_MS);
  await read();
  const table = {};
  for (const [kind, work] of Object.entries(kinds)) {
    await work();
    await sleep(SETTLE_MS);
    const counts = Object.entries<number>(await read());
    table[kind] = Object.fromEntries(counts.map(([name, count]) => [name, Number((count / SESSIONS).toFixed(2))]));
  }
  console.log(`\n${title}`);
  console.table(table);
  return sessions;
}

/** Passes requests on to the store, and counts them. */
async function countingProxy({ host }) {
  let counts = {};
  const proxy = http.createServer((incoming, response) => {
    const { method, url, headers } = incoming;
    const kind = url.includes("list-type") ? "LIST" : method;
    counts[kind] = (counts[kind] ?? 0) + 1;
    const passed = http.request(`http://${host}${url}`, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(passed.on("error", () => response.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  return {
    url: `http://127.0.0.1:${(proxy.address() as { port: number }).port}`,
    read() {
      const counted = counts;
      counts = {};
      return counted;
    },
  };
}

async function callsPerSecond(sessions) {
  let calls = 0;
  const end = performance.now() + 5000;
  const client = async () => {
    while (performance.now() < end) await call(sessions[calls++ % sessions.length]);
  };
  await Promise.all(Array.from({ length: 16 }, client));
  return calls / 5;
}

async function clusterEnv(store) {
  return { ...(await installationEnv(store)), ...SETTINGS, WHITTLE_UNSAFE_TIME_DIVISOR: "1", WHITTLE_WARM_UP: "0" };
}

export const scale = {
  async use() {
    const folder = await buildWith("bench/metered-worker.ts");
    const metered = await startServer(SETTINGS, { cli: `${folder}/cli.js` });
    let accountBytes = 0;
    await perSession("What one session uses", metered, async () => {
      const { session: own, account } = await request(`${metered.url}/meter`, {});
      const growth = Math.max(0, account.bytes - accountBytes);
      accountBytes += growth;
      if (own.bytes) figures["sessionKilobytes"] = own.bytes / 1000;
      return {
        requests: own.requests,
        alarms: own.alarms,
        rows: own.rows,
        "account's requests": account.requests,
        "account's rows": account.rows,
        "account's ms": account.ms,
        "account's bytes": growth,
      };
    });
    await metered.dispose();
    fs.rmSync(folder, { recursive: true });
  },

  /** Only the account's index is filled, with copies of one real session's rows. */
  async millionSessions() {
    const filled = await startServer(SETTINGS);
    const { url, data } = filled;
    const [whittle] = await (await customers(filled))();
    await call(whittle);
    await sleep(SETTLE_MS);
    await filled.end();
    const [file] = fs.globSync(`${data}/objects/directory/*.sqlite`).filter((name) => /[0-9a-f]{64}/.test(name));
    const db = new DatabaseSync(file);
    const copy = (table, column, count) => {
      const before = fs.statSync(file).size;
      const columns = db.prepare(`PRAGMA table_info(${table})`).all();
      const values = columns.map(({ name }) => (name === column ? "printf('copy-%07d', n)" : name));
      db.exec(`WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count})
        INSERT INTO ${table} SELECT ${values} FROM numbers, (SELECT * FROM ${table} WHERE ${column} = 'cust-0');
        PRAGMA wal_checkpoint(TRUNCATE)`);
      figures[`${table}BytesEach`] = (fs.statSync(file).size - before) / count;
    };
    copy("sessions", "name", 1e6);
    copy("usage", "session", 1e5);
    db.close();
    await filled.crash();
    const get = (path) => async () =>
      (await fetch(url + path, { headers: { authorization: `Bearer ${ADMIN_KEY}` } })).text();
    let made = 0;
    await race("With a million sessions in the account", 4, {
      "a call": () => call(whittle),
      "a new session": () => request(`${url}/sessions`, { name: `new-${made++}`, template: "plan" }),
      "a page": get("/sessions?limit=100"),
      "a search": get("/sessions?search=nothing"),
      "/metrics": get("/metrics"),
      "the template": get("/templates/plan"),
      "the log": get("/account/audit?limit=100"),
    });
    await filled.dispose();
  },

  async move() {
    const other = await startServer();
    const [from, to] = [server, other].map(({ url }) => createClient({ url, key: ADMIN_KEY }));
    const moving = (name) => timed(() => moveSession({ session: name, from, to }));
    const times = [];
    for (let n = 0; n < 9; n++) {
      await call(await withOrders(`small-mover-${n}`));
      times.push(await moving(`small-mover-${n}`));
    }
    figures["moveSmallMs"] = quantile(times, 0.5);
    const whittle = await session("large-mover");
    const source = `export const capabilities = { kv: true };
      export async function f(ctx: import("whittle").Context) { for (let i = 0; i < 5000; i++) await ctx.kv.get("k"); }`;
    await whittle("/extensions", { name: "busy", source });
    for (let n = 0; n < 20; n++) await whittle("/tools/busy_f", {});
    for (let n = 0; n < 10; n++) await from.in("large-mover").files.put({ path: `f${n}`, content: randomBytes(1e7) });
    figures["moveLargeMs"] = await moving("large-mover");
    await other.dispose();
  },

  async cluster() {
    const store = await startSeaweed();
    const env = await clusterEnv(store);
    const nodes = [await startNode(env), await startNode(env), await startNode(env)];
    try {
      const [alone, own] = [await withOrders("clustered"), await withOrders("clustered", nodes[0])];
      const peer = await session("clustered", nodes[1]);
      const times = await race("A warm call in a cluster", 1000, {
        "one machine": () => call(alone),
        "its own node": () => call(own),
        "another node": () => call(peer),
      });
      ratios["callOnItsNodeVsOneMachine"] = times["its own node"] / times["one machine"];
      ratios["callViaAnotherNodeVsOneMachine"] = times["another node"] / times["one machine"];

      const spread = [];
      for (let n = 0; n < 30; n++) spread.push(await withOrders(`spread-${n}`, nodes[n % 3]));
      figures["clusterCallsPerSecond"] = await callsPerSecond(spread);

      const proxy = await countingProxy(store);
      const counted = { ...(await clusterEnv(store)), AWS_ENDPOINT_URL: proxy.url };
      nodes.push(await startNode(counted));
      await perSession("Requests to the bucket for one session", nodes.at(-1), proxy.read);
      const objects = await store.list(counted.WHITTLE_BUCKET.split("/").at(-1));
      figures["sessionKilobytesInBucket"] = objects.reduce((sum, { size }) => sum + size, 0) / 1000 / SESSIONS;
    } finally {
      await Promise.all(nodes.map((node) => node.lose()));
      await store.dispose();
    }
  },
};
