import type { Command } from "commander";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { signatureOf } from "../../../runtime/json/typescript.ts";
import type { Client, Diagnostic, Output } from "../../client/index.ts";
import { everything, type Flags, remote, type Reply, report, waitsFor, wholeNumber } from "../command.ts";
import { readSource, type Source } from "../files.ts";
import { diagnosticsText, EXIT, paint, plain, table } from "../output.ts";

export const NAME: [string, string] = ["--name <name>", "the extension's name; by default, the file's or folder's"];

function printDiagnostics(diagnostics: Diagnostic[] = [], kind: "error" | "warning", source?: Source): void {
  if (diagnostics.length > 0) console.error(diagnosticsText(diagnostics, kind, source?.pathOf));
}

export function deployReply(answer: Output<"extensions.deploy">, json: boolean | undefined, source?: Source): Reply {
  if (!json) printDiagnostics(answer.warnings, "warning", source);
  if ("approval" in answer) return waitsFor(answer, [answer.approval]);
  const { name, version, tools } = answer.extension;
  const head = answer.unchanged
    ? `${name} is unchanged, at version ${version}.`
    : `${name} is live as version ${version}.`;
  return {
    value: answer,
    text: [paint("green", head), ...tools.map((tool) => `  ${plain(signatureOf(tool))}`)].join("\n"),
  };
}

function deploy(
  client: Client,
  target: string,
  { name, json, expectedVersion }: Flags<{ name?: string; expectedVersion?: number }>,
): Promise<number> {
  let source: Source | undefined;
  const work = async (): Promise<Reply> => {
    source = readSource(target);
    const answer = await client.extensions.deploy({ name: name ?? source.name, files: source.files, expectedVersion });
    return deployReply(answer, json, source);
  };
  return report(json, work, (file) => source?.pathOf(file) ?? file);
}

/** Looks for changes, since editors save in ways that a watch on a file does not survive. */
async function watch(target: string, onChange: () => Promise<unknown>): Promise<never> {
  const stateOf = (): string => {
    try {
      return JSON.stringify(readSource(target).files);
    } catch (error) {
      return String(error);
    }
  };
  let deployed = "";
  let seen = stateOf();
  for (;;) {
    const now = stateOf();
    // The same twice in a row, so that a save which is half done is not deployed.
    if (now === seen && now !== deployed) {
      deployed = now;
      await onChange();
    }
    seen = now;
    await sleep(150);
  }
}

export function addExtensions(program: Command): void {
  remote<{ name?: string }>(
    program,
    {
      usage: "check [path]",
      description: "Check an extension and run its examples, without deploying",
      example: "whittle check weather/",
      options: [NAME],
    },
    async (client, [target = "."], { name, json }) => {
      const source = readSource(target);
      const value = await client.extensions.check({ name: name ?? source.name, files: source.files });
      if (!json)
        printDiagnostics(value.ok ? value.warnings : value.diagnostics, value.ok ? "warning" : "error", source);
      return value.ok
        ? { value, text: `No errors. Tools: ${plain(value.tools.map((tool) => tool.name).join(", "))}` }
        : { value, exit: EXIT.failed };
    },
  );
  remote<{ name?: string; watch?: boolean; expectedVersion?: number }>(
    program,
    {
      usage: "deploy [path]",
      description: "Deploy a file, or a folder with an index.ts",
      example: "whittle deploy weather/ --watch",
      options: [
        NAME,
        ["--watch", "deploy again at each change"],
        ["--expected-version <n>", "refuse unless this version is live", wholeNumber],
      ],
    },
    async (client, [target = "."], flags) => {
      if (!flags.watch || !fs.existsSync(target)) return { exit: await deploy(client, target, flags) };
      console.error(`Watching ${plain(path.resolve(target))}. Ctrl-C stops.`);
      return watch(target, () => deploy(client, target, { ...flags, expectedVersion: undefined }));
    },
  );
  remote(
    program,
    {
      usage: "ls [extension]",
      description: "List the tools, or one extension's versions",
      example: "whittle ls\nwhittle ls weather",
    },
    async (client, [name]) => {
      if (name) {
        const versions = await everything(client, "extensions.versions", { name });
        const rows = versions.map((each) => [
          each.version,
          each.deployedAt,
          each.deployedBy.subject,
          each.digest.slice(0, 12),
          each.rollbackOf,
        ]);
        return { value: { versions }, text: table(["VERSION", "DEPLOYED", "BY", "DIGEST", "ROLLBACK OF"], rows, "") };
      }
      const [extensions, tools] = await Promise.all([
        everything(client, "extensions.list"),
        everything(client, "tools.list", { listed: true }),
      ]);
      const owners = new Map(
        extensions.flatMap((each) =>
          each.tools.map((tool) => [tool.name, `${each.name} v${each.version}${each.suspended ? " (suspended)" : ""}`]),
        ),
      );
      const rows = tools.map((tool) => [
        tool.name,
        owners.get(tool.name),
        tool.needsApproval ? "yes" : "",
        tool.description.split("\n")[0]?.slice(0, 80),
      ]);
      return {
        value: { extensions, tools },
        text: table(
          ["TOOL", "EXTENSION", "APPROVAL", "DESCRIPTION"],
          rows,
          "Nothing is deployed. Start with `whittle init`. For the tools of a large API, see `whittle apis`.",
        ),
      };
    },
  );
  remote(
    program,
    {
      usage: "rollback <extension> [version]",
      description: "Deploy an earlier version again; by default, the one before",
      example: "whittle rollback weather 3",
    },
    async (client, [name = "", version], { json }) =>
      deployReply(await client.extensions.rollback({ name, version: version?.replace(/^v/, "") }), json),
  );
  remote(
    program,
    { usage: "rm <extension>", description: "Delete an extension, and its kv", example: "whittle rm weather" },
    async (client, [name = ""]) => {
      const answer = await client.extensions.delete({ name });
      return answer ? waitsFor(answer, [answer.approval]) : { value: { deleted: name }, text: `Deleted ${name}.` };
    },
  );
}
