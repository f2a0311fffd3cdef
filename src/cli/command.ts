// What every command shares: its flags, its help, and how its answer or its error is printed.
import { type Command, InvalidArgumentError } from "commander";
import {
  type Approval,
  type Client,
  type Diagnostic,
  type Item,
  type Listing,
  type Sent,
  WhittleError,
} from "../client/index.ts";
import { CONDUCTOR } from "../contract/names.ts";
import { Problem } from "../serve/problem.ts";
import { connect, type Connection } from "./connect.ts";
import { diagnosticsText, EXIT, jsonText, plain, printLogs } from "./output.ts";

/** `value` is printed with --json, and `text`, which must already be safe for a terminal, without. */
export interface Reply {
  value?: unknown;
  text?: string;
  exit?: number;
}

export type Flags<Own = object> = Own & Connection & { json?: boolean };

export function wholeNumber(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}

export const listIn = (text: string): string[] => text.split(/[,\s]+/).filter(Boolean);

export async function everything<Name extends Listing>(
  client: Client,
  name: Name,
  input?: Sent<Name>,
): Promise<Item<Name>[]> {
  const items: Item<Name>[] = [];
  for await (const item of client.all(name, input)) items.push(item);
  return items;
}

/** The first few. No page is asked for beyond those that they are on. */
export async function firstOf<Each>(all: AsyncIterable<Each>, most: number): Promise<Each[]> {
  const items: Each[] = [];
  if (most === 0) return items;
  for await (const item of all) {
    items.push(item);
    if (items.length === most) break;
  }
  return items;
}

/** A proposal waits in the conductor's own session, whichever session the command was for. */
function approveCommand({ id, session }: Approval): string {
  return `whittle approvals approve ${id}${session === CONDUCTOR ? ` --session ${CONDUCTOR}` : ""}`;
}

export function waitsFor(value: unknown, approvals: Approval[]): Reply {
  const text = approvals
    .map((each) => plain(`Waiting for a person: ${each.reason}\n  ${each.url}\n  ${approveCommand(each)}`))
    .join("\n");
  return { value, text, exit: EXIT.paused };
}

/** Runs a command's work and prints how it went. Gives the exit code. */
export async function report(
  json: boolean | undefined,
  work: () => Promise<Reply | void>,
  pathOf?: (file: string) => string,
): Promise<number> {
  try {
    const { value, text, exit = EXIT.ok } = (await work()) ?? {};
    if (json ? value !== undefined : text) console.log(json ? jsonText(value) : text);
    return exit;
  } catch (error) {
    const isSystem = error instanceof Error && "syscall" in error;
    if (!(error instanceof WhittleError || error instanceof Problem || isSystem)) throw error;
    const { code, message, details } =
      error instanceof WhittleError ? error : { code: "invalid_input", message: error.message, details: undefined };
    const { diagnostics, stack, logs } = (details ?? {}) as { diagnostics?: Diagnostic[]; stack?: string; logs?: [] };
    if (json) console.log(jsonText({ error: { code, message, details } }));
    else {
      printLogs(logs);
      console.error(
        diagnostics
          ? diagnosticsText(diagnostics, "error", pathOf)
          : `whittle: ${plain(stack?.includes(message) ? stack : message)}`,
      );
    }
    return code === "unavailable" || code === "unauthorized" ? EXIT.unreachable : EXIT.failed;
  }
}

interface Spec {
  /** Its name and arguments, as commander takes them. */
  usage: string;
  description: string;
  example: string;
  options?: [flags: string, description: string, parse?: (text: string) => unknown][];
  isDefault?: boolean;
}

export function local<Own = object>(
  parent: Command,
  spec: Spec,
  run: (args: string[], flags: Flags<Own>) => Promise<Reply | void>,
): Command {
  const command = parent.command(spec.usage, { isDefault: spec.isDefault }).description(spec.description);
  for (const [flags, description, parse = (text: string): string => text] of spec.options ?? []) {
    if (flags.includes("<")) command.option(flags, description, parse);
    else command.option(flags, description);
  }
  return command
    .option("--json", "print JSON")
    .addHelpText("after", `\nExample:\n  ${spec.example.replaceAll("\n", "\n  ")}`)
    .action(async () => {
      const flags = command.opts<Flags<Own> & Record<string, unknown>>();
      process.exitCode = await report(flags.json, () => run(command.args, flags));
    });
}

/** A command that talks to a server. */
export function remote<Own = object>(
  parent: Command,
  spec: Spec,
  run: (client: Client, args: string[], flags: Flags<Own>) => Promise<Reply | void>,
): Command {
  return withConnection(local<Own>(parent, spec, async (args, flags) => run(await connect(flags), args, flags)));
}

function withConnection(command: Command): Command {
  return command
    .optionsGroup("Server (found by itself on this machine):")
    .option("--session <name>", "the session, or WHITTLE_SESSION")
    .option("--url <url>", "a server's URL, or WHITTLE_URL")
    .option("--key <key>", "its admin key or a token, or WHITTLE_KEY")
    .option("--data <folder>", "a local server's data folder");
}

export function group(parent: Command, name: string, description: string, example: string): Command {
  return parent.command(name).description(description).addHelpText("after", `\nExample:\n  ${example}`);
}
