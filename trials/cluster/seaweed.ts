// SeaweedFS as an S3 store on loopback. It needs `weed` on the PATH.
import { AwsClient } from "aws4fetch";
import { spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort, scratchFolder } from "../../test/support/server.ts";
import { AWS_KEYS } from "../../test/support/sigv4.ts";

/** In CI a trial that needs it fails without it, and is not left out. */
export const hasWeed = !!process.env.CI || !spawnSync("weed", ["version"]).error;

export const BUCKET = "whittle";

/** Like a company's key for a service: it may use one bucket, and make none. */
const NODE_KEYS = { accessKey: "node-key", secretKey: "node-secret" };

export async function startSeaweed() {
  const folder = scratchFolder();
  const { accessKeyId, secretAccessKey } = AWS_KEYS;
  const identities = [
    { name: "owner", credentials: [{ accessKey: accessKeyId, secretKey: secretAccessKey }], actions: ["Admin"] },
    { name: "node", credentials: [NODE_KEYS], actions: ["Read", "Write", "List"].map((verb) => `${verb}:${BUCKET}`) },
  ];
  fs.writeFileSync(`${folder}/s3.json`, JSON.stringify({ identities }));
  const ports = [];
  for (const part of ["s3", "master", "volume", "filer"])
    ports.push(`-${part}.port=${await freePort()}`, `-${part}.port.grpc=${await freePort()}`);
  const flags = [
    "-ip=127.0.0.1",
    "-ip.bind=127.0.0.1",
    `-dir=${folder}`,
    "-s3",
    `-s3.config=${folder}/s3.json`,
    "-s3.port.iceberg=0",
    "-master.telemetry=false",
    "-master.volumeSizeLimitMB=1024",
    "-volume.max=100",
  ];
  const host = `127.0.0.1:${ports[0].split("=")[1]}`;
  const client = new AwsClient({ accessKeyId, secretAccessKey, service: "s3", region: "us-east-1", retries: 0 });
  const send = (method, path, init = {}) => client.fetch(`http://${host}/${BUCKET}${path}`, { method, ...init });
  let weed;

  /** Its first conditional writes wait some 20 s for its locks. */
  async function isStoring() {
    const path = `/probe/${randomUUID()}`;
    const made = await send("PUT", path, { body: "x", headers: { "if-none-match": "*" } });
    return made.ok && (await send("PUT", path, { body: "y", headers: { "if-match": made.headers.get("etag") } })).ok;
  }

  const store = {
    host,
    send,
    env: {
      AWS_ENDPOINT_URL: `http://${host}`,
      AWS_REGION: "us-east-1",
      AWS_ACCESS_KEY_ID: NODE_KEYS.accessKey,
      AWS_SECRET_ACCESS_KEY: NODE_KEYS.secretKey,
    },
    /** Resolves once it has stored an object. The owner's first makes the bucket. */
    async start() {
      weed = spawn("weed", ["server", ...flags, ...ports], { cwd: folder, stdio: "ignore" });
      const isUp = () => isStoring().catch(() => false);
      while (!(await isUp())) {
        if (weed.exitCode !== null) throw new Error(`SeaweedFS ended with ${weed.exitCode}.`);
        await sleep(100);
      }
    },
    signal: (name) => weed.kill(name),
    async kill() {
      if (weed.kill("SIGKILL")) await once(weed, "exit");
    },
    /** Every object under a prefix, with its size. */
    async list(prefix) {
      const objects = [];
      for (let isTruncated = true; isTruncated;) {
        const query = new URLSearchParams({ "list-type": "2", prefix, "start-after": objects.at(-1)?.key ?? "" });
        const page = await (await send("GET", `?${query}`)).text();
        for (const [, key, size] of page.matchAll(/<Key>(.*?)<\/Key>.*?<Size>(\d+)/g))
          objects.push({ key, size: Number(size) });
        isTruncated = page.includes("<IsTruncated>true");
      }
      return objects;
    },
    async dispose() {
      await store.kill();
      fs.rmSync(folder, { recursive: true, force: true });
    },
  };
  await store.start();
  return store;
}
