// `whittle serve` over cloudflare-worker.ts.
import fs from "node:fs";
import { buildWith } from "./embedded-build.ts";
import { startServer } from "./server.ts";

export async function startWithCloudflareBindings(env = {}) {
  const folder = await buildWith("test/support/cloudflare-worker.ts");
  return startServer({ WHITTLE_BROWSER: "none", ...env }, { cli: `${folder}/cli.js` }).then((server) => ({
    url: server.url,
    dispose: () => server.dispose().then(() => fs.rmSync(folder, { recursive: true })),
  }));
}
