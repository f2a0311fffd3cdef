import type { Command } from "commander";
import type { Sent } from "../../client/index.ts";
import { everything, remote } from "../command.ts";
import { table } from "../output.ts";

const COLUMNS = {
  calls: "CALLS",
  cpuMs: "CPU MS",
  requests: "REQUESTS",
  modelTokens: "TOKENS",
  denials: "DENIALS",
  failures: "FAILURES",
  storageBytes: "BYTES",
} as const;

const HEAD = Object.values(COLUMNS);
const cellsOf = (use: Record<keyof typeof COLUMNS, number>): number[] =>
  (Object.keys(COLUMNS) as (keyof typeof COLUMNS)[]).map((count) => use[count]);

export function addUsage(program: Command): void {
  remote<{ since?: string; until?: string; top?: Sent<"account.ranking">["by"] }>(
    program,
    {
      usage: "usage",
      description: "Print use by day and session",
      example: "whittle usage --since 2026-01-01\nwhittle usage --top denials",
      options: [
        ["--since <day>", "such as 2026-01-31, in UTC"],
        ["--until <day>", "inclusive"],
        [
          "--top <count>",
          `the sessions with the most ${Object.keys(COLUMNS).join(", ")}; by default in the last 7 days`,
        ],
      ],
    },
    async (client, _, { since, until, top }) => {
      if (top) {
        const value = await client.account.ranking({ by: top, since, until });
        const rows = value.sessions.map((use) => [use.session, ...cellsOf(use)]);
        return { value, text: table(["SESSION", ...HEAD], rows, `No session has had any ${top}.`) };
      }
      const usage = await everything(client, "account.usage", { since, until, session: client.options.session });
      const rows = usage.map((use) => [use.day, use.session, ...cellsOf(use)]);
      return { value: { usage }, text: table(["DAY", "SESSION", ...HEAD], rows, "Nothing was used.") };
    },
  );
}
