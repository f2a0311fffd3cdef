// Cloudflare refuses a Worker that takes over a second to start. This checks what runs then, and times nothing.
import { build } from "esbuild";
import { expect, test } from "vitest";

const { metafile } = await build({
  entryPoints: ["src/index.ts"],
  bundle: true,
  format: "esm",
  conditions: ["workerd", "worker"],
  external: ["cloudflare:*", "node:*"],
  loader: { ".md": "text", ".sql": "text" },
  metafile: true,
  write: false,
  logLevel: "error",
});

/** Each file that is evaluated at start-up, with the chain of static imports that leads to it. */
const chains = new Map([["src/index.ts", "src/index.ts"]]);
for (const [file, chain] of chains) {
  for (const { path, kind, external } of metafile.inputs[file].imports)
    if (!external && kind !== "dynamic-import" && !chains.has(path)) chains.set(path, `${chain} > ${path}`);
}

test.each([
  "@ai-sdk/anthropic",
  "@ai-sdk/openai-compatible",
  "workers-ai-provider",
  "@modelcontextprotocol/client",
  "@modelcontextprotocol/server",
  "@cloudflare/codemode",
  "@cloudflare/sandbox",
  "@bufbuild/cel",
  "acorn",
  "agents/dist/browser",
])("%s is evaluated on first use, not at start-up", (name) => {
  const files = Object.keys(metafile.inputs).filter((file) => file.includes(`node_modules/${name}/`));
  expect(files).not.toEqual([]);
  expect(files.map((file) => chains.get(file)).find(Boolean)).toBeUndefined();
});
