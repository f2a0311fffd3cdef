import type { Command } from "commander";
import type { Output } from "../../client/index.ts";
import { remote } from "../command.ts";
import { readSource } from "../files.ts";
import { diagnosticsText, EXIT, oneLine, paint, plain, printLogs } from "../output.ts";
import { NAME } from "./extensions.ts";

type Example = NonNullable<Output<"extensions.check">["examples"]>[number];

const COLOURS = { passed: "green", failed: "red", skipped: "dim" } as const;
const NO_EXAMPLES =
  "There are no examples, so nothing was tested. Add `export const examples = [{ tool, input, output, requests }]`.";

function exampleLine({ tool, status, requests }: Example, index: number): string {
  const answered = requests === 0 ? "" : `, ${requests} request${requests === 1 ? "" : "s"}`;
  return `${paint(COLOURS[status], status.padEnd(7))} examples[${index}] ${oneLine(tool)}${answered}`;
}

export function addTest(program: Command): void {
  remote<{ name?: string }>(
    program,
    {
      usage: "test [path]",
      description: "Run an extension's examples and list how each went. Nothing is sent or deployed",
      example: "whittle test weather/",
      options: [NAME],
    },
    async (client, [target = "."], { name, json }) => {
      const source = readSource(target);
      const value = await client.extensions.check({ name: name ?? source.name, files: source.files });
      const { ok, examples = [], diagnostics, warnings, failure } = value;
      const exit = ok && examples.length > 0 ? EXIT.ok : EXIT.failed;
      if (json) return { value, exit };
      for (const line of examples.map(exampleLine)) console.log(line);
      printLogs(failure?.logs);
      if (diagnostics.length > 0) console.error(diagnosticsText(diagnostics, "error", source.pathOf));
      if (failure?.stack) console.error(plain(failure.stack));
      if (warnings.length > 0) console.error(diagnosticsText(warnings, "warning", source.pathOf));
      if (ok && examples.length === 0) console.error(NO_EXAMPLES);
      const passed = examples.filter(({ status }) => status === "passed").length;
      return { text: examples.length > 0 ? `${passed} of ${examples.length} passed.` : undefined, exit };
    },
  );
}
