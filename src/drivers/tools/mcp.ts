// Calls a tool of an outside MCP server.
import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { jsonWithin } from "../../../runtime/json/depth.ts";
import { rawNumber } from "../../../runtime/json/numbers.ts";
import type { GuestOutcome } from "../../../runtime/sandbox/outcome.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { SecretValues } from "../../credentials/secret.ts";
import type { Scope } from "../../kernel/effect.ts";
import { withLongIntegers } from "../../tools/long-integers.ts";
import { scrubberFor, whileAllowed } from "../../tools/mcp/credentials.ts";
import { checkedSchemaOf } from "../../tools/mcp/definitions.ts";
import { NotSent, ServerError } from "../../tools/mcp/errors.ts";
import { headersFor } from "../../tools/mcp/headers.ts";
import type { McpLink } from "../../tools/mcp/link.ts";
import { failureOf, valueOf } from "../../tools/mcp/results.ts";
import type { McpTool } from "../../tools/tool.ts";

const TOO_LARGE = `The result is over ${formatBytes(LIMITS.valueBytes)}, or nested too deep. Ask for less.`;

interface Failure {
  code?: "mcp_failed" | "outcome_unknown";
  message: string;
  impact: "none" | "unknown";
}

function cureFor(status: number | undefined): string {
  if (status === 401 || status === 403) return "Attach it again, with credentials that allow this.";
  return status === 429 ? "Try again later." : "Check that it is up, and its URL and headers.";
}

function explain(server: string, error: Error): Failure {
  const subject = `The MCP server ${server}`;
  const why = error.message.replace(/\.$/, "");
  const said = error instanceof ServerError ? error : undefined;
  // It may have failed halfway, so only a refusal lets anything run it again.
  if (said?.isAboutRequest)
    return said.didNotRun
      ? { message: `${subject} refused the call: ${why}`, impact: "none" }
      : { message: `${subject} answered with an error: ${why}`, impact: "unknown" };
  if (error instanceof NotSent || said?.didNotRun) {
    const message = `${subject} did not take the call, so nothing was done: ${why}. ${cureFor(said?.status)}`;
    return { code: "mcp_failed", message, impact: "none" };
  }
  const message = `${subject} failed, and the call may or may not have run: ${why}`;
  return { code: "outcome_unknown", message, impact: "unknown" };
}

export async function callMcp(
  { server, spec }: McpTool,
  link: McpLink,
  secrets: SecretValues,
  input: unknown,
  scope: Scope,
): Promise<GuestOutcome> {
  // Made late, since the call may bring a new access token.
  const told = (message: string): string => scrubberFor(link.target, secrets).text(message).slice(0, 20_000);
  const failure = (message: string, code?: string): GuestOutcome => ({
    ok: false,
    error: { code, message: told(message) },
    logs: [],
  });
  let result: unknown;
  try {
    const params = { name: spec.remote, arguments: withLongIntegers(input, checkedSchemaOf(spec), rawNumber) };
    const options = { timeout: link.callMs, headers: headersFor(spec.listedInput, input) };
    // Connecting takes time.
    result = await link.use({ isRepeatable: false }, (connection) =>
      whileAllowed(
        () => scope.check(),
        () => connection.request("tools/call", params, options),
      ),
    );
  } catch (error) {
    if (error instanceof WhittleError) {
      scope.reportImpact("none");
      throw error;
    }
    const { code, message, impact } = explain(server, error as Error);
    scope.reportImpact(impact);
    if (code === "mcp_failed") throw new WhittleError(code, told(message));
    return failure(message, code);
  }
  // Below this, nothing that reads the result runs out of stack.
  if (jsonWithin(result, 2 * LIMITS.jsonDepth) === undefined) return failure(TOO_LARGE);
  const problem = failureOf(result, spec.remote);
  if (problem) return failure(problem);
  const whole = jsonWithin(valueOf(result), LIMITS.jsonDepth);
  const json = whole && scrubberFor(link.target, secrets).json(whole);
  if (!json || Buffer.byteLength(json) > LIMITS.valueBytes) return failure(TOO_LARGE);
  return { ok: true, value: JSON.parse(json), logs: [] };
}
