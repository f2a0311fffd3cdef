import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { parse } from "smol-toml";
import { unstable_startWorker as startWorker } from "wrangler";
import { CLI, scratchFolder } from "./server.ts";

export const newKeys = () => JSON.parse(execFileSync(process.execPath, [CLI, "keys", "new"], { encoding: "utf8" }));

/** The Worker as wrangler.toml has it, with `changes`. */
export async function startUnderWrangler(changes) {
  process.env.WRANGLER_SEND_METRICS = "false";
  process.env.CLOUDFLARE_CF_FETCH_ENABLED = "false";
  const folder = scratchFolder();
  // Only the build step is left out: it has run, and other tests are using its output.
  const { build: _, ...config } = parse(fs.readFileSync("wrangler.toml", "utf8")) as any;
  const paths = {
    main: path.resolve(config.main),
    assets: { ...config.assets, directory: path.resolve(config.assets.directory) },
  };
  fs.writeFileSync(`${folder}/wrangler.json`, JSON.stringify({ ...config, ...paths, ...changes }));
  const worker = await startWorker({
    config: `${folder}/wrangler.json`,
    dev: { server: { port: 0 }, inspector: false, watch: false, logLevel: "error", persist: `${folder}/state` },
  });
  const stop = () => worker.dispose().then(() => fs.rmSync(folder, { recursive: true }));
  return { url: (await worker.url).origin, folder, stop };
}
