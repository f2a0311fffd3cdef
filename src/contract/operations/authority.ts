import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { ById, Next, NoInput, Nothing, operation, Paging, Stream } from "../operation.ts";
import { TOKEN_ROLES } from "../roles.ts";
import { Time } from "../shapes.ts";

const Token = z.object({ id: z.string(), role: z.enum(TOKEN_ROLES), subject: z.string(), expiresAt: Time });

export const authorityOperations = {
  me: operation({
    description: "Who this credential is, and the session that it addresses.",
    route: "GET /me",
    roles: TOKEN_ROLES,
    input: NoInput,
    output: z.object({ role: z.string(), subject: z.string(), session: z.string() }),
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
      subject: z.string().trim().min(1).max(200).optional().describe("Its name in the audit log. By default, its id."),
      ttlSeconds: z
        .int()
        .min(1)
        .max(LIMITS.tokenSeconds)
        .default(30 * 86_400),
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
