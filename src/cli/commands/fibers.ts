import type { Command } from "commander";
import type { Client, Output } from "../../client/index.ts";
import { everything, group, remote, type Reply, wholeNumber } from "../command.ts";
import { readCode, readJson } from "../files.ts";
import { EXIT, jsonText, oneLine, plain, table } from "../output.ts";

function fiberReply(value: Output<"fibers.get"> & Pick<Output<"fibers.create">, "warnings">): Reply {
  const { id, status, nextRunAt, result, error } = value.fiber;
  const lines = [
    oneLine(`${id} is ${status}${nextRunAt ? ` for ${nextRunAt}` : ""}.`),
    error ? plain(error.message) : result !== undefined && jsonText(result, 2),
    ...(value.warnings ?? []).map(({ message }) => oneLine(`Warning: ${message}`)),
  ];
  return {
    value,
    text: lines.filter(Boolean).join("\n"),
    exit: status === "failed" ? EXIT.failed : status === "paused" ? EXIT.paused : EXIT.ok,
  };
}

/** People know a fiber by its key. */
async function idOf(client: Client, given: string): Promise<string> {
  if (given.startsWith("fib_")) return given;
  for await (const { id, idempotencyKey } of client.all("fibers.list")) if (idempotencyKey === given) return id;
  return given;
}

export function addFibers(program: Command): void {
  const fibers = group(
    program,
    "fibers",
    "Run tools and code later",
    'whittle fibers create report --tool csv_report --cron "0 9 * * MON"',
  );
  remote(
    fibers,
    { usage: "list", description: "List the fibers", example: "whittle fibers list", isDefault: true },
    async (client) => {
      const all = await everything(client, "fibers.list");
      const rows = all.map(({ id, idempotencyKey, status, tool, code, nextRunAt, runs, tokenExpiresAt }) => [
        id,
        idempotencyKey,
        status,
        tool ?? (code && "code"),
        nextRunAt,
        runs,
        tokenExpiresAt,
      ]);
      return {
        value: { fibers: all },
        text: table(
          ["ID", "KEY", "STATUS", "RUNS", "NEXT", "TIMES", "STOPS UNLESS ADOPTED"],
          rows,
          "There are no fibers.",
        ),
      };
    },
  );
  remote<{
    tool?: string;
    code?: string;
    input?: string;
    at?: string;
    cron?: string;
    timezone?: string;
    retries?: number;
  }>(
    fibers,
    {
      usage: "create <key>",
      description: "Make a fiber, unless one has this key",
      example: "whittle fibers create remind --tool mail_send --input @mail.json --at 2027-01-31T09:00Z",
      options: [
        ["--tool <name>", "a tool to call"],
        ["--code <code>", "code to run, or a file of it"],
        ["--input <json>", "its input"],
        ["--at <time>", "when, in UTC unless it has an offset"],
        ["--cron <pattern>", "or how often"],
        ["--timezone <name>", "for --cron"],
        ["--retries <n>", "after a failure", wholeNumber],
      ],
    },
    async (client, [idempotencyKey = ""], { tool, code, input, at, cron, timezone, retries }) =>
      fiberReply(
        await client.fibers.create({
          idempotencyKey,
          tool,
          runAt: at,
          cron,
          timezone,
          retries,
          code: code && (await readCode(code)),
          input: input && (await readJson(input, "--input")),
        }),
      ),
  );
  remote<{ result?: string }>(
    fibers,
    {
      usage: "run <id>",
      description: "Run a fiber now, or complete a record",
      example: "whittle fibers run fib_1a2b",
      options: [["--result <json>", "for a record"]],
    },
    async (client, [id = ""], { result }) =>
      fiberReply(
        await client.fibers.execute({
          id: await idOf(client, id),
          result: result && (await readJson(result, "--result")),
        }),
      ),
  );
  remote(
    fibers,
    {
      usage: "adopt <id>",
      description: "Give a job to the session, so that it outlives its token",
      example: "whittle fibers adopt fib_1a2b",
    },
    async (client, [id = ""]) => fiberReply(await client.fibers.adopt({ id: await idOf(client, id) })),
  );
  remote(
    fibers,
    { usage: "cancel <id>", description: "Cancel a fiber", example: "whittle fibers cancel fib_1a2b" },
    async (client, [id = ""]) => fiberReply(await client.fibers.cancel({ id: await idOf(client, id) })),
  );
}
