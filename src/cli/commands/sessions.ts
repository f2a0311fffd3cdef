import type { Command } from "commander";
import { lines } from "../../client/index.ts";
import { Problem } from "../../serve/problem.ts";
import { everything, group, remote } from "../command.ts";
import { jsonText, table, write } from "../output.ts";

export function addSessions(program: Command): void {
  const sessions = group(
    program,
    "sessions",
    "List, export and delete sessions",
    "whittle sessions export work > work.ndjson",
  );
  remote(
    sessions,
    { usage: "list", description: "List the sessions", example: "whittle sessions list", isDefault: true },
    async (client) => {
      const all = await everything(client, "sessions.list");
      return {
        value: { sessions: all },
        text: table(
          ["NAME", "CREATED", "WAITING"],
          all.map(({ name, createdAt, pendingApprovals }) => [name, createdAt, pendingApprovals]),
          "There are no sessions yet.",
        ),
      };
    },
  );
  remote(
    sessions,
    {
      usage: "export <name>",
      description: "Print a session whole, as NDJSON",
      example: "whittle sessions export work > work.ndjson",
    },
    async (client, [name = ""]) => {
      for await (const line of lines(await client.sessions.export({ name })))
        await write(`${jsonText(JSON.parse(line))}\n`);
    },
  );
  remote<{ yes?: boolean }>(
    sessions,
    {
      usage: "rm <name>",
      description: "Delete a session for good, with its audit log",
      example: "whittle sessions rm work --yes",
      options: [["--yes", "confirm it"]],
    },
    async (client, [name = ""], { yes }) => {
      if (!yes)
        throw new Problem(
          `This erases ${name} for good, with its audit log. Export it first, then run this again with --yes.`,
        );
      await client.sessions.delete({ name });
      return { value: { deleted: name }, text: `Deleted ${name}.` };
    },
  );
}
