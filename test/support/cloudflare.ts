// `whittle serve` over cloudflare-worker.ts.
import { build } from "esbuild";
import fs from "node:fs";
import path from "node:path";
import { scratchFolder, startServer } from "./server.ts";

export async function startWithCloudflareBindings(env = {}) {
  const folder = scratchFolder();
  fs.cpSync("dist", folder, { recursive: true, filter: (file) => !file.endsWith("assets") });
  fs.symlinkSync(path.resolve("dist/assets"), `${folder}/assets`);
  fs.symlinkSync(path.resolve("node_modules"), `${folder}/node_modules`);
  fs.writeFileSync(`${folder}/package.json`, '{ "type": "module" }');
  const wrangler = JSON.parse(fs.readFileSync("dist/wrangler.json", "utf8"));
  wrangler.durable_objects.bindings.push({ name: "SANDBOX", class_name: "Sandbox" });
  fs.writeFileSync(`${folder}/wrangler.json`, JSON.stringify(wrangler));
  await build({
    entryPoints: ["test/support/cloudflare-worker.ts"],
    outfile: `${folder}/worker/index.js`,
    bundle: true,
    format: "esm",
    external: ["cloudflare:*", "node:*"],
    logLevel: "error",
  });
  return startServer({ WHITTLE_BROWSER: "none", ...env }, { cli: `${folder}/cli.js` }).then((server) => ({
    url: server.url,
    dispose: () => server.dispose().then(() => fs.rmSync(folder, { recursive: true })),
  }));
}
