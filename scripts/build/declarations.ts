// The client's declarations. Only a package needs them, so `npm start` does not wait for this.
import { execFileSync } from "node:child_process";
import fs from "node:fs";

const options =
  "--ignoreConfig --declaration --emitDeclarationOnly --strict --skipLibCheck --allowImportingTsExtensions";
const output = "--target es2024 --lib es2025,dom --module preserve --types node --rootDir . --outDir dist/types";
const entries = ["ai", "codemode", "verify"].map((name) => `src/client/${name}.ts`);
execFileSync("tsc", [...`${options} ${output}`.split(" "), ...entries], {
  stdio: ["ignore", 2, 2],
});
fs.copyFileSync("scripts/build/worker.d.ts", "dist/worker/index.d.ts");
