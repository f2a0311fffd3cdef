import { CommanderError } from "commander";
import { report } from "./command.ts";
import { EXIT } from "./output.ts";
import { program } from "./program.ts";

// As with `whittle audit | head`. A server outlives its terminal.
if (process.argv[2] !== "serve") process.stdout.on("error", () => process.exit(EXIT.ok));

try {
  const exit = await report(false, async () => void (await program.parseAsync()));
  process.exitCode ||= exit;
} catch (error) {
  if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
}
