import { build } from "esbuild";
import fs from "node:fs";
import path from "node:path";
import { scratchFolder } from "./server.ts";

/** A copy of the build with another Worker in it. Gives its folder. */
export async function buildWith(worker) {
  const folder = scratchFolder();
  fs.cpSync("dist", folder, { recursive: true, filter: (file) => !file.endsWith("assets") });
  fs.symlinkSync(path.resolve("dist/assets"), `${folder}/assets`);
  fs.symlinkSync(path.resolve("node_modules"), `${folder}/node_modules`);
  fs.writeFileSync(`${folder}/package.json`, '{ "type": "module" }');
  const wrangler = JSON.parse(fs.readFileSync("dist/wrangler.json", "utf8"));
  wrangler.durable_objects.bindings.push({ name: "SANDBOX", class_name: "Sandbox" });
  fs.writeFileSync(`${folder}/wrangler.json`, JSON.stringify(wrangler));
  await build({
    entryPoints: [worker],
    outfile: `${folder}/worker/index.js`,
    bundle: true,
    format: "esm",
    conditions: ["workerd", "worker"],
    external: ["cloudflare:*", "node:*"],
    logLevel: "error",
  });
  return folder;
}
