import type { Command } from "commander";
import { lines, type Sent } from "../../client/index.ts";
import { parseLabel } from "../../contract/names.ts";
import { Problem } from "../../serve/problem.ts";
import { everything, group, remote } from "../command.ts";
import { jsonText, table, write } from "../output.ts";
import { addMove } from "./move.ts";

interface Membership {
  template?: string;
  labels?: string;
}

const MEMBERSHIP: [string, string][] = [
  ["--template <name>", 'its template, or "" for none'],
  ["--labels <labels>", "such as plan=pro,region=eu"],
];

function membershipOf({ template, labels }: Membership): Omit<Sent<"sessions.update">, "name"> {
  const pairs = labels?.split(",").flatMap((label) => {
    const { name, value } = parseLabel(label);
    if (name && value === undefined) throw new Problem(`The label "${name}" has no value. Write it as ${name}=value.`);
    return name ? [[name, value!] as const] : [];
  });
  return { template: template === "" ? null : template, labels: pairs && Object.fromEntries(pairs) };
}

export function addSessions(program: Command): void {
  const sessions = group(
    program,
    "sessions",
    "List, make, export, move and delete sessions",
    "whittle sessions export work > work.ndjson",
  );
  remote<Omit<Sent<"sessions.list">, "waiting">>(
    sessions,
    {
      usage: "list",
      description: "List the sessions",
      example: "whittle sessions list --template customer --health not_ok",
      options: [
        ["--search <text>", "in the name or a label"],
        ["--template <name>", "those of this template"],
        ["--label <label>", "such as plan=pro"],
        ["--health <health>", "such as not_ok"],
      ],
      isDefault: true,
    },
    async (client, _, { search, template, label, health }) => {
      const all = await everything(client, "sessions.list", { search, template, label, health });
      const rows = all.map((each) => [
        each.name,
        each.createdAt,
        each.pendingApprovals,
        each.template,
        each.health,
        each.today.calls,
        Object.entries(each.labels)
          .map((pair) => pair.join("="))
          .join(","),
      ]);
      const none = (search ?? template ?? label ?? health) ? "No session matches." : "There are no sessions yet.";
      const head = ["NAME", "CREATED", "WAITING", "TEMPLATE", "HEALTH", "CALLS TODAY", "LABELS"];
      return { value: { sessions: all }, text: table(head, rows, none) };
    },
  );
  remote<Membership>(
    sessions,
    {
      usage: "create <name>",
      description: "Make a session, with all of its template",
      example: "whittle sessions create cust-1042 --template customer --labels plan=pro",
      options: MEMBERSHIP,
    },
    async (client, [name = ""], flags) => ({
      value: await client.sessions.create({ name, ...membershipOf(flags) }),
      text: `${name} is ready.`,
    }),
  );
  remote<Membership>(
    sessions,
    {
      usage: "set <name>",
      description: "Replace a session's template or its labels",
      example: "whittle sessions set cust-1042 --template enterprise",
      options: MEMBERSHIP,
    },
    async (client, [name = ""], flags) => {
      if ((flags.template ?? flags.labels) === undefined) throw new Problem("Give --template, --labels or both.");
      return { value: await client.sessions.update({ name, ...membershipOf(flags) }), text: `${name} is changed.` };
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
  addMove(sessions);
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
