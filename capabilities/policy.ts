import * as z from "zod";
import { LIMITS } from "./limits.ts";
import { Capabilities } from "./schema.ts";
import { matchesWildcard } from "./wildcard.ts";

/** A rule that can match nothing would look like protection and be none, so it is refused. */
function canMatch(match: string): boolean {
  if (!/^[\p{ID_Continue}$.*]+$/u.test(match)) return false;
  if (["state.read", "state.write"].some((name) => matchesWildcard(match, name))) return true;
  return /^(tools|cdp|shell|sandbox)\.[^.]+$/.test(match) || /^(tools|cdp|shell|sandbox)?\*/.test(match);
}

const Rule = z.strictObject({
  match: z
    .string()
    .max(128)
    .refine(canMatch, {
      error: ({ input }) =>
        `${JSON.stringify(input)} matches no call. Write "tools.<tool>", "state.read", "state.write", "shell.run", "cdp.<method>" or "sandbox.<method>", with * for any part`,
    }),
  action: z.enum(["allow", "ask", "deny"]),
});

export const Policy = z
  .strictObject({
    calls: z.array(Rule).max(LIMITS.policyRules),
    capabilities: Capabilities,
    packages: z
      .array(z.string().min(1).max(214))
      .max(LIMITS.policyRules)
      .optional()
      .describe("The npm packages that an agent may depend on without asking, with * for any part. Absent, all."),
  })
  .meta({ id: "Policy" });

export type Rule = z.infer<typeof Rule>;
export type Policy = z.infer<typeof Policy>;

export const DEFAULT_POLICY: Policy = {
  calls: [],
  capabilities: { kv: true, state: { read: ["/"], write: ["/"] }, tools: ["*"] },
};

/** The rules that match a call such as "tools.mail_send". The first one decides. */
export function rulesFor(policy: Policy, call: string): Rule[] {
  return policy.calls.filter((rule) => matchesWildcard(rule.match, call));
}
