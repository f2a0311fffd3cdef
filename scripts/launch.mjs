// What every npm script starts with: get a Node that is new enough, install and build what is missing, run the task.
// This file alone must run on Node 20 with nothing installed, so it is plain JavaScript.
import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";

const root = path.dirname(path.dirname(fileURLToPath(import.meta.url)));
const SOURCES = ["capabilities", "runtime", "src", "scripts/build", "docs/guide.md", "wrangler.toml", "package.json"];
const OWN_NODES = [".node/bin/node", ".node/node_modules/node/bin/node"].map((file) => path.join(root, file));

/** @param {string} message */
const say = (message) => console.error(`whittle: ${message}`);

/** @param {string} node */
function environment(node) {
  const folders = [path.dirname(node), path.join(root, "node_modules/.bin"), process.env.PATH];
  return { ...process.env, PATH: folders.join(path.delimiter) };
}

/** Progress goes to stderr, so that stdout belongs to the task. @param {string} command @param {string[]} args */
function succeeds(command, args, env = process.env) {
  return spawnSync(command, args, { cwd: root, env, stdio: ["ignore", 2, 2] }).status === 0;
}

function findNode() {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major >= 24 || (major === 22 && minor >= 19)) return process.execPath;
  const own = () => OWN_NODES.find((node) => spawnSync(node, ["--version"]).status === 0);
  if (!own()) {
    const folder = path.join(root, ".node");
    const clear = () => fs.rmSync(folder, { recursive: true, force: true });
    say(`the build needs Node 22.19 or later, and this is ${process.versions.node}. Getting Node 24 into .node/ ...`);
    clear();
    if (
      !succeeds("micromamba", ["create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", "nodejs=24"])
    ) {
      clear();
      succeeds("npm", ["install", "--prefix", folder, "--no-save", "--no-audit", "--no-fund", "node@24"]);
    }
  }
  return own() ?? fail("could not get Node 24. Install Node 22.19 or later, then try again.");
}

/** @param {string} message @returns {never} */
function fail(message) {
  say(message);
  process.exit(1);
}

/** @param {string[]} entries Files and folders, whose contents are hashed. */
function fingerprint(entries) {
  const hash = createHash("sha256");
  /** @param {string} entry */
  const add = (entry) => {
    const full = path.join(root, entry);
    if (!fs.statSync(full).isDirectory()) hash.update(entry).update(fs.readFileSync(full));
    else for (const name of fs.readdirSync(full).sort()) add(path.join(entry, name));
  };
  entries.forEach(add);
  return hash.digest("hex");
}

/** Run `work` unless `stamp` shows it was done for these inputs. @param {string} stamp @param {string[]} inputs @param {() => void} work */
function unlessDone(stamp, inputs, work) {
  const file = path.join(root, stamp);
  const wanted = fingerprint(inputs);
  if (fs.existsSync(file) && fs.readFileSync(file, "utf8") === wanted) return;
  work();
  fs.writeFileSync(file, wanted);
}

/** Two commands started together in a fresh clone must not install over each other. */
async function lock() {
  const file = path.join(root, ".launch.lock");
  for (;;) {
    try {
      fs.writeFileSync(file, String(process.pid), { flag: "wx" });
      return () => fs.rmSync(file, { force: true });
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EEXIST") return () => {};
    }
    await sleep(200);
    try {
      process.kill(Number(fs.readFileSync(file, "utf8")) || NaN, 0);
    } catch {
      fs.rmSync(file, { force: true });
    }
  }
}

const [task, ...args] = process.argv.slice(2);
const unlock = await lock();
const node = findNode();
unlessDone("node_modules/.whittle-stamp", ["package-lock.json"], () => {
  // npm has just installed them itself, and is waiting for this script.
  if (process.env.npm_lifecycle_event === "prepare" && fs.existsSync(path.join(root, "node_modules/esbuild"))) return;
  say("installing packages ...");
  const install = ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  if (!succeeds("npm", install, environment(node))) fail("npm ci failed; its message is above.");
});
unlessDone("dist/.stamp", [...SOURCES, "package-lock.json"], () => {
  say("building ...");
  if (!succeeds(node, ["scripts/build/index.ts"], environment(node))) fail("the build failed; its message is above.");
});
unlock();

if (task === "cli") {
  // The built CLI runs on Node 20, so it runs in this process: signals reach the supervisor directly.
  process.argv.splice(2, 1);
  process.chdir(process.env.INIT_CWD ?? ".");
  await import(pathToFileURL(path.join(root, "dist/cli.js")).href);
} else if (task !== "build") {
  const child = spawn(task ?? fail("name a command to run."), args, {
    cwd: root,
    env: environment(node),
    stdio: "inherit",
  });
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM"])) process.on(signal, () => child.kill(signal));
  child.on("exit", (code) => process.exit(code ?? 1));
}
