import * as z from "zod";
import { LIMITS } from "./limits.ts";
import { Capabilities, HostPattern } from "./schema.ts";
import { matchesWildcard } from "./wildcard.ts";

/** A rule that can match nothing would look like protection and be none, so it is refused. */
function canMatch(match: string): boolean {
  if (!/^[\p{ID_Continue}$.*]+$/u.test(match)) return false;
  if (["state.read", "state.write"].some((name) => matchesWildcard(match, name))) return true;
  return /^(tools|cdp|shell|sandbox)\.[^.]+$/.test(match) || /^(tools|cdp|shell|sandbox)?\*/.test(match);
}

/** Its syntax is checked by condition-problems.ts, which is too large to load with every schema. */
export const Condition = z.string().trim().min(1).max(LIMITS.conditionCharacters);

const Decision = {
  when: Condition.optional().describe("A condition in CEL."),
  action: z.enum(["allow", "ask", "deny"]),
  approvers: z
    .int()
    .min(1)
    .max(LIMITS.approvers)
    .optional()
    .describe("How many different people must approve, none of them the one who asked."),
};

const asksIfCounting = ({ action, approvers }: { action: string; approvers?: number }): boolean =>
  approvers === undefined || action === "ask";
const ONLY_WITH_ASK = { path: ["approvers"], error: 'it goes only with "action": "ask"' };

const Rule = z
  .strictObject({
    match: z
      .string()
      .max(128)
      .refine(canMatch, {
        error: ({ input }) =>
          input === "fetch"
            ? "a rule about fetch goes under `requests`, with a `host`"
            : `${JSON.stringify(input)} matches no call. Write "tools.<tool>", "state.read", "state.write", "shell.run", "cdp.<method>" or "sandbox.<method>", with * for any part`,
      }),
    ...Decision,
  })
  .refine(asksIfCounting, ONLY_WITH_ASK);

export const Method = z
  .string()
  .toUpperCase()
  .regex(
    /^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|TRACE|QUERY|PURGE|COPY|MOVE|MERGE|SEARCH|REPORT|(UN)?LOCK|MKCOL|PROP(FIND|PATCH))$/,
    'expected one HTTP method, such as "POST"',
  );

const RequestRule = z
  .strictObject({
    host: z.union([z.literal("*"), HostPattern], {
      error: ({ input }) => HostPattern.safeParse(input).error?.issues[0]?.message,
    }),
    methods: z.array(Method).min(1).max(20).optional(),
    path: z
      .string()
      .max(LIMITS.pathBytes)
      .regex(/^[/*]/, 'a path starts with "/", as in "/v1/refunds" or "/v1/orders/*"')
      .regex(/^[^?#]*$/, "a path has no query. Test that in `when`, as in request.query.id == '1'")
      .refine(
        (path) => !/\{\w+\}|\/(:\w+|<\w+>)(\/|$)/.test(path),
        'write * for a part that varies, as in "/v1/orders/*"',
      )
      .refine((path) => !/\/\.\.?(\/|$)/.test(path), 'no request has "." or ".." in its path. Write it without them')
      .optional(),
    ...Decision,
  })
  .refine(asksIfCounting, ONLY_WITH_ASK);

export const Policy = z
  .strictObject({
    calls: z.array(Rule).max(LIMITS.policyRules),
    requests: z
      .array(RequestRule)
      .max(LIMITS.policyRules)
      .optional()
      .describe("Rules over each fetch of every extension. A request that none matches is allowed."),
    capabilities: Capabilities,
    packages: z
      .array(z.string().min(1).max(214))
      .max(LIMITS.policyRules)
      .optional()
      .describe("The npm packages that an agent may depend on without asking, with * for any part. Absent, all."),
  })
  .meta({ id: "Policy" });

export type Rule = z.infer<typeof Rule>;
export type RequestRule = z.infer<typeof RequestRule>;
export type Policy = z.infer<typeof Policy>;

export const DEFAULT_POLICY: Policy = {
  calls: [],
  capabilities: { kv: true, state: { read: ["/"], write: ["/"] }, tools: ["*"] },
};

/** The rules that name a call such as "tools.mail_send", whatever their conditions. */
export function rulesFor(policy: Policy, call: string): Rule[] {
  return policy.calls.filter((rule) => matchesWildcard(rule.match, call));
}
