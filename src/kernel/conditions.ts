// CEL is large, so it is loaded only for a policy that has a condition.
import type { Topic } from "../../capabilities/condition-problems.ts";
import type * as Conditions from "../../capabilities/conditions.ts";
import type { Policy } from "../../capabilities/policy.ts";
import { WhittleError } from "../contract/errors.ts";

let conditions: typeof Conditions | undefined;

export async function loadConditions(): Promise<void> {
  conditions ??= await import("../../capabilities/conditions.ts");
}

/** Only once `loadConditions` has resolved. */
export const evaluate: typeof Conditions.evaluate = (...args) => conditions!.evaluate(...args);

export function conditionsIn({ calls = [], requests = [] }: Partial<Policy> = {}): string[] {
  return [...calls, ...requests].flatMap(({ when }) => when ?? []);
}

/** Throws `invalid_input` unless it is a condition over `topic`. Await this before storing one. */
export async function checkCondition(when: string, topic: Topic, place: string): Promise<void> {
  await loadConditions();
  const problem = (await import("../../capabilities/condition-problems.ts")).problemOf(when, topic);
  if (problem) throw new WhittleError("invalid_input", `${place}: ${problem}.`, { path: place });
}

/** `within` is where the policy stands in its input. */
export async function checkConditions({ calls = [], requests = [] }: Partial<Policy>, within = ""): Promise<void> {
  for (const [index, { when }] of calls.entries())
    if (when) await checkCondition(when, "args", `${within}calls[${index}].when`);
  for (const [index, { when }] of requests.entries())
    if (when) await checkCondition(when, "request", `${within}requests[${index}].when`);
}
