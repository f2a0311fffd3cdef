import type { Command } from "commander";
import { setTimeout as sleep } from "node:timers/promises";
import { checkNumbers } from "../../../runtime/json/numbers.ts";
import type { Client, Execution } from "../../client/index.ts";
import { Problem } from "../../serve/problem.ts";
import { type Flags, remote, type Reply, waitsFor } from "../command.ts";
import { previewText } from "../effects.ts";
import { readCode, readJson } from "../files.ts";
import { EXIT, jsonText, plain, printLogs } from "../output.ts";

const WAIT: [string, string] = ["--wait", "if it needs a person, sleeps or takes long, wait for the outcome"];

const resultText = (result: unknown): string => (typeof result === "string" ? plain(result) : jsonText(result, 2));

/** For an execution that has not ended. */
function unfinished(value: unknown, { id, approvals, wakeAt }: Pick<Execution, "id" | "approvals" | "wakeAt">): Reply {
  if (approvals.length > 0) return waitsFor(value, approvals);
  return {
    value,
    text: `${id} ${wakeAt ? `sleeps until ${wakeAt}` : "is still running"}. It goes on by itself.`,
    exit: EXIT.paused,
  };
}

async function executionReply(
  client: Client,
  first: Execution,
  { json, wait }: Flags<{ wait?: boolean }>,
): Promise<Reply> {
  let execution = first;
  if (wait && !execution.endedAt) console.error(unfinished(undefined, execution).text);
  while (wait && !execution.endedAt) {
    await sleep(500);
    ({ execution } = await client.executions.get({ id: execution.id }));
  }
  const { status, logs, error, result } = execution;
  if (!json) printLogs(logs);
  if (!execution.endedAt) return unfinished({ execution }, execution);
  if (error && !json) console.error(`whittle: ${status}: ${plain(error.stack ?? error.message)}`);
  return error ? { value: { execution }, exit: EXIT.failed } : { value: { execution }, text: resultText(result) };
}

function valueOf(name: string, text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return text;
  }
  checkNumbers(text, "The input", name);
  return value;
}

/** Either one JSON object, or name=value pairs. A value is text where the tool takes text, and else JSON. */
async function inputFrom(client: Client, tool: string, args: string[]): Promise<unknown> {
  if (args.length === 1 && /^[^@{=]+\.json$/.test(args[0]!)) return readJson(`@${args[0]!}`, args[0]!);
  if (args.length === 1 && !/^[\w$-]+=/.test(args[0]!)) return readJson(args[0]!, "The input");
  let properties: Record<string, { type?: unknown }> = {};
  for await (const { name, inputSchema } of args.length > 0
    ? client.all("tools.list", { prefix: tool.slice(0, 100) })
    : []) {
    if (name === tool) properties = (inputSchema.properties ?? {}) as typeof properties;
  }
  return Object.fromEntries(
    args.map((arg) => {
      const [, name = "", text] = /^([^=]+)=([^]*)$/.exec(arg) ?? [];
      if (text === undefined)
        throw new Problem(`Write "${arg}" as name=value, or give the whole input as one JSON object in quotes.`);
      return [name, properties[name]?.type === "string" ? text : valueOf(name, text)];
    }),
  );
}

export function addRun(program: Command): void {
  remote<{ wait?: boolean }>(
    program,
    {
      usage: "call <tool> [input...]",
      description: "Call a tool, with name=value pairs, JSON, @file or - for standard input",
      example: `whittle call hello_greet name=world\nwhittle call hello_greet '{"name": "world"}'`,
      options: [WAIT],
    },
    async (client, [tool = "", ...args], flags) => {
      const value = await client.tools.call({ tool, input: await inputFrom(client, tool, args) });
      if (value.status !== "completed") {
        const id = value.executionId;
        if (flags.wait) return executionReply(client, (await client.executions.get({ id })).execution, flags);
        const approvals = "approval" in value && value.approval ? [value.approval] : [];
        return unfinished(value, { id, approvals, wakeAt: "wakeAt" in value ? value.wakeAt : undefined });
      }
      if (!flags.json) printLogs(value.logs);
      return { value, text: resultText(value.result) };
    },
  );
  remote<{ wait?: boolean; dryRun?: boolean }>(
    program,
    {
      usage: "exec <code>",
      description: "Run code, a file of it, or - for standard input",
      example: `whittle exec 'return state.glob({ pattern: "/**" })'`,
      options: [WAIT, ["--dry-run", "change nothing, and show what it would do"]],
    },
    async (client, [given = ""], flags) => {
      const code = await readCode(given);
      if (!flags.dryRun) return executionReply(client, (await client.executions.start({ code })).execution, flags);
      const value = await client.executions.start({ code, dryRun: true });
      const { status, logs } = value.preview;
      if (!flags.json) printLogs(logs);
      return { value, text: previewText(value.preview), exit: status === "completed" ? EXIT.ok : EXIT.failed };
    },
  );
}
