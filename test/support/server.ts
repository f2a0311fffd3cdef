import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";

export const ADMIN_KEY = "test-admin-key";
export const CLI = path.resolve("dist/cli.js");

/** The developer's own settings must not reach a test's server. Reading certificates and compiling are a third of the CLI's start. */
export const cleanEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(WHITTLE_|OTEL_|AWS_|npm_|NODE_EXTRA_CA_CERTS)/.test(name)),
  ),
  NODE_COMPILE_CACHE: path.resolve("node_modules/.cache/node"),
};

/** A server that a test starts is gone before that pays. The shared one and the benchmark's warm up. */
const WARM_UP = process.env.VITEST_WORKER_ID ? { WHITTLE_WARM_UP: "0" } : {};

export function scratchFolder() {
  return fs.mkdtempSync(path.join(os.tmpdir(), "whittle-test-"));
}

/** Below the range that the OS hands out, so that nothing takes a port while its owner is down. */
export async function freePort() {
  for (;;) {
    const port = 12_000 + Math.floor(Math.random() * 20_000);
    const server = net.createServer();
    try {
      await once(server.listen(port, "127.0.0.1"), "listening");
      await once(server.close(), "close");
      return port;
    } catch {
      // It is taken.
    }
  }
}

function workerdsUnder(supervisor) {
  const lines = spawnSync("ps", ["-e", "-ww", "-o", "pid=,ppid=,rss=,args="], { encoding: "utf8" }).stdout.split("\n");
  const all = lines.map((line) => line.trim().split(/\s+/));
  const children = new Set(all.filter(([, parent]) => parent === String(supervisor)).map(([pid]) => pid));
  return all
    .filter(([, , , , , config]) => !config?.includes("/bucket-"))
    .filter(([pid, parent, , program]) => program?.endsWith("/workerd") && (children.has(pid) || children.has(parent)))
    .map(([pid, , kib, , , config = ""]) => {
      const [, role = "sessions", index] = /\/(runner|builder)(\d+)\/config/.exec(config) ?? [];
      return { pid: Number(pid), role, index: Number(index), megabytes: Number(kib) / 1024 };
    });
}

/** workerd keeps its databases locked, so a copy is read. */
function copyOf(file, data, options = {}) {
  const folder = fs.mkdtempSync(path.join(data, "copy-"));
  for (const ending of ["", "-wal"])
    if (fs.existsSync(file + ending)) fs.copyFileSync(file + ending, `${folder}/db${ending}`);
  return new DatabaseSync(`${folder}/db`, options);
}

/** A real `whittle serve` on a free port. `under` is a command that ends by becoming it. */
export async function startServer(
  env = {},
  { data = scratchFolder(), port = 0, under = [], cli = CLI, flags = [] } = {},
) {
  const [command, ...args] = [
    ...under,
    process.execPath,
    cli,
    "serve",
    "--json",
    "--port",
    String(port),
    "--data",
    data,
    ...flags,
  ];
  const child = spawn(command, args, {
    // Many tests end with a call still held.
    env: { ...cleanEnv, WHITTLE_ADMIN_KEY: ADMIN_KEY, WHITTLE_DRAIN_SECONDS: "1", ...WARM_UP, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  let log = "";
  child.stderr.on("data", (chunk) => (log += chunk));
  const exited = once(child, "close");
  const [line] = await Promise.race([
    once(createInterface(child.stdout), "line"),
    exited.then(() => Promise.reject(new Error(log))),
  ]);
  const { url, adminKey } = JSON.parse(line);
  const end = async (signal = "SIGTERM") => {
    child.kill(signal as NodeJS.Signals);
    await exited;
  };
  const server = {
    url,
    data,
    adminKey,
    pid: child.pid,
    /** What it has logged, but for what it says of this machine at each start. */
    log: () => log.replace(/^whittle: the OS does not confine.*\n/, ""),
    wholeLog: () => log,
    end,
    /** The id of its sessions' process, or 0 between two of them. */
    workerd: () => workerdsUnder(child.pid).find(({ role }) => role === "sessions")?.pid ?? 0,
    /** Resolves once the supervisor has seen it go, and with it every open connection. */
    async killSessions() {
      const restarts = () => log.split("restarting the sessions' process").length;
      const before = restarts();
      process.kill(server.workerd(), "SIGKILL");
      while (restarts() === before) await once(child.stderr, "data");
      await sleep(20);
    },
    /** Its processes whose role is "runner" or "builder". */
    pool: (role) => workerdsUnder(child.pid).filter((each) => each.role === role),
    /** The memory of all its workerds, or of those with this role. */
    megabytes: (role?) =>
      workerdsUnder(child.pid).reduce((sum, each) => sum + (!role || each.role === role ? each.megabytes : 0), 0),
    /** SIGKILL, then a new server on the same folder and port. */
    async crash(newEnv = env) {
      await server.end("SIGKILL");
      return Object.assign(this, await startServer(newEnv, { data, cli, flags, port: Number(new URL(url).port) }));
    },
    /** How many rows each matching table of its one session has. */
    rows(tables) {
      using db = copyOf(server.sessionFiles()[0], data);
      const names = db.prepare(`SELECT name FROM sqlite_master WHERE type = 'table' AND ${tables}`).all();
      return names.map(({ name }) => db.prepare(`SELECT count(*) AS n FROM ${name}`).get().n);
    },
    /** The tables, of any of its databases, in which some value has this text. */
    tablesWith(text) {
      const found = new Set<string>();
      const has = (value) => Buffer.from(value instanceof Uint8Array ? value : String(value)).includes(text);
      for (const file of fs.globSync(path.join(data, "objects/*/*.sqlite"))) {
        using db = copyOf(file, data, { readBigInts: true });
        for (const { name } of db.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").all())
          if (db.prepare(`SELECT * FROM ${name}`).all().flatMap(Object.values).some(has)) found.add(String(name));
      }
      return [...found].sort();
    },
    /** The database file of each session. */
    sessionFiles: () =>
      fs.globSync(path.join(data, "objects/session/*.sqlite")).filter((name) => /[0-9a-f]{64}/.test(name)),
    /** Stops the server, hands each session's database to `edit`, and starts it again. */
    async editSessions(edit) {
      await server.end();
      for (const file of server.sessionFiles()) {
        using db = new DatabaseSync(file);
        edit(db);
      }
      await this.crash();
    },
    async dispose() {
      await server.end();
      fs.rmSync(data, { recursive: true, force: true });
    },
  };
  return server;
}
