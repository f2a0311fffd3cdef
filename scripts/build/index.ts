// Builds dist/: the Worker, the CLI, and the assets that the Worker loads into Dynamic Workers.
import { build, type BuildOptions, type Plugin } from "esbuild";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { parse } from "smol-toml";
import { ROUTES } from "../../src/client/routes.ts";
import { writeAuthoringTypes } from "./authoring.ts";
import { buildShell } from "./shell.ts";
import { stateSignatures, typeLibraries } from "./type-libraries.ts";
import { patchedTypeScript } from "./typescript-patch.ts";

const forWorkerd: BuildOptions = {
  bundle: true,
  format: "esm",
  target: "es2024",
  platform: "browser",
  conditions: ["workerd", "worker"],
  external: ["cloudflare:*", "node:*"],
  logLevel: "warning",
};

const routesAsData: Plugin = {
  name: "routes-as-data",
  setup: (build) =>
    build.onLoad({ filter: /src\/client\/routes\.ts$/ }, () => ({
      contents: `export const ROUTES = ${JSON.stringify(ROUTES)};`,
    })),
};

/** Zod's other languages are a twelfth of what each start would parse. */
const englishOnly: Plugin = {
  name: "english-only",
  setup: (build) =>
    build.onLoad({ filter: /zod\/v4\/locales\/index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    })),
};

const portable: BuildOptions = {
  bundle: true,
  splitting: true,
  format: "esm",
  target: "es2022",
  plugins: [routesAsData],
  logLevel: "warning",
};

function digestOf(folder: string): string {
  const hash = createHash("sha256");
  for (const file of fs.readdirSync(folder).sort()) hash.update(fs.readFileSync(`${folder}/${file}`));
  return JSON.stringify(hash.digest("hex").slice(0, 12));
}

fs.rmSync("dist", { recursive: true, force: true });

await Promise.all([
  buildShell(),
  build({
    ...forWorkerd,
    entryPoints: ["runtime/compiler/worker.ts"],
    outfile: "dist/assets/runtime/compiler.js",
    minify: true,
    define: { "process.browser": "true" },
    plugins: [patchedTypeScript(), typeLibraries()],
  }),
  build({
    ...forWorkerd,
    entryPoints: ["runtime/bundler/worker.ts"],
    outfile: "dist/assets/runtime/bundler.js",
    minify: true,
  }),
  build({
    ...forWorkerd,
    entryPoints: ["runtime/guest/extension.ts", "runtime/guest/durable-extension.ts", "runtime/guest/script.ts"],
    external: ["cloudflare:*", "node:*", "./program.js", "./packages.js"],
    outdir: "dist/assets/runtime",
    minifyWhitespace: true,
    minifySyntax: true,
  }),
  build({
    ...forWorkerd,
    entryPoints: ["runtime/helper/worker.ts"],
    outfile: "dist/assets/runtime/helper.js",
    minify: true,
  }),
  build({
    ...forWorkerd,
    entryPoints: ["runtime/openapi/worker.ts"],
    outfile: "dist/assets/runtime/openapi.js",
    minify: true,
  }),
  build({ ...forWorkerd, entryPoints: ["runtime/runner/worker.ts"], outfile: "dist/runner.js" }),
  build({
    ...portable,
    entryPoints: ["src/client/index.ts", "src/client/ai.ts", "src/client/codemode.ts", "src/client/verify.ts"],
    outdir: "dist/client",
    external: ["ai", "@cloudflare/codemode"],
  }),
  build({
    ...portable,
    entryPoints: ["src/console/main.tsx"],
    outdir: "dist/assets/console",
    minify: true,
    loader: { ".svg": "copy" },
    assetNames: "[name]",
  }),
  build({
    plugins: [routesAsData],
    entryPoints: { cli: "src/cli/main.ts", "port-thread": "src/serve/port-thread.ts" },
    outdir: "dist",
    splitting: true,
    chunkNames: "cli-[hash]",
    bundle: true,
    format: "esm",
    platform: "node",
    // The UMD build of jsonc-parser cannot be bundled.
    mainFields: ["module", "main"],
    target: "node20",
    banner: {
      js: '#!/usr/bin/env node\nimport { createRequire as __r } from "node:module"; const require = __r(import.meta.url);',
    },
    logLevel: "warning",
  }),
]);

writeAuthoringTypes();

await build({
  ...forWorkerd,
  entryPoints: ["src/index.ts"],
  outfile: "dist/worker/index.js",
  minifyWhitespace: true,
  minifySyntax: true,
  loader: { ".md": "text", ".sql": "text" },
  plugins: [englishOnly],
  define: {
    STATE_SIGNATURES: JSON.stringify(stateSignatures()),
    RUNTIME_BUILD: digestOf("dist/assets/runtime"),
    CONSOLE_BUILD: digestOf("dist/assets/console"),
  },
});

fs.writeFileSync("dist/wrangler.json", JSON.stringify(parse(fs.readFileSync("wrangler.toml", "utf8"))));

// The runtime's types declare Node's Buffer as `any`, which would switch off checking wherever it is used.
const workerTypes = fs.readFileSync("node_modules/@cloudflare/workers-types/index.d.ts", "utf8");
fs.writeFileSync("dist/workers-types.d.ts", workerTypes.replace(/^declare var (Buffer|process): any;$/gm, ""));
