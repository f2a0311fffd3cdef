// A model's arguments are parsed by an SDK, far from where its call runs. Those that parsing would change are replaced
// by their refusal, which the model then gets as the call's result, like any other.
import { inexactNumberIn } from "../../runtime/json/numbers.ts";
import { WhittleError } from "./errors.ts";

const REFUSED = "whittle:refused";

/** A tool call's arguments as JSON: the same, or else their refusal beside what was sent. */
export function screenArguments(json: string): string {
  const problem = inexactNumberIn(json, "The input");
  return problem ? JSON.stringify({ [REFUSED]: problem, sent: json }) : json;
}

/** The same for an MCP message. Any but a tool's call is left as it is. */
export function screenMessage(json: string): string {
  const problem = inexactNumberIn(json, "The message");
  if (!problem?.startsWith("params.arguments.")) return json;
  const message = JSON.parse(json) as { params: object };
  const refusal = { [REFUSED]: problem.slice("params.arguments.".length) };
  return JSON.stringify({ ...message, params: { ...message.params, arguments: refusal } });
}

export function checkNotRefused(input: unknown): void {
  const problem = (Object(input) as Record<string, unknown>)[REFUSED];
  if (typeof problem === "string") throw new WhittleError("invalid_input", problem);
}
