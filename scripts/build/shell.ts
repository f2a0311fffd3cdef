import { build } from "esbuild";
import fs from "node:fs";
import { insertGuards, METER } from "../../runtime/guards/insert.ts";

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
  const bundle = `export default function (module, require, ${METER}) {\n${outputFiles[0]!.text}\n}`;
  fs.mkdirSync("dist/assets/runtime", { recursive: true });
  fs.writeFileSync("dist/assets/runtime/shell.js", insertGuards(bundle).toString());
}
