import { beyond, describePermission, type Permission, permissionsOf } from "./compare.ts";
import { type Policy, type Rule, rulesFor } from "./policy.ts";
import { reachable } from "./rules.ts";
import type { Capabilities } from "./schema.ts";
import { coversWildcard, matchesWildcard } from "./wildcard.ts";

interface Code {
  digest: string;
  capabilities: Capabilities;
  /** The npm packages that it depends on directly. */
  packages?: readonly string[];
  tools: readonly { name: string; needsApproval: boolean }[];
}

export interface CodeChange {
  /** `approved` is the part of its grant that a person gave. */
  live?: Code & { fromAdmin: boolean; approved: readonly Permission[] };
  /** Absent for a delete. */
  next?: Code;
}

const isNarrow = (rule: Rule): boolean => !coversWildcard(rule.match, "tools.*");

/** Why an agent's deploy, rollback or delete must wait for a person. With no reason it goes straight through. */
export function reasonsForReview(policy: Policy, { live, next }: CodeChange): string[] {
  const reasons: string[] = [];
  if (next) {
    const unlisted = beyond(permissionsOf(next.capabilities), permissionsOf(policy.capabilities));
    const excess = beyond(unlisted, live?.approved ?? []);
    if (excess.length > 0) {
      reasons.push(`It asks to ${excess.map(describePermission).join(", ")}, which the policy does not give an agent.`);
    }
    const secrets = unlisted.filter((permission) => permission.kind === "secrets" && !excess.includes(permission));
    if (secrets.length > 0 && next.digest !== live?.digest) {
      reasons.push(`It brings new code to the secret ${secrets.map(({ target }) => target).join(", ")}.`);
    }
    const { packages: listed = ["*"] } = policy;
    const packages =
      next.packages?.filter(
        (name) => !live?.packages?.includes(name) && !listed.some((pattern) => matchesWildcard(pattern, name)),
      ) ?? [];
    if (packages.length > 0) reasons.push(`It uses ${packages.join(", ")}, which the policy's packages do not list.`);
    // The mirror image of shedding a rule: taking a name that an exception was written for.
    for (const { name } of next.tools) {
      const rules = rulesFor(policy, `tools.${name}`);
      const exception = reachable(rules).find(
        (rule) =>
          rule.action === "allow" &&
          isNarrow(rule) &&
          rules.slice(rules.indexOf(rule) + 1).some(({ action }) => action !== "allow"),
      );
      if (exception && !live?.tools.some((tool) => tool.name === name)) {
        reasons.push(`${name} would come under the exception "${exception.match}".`);
      }
    }
  }
  const { hooks, context } = live?.capabilities ?? {};
  const inChat = beyond(permissionsOf({ hooks, context }), permissionsOf(policy.capabilities));
  if (hooks?.includes("beforeToolCall")) reasons.push("The live version guards the chat's tool calls.");
  else if (inChat.length > 0) reasons.push("The live version takes part in chat, as a person approved it.");
  if (live?.fromAdmin) reasons.push("The live version came from the admin.");
  for (const { name, needsApproval } of live?.tools ?? []) {
    const rule = rulesFor(policy, `tools.${name}`).find(isNarrow);
    if (needsApproval) reasons.push(`${name} is tagged @approval.`);
    else if (rule) reasons.push(`${name} is under the rule "${rule.match}".`);
  }
  return reasons;
}

/**
 * The tools that come and go. `unguarded` are those that have lost their `@approval`; and if a tagged tool is gone, any
 * new one without the tag, which may be the same code under another name.
 */
export function toolChanges(
  before: Code["tools"],
  after: Code["tools"],
): { added: string[]; removed: string[]; unguarded: string[] } {
  const earlier = new Map(before.map((tool) => [tool.name, tool]));
  const later = new Set(after.map(({ name }) => name));
  const removed = before.filter(({ name }) => !later.has(name));
  const isTaggedGone = removed.some(({ needsApproval }) => needsApproval);
  const unguarded = after.filter(
    (tool) => !tool.needsApproval && (earlier.get(tool.name)?.needsApproval ?? isTaggedGone),
  );
  return {
    added: [...later].filter((name) => !earlier.has(name)),
    removed: removed.map(({ name }) => name),
    unguarded: unguarded.map(({ name }) => name),
  };
}
