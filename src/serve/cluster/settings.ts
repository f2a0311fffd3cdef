// What `--cluster` needs from the command line and the environment. workerd does the rest: leases, routing, and keeping
// each Durable Object in the bucket.
import { hkdfSync } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import { Keys } from "../../../capabilities/keys.ts";
import { Problem } from "../problem.ts";

/** workerd's, and not ours to choose. */
const LEASE_MS = 20_000;
/** workerd's default, and its limit. */
const STOP_MS = { least: 8000, most: 3_600_000 };

const HOW_TO_MAKE_KEYS =
  "Make them once with `whittle keys new`, and give every machine the same two values. docs/cluster.md has the steps.";

export interface Cluster {
  /** Where this node listens for the others, as host:port. */
  address: string;
  /** As s3://bucket/prefix. */
  bucket: string;
  keys: Keys;
  adminKey: string;
  /** What workerd needs to reach the bucket and its peers. The Worker is given none of it. */
  env: Record<string, string | undefined>;
  timeDivisor: number;
  leaseMs: number;
  /** From SIGTERM to the end. workerd gives the first half to work that is under way. */
  stopMs: number;
}

export function parseAddress(address: string): { host: string; port: number } | undefined {
  const [, name, ipv6, port] = /^(?:([\w.-]+)|\[([\da-f:.]+)\]):(\d{1,5})$/i.exec(address) ?? [];
  const host = name ?? ipv6;
  return host && Number(port) >= 1 && Number(port) <= 65_535 ? { host, port: Number(port) } : undefined;
}

function addressOf(given: string): string {
  const address = given.trim();
  const { host } = parseAddress(address) ?? {};
  if (!host)
    throw new Problem(
      `--cluster takes this machine's private address and a port, such as 10.0.0.5:7000, and not "${given}".`,
    );
  if (/^[0.:]+$/.test(host))
    throw new Problem(
      `The other machines cannot reach this one at ${address}. Give --cluster this machine's own private address, such as 10.0.0.5:7000.`,
    );
  return address;
}

function bucketOf(given = ""): string {
  const bucket = given.trim().replace(/\/+$/, "");
  if (/^s3:\/\/[\w.-]+(\/[^/\s]+)*$/.test(bucket)) return bucket;
  const problem = bucket ? `WHITTLE_BUCKET is "${bucket}"` : "WHITTLE_BUCKET is not set";
  throw new Problem(
    `${problem}. A cluster needs it as s3://bucket/prefix. For a store that is not Amazon's, its address goes in AWS_ENDPOINT_URL.`,
  );
}

function keysOf(given: string): Keys {
  try {
    return Keys.parse(JSON.parse(given));
  } catch {
    const isWhole = given.includes('"WHITTLE_KEYS"');
    throw new Problem(
      isWhole
        ? "WHITTLE_KEYS holds all that `whittle keys new` printed. Set it to the value of that one field."
        : `WHITTLE_KEYS is not valid. ${HOW_TO_MAKE_KEYS}`,
    );
  }
}

function timeDivisorOf(given = "1"): number {
  if (/^([1-9]|1\d|20)$/.test(given)) return Number(given);
  throw new Problem("WHITTLE_UNSAFE_TIME_DIVISOR must be a whole number from 1 to 20. It is for trials alone.");
}

/** Undefined for one machine. */
export function clusterOf(address: string | undefined, env: NodeJS.ProcessEnv, drainMs: number): Cluster | undefined {
  if (address === undefined) {
    if (!env.WHITTLE_BUCKET?.trim()) return undefined;
    throw new Problem(
      "WHITTLE_BUCKET is set, but only a cluster uses it. Add --cluster <host:port>, or unset it to keep the sessions on this machine's disk.",
    );
  }
  const bucket = bucketOf(env.WHITTLE_BUCKET);
  const missing = ["WHITTLE_KEYS", "WHITTLE_ADMIN_KEY"].filter((name) => !env[name]?.trim());
  if (missing.length > 0) throw new Problem(`A cluster needs ${missing.join(" and ")}. ${HOW_TO_MAKE_KEYS}`);
  const keys = keysOf(env.WHITTLE_KEYS!);
  const timeDivisor = timeDivisorOf(env.WHITTLE_UNSAFE_TIME_DIVISOR || undefined);
  const aws = Object.entries(env).filter(([name]) => name.startsWith("AWS_"));
  return {
    address: addressOf(address),
    bucket,
    keys,
    adminKey: env.WHITTLE_ADMIN_KEY!.trim(),
    env: {
      ...Object.fromEntries(aws.map(([name, value]) => [name, value?.trim()])),
      // The AWS SDKs read these as well, and workerd does not.
      AWS_ENDPOINT_URL: (env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL)?.trim(),
      AWS_REGION: (env.AWS_REGION || env.AWS_DEFAULT_REGION)?.trim(),
      WORKERD_CLUSTER_BUCKET: bucket,
      WORKERD_CLUSTER_KEY: Buffer.from(hkdfSync("sha256", keys.sealing, "", "cluster", 32)).toString("hex"),
    },
    timeDivisor,
    leaseMs: LEASE_MS / timeDivisor,
    stopMs: Math.min(Math.max(Math.round(2 * drainMs), STOP_MS.least), STOP_MS.most),
  };
}

/** workerd would say the same, as a stack trace. */
export async function checkAddressIsFree({ address }: Cluster): Promise<void> {
  const server = net.createServer();
  try {
    await once(server.listen(parseAddress(address)), "listening");
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new Problem(
      code === "EADDRINUSE"
        ? `${address} is already in use. Give --cluster a port of its own, which is not that of --port.`
        : `Cannot listen on ${address}: ${message}. Give --cluster an address of this machine.`,
    );
  }
  await once(server.close(), "close");
}
