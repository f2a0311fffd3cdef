import type { Command } from "commander";
import { readInbox } from "../../client/inbox.ts";
import { type Approval, type Client, WhittleError } from "../../client/index.ts";
import { nameOf } from "../../client/readable.ts";
import { Problem } from "../../serve/problem.ts";
import { everything, firstOf, group, remote, type Reply, waitsFor, wholeNumber } from "../command.ts";
import { argsText, diffText, previewText } from "../effects.ts";
import { readJson } from "../files.ts";
import { diagnosticsText, oneLine, paint, table } from "../output.ts";

const subjectOf = ({ call, args, editedArgs, action, extension }: Approval): string =>
  call ? nameOf(call, editedArgs ?? args) : `${action} ${extension}`;

function quorumText({ approvers, approvedBy = [] }: Approval): string {
  const names = approvedBy.map(({ subject }) => subject).join(", ");
  return approvers ? `${approvedBy.length} of ${approvers} have approved${names && `: ${names}`}.` : "";
}

/** With no session named, the admin and an approver of many see every session's. */
async function seesMany(client: Client): Promise<boolean> {
  if (client.options.session) return false;
  const { role, sessions } = await client.me();
  return role === "admin" || !!sessions;
}

async function pending(client: Client): Promise<Approval[]> {
  if (!(await seesMany(client))) return everything(client, "approvals.list");
  const { approvals, warnings } = await readInbox(client);
  for (const warning of warnings) console.error(`whittle: ${oneLine(warning)}`);
  return approvals;
}

/** The client for the session that an approval is in. */
async function clientFor(client: Client, id: string): Promise<Client> {
  if (!client.options.session && (await client.me()).sessions) {
    const found = (await pending(client)).find((each) => each.id === id);
    if (!found)
      throw new Problem(`No approval ${id} is waiting. For one that has ended, name its session with --session.`);
    return client.in(found.session);
  }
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
  const { status, session, requestedBy, reason, capabilityDiff, sourceDiff, decidedBy, url } = approval;
  const { call, args, editedArgs, revision, secrets = [], origin } = approval;
  const place = [origin?.tool, origin?.file && `${origin.file}:${origin.line}`].filter(Boolean).join(", ");
  return [
    paint("bold", oneLine(`${subjectOf(approval)}: ${status}${decidedBy ? ` by ${decidedBy.subject}` : ""}`)),
    oneLine(`Asked by ${requestedBy.subject} in ${session}. ${reason}`),
    oneLine(quorumText(approval)),
    call && argsText(call, args),
    call &&
      editedArgs !== undefined &&
      `Edited (approve with --revision ${revision ?? 1}), to run as:\n${argsText(call, editedArgs)}`,
    secrets.length > 0 && oneLine(`It carries the secret ${secrets.join(", ")}.`),
    place && oneLine(`Made by ${place}${origin?.code ? `: ${origin.code}` : "."}`),
    ...(capabilityDiff?.added ?? []).map((each) => `It may now ${oneLine(each)}.`),
    ...(capabilityDiff?.removed ?? []).map((each) => `It may no longer ${oneLine(each)}.`),
    ...Object.entries(approval.toolDiff ?? {}).map(
      ([kind, tools]) => tools.length > 0 && oneLine(`Tools ${kind}: ${tools.join(", ")}`),
    ),
    ...Object.entries(approval.dependencyDiff ?? {}).map(
      ([kind, packages]) => packages.length > 0 && oneLine(`Packages ${kind}: ${packages.join(", ")}`),
    ),
    approval.warnings && diagnosticsText(approval.warnings, "warning"),
    sourceDiff && diffText(sourceDiff),
    approval.diff && diffText(approval.diff),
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
  if (approval.status === "pending")
    return { value, text: oneLine(`${subjectOf(approval)} is still pending. ${quorumText(approval)}`) };
  const next = execution?.approvals.length ? `\n${waitsFor(value, execution.approvals).text}` : "";
  return { value, text: oneLine(`${subjectOf(approval)} is ${approval.status}.${after}`) + next };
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
  remote<{ limit?: number }>(
    approvals,
    {
      usage: "history",
      description: "List the session's approvals that have ended, newest first",
      example: "whittle approvals history --limit 200",
      options: [["--limit <n>", "at most so many; 50 by default", wholeNumber]],
    },
    async (client, _, { limit = 50 }) => {
      const ended = await firstOf(client.all("approvals.list", { status: "ended", order: "newest" }), limit);
      const rows = ended.map((each) => [
        each.id,
        subjectOf(each),
        each.status,
        each.decidedBy?.subject,
        each.decidedAt,
      ]);
      return {
        value: { approvals: ended },
        text: table(["ID", "WHAT", "STATUS", "BY", "AT"], rows, "No approval has ended yet."),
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
  remote<{ full?: boolean }>(
    approvals,
    {
      usage: "preview <id>",
      description: "Show all that its execution would do from here, and change nothing",
      example: "whittle approvals preview apr_1a2b\nwhittle approvals approve apr_1a2b --preview prv_3c4d",
      options: [["--full", "show each effect in full"]],
    },
    async (given, [id = ""], { full }) => {
      const client = await clientFor(given, id);
      const { executionId } = (await client.approvals.get({ id })).approval;
      if (!executionId) throw new Problem(`A deploy has no preview. See its diff with: whittle approvals show ${id}`);
      const value = await client.executions.preview({ id: executionId });
      const next = `To approve all of it: whittle approvals approve ${oneLine(id)} --preview ${value.preview.id}`;
      return { value, text: `${previewText(value.preview, full)}\n${next}` };
    },
  );
  remote<{ args?: string; note?: string; remember?: boolean; when?: string; preview?: string; revision?: number }>(
    approvals,
    {
      usage: "approve <id>",
      description: "Approve, and run what was waiting",
      example: `whittle approvals approve apr_1a2b --args '{"to": "team@example.com"}'`,
      options: [
        ["--args <json>", "run it with these arguments"],
        ["--note <text>", "for the audit log"],
        ["--remember", "stop asking about this call at this digest"],
        ["--when <cel>", "stop asking about it only while this condition holds"],
        ["--preview <id>", "approve each effect of this preview too"],
        ["--revision <n>", "for a call that someone has edited: the revision that you have read", wholeNumber],
      ],
    },
    async (client, [id = ""], { args: text, note, remember, when, preview, revision }) => {
      const args = text === undefined ? text : await readJson(text, "--args");
      const seen = revision ?? (preview === undefined && args === undefined ? 0 : undefined);
      const decision = { id, note, args, preview, revision: seen, remember: when === undefined ? remember : { when } };
      return decided(await (await clientFor(client, id)).approvals.approve(decision));
    },
  );
  remote<{ reason?: string; continue?: boolean }>(
    approvals,
    {
      usage: "reject <id>",
      description: "Reject, and end its execution",
      example: 'whittle approvals reject apr_1a2b --reason "Wrong address"',
      options: [
        ["--reason <text>", "what the caller is told"],
        ["--continue", "reject only this call, and let the code go on"],
      ],
    },
    async (client, [id = ""], { reason, continue: goesOn }) =>
      decided(await (await clientFor(client, id)).approvals.reject({ id, reason, continue: goesOn })),
  );
}
