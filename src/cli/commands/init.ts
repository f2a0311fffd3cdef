import type { Command } from "commander";
import fs from "node:fs";
import path from "node:path";
import { STARTER } from "../../client/starter.ts";
import { suggestExtensionName, toolName } from "../../contract/names.ts";
import { local } from "../command.ts";
import { plain } from "../output.ts";

/** The compiler's own settings. Its library stands in for TypeScript's, so `process` and DOM names are errors here too. */
const TSCONFIG = {
  compilerOptions: {
    strict: true,
    target: "esnext",
    module: "preserve",
    moduleResolution: "bundler",
    moduleDetection: "force",
    allowImportingTsExtensions: true,
    resolveJsonModule: true,
    noLib: true,
    types: [],
    skipLibCheck: true,
    noEmit: true,
  },
  include: ["**/*.ts", ".types/*.d.ts"],
};

export function addInit(program: Command): void {
  local(
    program,
    {
      usage: "init [folder]",
      description: "Make a starter extension, with types for your editor",
      example: "whittle init counter && whittle deploy counter",
    },
    async ([folder = "."]) => {
      // Run again, it renews the types and leaves the rest alone.
      fs.cpSync(new URL("./authoring", import.meta.url), path.join(folder, ".types"), { recursive: true });
      const files = Object.entries({ "index.ts": STARTER, "tsconfig.json": `${JSON.stringify(TSCONFIG, null, 2)}\n` });
      const made = files.filter(([name]) => !fs.existsSync(path.join(folder, name)));
      for (const [name, text] of made) fs.writeFileSync(path.join(folder, name), text);
      const written = [...made.map(([name]) => name), ".types/"];
      const next = `\n\n  whittle deploy ${folder}\n  whittle call ${toolName(suggestExtensionName(path.basename(path.resolve(folder))), "greet")} name=world`;
      return {
        value: { folder, written },
        text: plain(`Wrote ${written.join(", ")} in ${folder}.${written.includes("index.ts") ? next : ""}`),
      };
    },
  );
}
