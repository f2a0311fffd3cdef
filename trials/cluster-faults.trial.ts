// Three nodes and a bucket under the mixed load, while each of them fails in turn.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "../src/client/index.ts";
import { Api } from "../test/support/api.ts";
import { ADMIN_KEY } from "../test/support/server.ts";
import { IS_FULL, sized } from "../test/support/sized.ts";
import { LEASE_MS, startCluster } from "./cluster/nodes.ts";
import { hasWeed, startSeaweed } from "./cluster/seaweed.ts";
import { startLoad } from "./load/load.ts";
import { startOutside } from "./load/outside.ts";
import { chooser, report } from "./support.ts";

const ROUNDS = Number(process.env.ROUNDS ?? sized(2, 1));
const PATIENCE = { timeout: 120_000, interval: 100 };

/** What a node may say of a lost lease, a lost peer and a bucket that is away. */
const EXPECTED_LINES = [
  /^whittle: restarting the sessions' process\. /,
  /^whittle: this node is back in its cluster\./,
  /^whittle: .* This node answers 503, and goes on trying\./,
  /^(src\/)?workerd\/server\/(cluster|server)\//,
  /workerd\/server\/server\/bridge\.rs/,
  /: commit failed: bucket: /,
  /cluster lease in the bucket has lapsed$/,
];

async function secondsOf(work) {
  const start = performance.now();
  await work();
  return Math.round((performance.now() - start) / 100) / 10;
}

test.runIf(hasWeed)("a cluster loses nothing acknowledged, and repeats or invents no effect", async () => {
  const [outside, store] = await Promise.all([startOutside(), startSeaweed()]);
  onTestFinished(store.dispose);
  const { env, nodes } = await startCluster(store, 3, outside.env);
  const choose = chooser(100);
  /** As a load balancer has them. */
  const inService = new Set(nodes);
  const load = await startLoad(outside, () => choose.one([...inService]).url);
  const seconds = { takeover: [], takeoverWhenFrozen: [], afterTheBucket: [], stop: [], longestCallInAStop: [] };
  let log = "";
  let probes = 0;

  async function runForAWhile() {
    const enough = load.counts.acknowledged + sized(300, 25);
    await expect.poll(() => load.counts.acknowledged, PATIENCE).toBeGreaterThan(enough);
  }

  /** A new session runs on the node that was first asked for it. The result calls it through another. */
  async function probeOn(node) {
    const session = `probe-${probes++}`;
    const clientOf = ({ url }) => createClient({ url, key: ADMIN_KEY, session });
    await clientOf(node).files.put({ path: "kept", content: Buffer.from(session) });
    const other = clientOf(nodes.find((each) => each !== node));
    return async () => expect(Buffer.from(await other.files.get({ path: "kept" })).toString()).toBe(session);
  }

  async function startAgain(node) {
    log += node.log();
    await node.crash(env);
    inService.add(node);
  }

  async function loseNode(node) {
    const probe = await probeOn(node);
    await node.lose();
    inService.delete(node);
    seconds.takeover.push(await secondsOf(probe));
    await startAgain(node);
  }

  async function freezeNode(node) {
    const probe = await probeOn(node);
    node.freeze();
    inService.delete(node);
    const pastLease = sleep(1.5 * LEASE_MS);
    seconds.takeoverWhenFrozen.push(await secondsOf(probe));
    await pastLease;
    const before = node.log().length;
    node.thaw();
    await expect.poll(() => node.log().slice(before), PATIENCE).toContain("back in its cluster");
    inService.add(node);
  }

  /** It is killed, and in the short form, whose time its start would take, it stands still. */
  async function stopBucket(round) {
    const isKilled = IS_FULL && round % 2 === 0;
    const health = () => Promise.all(nodes.map((node) => node.health()));
    await (isKilled ? store.kill() : store.signal("SIGSTOP"));
    await expect.poll(health, PATIENCE).toEqual([503, 503, 503]);
    expect((await new Api(nodes[0].url).put("/files/a", "a")).error.message).toContain("nothing was done");
    await (isKilled ? store.start() : store.signal("SIGCONT"));
    const recover = async () => {
      await expect.poll(health, PATIENCE).toEqual([200, 200, 200]);
      const client = createClient({ url: nodes[0].url, key: ADMIN_KEY });
      for (const session of load.sessions) await client.in(session).usage();
    };
    seconds.afterTheBucket.push(await secondsOf(recover));
  }

  async function restart(node) {
    const probe = await probeOn(node);
    inService.delete(node);
    const client = createClient({ url: [...inService][0].url, key: ADMIN_KEY });
    const callEach = () => Promise.all([probe(), ...load.sessions.map((session) => client.in(session).usage())]);
    let isDown = false;
    let longest = 0;
    const stopping = secondsOf(() => node.end()).finally(() => (isDown = true));
    for (; !isDown; await sleep(50)) longest = Math.max(longest, await secondsOf(callEach));
    seconds.stop.push(await stopping);
    seconds.longestCallInAStop.push(longest);
    await startAgain(node);
  }

  for (let round = 0; round < ROUNDS; round++) {
    const faults = [
      () => loseNode(nodes[round % 3]),
      () => freezeNode(nodes[(round + 1) % 3]),
      () => stopBucket(round),
      ...nodes.map((node) => () => restart(node)),
    ];
    for (const fault of faults) {
      await runForAWhile();
      await fault();
    }
  }

  const figures = await load.finish().finally(() => {
    const lines = (log + nodes.map((node) => node.log()).join("")).split("\n").filter(Boolean);
    const unexplained = lines.filter((line) => !EXPECTED_LINES.some((pattern) => pattern.test(line)));
    expect.soft([...new Set(unexplained)], "the nodes' logs").toEqual([]);
    report("cluster", { leaseSeconds: LEASE_MS / 1000, ...seconds });
  });
  report("cluster's load", figures);
});
