import type { Command } from "commander";
import type { Call, Execution } from "../../client/index.ts";
import { nameOf } from "../../client/readable.ts";
import { firstOf, group, remote, waitsFor, wholeNumber } from "../command.ts";
import { argsText, indented, previewText } from "../effects.ts";
import { EXIT, jsonText, oneLine, plain, table } from "../output.ts";

const LISTED = 50;

const section = (title: string, text: string | undefined): string[] =>
  text ? [`${title}:\n${indented(plain(text))}`] : [];

function outcomeLines({ logs = [], error, result }: Execution | Call): string[] {
  return [
    ...section("Logs", logs.map(({ level, message }) => `[${level}] ${message}`).join("\n")),
    ...section("Error", error && (error.stack ?? error.message)),
    ...(result === undefined ? [] : [`Result: ${jsonText(result, 2)}`]),
  ];
}

function rollbackLines({ rollback }: Execution): string[] {
  if (!rollback) return [];
  return [
    ...rollback.restored.map((path) => `Restored ${path}`),
    ...rollback.refused.map((path) => `Left ${path}, which has changed since`),
    ...(rollback.reverted ?? []).map(({ seq, call }) => `Reverted call ${seq}, ${call}`),
    ...(rollback.unreverted ?? []).map(({ seq, call, reason }) => `Did not revert call ${seq}, ${call}: ${reason}`),
    ...rollback.irreversible.map(({ seq, call }) => `Cannot undo call ${seq}, ${call}`),
  ].map(oneLine);
}

const statusLine = ({ id, status, wakeAt }: Execution): string =>
  `${id} is ${status.replace("_", " ")}${wakeAt ? `, and sleeps until ${wakeAt}` : ""}.`;

function executionText(execution: Execution): string {
  const { code, calls, omittedCalls, approvals } = execution;
  const rows = calls.map(({ seq, call, status }) => [seq, call, status]);
  return [
    statusLine(execution),
    ...section("Code", code),
    table(["SEQ", "CALL", "STATUS"], rows, "It made no calls."),
    omittedCalls && `${omittedCalls} earlier calls are left out.`,
    ...outcomeLines(execution),
    ...rollbackLines(execution),
    waitsFor(undefined, approvals).text,
  ]
    .filter(Boolean)
    .join("\n");
}

export function addExecutions(program: Command): void {
  const executions = group(program, "executions", "Follow, stop and undo runs", "whittle executions --status paused");
  remote<{ status?: Execution["status"]; fiber?: string; limit?: number }>(
    executions,
    {
      usage: "list",
      description: "List executions, newest first",
      example: "whittle executions list --status failed",
      options: [
        ["--status <status>", "only these, such as running, paused or failed"],
        ["--fiber <id>", "only that fiber's runs"],
        ["--limit <n>", `at most so many; ${LISTED} by default`, wholeNumber],
      ],
      isDefault: true,
    },
    async (client, _, { status, fiber, limit = LISTED }) => {
      const all = await firstOf(client.all("executions.list", { status, fiber }), limit);
      const rows = all.map(({ id, status, startedAt, code, calls }) => [
        id,
        status,
        startedAt,
        (code ?? calls[0]?.call)?.trim().slice(0, 60),
      ]);
      return {
        value: { executions: all },
        text: table(["ID", "STATUS", "STARTED", "RUNS"], rows, "There are no executions."),
      };
    },
  );
  remote(
    executions,
    {
      usage: "show <id>",
      description: "Show its code, calls and outcome",
      example: "whittle executions show exe_1a2b",
    },
    async (client, [id = ""]) => {
      const value = await client.executions.get({ id });
      return { value, text: executionText(value.execution) };
    },
  );
  remote(
    executions,
    {
      usage: "call <id> <seq>",
      description: "Show one of its calls, whole",
      example: "whittle executions call exe_1a2b 3",
    },
    async (client, [id = "", seq = ""]) => {
      const value = await client.executions.call({ id, seq });
      const { call, args, status } = value.call;
      const lines = [oneLine(`${nameOf(call, args)}: ${status}`), argsText(call, args), ...outcomeLines(value.call)];
      return { value, text: lines.join("\n") };
    },
  );
  remote(
    executions,
    {
      usage: "preview <id>",
      description: "Show what a paused one would do from here, and change nothing",
      example: "whittle executions preview exe_1a2b",
    },
    async (client, [id = ""]) => {
      const value = await client.executions.preview({ id });
      return { value, text: previewText(value.preview) };
    },
  );
  remote(
    executions,
    { usage: "cancel <id>", description: "Cancel an execution", example: "whittle executions cancel exe_1a2b" },
    async (client, [id = ""]) => {
      const value = await client.executions.cancel({ id });
      return { value, text: statusLine(value.execution) };
    },
  );
  remote(
    executions,
    {
      usage: "rollback <id>",
      description: "Undo an ended execution's writes, and its calls that have a revert",
      example: "whittle executions rollback exe_1a2b",
    },
    async (client, [id = ""]) => {
      const value = await client.executions.rollback({ id });
      const { execution } = value;
      return {
        value,
        text: [statusLine(execution), ...rollbackLines(execution)].join("\n"),
        exit: execution.rollback?.refused.length || execution.rollback?.unreverted ? EXIT.failed : EXIT.ok,
      };
    },
  );
}
