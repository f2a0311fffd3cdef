// The account's tokens and its log, and what sessions and the account say to each other.
import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import type { Membership, Report } from "../membership.ts";
import { accountOperation, ById, Next, NoInput, Nothing, operation, Paging } from "../operation.ts";
import { ACCOUNT_ROLES } from "../roles.ts";
import { AuditEvent, Time } from "../shapes.ts";
import { AuditFilter, Listing } from "./audit.ts";
import { Me, Subject, TokenSeconds } from "./authority.ts";

const SessionPatterns = z
  .array(
    z
      .string()
      .trim()
      .regex(/^[A-Za-z\d*][\w.@:*-]{0,127}$/, 'expected the name of a session, with * for any part, as "cust-*"'),
  )
  .min(1)
  .max(LIMITS.capabilityEntries);

const AccountToken = z
  .object({
    id: z.string(),
    role: z.enum([...ACCOUNT_ROLES, "admin"]),
    subject: z.string(),
    sessions: z.array(z.string()),
    expiresAt: Time,
    person: z.string().optional().describe("For one that was made by signing in."),
  })
  .meta({ id: "AccountToken" });
export type AccountToken = z.infer<typeof AccountToken>;

const Minted = AccountToken.extend({ token: z.string() });

export const AccountEvent = AuditEvent.extend({
  session: z.string().nullable().describe("Whose chain it is in. Null for the account's own."),
  position: z.int().describe("Its place among all events. Send it as `after` to go on from there."),
}).meta({ id: "AccountEvent" });
export type AccountEvent = z.infer<typeof AccountEvent>;

export const AccountFilter = AuditFilter.extend({
  session: z
    .string()
    .trim()
    .max(200)
    .optional()
    .describe('A session, with * for any part. "_account" gives the account\'s own chain.'),
});

const OfSession = z.strictObject({ session: z.string() });

export const accountLogOperations = {
  "accountTokens.create": accountOperation({
    description: "Mint a token for many sessions.",
    route: "POST /account/tokens",
    roles: [],
    secret: true,
    input: z.strictObject({
      role: z.enum(ACCOUNT_ROLES),
      subject: Subject,
      sessions: SessionPatterns,
      ttlSeconds: TokenSeconds,
    }),
    output: Minted,
    statuses: [201],
  }),
  "accountTokens.list": accountOperation({
    description: "List the account's tokens that still work, those of people who have signed in too.",
    route: "GET /account/tokens",
    roles: [],
    input: z.strictObject(Paging),
    output: z.object({ tokens: z.array(AccountToken), next: Next }),
  }),
  "accountTokens.revoke": accountOperation({
    description: "Revoke one of the account's tokens.",
    route: "DELETE /account/tokens/{id}",
    roles: [],
    input: ById,
    output: Nothing,
    statuses: [204],
  }),
  "accountTokens.signOut": accountOperation({
    description: "End this token, if it was made by signing in.",
    route: "POST /account/sign-out",
    roles: ACCOUNT_ROLES,
    input: NoInput,
    output: Nothing,
    statuses: [204],
  }),
  "accountTokens.signIn": operation({
    description: "Mint a token for a person whom the issuer has vouched for.",
    roles: ["system"],
    input: AccountToken.omit({ id: true, expiresAt: true }),
    output: Minted,
  }),
  "accountTokens.use": operation({
    description: "Refuse unless this token still works, and covers the session.",
    roles: ACCOUNT_ROLES,
    input: OfSession,
    output: Nothing,
  }),
  "account.me": operation({
    description: "Who this token is, and the first session that it covers.",
    roles: ACCOUNT_ROLES,
    input: NoInput,
    output: Me,
  }),

  "account.audit": accountOperation({
    description: "List the audit events of every session and of the account, in the order in which they arrived.",
    route: "GET /account/audit",
    roles: ["auditor"],
    input: AccountFilter.extend(Listing),
    output: z.object({
      events: z.array(AccountEvent),
      next: Next.describe("A page of a long search may be empty, and still have one."),
      cursor: z.string().describe("As `after`, it gives what comes later, also once `next` is null."),
      completeThrough: Time.describe("As far as the account knows, every event up to this time has arrived."),
      behind: z.array(z.string()).describe("The first few sessions that hold that time back."),
      warning: z.string().optional(),
    }),
  }),
  "account.checkpoint": accountOperation({
    description: "Get a signed statement of the newest event of the account's own chain.",
    route: "GET /account/audit/checkpoint",
    roles: ["auditor"],
    input: NoInput,
    output: z.object({ checkpoint: z.string() }),
  }),
  "account.metrics": operation({
    description: "The account's figures, in the Prometheus format.",
    roles: ["system"],
    input: NoInput,
    output: z.object({ text: z.string() }),
  }),

  "account.membership": operation({
    description: "What the account knows of a session, and its template unless that still has the `stamp`.",
    roles: ["system"],
    input: OfSession.extend({ template: z.string().optional(), stamp: z.string().optional() }),
    output: z.custom<Membership>(),
  }),
  "account.announce": operation({
    description: "A session exists, and has this many approvals waiting.",
    roles: ["system"],
    input: OfSession.extend({ template: z.string().optional(), pending: z.int() }),
    output: Nothing,
  }),
  "account.report": operation({
    description: "A session's latest events and use. The answer is the last of its events that the account has.",
    roles: ["system"],
    input: OfSession.extend({ template: z.string().optional(), report: z.custom<Report>() }),
    output: z.object({ seq: z.int(), template: z.string().optional() }),
  }),
  "account.forget": operation({
    description: "A session is about to be erased. `isWhole` says that it has reported all of its events.",
    roles: [],
    input: OfSession.extend({
      isWhole: z.boolean(),
      movedTo: z.string().optional(),
      neverRan: z.boolean().optional().describe("It is a copy whose move was cancelled."),
    }),
    output: Nothing,
  }),
  "account.expect": operation({
    description: "Refuses unless a session of this name and template could be moved here.",
    roles: [],
    input: OfSession.extend({ template: z.string().optional() }),
    output: Nothing,
  }),
  "account.arrive": operation({
    description: "List a session that has been copied here. Gives the last of its events that the account still has.",
    roles: [],
    input: OfSession.extend({
      template: z.string().optional(),
      labels: z.record(z.string(), z.string()),
      incarnation: z.string(),
      from: z.string(),
    }),
    output: z.object({ seq: z.int() }),
  }),
};
