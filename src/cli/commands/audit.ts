import type { Command } from "commander";
import fs from "node:fs";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { ACCOUNT_CSV_HEAD, CSV_HEAD, csvLine } from "../../client/audit-csv.ts";
import { type AuditEvent, type Client, lines, type Output, type Sent } from "../../client/index.ts";
import { type Checkpoint, openCheckpoint, verifyChain } from "../../client/verify.ts";
import { encodingOf } from "../../contract/text.ts";
import { Problem } from "../../serve/problem.ts";
import { firstOf, group, local, remote, wholeNumber } from "../command.ts";
import { parseJson, readText } from "../files.ts";
import { EXIT, jsonText, oneLine, paint, table, write } from "../output.ts";
import { lastEventIn } from "../resume.ts";

type Filter = Sent<"audit.export">;
type Event = AuditEvent & { position?: number; session?: string | null };

const ACCOUNT: [string, string] = ["--account", "every session's and the account's own; --session may then have a *"];

const cursorOf = ({ position, seq }: Pick<Event, "position" | "seq">): string => String(position ?? seq);

const SCOPE: [string, string][] = [
  ["--extension <name>", "one extension's events"],
  ["--since <time>", "such as 2026-01-31"],
  ["--until <time>", "inclusive"],
];
const FILTERS: [string, string][] = [
  ["--type <types>", 'such as "approval.*,tool.invoked"'],
  ["--actor <name>", "a subject or a role"],
  ["--host <host>", "requests to this host"],
  ["--secret <name>", "requests that carried this secret"],
  ["--path <path>", "changes of this file or folder"],
  ["--search <words>", "words in an event or its payload"],
  ...SCOPE,
];

function filterOf({ type, actor, host, secret, path, search, extension, since, until }: Filter): Filter {
  return { type, actor, host, secret, path, search, extension, since, until };
}

function eventLine({ seq, at, type, actor, data, session }: Event): string {
  const place = session === undefined ? "" : `${session ?? "(account)"}  `;
  const facts = Object.entries(data).filter(([name, value]) => !/digest$/i.test(name) && typeof value !== "object");
  const kind = /denied|refused|failed|rejected|suspended/.test(type) ? paint("red", type.padEnd(20)) : type.padEnd(20);
  return `${paint("dim", `${String(seq).padStart(6)} ${at}`)} ${kind} ${oneLine(`${place}${actor.subject}  ${facts.map(([name, value]) => `${name}=${String(value)}`).join(" ")}`)}`;
}

function summaryText(summary: Output<"audit.summary">): string {
  const figures = (title: string, list: Output<"audit.summary">["hosts"]): string =>
    table(
      [title.toUpperCase(), "TIMES", "LAST"],
      list.map(({ name, count, lastAt }) => [name, count, lastAt]),
      `No ${title}.`,
    );
  const versions = summary.versions.map(({ extension, version, deployedBy, approvedBy, deployedAt }) => [
    `${extension} v${version}`,
    deployedBy.subject,
    approvedBy?.subject ?? "(needed no approval)",
    deployedAt,
  ]);
  const parts = [
    `${summary.events} events.`,
    figures("hosts contacted", summary.hosts),
    figures("secrets used", summary.secrets),
    figures("files changed", summary.files),
    figures("denials", summary.denials),
    table(["VERSION", "DEPLOYED BY", "APPROVED BY", "AT"], versions, "No versions."),
    summary.incomplete.length > 0 && `There are more ${summary.incomplete.join(" and ")}. Ask about a shorter period.`,
  ];
  return parts.filter(Boolean).join("\n\n");
}

