import type { Command } from "commander";
import type { Output } from "../../client/index.ts";
import { everything, group, listIn, remote, type Reply, waitsFor } from "../command.ts";
import { EXIT, plain, table } from "../output.ts";

export function addAgents(program: Command): void {
  const agents = group(
    program,
    "agents",
    "Hand tasks to sub-agents",
    'whittle agents start "Sum the CSV files" --tools "csv_*"',
  );
  const reply = (value: Output<"agents.start">): Reply => {
    const { status, approvals, text, error } = value.agent;
    return status === "paused"
      ? waitsFor(value, approvals)
      : { value, text: plain(error?.message ?? (text || status)), exit: error ? EXIT.failed : EXIT.ok };
  };
  remote(
    agents,
    { usage: "list", description: "List them", example: "whittle agents list", isDefault: true },
    async (client) => {
      const all = await everything(client, "agents.list");
      return {
        value: { agents: all },
        text: table(
          ["ID", "STATUS", "TASK"],
          all.map(({ id, status, task }) => [id, status, task.slice(0, 80)]),
          "There are no sub-agents.",
        ),
      };
    },
  );
  remote<{ tools?: string[] }>(
    agents,
    {
      usage: "start <task>",
      description: "Start one, and print its answer",
      example: 'whittle agents start "Sum the CSV files"',
      options: [["--tools <names>", "all that it may use, with commas between", listIn]],
    },
    async (client, [task = ""], { tools }) => reply(await client.agents.start({ task, tools })),
  );
  remote(
    agents,
    { usage: "cancel <id>", description: "Cancel one", example: "whittle agents cancel agt_1a2b" },
    async (client, [id = ""]) => reply(await client.agents.cancel({ id })),
  );
}
