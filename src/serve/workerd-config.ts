// workerd's configurations: the sessions', derived from wrangler.toml as the build copied it, and a runner's.
import fs from "node:fs";
import path from "node:path";
import { METADATA_ADDRESSES } from "../../capabilities/hosts.ts";
import { bindingOf, type PoolName } from "../../runtime/runner/supervision.ts";
import type { Cluster } from "./cluster/settings.ts";

interface Wrangler {
  compatibility_date: string;
  compatibility_flags: string[];
  assets: { binding: string };
  worker_loaders: { binding: string }[];
  durable_objects: { bindings: { name: string; class_name: string }[] };
}

export interface Layout {
  /** The build's output. */
  dist: string;
  /** A private folder for this run's sockets and configuration. */
  run: string;
  objects: string;
}

export interface RunnerName {
  pool: PoolName;
  index: number;
}

const text = (value: string): string => `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
const list = (items: string[]): string => `[${items.join(", ")}]`;
const unix = (socket: string): string => text(`unix:${socket}`);
const RPC = 'http = (capnpConnectHost = "rpc")';
/** Whatever a name in WHITTLE_PRIVATE_HOSTS resolves to, it does not lead here. */
const NEVER_OPENED = [
  "169.254.0.0/16",
  "fe80::/10",
  ...METADATA_ADDRESSES.map((address) => `${address}/${address.includes(":") ? 128 : 32}`),
];

export const workerSocket = ({ run }: Layout): string => path.join(run, "worker");
export const supervisorSocket = ({ run }: Pick<Layout, "run">): string => path.join(run, "supervisor");
export const runnerFolder = ({ run }: Layout, { pool, index }: RunnerName): string => path.join(run, `${pool}${index}`);
export const runnerSocket = (layout: Layout, name: RunnerName): string => path.join(runnerFolder(layout, name), "rpc");
export const runtimeFolder = ({ dist }: Layout): string => fs.realpathSync(path.join(dist, "assets/runtime"));

function writeConfig(folder: string, sockets: string[], services: string[], more = ""): string {
  const file = path.join(folder, "config.capnp");
  const config = `(sockets = ${list(sockets)}, services = ${list(services)}${more})`;
  fs.writeFileSync(
    file,
    `using Workerd = import "/workerd/workerd.capnp";\nconst config :Workerd.Config = ${config};\n`,
  );
  return file;
}

/**
 * Writes the file and gives its path. `variables` are read from workerd's environment, so no key is written to disk.
 * With runners the process has no Worker Loader, and so no way to start a guest itself.
 */
export function writeSessionsConfig(
  layout: Layout,
  variables: string[],
  runners: RunnerName[],
  { tracedShare, cluster }: { tracedShare?: number; cluster?: Cluster } = {},
): string {
  const { dist, run, objects } = layout;
  const wrangler = JSON.parse(fs.readFileSync(path.join(dist, "wrangler.json"), "utf8")) as Wrangler;
  const classes = wrangler.durable_objects.bindings;
  const loaders = runners.length === 0 ? wrangler.worker_loaders : [];
  const nameOf = ({ pool, index }: RunnerName): string => text(bindingOf(pool, index));
  fs.copyFileSync(path.join(dist, "worker/index.js"), path.join(run, "index.js"));
  const bindings = [
    ...variables.map((name) => `(name = ${text(name)}, fromEnvironment = ${text(name)})`),
    ...classes.map(({ name, class_name }) => `(name = ${text(name)}, durableObjectNamespace = ${text(class_name)})`),
    ...loaders.map(({ binding }) => `(name = ${text(binding)}, workerLoader = ())`),
    ...runners.map((runner) => `(name = ${nameOf(runner)}, service = ${nameOf(runner)})`),
    `(name = ${text(wrangler.assets.binding)}, service = "assets")`,
    `(name = "LOCAL_NETWORK", service = "local")`,
    `(name = "PRIVATE_NETWORK", service = "private")`,
    ...(runners.length > 0 ? [`(name = "SUPERVISOR", service = "supervisor")`] : []),
  ];
  // A uniqueKey names a folder of stored objects, so it is part of the storage format.
  const namespaces = classes.map(
    ({ class_name }) =>
      `(className = ${text(class_name)}, uniqueKey = ${text(class_name.toLowerCase())}, enableSql = true)`,
  );
  const sockets = [
    `(name = "http", http = (), service = "whittle")`,
    `(name = "private", address = ${unix(workerSocket(layout))}, http = (), service = "whittle")`,
  ];
  const tracing =
    tracedShare === undefined
      ? ""
      : `, tracing = (otlp = "supervisor", protocol = httpJson, batchDelay = 250, sampleRatio = ${tracedShare})`;
  const joining = cluster
    ? `, cluster = (address = ${text(cluster.address)}, stopTimeoutMs = ${cluster.stopMs}, unsafeTimeDivisor = ${cluster.timeDivisor})`
    : "";
  return writeConfig(
    run,
    sockets,
    [
      `(name = "whittle", worker = (
      modules = [(name = "index.js", esModule = embed "index.js")],
      compatibilityDate = ${text(wrangler.compatibility_date)},
      compatibilityFlags = ${list(wrangler.compatibility_flags.map(text))},
      bindings = ${list(bindings)},
      durableObjectNamespaces = ${list(namespaces)},
      durableObjectStorage = (localDisk = "objects"),
    ))`,
      `(name = "objects", disk = (path = ${text(objects)}, writable = true))`,
      `(name = "assets", disk = (path = ${text(path.join(dist, "assets"))}))`,
      `(name = "internet", network = (allow = ["public"], tlsOptions = (trustBrowserCas = true)))`,
      `(name = "local", network = (allow = ["public", "private"], tlsOptions = (trustBrowserCas = true)))`,
      `(name = "private", network = (allow = ["public", "private"], deny = ${list(NEVER_OPENED.map(text))}, tlsOptions = (trustBrowserCas = true)))`,
      `(name = "supervisor", external = (address = ${unix(supervisorSocket(layout))}, http = ()))`,
      ...runners.map(
        (each) => `(name = ${nameOf(each)}, external = (address = ${unix(runnerSocket(layout, each))}, ${RPC}))`,
      ),
    ],
    tracing + joining,
  );
}

/** For a workerd that only serves a folder of the bucket. */
export function writeBucketConfig(folder: string, socket: string): string {
  const sockets = [`(name = "http", address = ${unix(socket)}, http = (), service = "own")`];
  const services = ['(name = "own", bucket = (path = "own"))'];
  return writeConfig(folder, sockets, services, ', cluster = (address = "127.0.0.1:0", stopTimeoutMs = 1000)');
}

/** Makes the runner's folder afresh: nothing that the one before it left is used. */
export function writeRunnerConfig(layout: Layout, name: RunnerName, idleMs: number): string {
  const folder = runnerFolder(layout, name);
  fs.rmSync(folder, { recursive: true, force: true });
  fs.mkdirSync(folder);
  fs.copyFileSync(path.join(layout.dist, "runner.js"), path.join(folder, "runner.js"));
  const sockets = [`(name = "rpc", address = ${unix(runnerSocket(layout, name))}, ${RPC}, service = "runner")`];
  return writeConfig(folder, sockets, [
    `(name = "runner", worker = (
      modules = [(name = "runner.js", esModule = embed "runner.js")],
      compatibilityDate = "2026-12-01",
      compatibilityFlags = ["no_nodejs_compat", "no_nodejs_compat_v2"],
      bindings = [
        (name = "LOADER", workerLoader = ()),
        (name = "RUNTIME", service = "runtime"),
        (name = "KEPT_ISOLATES", durableObjectNamespace = "KeptIsolate"),
        (name = "IDLE_MS", json = "${idleMs}"),
      ],
      durableObjectNamespaces = [(className = "KeptIsolate", ephemeralLocal = void, preventEviction = true)],
      durableObjectStorage = (none = void),
    ))`,
    `(name = "runtime", disk = (path = ${text(runtimeFolder(layout))}))`,
    `(name = "internet", network = (allow = []))`,
  ]);
}
