// The Worker on one bare workerd, with its Worker Loader and no supervisor, as it runs on Cloudflare.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { writeSessionsConfig } from "../../src/serve/workerd-config.ts";
import { ADMIN_KEY, CLI, scratchFolder } from "./server.ts";

export async function startOneProcess(env = {}, { dist = path.resolve("dist"), v8Flags = [] } = {}) {
  const run = scratchFolder();
  fs.mkdirSync(`${run}/objects`);
  const keys = JSON.parse(execFileSync(process.execPath, [CLI, "keys", "new"], { encoding: "utf8" }));
  const variables = { ...keys, WHITTLE_ADMIN_KEY: ADMIN_KEY, ...env };
  const config = writeSessionsConfig({ dist, run, objects: `${run}/objects` }, Object.keys(variables), []);
  if (v8Flags.length > 0)
    fs.writeFileSync(
      config,
      fs.readFileSync(config, "utf8").replace("(sockets", `(v8Flags = ${JSON.stringify(v8Flags)}, sockets`),
    );
  const args = ["serve", config, "--experimental", "--control-fd=3", "--socket-addr=http=127.0.0.1:0"];
  const child = spawn(createRequire(import.meta.url)("workerd").default, args, {
    env: variables,
    stdio: ["ignore", "ignore", "ignore", "pipe"],
  });
  const kill = () => child.kill("SIGKILL");
  process.on("exit", kill);
  const exited = once(child, "exit");
  const [line] = await once(child.stdio[3], "data");
  return {
    url: `http://127.0.0.1:${JSON.parse(String(line).split("\n")[0]).port}`,
    pid: child.pid,
    async dispose() {
      process.off("exit", kill);
      kill();
      await exited;
      fs.rmSync(run, { recursive: true });
    },
  };
}