async function list(
  client: Client,
  flags: Filter & { limit?: number; follow?: boolean; json?: boolean; account?: boolean },
): Promise<void> {
  const name = flags.account ? "account.audit" : "audit.list";
  const filter = {
    ...filterOf(flags),
    ...(flags.account && { session: client.options.session }),
    payloads: !!flags.json,
  };
  const print = (event: Event): Promise<void> => write(`${flags.json ? jsonText(event) : eventLine(event)}\n`);
  const { warning } = await (flags.account ? client.account.audit : client.audit.list)({ ...filter, limit: 1 });
  if (warning) throw new Problem(warning);
  const { limit = 50 } = flags;
  // At least one is read, since --follow goes on from the newest.
  const latest = await firstOf<Event>(client.all(name, { ...filter, order: "newest" }), Math.max(limit, 1));
  for (const event of latest.slice(0, limit).toReversed()) await print(event);
  for (let after = cursorOf(latest[0] ?? { seq: 0 }); flags.follow; await sleep(300)) {
    for await (const event of client.all(name, { ...filter, after })) {
      await print(event);
      after = cursorOf(event);
    }
  }
}

/** Where to go on from, once it is certain that the file is of this log. */
async function resumedAt(client: Client, file: string, isAccounts: boolean): Promise<string | undefined> {
  const last = lastEventIn(file);
  if (!last) return undefined;
  const wrong = new Problem(
    `The last event of ${file} is not in this log. Check --account and --session, or name a new file.`,
  );
  if (isAccounts !== (last.position !== undefined)) throw wrong;
  const before = { after: String(Number(cursorOf(last)) - 1), limit: 1, payloads: false };
  const { events, warning } = await (isAccounts ? client.account.audit : client.audit.list)(before);
  if (warning) console.error(`whittle: ${oneLine(warning)}`);
  const [there]: Event[] = events;
  // The account drops a deleted session's events in time.
  const isDropped = isAccounts && there?.position !== last.position;
  if (there?.hash !== last.hash && !isDropped) throw wrong;
  return cursorOf(last);
}

async function exportLog(
  client: Client,
  flags: Filter & { format?: string; account?: boolean; resume?: string },
): Promise<void> {
  const { format = "ndjson", account = false, resume } = flags;
  if (!/^(ndjson|csv)$/i.test(format)) throw new Problem("--format is ndjson or csv.");
  const csv = format.toLowerCase() === "csv";
  if (resume && (csv || flags.after)) throw new Problem("--resume writes NDJSON, and finds its own --after.");
  const filter = { ...filterOf(flags), after: resume ? await resumedAt(client, resume, account) : flags.after };
  const { session } = client.options;
  const stream = await (account ? client.account.export({ ...filter, session }) : client.audit.export(filter));
  if (csv) await write(account ? ACCOUNT_CSV_HEAD : CSV_HEAD);
  for await (const line of lines(stream)) {
    const event = JSON.parse(line) as AuditEvent;
    const text = csv ? csvLine(event) : `${jsonText(event)}\n`;
    if (resume) fs.appendFileSync(resume, text);
    else await write(text);
  }
}

/** A shell's redirection may have saved it as UTF-16. */
async function* linesOf(file: string): AsyncGenerator<string> {
  const decode = async function* (): AsyncGenerator<string> {
    let decoder: InstanceType<typeof TextDecoder> | undefined;
    for await (const chunk of (file === "-" ? process.stdin : fs.createReadStream(file)) as AsyncIterable<Buffer>)
      yield (decoder ??= new TextDecoder(encodingOf(chunk))).decode(chunk, { stream: true });
  };
  if (file !== "-" && !fs.statSync(file).isFile() && !fs.statSync(file).isFIFO())
    throw new Problem(`${file} is not a file.`);
  let first = true;
  for await (const line of createInterface({ input: Readable.from(decode()), crlfDelay: Infinity })) {
    if (first && line.trim() && !line.trimStart().startsWith("{"))
      throw new Problem(`${file} is not an NDJSON export. Make one with \`whittle audit export\`.`);
    first &&= !line.trim();
    yield line;
  }
}

