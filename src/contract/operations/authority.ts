import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { ToolPattern } from "../../../capabilities/schema.ts";
import { ById, Next, NoInput, Nothing, operation, Paging, Stream } from "../operation.ts";
import { TOKEN_ROLES } from "../roles.ts";
import { Time, Use } from "../shapes.ts";
import { Quotas } from "./templates.ts";

const Token = z.object({
  id: z.string(),
  role: z.enum(TOKEN_ROLES),
  subject: z.string(),
  expiresAt: Time,
  tools: z.array(z.string()).optional(),
});

export const Subject = z.string().trim().min(1).max(200);
export const TokenSeconds = z
  .int()
  .min(1)
  .max(LIMITS.tokenSeconds)
  .default(30 * 86_400);
export const ToolPatterns = z.array(ToolPattern).min(1).max(LIMITS.capabilityEntries);

export const Me = z.object({
  role: z.string(),
  subject: z.string(),
  session: z.string(),
  sessions: z.array(z.string()).optional().describe("For a token of the account's, the sessions that it covers."),
  person: z.string().optional(),
});

export const authorityOperations = {
  me: operation({
    description: "Who this credential is, and the session that it addresses.",
    route: "GET /me",
    roles: TOKEN_ROLES,
    input: NoInput,
    output: Me,
  }),
  usage: operation({
    description: "This session's use since midnight in UTC, and its quotas.",
    route: "GET /usage",
    roles: ["agent", "approver", "auditor"],
    input: NoInput,
    output: z.object({ day: z.string(), use: Use, quotas: Quotas }),
  }),
  "template.sync": operation({
    description: "From the account: read the template again, and have exactly these of its extensions.",
    roles: [],
    input: z.strictObject({ extensions: z.array(z.string()).optional() }),
    output: Nothing,
  }),
  "session.export": operation({
    description: "The session whole, as NDJSON.",
    roles: [],
    input: NoInput,
    output: Stream,
  }),
  "session.end": operation({
    description: "Stop all its work, and free what it holds outside its database.",
    roles: [],
    input: NoInput,
    output: Nothing,
  }),
  "tokens.create": operation({
    description: "Mint a token for this session.",
    route: "POST /tokens",
    roles: [],
    secret: true,
    input: z.strictObject({
      role: z.enum(TOKEN_ROLES),
      subject: Subject.optional().describe("Its name in the audit log. By default, its id."),
      ttlSeconds: TokenSeconds,
      tools: ToolPatterns.optional().describe(
        "For a caller, the tools that it may list and call, with * for any part.",
      ),
    }),
    output: Token.extend({ token: z.string() }),
    statuses: [201],
  }),
  "tokens.list": operation({
    description: "List the tokens that still work.",
    route: "GET /tokens",
    roles: [],
    input: z.strictObject(Paging),
    output: z.object({ tokens: z.array(Token), next: Next }),
  }),
  "tokens.revoke": operation({
    description: "Revoke a token, and withdraw what it was waiting for.",
    route: "DELETE /tokens/{id}",
    roles: [],
    input: ById,
    output: Nothing,
    statuses: [204],
  }),
};
