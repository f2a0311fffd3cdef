import type { Command } from "commander";
import { everything, group, remote } from "../command.ts";
import { readJson } from "../files.ts";
import { oneLine, table } from "../output.ts";

export function addMcpServers(program: Command): void {
  const servers = group(
    program,
    "mcp-servers",
    "Attach outside MCP servers",
    "whittle mcp-servers add docs https://mcp.example.com/mcp",
  );
  remote(
    servers,
    { usage: "list", description: "List them", example: "whittle mcp-servers list", isDefault: true },
    async (client) => {
      const all = await everything(client, "mcpServers.list");
      return {
        value: { servers: all },
        text: table(
          ["NAME", "AT", "TOOLS"],
          all.map(({ name, origin, tools }) => [name, origin, tools.length]),
          "None is attached.",
        ),
      };
    },
  );
  remote<{ headers?: string; secret?: string }>(
    servers,
    {
      usage: "add <name> <address>",
      description: "Attach one, or list its tools again",
      example: "whittle mcp-servers add docs https://mcp.example.com/mcp --headers @headers.json",
      options: [
        ["--headers <json>", "kept as secrets; JSON, @file or -"],
        ["--secret <name>", "a secret of the session, to send as its bearer token"],
      ],
    },
    async (client, [name = "", url = ""], { headers, secret }) => {
      const value = await client.mcpServers.set({
        name,
        url,
        secret,
        headers: headers ? ((await readJson(headers, "--headers")) as Record<string, string>) : undefined,
      });
      const skipped = value.skipped.map(({ tool = "an entry", reason }) => `Skipped ${tool}: ${reason}`);
      const lines = [`Attached, with the tools: ${value.server.tools.join(", ")}`, ...skipped];
      return { value, text: lines.map((line) => oneLine(line)).join("\n") };
    },
  );
  remote(
    servers,
    { usage: "rm <name>", description: "Detach one", example: "whittle mcp-servers rm docs" },
    async (client, [name = ""]) => {
      await client.mcpServers.delete({ name });
      return { value: { deleted: name }, text: `Detached ${name}.` };
    },
  );
}
