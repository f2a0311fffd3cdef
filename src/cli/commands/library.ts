import type { Command } from "commander";
import type { Output, Sent } from "../../client/index.ts";
import { publisherOf } from "../../client/library.ts";
import { everything, group, remote, type Reply, wholeNumber } from "../command.ts";
import { parseJson, readText } from "../files.ts";
import { jsonText, oneLine, table } from "../output.ts";
import { deployReply } from "./extensions.ts";

type Entry = Output<"library.publish">["entry"];

const VERSION: [string, string, typeof wholeNumber] = [
  "--at <version>",
  "a version other than the latest",
  wholeNumber,
];

const entryReply = (value: { entry: Entry }): Reply => ({
  value,
  text: oneLine(
    `The library has ${value.entry.name} version ${value.entry.version}, from ${publisherOf(value.entry)}.`,
  ),
});

export function addLibrary(program: Command): void {
  const library = group(
    program,
    "library",
    "Share extensions between sessions and instances",
    "whittle library publish weather\n  whittle library install weather --session other",
  );
  remote(
    library,
    {
      usage: "search [words...]",
      description: "List the entries, or those with these words",
      example: "whittle library search csv",
      isDefault: true,
    },
    async (client, words) => {
      const entries = await everything(client, "library.list", { query: words.join(" ") });
      const rows = entries.map((entry) => [
        entry.name,
        entry.version,
        publisherOf(entry),
        entry.description.slice(0, 80),
      ]);
      return {
        value: { entries },
        text: table(["NAME", "VERSION", "PUBLISHED BY", "DESCRIPTION"], rows, "There is no such entry."),
      };
    },
  );
  remote(
    library,
    { usage: "versions <name>", description: "List an entry's versions", example: "whittle library versions weather" },
    async (client, [name = ""]) => {
      const versions = await everything(client, "library.versions", { name });
      const rows = versions.map((each) => [
        each.version,
        publisherOf(each),
        each.publishedAt,
        each.digest.slice(0, 12),
      ]);
      return { value: { versions }, text: table(["VERSION", "PUBLISHED BY", "AT", "DIGEST"], rows, "") };
    },
  );
  remote<{ at?: number; description?: string }>(
    library,
    {
      usage: "publish <extension>",
      description: "Publish one of the session's extensions",
      example: "whittle library publish weather",
      options: [VERSION, ["--description <text>", "what it is for"]],
    },
    async (client, [extension = ""], { at, description }) =>
      entryReply(await client.library.publish({ extension, version: at, description })),
  );
  remote<{ at?: number; as?: string; replace?: boolean }>(
    library,
    {
      usage: "install <name>",
      description: "Deploy an entry in the session",
      example: "whittle library install weather",
      options: [
        VERSION,
        ["--as <name>", "under another name"],
        ["--replace", "in place of another extension of that name"],
      ],
    },
    async (client, [name = ""], { at, as, replace, json }) =>
      deployReply(await client.library.install({ name, version: at, as, replace }), json),
  );
  remote<{ at?: number }>(
    library,
    {
      usage: "export <name>",
      description: "Print an entry as one signed file",
      example: "whittle library export weather > weather.json",
      options: [VERSION],
    },
    async (client, [name = ""], { at }) => {
      const value = await client.library.export({ name, version: at });
      return { value, text: jsonText(value) };
    },
  );
  remote(
    library,
    {
      usage: "import <file>",
      description: "Take in a file that a trusted publisher signed",
      example: "whittle library import weather.json",
    },
    async (client, [file = ""]) =>
      entryReply(await client.library.import(parseJson(await readText(file), file) as Sent<"library.import">)),
  );
  remote(
    library,
    {
      usage: "trust <publisher> <jwks>",
      description: "Trust the instance whose /.well-known/jwks.json is in this file",
      example: "whittle library trust staging jwks.json",
    },
    async (client, [name = "", file = ""]) => {
      await client.publishers.trust({ ...(parseJson(await readText(file), file) as Sent<"publishers.trust">), name });
      return { value: { trusted: name }, text: `Entries that ${name} signs can now be imported.` };
    },
  );
  remote(
    library,
    {
      usage: "rm <name>",
      description: "Remove an entry. What was installed stays",
      example: "whittle library rm weather",
    },
    async (client, [name = ""]) => {
      await client.library.delete({ name });
      return { value: { deleted: name }, text: `Removed ${name}.` };
    },
  );
}
