// Real nodes of one cluster, on loopback.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { onTestFinished } from "vitest";
import { generateKeys } from "../../capabilities/keys.ts";
import { freePort, startServer } from "../../test/support/server.ts";
import { sized } from "../../test/support/sized.ts";
import { BUCKET } from "./seaweed.ts";

const TIME_DIVISOR = sized(1, 4);
export const LEASE_MS = 20_000 / TIME_DIVISOR;

/** What every node of a new installation is given. */
export async function installationEnv(store) {
  return {
    ...store.env,
    WHITTLE_BUCKET: `s3://${BUCKET}/${randomUUID()}`,
    WHITTLE_KEYS: JSON.stringify(await generateKeys()),
    // Three nodes share this machine.
    WHITTLE_RUNNERS: "1",
    WHITTLE_DRAIN_SECONDS: "30",
    WHITTLE_UNSAFE_TIME_DIVISOR: String(TIME_DIVISOR),
  };
}

export async function startNode(env, options = {}) {
  const address = `127.0.0.1:${await freePort()}`;
  const server = await startServer(env, { port: await freePort(), flags: ["--cluster", address], ...options });
  let frozen = [];
  return Object.assign(server, {
    address,
    /** The whole machine is lost, with its disk. `crash` then starts one in its place. */
    async lose() {
      await server.end("SIGKILL");
      fs.rmSync(server.data, { recursive: true, force: true, maxRetries: 20 });
    },
    /** Every process stands still, and its connections stay open: to the others, a machine that has lost its power or its network. */
    freeze() {
      frozen = [server.pid, server.workerd(), ...["runner", "builder"].flatMap(server.pool).map(({ pid }) => pid)];
      for (const pid of frozen) process.kill(pid, "SIGSTOP");
    },
    thaw() {
      for (const pid of frozen.splice(0).reverse()) process.kill(pid, "SIGCONT");
    },
    /** The status of GET /health, or 0 with no answer. */
    health: () =>
      fetch(`${server.url}/health`, { signal: AbortSignal.timeout(2000) }).then(
        ({ status }) => status,
        () => 0,
      ),
  });
}

async function stopNodes(nodes) {
  for (const node of nodes) node.thaw();
  await Promise.all(nodes.map((node) => node.lose()));
}

/** `count` nodes of a new installation, which last as long as the test. */
export async function startCluster(store, count, more = {}) {
  const env = { ...(await installationEnv(store)), ...more };
  const nodes = await Promise.all(Array.from({ length: count }, () => startNode(env)));
  onTestFinished(() => stopNodes(nodes));
  return { env, nodes };
}
