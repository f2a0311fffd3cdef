// Starts the peers on the same workerd as Whittle, and talks to either over HTTP.
import { build } from "esbuild";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { ADMIN_KEY, scratchFolder } from "../test/support/server.ts";

const agent = new http.Agent({ keepAlive: true });

/** Rejects on anything but a success, so that no failure is ever timed. */
export function request(url, body?, key = ADMIN_KEY, method = body === undefined ? "GET" : "POST"): Promise<any> {
  return new Promise((resolve, reject) => {
    const sent = http.request(url, { agent, method, headers: { authorization: `Bearer ${key}` } }, (response) => {
      let text = "";
      response.setEncoding("utf8").on("data", (chunk) => (text += chunk));
      response.on("end", () =>
        response.statusCode < 300 ? resolve(JSON.parse(text || "null")) : reject(new Error(`${url}: ${text}`)),
      );
    });
    sent.on("error", reject).end(JSON.stringify(body));
  });
}

/** `inspect` also opens the inspector, through which the heaps of the compiler and the bundler are read. */
export async function startPeers(inspect = false) {
  if (!fs.existsSync("bench/node_modules/.package-lock.json")) {
    execFileSync("npm", ["ci", "--ignore-scripts", "--loglevel=error"], { cwd: "bench", stdio: ["ignore", 2, 2] });
  }
  const folder = scratchFolder();
  fs.mkdirSync(`${folder}/data`);
  for (const file of ["compiler.js", "bundler.js"]) fs.copyFileSync(`dist/assets/runtime/${file}`, `${folder}/${file}`);
  await build({
    entryPoints: ["bench/peers.js"],
    outfile: `${folder}/peers.js`,
    bundle: true,
    format: "esm",
    conditions: ["workerd"],
    external: ["cloudflare:*", "node:*"],
  });
  const worker = (name, more) =>
    `(name = "${name}", worker = (modules = [(name = "${name}.js", esModule = embed "${name}.js")], compatibilityDate = "2026-12-01", ${more}))`;
  const peers = `bindings = [(name = "LOADER", workerLoader = ()), (name = "PEERS", durableObjectNamespace = "Peers") ${inspect ? ', (name = "COMPILER", service = "compiler"), (name = "BUNDLER", service = "bundler")' : ""}],
    durableObjectNamespaces = [(className = "Peers", uniqueKey = "peers", enableSql = true), (className = "CodemodeRuntime", uniqueKey = "codemode", enableSql = true)],
    durableObjectStorage = (localDisk = "data")`;
  const flags = 'compatibilityFlags = ["no_nodejs_compat", "no_nodejs_compat_v2"]';
  const tools = [worker("compiler", flags), worker("bundler", flags)];
  fs.writeFileSync(
    `${folder}/config.capnp`,
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "peers")],
      services = [${worker("peers", peers)}, (name = "data", disk = (path = "data", writable = true)) ${inspect ? `, ${tools}` : ""}]);`,
  );
  const args = [
    "serve",
    "config.capnp",
    "--experimental",
    "--control-fd=3",
    ...(inspect ? ["--inspector-addr=127.0.0.1:0"] : []),
  ];
  const child = spawn(createRequire(import.meta.url)("workerd").default, args, {
    cwd: folder,
    stdio: ["ignore", "ignore", "ignore", "pipe"],
  });
  process.on("exit", () => child.kill("SIGKILL"));
  const ports = {} as Record<string, number>;
  for await (const line of createInterface(child.stdio[3] as never)) {
    const { event, port } = JSON.parse(line);
    ports[event] = port;
    if (ports.listen && (!inspect || ports["listen-inspector"])) break;
  }
  return {
    url: `http://127.0.0.1:${ports.listen}`,
    folder,
    async heapMegabytes(name) {
      const socket = new WebSocket(`ws://127.0.0.1:${ports["listen-inspector"]}/${name}`);
      await once(socket, "open");
      socket.send(JSON.stringify({ id: 1, method: "Runtime.getHeapUsage" }));
      const [{ data }] = await once(socket, "message");
      socket.close();
      const { usedSize, backingStorageSize = 0 } = JSON.parse(data).result;
      return (usedSize + backingStorageSize) / 2 ** 20;
    },
    async dispose() {
      child.kill("SIGKILL");
      await once(child, "exit");
      fs.rmSync(folder, { recursive: true });
    },
  };
}
