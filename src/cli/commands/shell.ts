import type { Command } from "commander";
import { Problem } from "../../serve/problem.ts";
import { remote, waitsFor } from "../command.ts";
import { readText } from "../files.ts";
import { EXIT, plain } from "../output.ts";

export function addShell(program: Command): void {
  remote(
    program,
    {
      usage: "sh <command>",
      description: "Run a bash command over the workspace, or - for a script on standard input",
      example: "whittle sh 'grep -r TODO /notes | wc -l'",
    },
    async (client, words, { json }) => {
      if (words.length > 1) throw new Problem("Put the whole command in quotes.");
      const value = await client.shell.run({ command: words[0] === "-" ? await readText("-") : words[0]! });
      if (value.status === "paused") return waitsFor(value, [value.approval]);
      const { stdout, stderr, exitCode } = value.result as { stdout: string; stderr: string; exitCode: number };
      if (!json) process.stderr.write(plain(stderr));
      if (!json) process.stdout.write(process.stdout.isTTY ? plain(stdout) : stdout);
      return { value, exit: exitCode === 0 ? EXIT.ok : EXIT.failed };
    },
  );
}
