import type { Command } from "commander";
import type { Sent } from "../../client/index.ts";
import { Problem } from "../../serve/problem.ts";
import { everything, group, remote, wholeNumber } from "../command.ts";
import { readSecretFile } from "../files.ts";
import { oneLine, table } from "../output.ts";

type Scheme = Sent<"triggers.set">["verify"]["scheme"];

export function addTriggers(program: Command): void {
  const example = "whittle triggers set stripe --tool payments_onEvent --scheme stripe --secret - < signing-secret.txt";
  const triggers = group(program, "triggers", "Run a tool for each webhook that a service sends", example);
  remote(
    triggers,
    { usage: "list", description: "List them", example: "whittle triggers list", isDefault: true },
    async (client) => {
      const all = await everything(client, "triggers.list");
      const rows = all.map(({ name, tool, verify, url }) => [name, tool, verify.scheme, url]);
      const refusals = all.flatMap(({ name, refused }) =>
        refused
          ? oneLine(`${name} has refused ${refused.count}, the last at ${refused.lastAt}: ${refused.reason}`)
          : [],
      );
      const text = [table(["NAME", "TOOL", "SCHEME", "URL"], rows, "There are no triggers."), ...refusals].join("\n");
      return { value: { triggers: all }, text };
    },
  );
  remote<{ tool?: string; scheme?: Scheme; secret?: string; retries?: number }>(
    triggers,
    {
      usage: "set <name>",
      description: "Make one or change it, and print its URL",
      example,
      options: [
        ["--tool <name>", "what it calls, with { body, headers }"],
        ["--scheme <name>", "standard, stripe, github, slack or token"],
        [
          "--secret <file>",
          "a file with the sender's secret, - for standard input, or the name of a secret; else it is kept, or one is made",
        ],
        ["--retries <n>", "after a failure", wholeNumber],
      ],
    },
    async (client, [name = ""], flags) => {
      const before = (await everything(client, "triggers.list")).find((trigger) => trigger.name === name);
      const { tool = before?.tool, scheme = before?.verify.scheme, retries = before?.retries, secret: given } = flags;
      if (!tool || !scheme)
        throw new Problem("Give both --tool and --scheme, as in --tool orders_onEvent --scheme github.");
      if (!given && scheme !== before?.verify.scheme && (scheme === "stripe" || scheme === "slack"))
        throw new Problem("This sender makes its own signing secret. Give it with --secret <file>, or --secret -");
      const isName = (await everything(client, "secrets.list")).some((secret) => secret.name === given);
      const secret = given && !isName ? await readSecretFile(given, "The sender's secret") : given;
      const value = await client.triggers.set({ name, tool, verify: { scheme, secret }, retries });
      const made = value.secret ? `\nIts secret, which is not shown again: ${value.secret}` : "";
      return { value, text: oneLine(value.trigger.url) + made };
    },
  );
  remote<{ status?: Sent<"triggers.deliveries">["status"]; limit?: number }>(
    triggers,
    {
      usage: "deliveries <name>",
      description: "List its latest deliveries",
      example: "whittle triggers deliveries stripe --status failed",
      options: [
        ["--status <status>", "such as failed or paused"],
        ["--limit <n>", "100 by default", wholeNumber],
      ],
    },
    async (client, [name = ""], { status, limit }) => {
      const value = await client.triggers.deliveries({ name, status, limit });
      const rows = value.deliveries.map((each) => [
        each.id,
        each.createdAt,
        each.eventId,
        each.status,
        each.error?.message.slice(0, 100),
      ]);
      return { value, text: table(["ID", "RECEIVED", "EVENT", "STATUS", "ERROR"], rows, "There are none.") };
    },
  );
  remote(
    triggers,
    {
      usage: "rerun <name> <id>",
      description: "Run a delivery again, from its top",
      example: "whittle triggers rerun stripe fib_1a2b",
    },
    async (client, [name = "", id = ""]) => ({
      value: await client.triggers.rerun({ name, id }),
      text: oneLine(`${id} will run again. \`whittle triggers deliveries ${name}\` shows how it goes.`),
    }),
  );
  remote(
    triggers,
    { usage: "rm <name>", description: "Delete one", example: "whittle triggers rm stripe" },
    async (client, [name = ""]) => {
      await client.triggers.delete({ name });
      return { value: { deleted: name }, text: `Deleted ${name}.` };
    },
  );
}
