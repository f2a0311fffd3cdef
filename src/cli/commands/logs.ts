import type { Command } from "commander";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, type PastCall, type Sent, WhittleError } from "../../client/index.ts";
import { callFacts, callLine } from "../../contract/call-text.ts";
import { everything, firstOf, remote, wholeNumber } from "../command.ts";
import { jsonText, oneLine, paint, plain, write } from "../output.ts";

type Filter = Pick<Sent<"calls.list">, "tool" | "extension" | "status">;

const SHOWN_CHARACTERS = 500;
const POLL_MS = 300;

/** What a guest wrote is indented throughout, so that none of it can pass for another call. */
function callText(call: PastCall, most: number): string {
  const facts = callFacts(call, most).map(
    ([label, text]) => `  ${paint("dim", oneLine(label).padEnd(7))} ${plain(text).replaceAll("\n", "\n          ")}`,
  );
  return [paint(call.error ? "red" : "green", oneLine(callLine(call))), ...facts].join("\n");
}

/** An extension's name has no underscore, and a tool's has. */
function filterOf(name: string | undefined, failed: boolean | undefined): Filter {
  return { [name?.includes("_") ? "tool" : "extension"]: name, status: failed ? "failed" : undefined };
}

async function follow(
  client: Client,
  filter: Filter,
  from: number,
  print: (call: PastCall) => Promise<void>,
): Promise<never> {
  for (let newerThan = from; ; await sleep(POLL_MS)) {
    const calls = await everything(client, "calls.list", { ...filter, newerThan, limit: 1000 }).catch(
      (error: unknown) => {
        // The server may be restarting.
        if (error instanceof WhittleError && (error.code === "unavailable" || error.code === "rate_limited")) return [];
        throw error;
      },
    );
    for (const call of calls.toReversed()) await print(call);
    newerThan = calls[0]?.seq ?? newerThan;
  }
}

export function addLogs(program: Command): void {
  remote<{ failed?: boolean; limit?: number; follow?: boolean }>(
    program,
    {
      usage: "logs [name]",
      description: "Print past calls of a tool or an extension, or one call by its id; with --json, one a line",
      example: "whittle logs weather --failed\nwhittle logs --follow",
      options: [
        ["--failed", "only those that failed"],
        ["--limit <n>", "how many; 10 by default", wholeNumber],
        ["-f, --follow", "go on printing new ones"],
      ],
    },
    async (client, [name], flags) => {
      if (name && /^(call|exe)_[0-9a-z]{16,}(\.\d+)*$/.test(name)) {
        const value = await client.calls.get({ id: name });
        return { value, text: callText(value.call, Infinity) };
      }
      const { failed, limit = 10, json } = flags;
      const filter = filterOf(name, failed);
      const print = (call: PastCall): Promise<void> =>
        write(`${json ? jsonText(call) : callText(call, SHOWN_CHARACTERS)}\n`);
      // At least one, since --follow goes on from the newest.
      const most = Math.max(limit, 1);
      const latest = await firstOf(client.all("calls.list", { ...filter, limit: most }), most);
      for (const call of latest.slice(0, limit).toReversed()) await print(call);
      if (flags.follow) return follow(client, filter, latest[0]?.seq ?? 0, print);
      const none = `No ${failed ? "failed " : ""}call${name ? ` of ${oneLine(name)}` : ""} is kept. \`whittle ls\` lists the tools.`;
      return latest.length === 0 ? { text: none } : {};
    },
  );
}
