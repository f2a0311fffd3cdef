import type { Command } from "commander";
import type { Output } from "../../client/index.ts";
import { Problem } from "../../serve/problem.ts";
import { everything, group, remote, type Reply, waitsFor, wholeNumber } from "../command.ts";
import { readJson, readText } from "../files.ts";
import { EXIT, jsonText, oneLine, plain, table } from "../output.ts";

function fiberReply(value: Output<"fibers.get">): Reply {
  const { id, status, nextRunAt, result, error } = value.fiber;
  const lines = [
    oneLine(`${id} is ${status}${nextRunAt ? ` for ${nextRunAt}` : ""}.`),
    error ? plain(error.message) : result !== undefined && jsonText(result, 2),
  ];
  return {
    value,
    text: lines.filter(Boolean).join("\n"),
    exit: status === "failed" ? EXIT.failed : status === "paused" ? EXIT.paused : EXIT.ok,
  };
}

function addFibers(program: Command): void {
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
      const rows = all.map(({ id, idempotencyKey, status, tool, code, nextRunAt, runs }) => [
        id,
        idempotencyKey,
        status,
        tool ?? (code && "code"),
        nextRunAt,
        runs,
      ]);
      return {
        value: { fibers: all },
        text: table(["ID", "KEY", "STATUS", "RUNS", "NEXT", "TIMES"], rows, "There are no fibers."),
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
        ["--code <file>", "or code to run"],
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
          code: code && (await readText(code)),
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
      fiberReply(await client.fibers.execute({ id, result: result && (await readJson(result, "--result")) })),
  );
  remote(
    fibers,
    { usage: "cancel <id>", description: "Cancel a fiber", example: "whittle fibers cancel fib_1a2b" },
    async (client, [id = ""]) => fiberReply(await client.fibers.cancel({ id })),
  );
}

function addServers(program: Command): void {
  const servers = group(
    program,
    "mcp-servers",
    "Attach outside MCP servers",
    "whittle mcp-servers add docs https://mcp.example.com/mcp",
  );
  remote(
    servers,
    { usage: "list", description: "List them", example: "whittle mcp-servers list", isDefault: true },
    async (client) => {
      const all = await everything(client, "mcpServers.list");
      return {
        value: { servers: all },
        text: table(
          ["NAME", "AT", "TOOLS"],
          all.map(({ name, origin, tools }) => [name, origin, tools.length]),
          "None is attached.",
        ),
      };
    },
  );
  remote<{ headers?: string }>(
    servers,
    {
      usage: "add <name> <address>",
      description: "Attach one, or list its tools again",
      example: "whittle mcp-servers add docs https://mcp.example.com/mcp --headers @headers.json",
      options: [["--headers <json>", "kept as secrets; JSON, @file or -"]],
    },
    async (client, [name = "", url = ""], { headers }) => {
      const value = await client.mcpServers.set({
        name,
        url,
        headers: headers ? ((await readJson(headers, "--headers")) as Record<string, string>) : undefined,
      });
      return { value, text: oneLine(`Attached, with the tools: ${value.server.tools.join(", ")}`) };
    },
  );
  remote(
    servers,
    { usage: "rm <name>", description: "Detach one", example: "whittle mcp-servers rm docs" },
    async (client, [name = ""]) => {
      await client.mcpServers.delete({ name });
      return { value: { deleted: name }, text: `Detached ${name}.` };
    },
  );
}

function addAgents(program: Command): void {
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
  remote<{ tools?: string }>(
    agents,
    {
      usage: "start <task>",
      description: "Start one, and print its answer",
      example: 'whittle agents start "Sum the CSV files"',
      options: [["--tools <names>", "all that it may use, with commas between"]],
    },
    async (client, [task = ""], { tools }) =>
      reply(await client.agents.start({ task, tools: tools?.split(/[,\s]+/).filter(Boolean) })),
  );
  remote(
    agents,
    { usage: "cancel <id>", description: "Cancel one", example: "whittle agents cancel agt_1a2b" },
    async (client, [id = ""]) => reply(await client.agents.cancel({ id })),
  );
}

export function addWork(program: Command): void {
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
  for (const add of [addFibers, addServers, addAgents]) add(program);
}
