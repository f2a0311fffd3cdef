import { build } from "esbuild";
import fs from "node:fs";
import { guardBundle } from "../../runtime/compiler/guard-bundle.ts";

export async function buildShell(): Promise<void> {
  const { outputFiles } = await build({
    entryPoints: ["runtime/shell/main.ts"],
    bundle: true,
    write: false,
    format: "cjs",
    platform: "browser",
    target: "es2024",
    external: ["node:*"],
    supported: { "dynamic-import": false },
    minify: true,
    logLevel: "error",
  });
  const guarded = guardBundle({ code: outputFiles[0]!.text, builtins: ["buffer", "zlib"] });
  if (!guarded.ok) throw new Error(guarded.message);
  fs.mkdirSync("dist/assets/runtime", { recursive: true });
  fs.writeFileSync("dist/assets/runtime/shell.js", guarded.code);
}
