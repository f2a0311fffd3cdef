// The bucket's record of whose it is. A node is checked against it before it joins, since one with other keys would take
// sessions that it cannot open, and sign what its peers cannot verify.
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import * as z from "zod";
import type { Bucket } from "./bucket.ts";
import { type Cluster, parseAddress } from "./settings.ts";
import { type DataFolder, FORMAT } from "../data-folder.ts";
import { Problem } from "../problem.ts";

const RECORD = "installation.json";
const CONNECT_MS = 2000;
/** So many of the latest addresses are kept. Where each start brings a new one, the older are long gone. */
const NODES_KEPT = 200;

const Installation = z.looseObject({
  id: z.string(),
  /** That of the latest node that got as far as serving. Until one has, the bucket is no one's. */
  format: z.int().optional(),
  /** These two are fingerprints, which give no key away. */
  sealing: z.string(),
  admin: z.string(),
  /** The id of the key that signs. */
  signing: z.string(),
  nodes: z.array(z.string()),
});
type Installation = z.infer<typeof Installation>;

/** Unlike a bucket that is away, this does not pass by waiting. */
export class WrongNode extends Problem {}

function ownRecord(
  { keys, adminKey, address }: Cluster,
  stored: Installation | undefined,
  isServing: boolean,
): Installation {
  const fingerprint = (text: string): string => createHmac("sha256", keys.sealing).update(text).digest("hex");
  return {
    ...stored,
    id: stored?.id ?? randomUUID(),
    format: isServing ? FORMAT : stored?.format,
    sealing: fingerprint("sealing"),
    admin: fingerprint(`admin ${adminKey}`),
    signing: keys.signing[0]!.kid,
    nodes: [...new Set([...(stored?.nodes ?? []), address])].slice(-NODES_KEPT),
  };
}

function parse(text: string, { bucket }: Cluster): Installation {
  try {
    return Installation.parse(JSON.parse(text));
  } catch {
    throw new WrongNode(
      `${bucket}/whittle/v1/services/own/${RECORD} is damaged. Restore it from a backup; or delete it, and start the next node with the right keys and a new data folder.`,
    );
  }
}

/** A node that is frozen still accepts a connection, and counts. */
async function isRunning(address: string): Promise<boolean> {
  const socket = net.connect({ ...parseAddress(address)!, signal: AbortSignal.timeout(CONNECT_MS) });
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

function checkOpensItsData(stored: Installation, own: Installation, { bucket, keys }: Cluster): void {
  if (stored.format === undefined) return;
  if (stored.format > FORMAT)
    throw new WrongNode(
      `${bucket} is in storage format ${stored.format}, and this release reads up to ${FORMAT}. Upgrade Whittle.`,
    );
  if (stored.sealing !== own.sealing)
    throw new WrongNode(
      `WHITTLE_KEYS is not the one that ${bucket} was set up with. Give this machine the other nodes' value, or choose another prefix for a new installation.`,
    );
  if (!keys.signing.some(({ kid }) => kid === stored.signing))
    throw new WrongNode(
      `WHITTLE_KEYS is from before the last rotation: it lacks the signing key ${stored.signing}. Give this machine the other nodes' value.`,
    );
}

async function checkMatchesOthers(stored: Installation, own: Installation, { address }: Cluster): Promise<void> {
  const changes = [
    stored.admin !== own.admin && "WHITTLE_ADMIN_KEY",
    stored.signing !== own.signing && "the signing key in WHITTLE_KEYS",
    (stored.format ?? FORMAT) !== FORMAT && "this release's storage format",
  ].filter((change) => change !== false);
  if (changes.length === 0) return;
  const others = stored.nodes.filter((node) => node !== address);
  const running = (await Promise.all(others.map(async (node) => ((await isRunning(node)) ? [node] : [])))).flat();
  if (running.length > 0)
    throw new WrongNode(
      `This node differs from the running ${running.join(", ")} in ${changes.join(" and ")}. Give it the same; or, to make that change, stop every node first.`,
    );
}

/** Throws unless this node belongs with the bucket and the nodes that are running. The first node makes the record. */
export async function register(
  cluster: Cluster,
  bucket: Bucket,
  data: DataFolder,
  { isServing }: { isServing: boolean },
): Promise<void> {
  for (;;) {
    const found = await bucket.read(RECORD);
    const stored = found && parse(found.text, cluster);
    const own = ownRecord(cluster, stored, isServing);
    const served = data.cluster;
    if (served && served.id !== own.id)
      throw new WrongNode(
        `${data.path} has served the installation in ${served.bucket}, and ${cluster.bucket} holds ${stored ? "another" : "none"}. Correct WHITTLE_BUCKET, or choose a new folder with --data.`,
      );
    if (stored) {
      checkOpensItsData(stored, own, cluster);
      await checkMatchesOthers(stored, own, cluster);
    }
    const text = JSON.stringify(own);
    if (text === found?.text || (await bucket.replace(RECORD, text, found?.version)))
      return data.write("cluster.json", JSON.stringify({ id: own.id, bucket: cluster.bucket }));
  }
}
