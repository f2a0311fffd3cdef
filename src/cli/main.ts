import { Command } from "commander";
import { Problem } from "../serve/problem.ts";
import { addKeys } from "./commands/keys.ts";
import { addServe } from "./commands/serve.ts";

const program = new Command("whittle").description("TypeScript in; a checked, sandboxed, audited tool out.");
addServe(program);
addKeys(program);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof Problem)) throw error;
  console.error(`whittle: ${error.message}`);
  process.exit(1);
}
