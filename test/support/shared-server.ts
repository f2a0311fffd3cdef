import { build } from "esbuild";
import fs from "node:fs";
import path from "node:path";
import { scratchFolder, startServer } from "./server.ts";

/** A copy of the build with faulty-worker.ts in it. Gives its folder. */
async function buildFaulty() {
  const folder = scratchFolder();
  fs.cpSync("dist", folder, { recursive: true, filter: (file) => !file.endsWith("assets") });
  fs.symlinkSync(path.resolve("dist/assets"), `${folder}/assets`);
  fs.symlinkSync(path.resolve("node_modules"), `${folder}/node_modules`);
  fs.writeFileSync(`${folder}/package.json`, '{ "type": "module" }');
  const wrangler = JSON.parse(fs.readFileSync("dist/wrangler.json", "utf8"));
  wrangler.durable_objects.bindings.push({ name: "SANDBOX", class_name: "Sandbox" });
  fs.writeFileSync(`${folder}/wrangler.json`, JSON.stringify(wrangler));
  await build({
    entryPoints: ["test/support/faulty-worker.ts"],
    outfile: `${folder}/worker/index.js`,
    bundle: true,
    format: "esm",
    conditions: ["workerd", "worker"],
    external: ["cloudflare:*", "node:*"],
    logLevel: "error",
  });
  return folder;
}

// Most tests share one server, each in a session of its own.
export default async function setup(project) {
  const [server, faulty] = await Promise.all([startServer(), buildFaulty()]);
  project.provide("url", server.url);
  project.provide("faulty", faulty);
  return async () => {
    await server.dispose();
    fs.rmSync(faulty, { recursive: true });
    if (server.log()) throw new Error(`The shared server logged errors:\n${server.log()}`);
  };
}
