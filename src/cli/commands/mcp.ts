import type { JSONRPCMessage } from "@modelcontextprotocol/client";
import type { Command } from "commander";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { screenMessage } from "../../contract/refused-input.ts";
import { remote } from "../command.ts";
import { plain } from "../output.ts";

/** For the transport, which would round a long number before the server could refuse it. It never ends, since that drops answers. */
function screenedInput(): PassThrough {
  const screened = new PassThrough();
  createInterface({ input: process.stdin }).on("line", (line) => {
    try {
      screened.write(`${screenMessage(line)}\n`);
    } catch (error) {
      console.error(`whittle: ${plain((error as Error).message)}`);
    }
  });
  return screened;
}

export function addMcp(program: Command): void {
  remote(
    program,
    {
      usage: "mcp",
      description: "Speak MCP on standard input and output, for a client that starts programs",
      example: "claude mcp add whittle -- whittle mcp --session work",
    },
    async ({ options: { url, key, session } }) => {
      // Loaded here, so that no other command waits for them.
      const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
      const { StdioServerTransport } = await import("@modelcontextprotocol/server/stdio");
      const target = new URL(
        `${url.replace(/\/+$/, "")}${session ? `/sessions/${encodeURIComponent(session)}` : ""}/mcp`,
      );
      const server = new StreamableHTTPClientTransport(target, {
        requestInit: { headers: { authorization: `Bearer ${key}` } },
      });
      const client = new StdioServerTransport(screenedInput());
      server.onmessage = (message) => void client.send(message);
      client.onerror = ({ message }) => console.error(`whittle: ${plain(message)}`);
      client.onmessage = (message: JSONRPCMessage) =>
        void server.send(message).catch(({ message: why }: Error) => {
          if ("method" in message && "id" in message)
            void client.send({
              jsonrpc: "2.0",
              id: message.id,
              error: { code: -32603, message: `Whittle at ${url}: ${why}` },
            });
        });
      // Answers that are on their way still arrive; a subscription would keep the process for ever.
      process.stdin.on("end", () => setTimeout(() => process.exit(0), 5000).unref());
      await Promise.all([server.start(), client.start()]);
    },
  );
}