async function readCheckpoint(given: string, jwksFile: string | undefined): Promise<Checkpoint> {
  const text = (/^eyJ[\w.-]+$/.test(given) ? given : await readText(given)).trim();
  const saved = (text.startsWith("{") ? parseJson(text, given) : { checkpoint: text }) as {
    checkpoint?: string;
    jwks?: object;
  };
  const jwks = jwksFile ? (parseJson(await readText(jwksFile), jwksFile) as object) : saved.jwks;
  if (!jwks) throw new Problem("Give the server's public keys with --jwks, as saved from /.well-known/jwks.json.");
  return openCheckpoint(String(saved.checkpoint), jwks).catch(({ message }: Error) => {
    throw new Problem(`The checkpoint does not verify against those keys: ${message}.`);
  });
}

export function addAudit(program: Command): void {
  const audit = group(
    program,
    "audit",
    "Read, export and verify the audit log",
    "whittle audit --follow --type 'approval.*'",
  );
  remote<Parameters<typeof list>[1]>(
    audit,
    {
      usage: "list",
      description: "Print the latest events; with --json, one a line",
      example: "whittle audit list --follow --type 'approval.*'",
      options: [
        ...FILTERS,
        ACCOUNT,
        ["--limit <n>", "how many; 50 by default", wholeNumber],
        ["-f, --follow", "go on printing new ones"],
      ],
      isDefault: true,
    },
    (client, _, flags) => list(client, flags),
  );
  remote<Filter>(
    audit,
    {
      usage: "summary",
      description: "Sum up hosts, secrets, files, denials and approved versions",
      example: "whittle audit summary --extension weather --since 2026-01-01",
      options: SCOPE,
    },
    async (client, _, { extension, since, until }) => {
      const value = await client.audit.summary({ extension, since, until });
      return { value, text: summaryText(value) };
    },
  );
  remote<Parameters<typeof exportLog>[1]>(
    audit,
    {
      usage: "export",
      description: "Print the whole log",
      example: "whittle audit export > audit.ndjson\nwhittle audit export --account --resume all.ndjson",
      options: [
        ...FILTERS,
        ACCOUNT,
        ["--format <format>", "ndjson, the default, or csv"],
        ["--after <cursor>", "go on from this seq, or with --account this position"],
        ["--resume <file>", "add to this file what has come since its last line"],
      ],
    },
    (client, _, flags) => exportLog(client, flags),
  );
  remote<{ account?: boolean }>(
    audit,
    {
      usage: "checkpoint",
      description: "Print a signed checkpoint, with the keys that verify it",
      example: "whittle audit checkpoint > checkpoint.json",
      options: [["--account", "of the account's own chain"]],
    },
    async (client, _, { account }) => {
      const value = { ...(await (account ? client.account : client.audit).checkpoint()), jwks: await client.jwks() };
      return { value, text: jsonText(value, 2) };
    },
  );
  local<{ checkpoint?: string; jwks?: string; withoutPayloads?: boolean }>(
    audit,
    {
      usage: "verify <export>",
      description: "Check an NDJSON export against a checkpoint, offline",
      example: "whittle audit verify audit.ndjson --checkpoint checkpoint.json",
      options: [
        ["--checkpoint <file>", "what `audit checkpoint` printed, or the JWT"],
        ["--jwks <file>", "the keys, if they are not in that file"],
        ["--without-payloads", "for an export from which you have taken the payloads"],
      ],
    },
    async ([file = ""], { checkpoint, jwks, withoutPayloads }) => {
      if (!checkpoint) throw new Problem("Give --checkpoint. Without one, a log that was rewritten whole would pass.");
      const value = await verifyChain(linesOf(file), await readCheckpoint(checkpoint, jwks), undefined, {
        payloads: !withoutPayloads,
      });
      if (!value.ok) return { value, text: paint("red", oneLine(value.message)), exit: EXIT.failed };
      const later =
        value.events > value.signed
          ? ` The ${value.events - value.signed} after them chain on, but are newer than the checkpoint.`
          : "";
      return { value, text: `${paint("green", `Verified ${value.signed} events.`)}${later}` };
    },
  );
}
