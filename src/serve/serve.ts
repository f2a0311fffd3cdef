// `whittle serve`: the Worker on workerd, on this machine.
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { randomKey } from "../../capabilities/keys.ts";
import { BrowserService } from "./browser.ts";
import { findBrowser } from "./chromium.ts";
import { ClusterNode } from "./cluster/node.ts";
import { checkAddressIsFree, clusterOf } from "./cluster/settings.ts";
import { controlRoutes } from "./control.ts";
import { DataFolder } from "./data-folder.ts";
import { OneMachine } from "./one-machine.ts";
import { holdPort } from "./port.ts";
import { makeRunFolder } from "./run-folder.ts";
import { sizesFor, thisMachine } from "./sizes.ts";
import { type Started, Supervisor } from "./supervisor.ts";
import { collectorOf, TraceRelay } from "./traces.ts";
import { supervisorSocket } from "./workerd-config.ts";

export interface ServeOptions {
  port: number;
  host: string;
  data: string;
  /** The build's output. */
  dist: string;
  /** Where this node listens for the others, if it is one of a cluster. */
  cluster?: string;
  /** Resolves if it is told to stop. A node may be waiting for its bucket, and then does not start. */
  stopped: Promise<void>;
}

export interface Server extends Started {
  url: string;
  data: string;
  /** Where the sessions are kept, if that is not the data folder. */
  bucket?: string;
  adminKey: string;
  /** Whether the key came from WHITTLE_ADMIN_KEY, and so is not ours to print. */
  keyWasGiven: boolean;
  /** Work that is under way is waited for, until `hurry` resolves. */
  stop(hurry?: Promise<unknown>): Promise<void>;
}

function givenVariables(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(process.env).filter(
      (entry): entry is [string, string] => /^WHITTLE_\w+$/.test(entry[0]) && !!entry[1],
    ),
  );
}

function urlOf(host: string, port: number): string {
  if (host === "0.0.0.0" || host === "::") return `http://127.0.0.1:${port}`;
  return host.includes(":") ? `http://[${host}]:${port}` : `http://${host}:${port}`;
}

export async function serve(options: ServeOptions): Promise<Server | undefined> {
  const { port, host, data: folder, dist } = options;
  const given = givenVariables();
  const sizes = sizesFor(thisMachine(), given);
  const cluster = clusterOf(options.cluster, process.env, sizes.drainMs);
  const collector = collectorOf(process.env);
  const traces = collector && new TraceRelay(collector);

  const cleanUps: ((hurry?: Promise<unknown>) => unknown)[] = [];
  const stop: Server["stop"] = async (hurry) => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp(hurry);
  };
  try {
    const run = makeRunFolder(folder);
    cleanUps.push(() => fs.rmSync(run, { recursive: true, force: true, maxRetries: 5 }));
    const holder = { pid: process.pid, socket: supervisorSocket({ run }) };
    const control = http.createServer({ keepAliveTimeout: 0 });
    await once(control.listen(holder.socket), "listening");
    cleanUps.push(() => control.close().closeAllConnections());

    const data = new DataFolder(folder);
    cleanUps.push(await data.open(holder));
    data.checkIsFor(!!cluster);
    const held = await holdPort(dist, port, host);
    cleanUps.push(() => held.close());
    if (cluster) await checkAddressIsFree(cluster);
    const ownPort = held.port;
    const url = urlOf(host, ownPort);
    data.write("server.json", JSON.stringify({ ...holder, url }));

    const program = findBrowser(given.WHITTLE_BROWSER);
    const browser = program ? new BrowserService(program, path.join(run, "browser"), ownPort) : undefined;
    cleanUps.push(() => browser?.stop());

    const adminKey = given.WHITTLE_ADMIN_KEY ?? data.adminKey();
    const variables = {
      ...given,
      WHITTLE_ADMIN_KEY: adminKey,
      WHITTLE_KEYS: given.WHITTLE_KEYS ?? JSON.stringify(await data.keys()),
      WHITTLE_SUPERVISOR_KEY: randomKey(),
      WHITTLE_BROWSER: program ?? "",
      WHITTLE_OWN_PORT: String(ownPort),
      WHITTLE_LEASE_MS: cluster ? String(cluster.leaseMs) : "",
    };
    const layout = { dist, run, objects: data.file("objects") };
    const hosting = cluster
      ? new ClusterNode({ cluster, data, run, port: held, browser })
      : new OneMachine(layout.objects, sizes.drainMs);
    const supervisor = new Supervisor({
      layout,
      data,
      variables,
      sizes,
      hosting,
      socket: held.fd,
      cluster,
      tracedShare: collector?.sampleRatio,
    });
    cleanUps.push((hurry) => supervisor.stop(hurry));
    control.on("request", controlRoutes({ data, supervisor, browser, traces }));
    const starting = supervisor.start();
    const started = await (cluster ? Promise.race([starting, options.stopped]) : starting);
    if (!started) {
      await stop();
      return undefined;
    }
    const keyWasGiven = given.WHITTLE_ADMIN_KEY !== undefined;
    return { url, data: data.path, bucket: cluster?.bucket, adminKey, keyWasGiven, ...started, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
