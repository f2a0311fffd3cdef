import type { Command } from "commander";
import { readInbox } from "../../client/inbox.ts";
import { type Approval, type Client, WhittleError } from "../../client/index.ts";
import { everything, group, remote, type Reply } from "../command.ts";
import { readJson } from "../files.ts";
import { jsonText, oneLine, paint, plain, table } from "../output.ts";

const subjectOf = ({ call, action, extension }: Approval): string => call ?? `${action} ${extension}`;

/** With no session named, the admin sees every session's. */
async function pending(client: Client): Promise<Approval[]> {
  const everywhere = !client.options.session && (await client.me()).role === "admin";
  if (!everywhere) return everything(client, "approvals.list");
  const { approvals, warnings } = await readInbox(client);
  for (const warning of warnings) console.error(`whittle: ${oneLine(warning)}`);
  return approvals;
}

/** The client for the session that an approval is in. */
async function clientFor(client: Client, id: string): Promise<Client> {
  try {
    await client.approvals.get({ id });
    return client;
  } catch (error) {
    const found =
      error instanceof WhittleError &&
      error.code === "not_found" &&
      (await pending(client)).find((each) => each.id === id);
    if (!found) throw error;
    return client.in(found.session);
  }
}

function detail(approval: Approval): string {
  const { status, session, requestedBy, reason, args, capabilityDiff, sourceDiff, decidedBy, url } = approval;
  const diffLine = (line: string): string =>
    /^[+-]/.test(line) ? paint(line.startsWith("+") ? "green" : "red", line) : line;
  return [
    paint("bold", oneLine(`${subjectOf(approval)}: ${status}${decidedBy ? ` by ${decidedBy.subject}` : ""}`)),
    oneLine(`Asked by ${requestedBy.subject} in ${session}. ${reason}`),
    args !== undefined && `Arguments: ${jsonText(args, 2)}`,
    ...(capabilityDiff?.added ?? []).map((each) => `It may now ${oneLine(each)}.`),
    ...(capabilityDiff?.removed ?? []).map((each) => `It may no longer ${oneLine(each)}.`),
    ...Object.entries(approval.dependencyDiff ?? {}).map(
      ([kind, packages]) => packages.length > 0 && oneLine(`Packages ${kind}: ${packages.join(", ")}`),
    ),
    sourceDiff && plain(sourceDiff).split("\n").map(diffLine).join("\n"),
    oneLine(url),
  ]
    .filter(Boolean)
    .join("\n");
}

function decided(value: Awaited<ReturnType<Client["approvals"]["approve"]>>): Reply {
  const { approval, execution, extension } = value;
  const after = execution
    ? ` Its execution is ${execution.status}.`
    : extension
      ? ` Version ${extension.version} is live.`
      : "";
  return { value, text: oneLine(`${subjectOf(approval)} is ${approval.status}.${after}`) };
}

export function addApprovals(program: Command): void {
  const approvals = group(
    program,
    "approvals",
    "List and decide what waits for a person",
    "whittle approvals\n  whittle approvals approve apr_1a2b",
  );
  remote(
    approvals,
    { usage: "list", description: "List the pending approvals", example: "whittle approvals list", isDefault: true },
    async (client) => {
      const found = await pending(client);
      const rows = found.map((each) => [
        each.id,
        each.session,
        each.requestedBy.subject,
        subjectOf(each),
        each.reason.slice(0, 100),
      ]);
      return {
        value: { approvals: found },
        text: table(["ID", "SESSION", "BY", "WHAT", "WHY"], rows, "Nothing is waiting."),
      };
    },
  );
  remote(
    approvals,
    {
      usage: "show <id>",
      description: "Show its arguments or its diff in full",
      example: "whittle approvals show apr_1a2b",
    },
    async (client, [id = ""]) => {
      const value = await (await clientFor(client, id)).approvals.get({ id });
      return { value, text: detail(value.approval) };
    },
  );
  remote<{ args?: string; note?: string; remember?: boolean }>(
    approvals,
    {
      usage: "approve <id>",
      description: "Approve, and run what was waiting",
      example: `whittle approvals approve apr_1a2b --args '{"to": "team@example.com"}'`,
      options: [
        ["--args <json>", "run it with these arguments"],
        ["--note <text>", "for the audit log"],
        ["--remember", "stop asking about this tool at this digest"],
      ],
    },
    async (client, [id = ""], { args, note, remember }) =>
      decided(
        await (
          await clientFor(client, id)
        ).approvals.approve({ id, note, remember, args: args === undefined ? args : await readJson(args, "--args") }),
      ),
  );
  remote<{ reason?: string }>(
    approvals,
    {
      usage: "reject <id>",
      description: "Reject",
      example: 'whittle approvals reject apr_1a2b --reason "Wrong address"',
      options: [["--reason <text>", "what the caller is told"]],
    },
    async (client, [id = ""], { reason }) =>
      decided(await (await clientFor(client, id)).approvals.reject({ id, reason })),
  );
}
