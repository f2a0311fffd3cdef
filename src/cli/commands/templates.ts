import type { Command } from "commander";
import { CORE_SCHEMA, load } from "js-yaml";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isObject } from "../../../runtime/json/schema.ts";
import { type Client, type Template, WhittleError } from "../../client/index.ts";
import { type Definition, definitionOf, rolloutText, templateDiff } from "../../client/templates.ts";
import { Problem } from "../../serve/problem.ts";
import { everything, group, remote, type Reply, wholeNumber } from "../command.ts";
import { diffText } from "../effects.ts";
import { parseJson, readText } from "../files.ts";
import { EXIT, jsonText, oneLine, table } from "../output.ts";

const POLL_MS = 300;
const NO_WAIT: [string, string] = ["--no-wait", "do not wait for the rollout"];

function parseYaml(text: string, file: string): unknown {
  try {
    return load(text, { schema: CORE_SCHEMA });
  } catch (error) {
    // The rest of the message quotes the file, which may hold a secret.
    throw new Problem(`${file} is neither JSON nor YAML: ${(error as Error).message.split("\n")[0]}.`);
  }
}

function variable(name: string): string {
  const value = process.env[name];
  if (!value) throw new Problem(`The template needs the variable ${name}, which is not set.`);
  return value;
}

/** So that the file can be committed, "${NAME}" in a text stands for that variable. */
function withVariables<T>(value: T): T {
  if (value === undefined) return value;
  return JSON.parse(JSON.stringify(value), (_, each: unknown) =>
    typeof each === "string" ? each.replace(/\$\{(\w+)\}/g, (__, name: string) => variable(name)) : each,
  ) as T;
}

/** What `template show --json` printed is taken too. */
async function readDefinition(file: string): Promise<Definition & { name?: string }> {
  const text = await readText(file);
  if (!text.trim()) throw new Problem(`${file} is empty. For a template with nothing in it, write {}.`);
  const parsed = /\.json$/i.test(file) || /^\s*\{/.test(text) ? parseJson(text, file) : parseYaml(text, file);
  if (!isObject(parsed))
    throw new Problem(`${file} must be an object with fields such as policy, secrets and extensions.`);
  const { template } = parsed as { template?: Template };
  const { secrets, webhook, ...rest }: Definition = template ? definitionOf(template) : parsed;
  return { name: template?.name, ...rest, secrets: withVariables(secrets), webhook: withVariables(webhook) };
}

async function follow(client: Client, first: Template, waits: boolean | undefined): Promise<Reply> {
  let template = first;
  for (let said = ""; waits && template.rollout.status === "running"; await sleep(POLL_MS)) {
    ({ template } = await client.templates.get({ name: template.name }));
    const now = rolloutText(template.rollout);
    if (now !== said && template.rollout.status === "running") {
      console.error(now);
      said = now;
    }
  }
  const { name, version, rollout } = template;
  const lines = [
    `${name} is at version ${version}. ${rolloutText(rollout)}`,
    ...rollout.failures.map(({ session, message }) => oneLine(`${session}: ${message}`)),
    rollout.status === "failed" && `Take it back with \`whittle template rollback ${name}\`, or go on with \`resume\`.`,
  ];
  const exit = { running: EXIT.paused, failed: EXIT.failed, done: EXIT.ok }[rollout.status];
  return { value: { template }, text: lines.filter(Boolean).join("\n"), exit };
}

async function apply(
  client: Client,
  [file = ""]: string[],
  flags: { name?: string; dryRun?: boolean; wait?: boolean; expectedVersion?: number },
): Promise<Reply> {
  const { name: own, ...definition } = await readDefinition(file);
  const name = flags.name ?? own ?? (file === "-" ? undefined : path.parse(file).name);
  if (!name) throw new Problem("Give the template's name, with --name.");
  const before = await client.templates.get({ name }).catch((error: unknown) => {
    if (!(error instanceof WhittleError && error.code === "not_found")) throw error;
  });
  const diff = templateDiff(name, before ? definitionOf(before.template) : undefined, definition);
  if (flags.dryRun) return { value: { diff }, text: diff ? diffText(diff) : `${name} is so already.` };
  const expectedVersion = flags.expectedVersion ?? before?.template.version ?? 0;
  const saved = await client.templates.set({ ...definition, name, expectedVersion });
  for (const warning of saved.warnings ?? []) console.error(`whittle: ${oneLine(warning)}`);
  if (saved.webhookSecret) console.error(`Its webhook's messages are signed with ${saved.webhookSecret}`);
  const { value, text, exit } = await follow(client, saved.template, flags.wait);
  const change = saved.unchanged ? "Nothing has changed." : diffText(diff).trimEnd();
  return { value: { ...saved, ...(value as object) }, text: [change, text].filter(Boolean).join("\n"), exit };
}

export function addTemplates(program: Command): void {
  const templates = group(
    program,
    "template",
    "Give many sessions one policy, secrets, extensions and quotas",
    "whittle template apply customer.json",
  );
  remote(
    templates,
    { usage: "list", description: "List the templates", example: "whittle template list", isDefault: true },
    async (client) => {
      const all = await everything(client, "templates.list");
      const rows = all.map(({ name, version, extensions, rollout }) => [
        name,
        version,
        extensions.join(" "),
        rolloutText(rollout),
      ]);
      return {
        value: { templates: all },
        text: table(["NAME", "VERSION", "EXTENSIONS", "ROLLOUT"], rows, "There are no templates."),
      };
    },
  );
  remote(
    templates,
    {
      usage: "show <name>",
      description: "Print one, as a file to apply",
      example: "whittle template show customer > customer.json",
    },
    async (client, [name = ""]) => {
      const value = await client.templates.get({ name });
      return { value, text: jsonText(definitionOf(value.template), 2) };
    },
  );
  remote<Parameters<typeof apply>[2]>(
    templates,
    {
      usage: "apply <file>",
      description: 'Make or replace one from JSON or YAML, and follow its rollout. In secrets, "${NAME}" is a variable',
      example: "PAY_KEY=sk_live_... whittle template apply customer.json",
      options: [
        ["--name <name>", "by default, the file's"],
        ["--dry-run", "only show what would change"],
        ["--expected-version <n>", "refuse unless it is at this version", wholeNumber],
        NO_WAIT,
      ],
    },
    apply,
  );
  remote<{ wait?: boolean }>(
    templates,
    {
      usage: "rollback <name>",
      description: "Take the latest change of its extensions back",
      example: "whittle template rollback customer",
      options: [NO_WAIT],
    },
    async (client, [name = ""], { wait }) => follow(client, (await client.templates.rollback({ name })).template, wait),
  );
  remote<{ wait?: boolean; skipFailed?: boolean }>(
    templates,
    {
      usage: "resume <name>",
      description: "Go on with a rollout that has stopped",
      example: "whittle template resume customer --skip-failed",
      options: [["--skip-failed", "leave the sessions that failed as they are"], NO_WAIT],
    },
    async (client, [name = ""], { wait, skipFailed }) =>
      follow(client, (await client.templates.resume({ name, skipFailed })).template, wait),
  );
  remote(
    templates,
    { usage: "rm <name>", description: "Delete one that no session has", example: "whittle template rm customer" },
    async (client, [name = ""]) => {
      await client.templates.delete({ name });
      return { value: { deleted: name }, text: `Deleted ${name}.` };
    },
  );
}
