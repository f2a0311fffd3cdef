// Calls a tool of an outside MCP server.
import type { CallToolResult } from "@modelcontextprotocol/client";
import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { nestsDeeperThan } from "../../../runtime/json/depth.ts";
import { parseKeepingDigits } from "../../../runtime/json/numbers.ts";
import type { GuestOutcome } from "../../../runtime/sandbox/outcome.ts";
import { WhittleError } from "../../contract/errors.ts";
import { needlesFor, type SecretValues } from "../../credentials/placeholders.ts";
import { Scrubber } from "../../credentials/scrubber.ts";
import type { Scope } from "../../kernel/effect.ts";
import { credentialsOf } from "../../tools/mcp/credentials.ts";
import type { McpLink } from "../../tools/mcp/link.ts";
import type { McpTool } from "../../tools/tool.ts";

function textIn({ content = [] }: CallToolResult): string {
  return content.flatMap((item) => (item.type === "text" ? item.text : [])).join("\n");
}

/** Structured content; else text, parsed if it is a JSON object or list; else the content, in the shape that passes through. */
function valueOf(result: CallToolResult): unknown {
  const { structuredContent, content = [] } = result;
  if (structuredContent !== undefined) return structuredContent;
  if (content.some(({ type }) => type !== "text")) return { content };
  const text = textIn(result);
  try {
    return /^\s*[[{]/.test(text) ? parseKeepingDigits(text) : content.length > 0 ? text : null;
  } catch {
    return text;
  }
}

export async function callMcp(
  { server, spec: { remote } }: McpTool,
  link: McpLink,
  secrets: SecretValues,
  input: unknown,
  scope: Scope,
): Promise<GuestOutcome> {
  const scrubber = new Scrubber([
    ...credentialsOf(link.target),
    ...needlesFor(secrets.opened(), new URL(link.target.url)),
  ]);
  const failure = (message: string, code?: string): GuestOutcome => ({
    ok: false,
    error: { code, message: scrubber.text(message).slice(0, 20_000) },
    logs: [],
  });
  let result: CallToolResult;
  try {
    result = await link.use({ isRepeatable: false }, (client) => {
      // Connecting takes time.
      scope.check();
      const params = { name: remote, arguments: input as Record<string, unknown> };
      return client.request({ method: "tools/call", params }, { timeout: link.callMs });
    });
  } catch (error) {
    if (error instanceof WhittleError) throw error;
    scope.reportImpact("unknown");
    const message = `The MCP server ${server} failed, and the call may or may not have run: ${(error as Error).message}`;
    return failure(message, "outcome_unknown");
  }
  if (result.isError) return failure(textIn(result) || `${remote} failed, and did not say why.`);
  const json = scrubber.json(JSON.stringify(valueOf(result)));
  if (Buffer.byteLength(json) > LIMITS.valueBytes || nestsDeeperThan(json, LIMITS.jsonDepth))
    return failure(`The result is over ${formatBytes(LIMITS.valueBytes)}, or nested too deep. Ask for less.`);
  return { ok: true, value: JSON.parse(json), logs: [] };
}
