import type { Command } from "commander";
import { LIMITS } from "../../../capabilities/limits.ts";
import { Problem } from "../../serve/problem.ts";
import { everything, group, remote } from "../command.ts";
import { readJson, readText } from "../files.ts";
import { oneLine, table } from "../output.ts";

export function addApis(program: Command): void {
  const example = "whittle apis set github api.github.com.json --secret GITHUB_TOKEN";
  const apis = group(program, "apis", "Make tools of OpenAPI documents", example);
  remote(
    apis,
    {
      usage: "list [name]",
      description: "List the APIs, or the tools of one",
      example: "whittle apis list github",
      isDefault: true,
    },
    async (client, [name]) => {
      const all = await everything(client, "apis.list");
      if (name === undefined) {
        const rows = all.map((api) => [
          api.name,
          `${api.title} ${api.version}`,
          api.origin,
          api.secret,
          api.tools.length,
        ]);
        return {
          value: { apis: all },
          text: table(["NAME", "TITLE", "AT", "SECRET", "TOOLS"], rows, "There are no APIs."),
        };
      }
      const api = all.find((each) => each.name === name);
      if (!api) throw new Problem(`There is no API ${name}. \`whittle apis\` lists them.`);
      return { value: { api }, text: api.tools.join("\n") };
    },
  );
  remote<{ baseUrl?: string; secret?: string; headers?: string }>(
    apis,
    {
      usage: "set <name> <file>",
      description:
        'Make tools of a document in JSON or YAML, or replace them. A setting that you leave out is kept, and "" clears it',
      example,
      options: [
        ["--base-url <url>", "in place of the document's server"],
        ["--secret <name>", "the secret that its requests carry"],
        ["--headers <json>", "for every request; a value may hold {{secret:NAME}}"],
      ],
    },
    async (client, [name = "", file = ""], flags) => {
      if (/^https?:\/\//.test(file))
        throw new Problem(`Download it first, or pipe it in: curl -sL <url> | whittle apis set ${name} -`);
      const before = (await everything(client, "apis.list")).find((api) => api.name === name);
      const { baseUrl = before?.baseUrl, secret = before?.secret, headers = JSON.stringify(before?.headers) } = flags;
      const value = await client.apis.set({
        name,
        spec: await readText(file, LIMITS.apiDocumentBytes),
        baseUrl: baseUrl || undefined,
        secret: secret || undefined,
        headers: headers ? ((await readJson(headers, "--headers")) as Record<string, string>) : undefined,
      });
      const { tools, origin } = value.api;
      const target = `${baseUrl || origin}${secret ? `, with the secret ${secret}` : ""}`;
      const lines = [
        `${name} is at ${target}. Its tools (${tools.length}): ${tools.slice(0, 5).join(", ")}${tools.length > 5 ? ", ..." : ""}`,
        ...value.skipped.map(({ tool, reason }) => `Skipped ${tool}: ${reason}`),
        ...value.warnings.map(({ message }) => `Warning: ${message}`),
      ];
      return { value, text: lines.map((line) => oneLine(line)).join("\n") };
    },
  );
  remote(
    apis,
    { usage: "rm <name>", description: "Remove one, and its tools", example: "whittle apis rm github" },
    async (client, [name = ""]) => {
      await client.apis.delete({ name });
      return { value: { deleted: name }, text: `Removed ${name}.` };
    },
  );
}
