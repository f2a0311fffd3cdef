// The account's index of sessions, and what they have used.
import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { accountOperation, Flag, Next, Paging, Query, wholeNumber } from "../operation.ts";
import { Time, USE_COUNTS, Use } from "../shapes.ts";
import { TemplateName } from "./templates.ts";

export const HEALTH = ["ok", "install_failed", "not_reporting", "over_quota", "suspended", "moving"] as const;

const LABEL_NAME = "a label's name is up to 64 letters, digits and _ . / -";
const Labels = z
  .record(z.string().regex(/^[A-Za-z\d][\w./-]{0,63}$/), z.string().max(200), {
    error: ({ code }) => (code === "invalid_key" ? LABEL_NAME : undefined),
  })
  .refine((labels) => Object.keys(labels).length <= LIMITS.labels, `a session has at most ${LIMITS.labels}`);

const Named = z.object({ name: z.string(), createdAt: Time, pendingApprovals: z.int() });

export const ListedSession = Named.extend({
  template: z.string().optional(),
  labels: z.record(z.string(), z.string()),
  health: z.enum(HEALTH),
  problem: z.string().optional().describe("Why it is not `ok`."),
  lastEventAt: Time.optional(),
  today: Use.describe("Its use since midnight in UTC. It may lag by a few seconds."),
}).meta({ id: "Session" });
export type ListedSession = z.infer<typeof ListedSession>;

const ByName = z.strictObject({ name: z.string().max(1000) });
const One = z.object({ session: ListedSession });
const Waiting = Flag.describe("Only those with pending approvals.");

const Day = z
  .string()
  .overwrite((text) => text.trim().replace(/T[\d:.]+Z$/, ""))
  .refine((text) => z.iso.date().safeParse(text).success, "expected a day in UTC, like 2026-01-31");
const Period = { since: Day.optional().describe("Inclusive."), until: Day.optional().describe("Inclusive.") };

export const sessionIndexOperations = {
  "sessions.list": accountOperation({
    description: "List the sessions by name, with their labels, health and use today.",
    route: "GET /sessions",
    roles: [],
    input: z.strictObject({
      waiting: Waiting,
      search: Query.describe("Text in the name or a label."),
      template: z.string().max(100).optional(),
      label: z.string().max(300).optional().describe('As "plan=pro", or "plan" for any value.'),
      health: z.enum([...HEALTH, "not_ok"]).optional(),
      ...Paging,
    }),
    output: z.object({ sessions: z.array(ListedSession), next: Next }),
  }),
  "sessions.get": accountOperation({
    description: "Get a session's template, labels, health and use today.",
    route: "GET /sessions/{name}",
    roles: [],
    input: ByName,
    output: One,
  }),
  "sessions.create": accountOperation({
    description: "Make a session. It answers once that has all of its template.",
    route: "POST /sessions",
    roles: [],
    input: ByName.extend({ template: TemplateName.nullish(), labels: Labels.optional() }),
    output: One,
    statuses: [201],
  }),
  "sessions.update": accountOperation({
    description: "Replace a session's labels, or its template, whose extensions are installed. null takes that away.",
    route: "PATCH /sessions/{name}",
    roles: [],
    input: ByName.extend({ template: TemplateName.nullish(), labels: Labels.optional() }),
    output: One,
  }),
  "account.sessions": accountOperation({
    description: "List the sessions that this credential covers, by name.",
    route: "GET /account/sessions",
    roles: ["approver", "auditor"],
    input: z.strictObject({
      waiting: Waiting,
      from: z.string().max(1100).optional().describe("Inclusive."),
      ...Paging,
    }),
    output: z.object({ sessions: z.array(Named), next: Next }),
  }),
  "account.usage": accountOperation({
    description: "List use by day in UTC and by session, oldest first. Deleted sessions are included.",
    route: "GET /account/usage",
    roles: [],
    input: z.strictObject({
      session: z.string().max(200).optional().describe("With * for any part."),
      ...Period,
      ...Paging,
    }),
    output: z.object({ usage: z.array(Use.extend({ session: z.string(), day: z.string() })), next: Next }),
  }),
  "account.ranking": accountOperation({
    description: "List the sessions with the most calls, denials, failures or other use in a period.",
    route: "GET /account/usage/top",
    roles: [],
    input: z.strictObject({
      by: z.enum([...USE_COUNTS, "storageBytes"]).default("calls"),
      ...Period,
      days: wholeNumber(1, LIMITS.usageDays)
        .optional()
        .describe("In place of `since`: the last so many. By default, 7."),
      limit: wholeNumber(1).default(20),
    }),
    output: z.object({ sessions: z.array(Use.extend({ session: z.string() })) }),
  }),
};
