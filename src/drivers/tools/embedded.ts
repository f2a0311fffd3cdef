// Calls a tool of a developer who embeds Whittle. It runs in the host, as the host's own code.
import { asSchema, type Tool } from "ai";
import { toJson } from "../../../runtime/guest/json.ts";
import { isPlatformFault, lostConnection } from "../../../runtime/sandbox/faults.ts";
import type { GuestOutcome } from "../../../runtime/sandbox/outcome.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Scope } from "../../kernel/effect.ts";
import type { EmbeddedTool } from "../../tools/tool.ts";

type Options = Parameters<NonNullable<Tool["execute"]>>[1];

const optionsFor = (toolCallId: string): Options => ({ toolCallId, messages: [], context: undefined });

/** A streaming tool's result is the last thing that it yields. */
async function finalValue(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>);
  return last;
}

async function parse({ definition }: EmbeddedTool, input: unknown): Promise<unknown> {
  const parsed = (await asSchema<unknown>(definition.inputSchema).validate?.(input)) ?? { success: true, value: input };
  if (!parsed.success) throw new WhittleError("invalid_input", parsed.error.message);
  return parsed.value;
}

export async function needsApproval(tool: EmbeddedTool, input: unknown): Promise<boolean> {
  const { needsApproval: needs } = tool.definition;
  const parsed = await parse(tool, input);
  return typeof needs === "function" ? needs(parsed, optionsFor("")) : !!needs;
}

/** The outcome of the host's own code. `replace` sees each value of its result first. */
export async function inHost(
  scope: Scope,
  work: () => Promise<unknown>,
  replace?: (value: unknown) => unknown,
): Promise<GuestOutcome> {
  scope.check();
  try {
    return { ok: true, value: JSON.parse(toJson(await work(), "result", "invalid_result", { replace })), logs: [] };
  } catch (error) {
    // What it sent before it lost a connection may have arrived. Any other fault of the platform turned it away.
    const isFault = isPlatformFault(error);
    if (isFault) scope.reportImpact(lostConnection(error) ? "unknown" : "none");
    return { ok: false, error: { message: error instanceof Error ? error.message : String(error) }, logs: [], isFault };
  }
}

export async function callEmbedded(tool: EmbeddedTool, input: unknown, scope: Scope): Promise<GuestOutcome> {
  const parsed = await parse(tool, input);
  return inHost(scope, async () => finalValue(await tool.definition.execute!(parsed, optionsFor(scope.callId))));
}
