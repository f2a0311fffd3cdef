// workerd's configuration, derived from wrangler.toml as the build copied it.
import fs from "node:fs";
import path from "node:path";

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

const text = (value: string): string => `"${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
const list = (items: string[]): string => `[${items.join(", ")}]`;

export const workerSocket = ({ run }: Layout): string => path.join(run, "worker");
export const supervisorSocket = ({ run }: Pick<Layout, "run">): string => path.join(run, "supervisor");

/** Writes the file and gives its path. `variables` are read from workerd's environment, so no key is written to disk. */
export function writeWorkerdConfig(layout: Layout, variables: string[]): string {
  const { dist, run, objects } = layout;
  const wrangler = JSON.parse(fs.readFileSync(path.join(dist, "wrangler.json"), "utf8")) as Wrangler;
  const classes = wrangler.durable_objects.bindings;
  fs.copyFileSync(path.join(dist, "worker/index.js"), path.join(run, "index.js"));
  const bindings = [
    ...variables.map((name) => `(name = ${text(name)}, fromEnvironment = ${text(name)})`),
    ...classes.map(({ name, class_name }) => `(name = ${text(name)}, durableObjectNamespace = ${text(class_name)})`),
    ...wrangler.worker_loaders.map(({ binding }) => `(name = ${text(binding)}, workerLoader = ())`),
    `(name = ${text(wrangler.assets.binding)}, service = "assets")`,
    `(name = "LOCAL_NETWORK", service = "local")`,
    `(name = "SUPERVISOR", service = "supervisor")`,
  ];
  // A uniqueKey names a folder of stored objects, so it is part of the storage format.
  const namespaces = classes.map(
    ({ class_name }) =>
      `(className = ${text(class_name)}, uniqueKey = ${text(class_name.toLowerCase())}, enableSql = true)`,
  );
  const file = path.join(run, "config.capnp");
  fs.writeFileSync(
    file,
    `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  sockets = [(name = "http", address = ${text(`unix:${workerSocket(layout)}`)}, http = (), service = "whittle")],
  services = [
    (name = "whittle", worker = (
      modules = [(name = "index.js", esModule = embed "index.js")],
      compatibilityDate = ${text(wrangler.compatibility_date)},
      compatibilityFlags = ${list(wrangler.compatibility_flags.map(text))},
      bindings = ${list(bindings)},
      durableObjectNamespaces = ${list(namespaces)},
      durableObjectStorage = (localDisk = "objects"),
    )),
    (name = "objects", disk = (path = ${text(objects)}, writable = true)),
    (name = "assets", disk = (path = ${text(path.join(dist, "assets"))})),
    (name = "internet", network = (allow = ["public"], tlsOptions = (trustBrowserCas = true))),
    (name = "local", network = (allow = ["public", "private"], tlsOptions = (trustBrowserCas = true))),
    (name = "supervisor", external = (address = ${text(`unix:${supervisorSocket(layout)}`)}, http = ())),
  ],
);
`,
  );
  return file;
}
