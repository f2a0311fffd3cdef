import * as z from "zod";
import { Next, NoInput, Nothing, operation, Paging, Query, wholeNumber } from "../operation.ts";
import { Actor, AuditEvent, Time } from "../shapes.ts";

const READERS = ["approver", "auditor"] as const;

/** An unescaped "+" in a query arrives as a space. */
const Moment = z
  .string()
  .overwrite((text) => text.replace(/^(\S+) (\d\d:\d\d:)/, "$1T$2").replace(/(T.*) (\d\d:?\d\d)$/, "$1+$2"))
  .refine(
    (text) => /^\d{4}-\d\d-\d\d(T|$)/.test(text) && !Number.isNaN(Date.parse(text)),
    "expected a time like 2026-01-31T09:00:00Z",
  );

export const AuditFilter = z.strictObject({
  type: z
    .string()
    .max(100)
    .optional()
    .describe('A type, or a pattern such as "approval.*". Separate several with commas.'),
  actor: z.string().max(200).optional().describe("A subject or a role."),
  extension: z.string().max(100).optional(),
  host: z.string().trim().max(2000).optional().describe("Requests to this host, and pages opened there."),
  secret: z.string().trim().max(100).optional().describe("Requests that carried this secret."),
  path: z.string().max(1100).optional().describe("Changes of this file, or of any in this folder."),
  search: Query.describe("Words that must all stand in an event or its payload, in any case."),
  since: Moment.optional().describe("Inclusive."),
  until: Moment.optional().describe("Inclusive."),
});
export type AuditFilter = z.infer<typeof AuditFilter>;

export const Listing = {
  ...Paging,
  order: z.enum(["oldest", "newest"]).default("oldest"),
  payloads: z.union([z.boolean(), z.stringbool()]).default(true),
};

const Figure = z.object({ name: z.string(), count: z.int(), firstAt: Time, lastAt: Time }).meta({ id: "AuditFigure" });
export type Figure = z.infer<typeof Figure>;

const Version = z.object({
  seq: z.int().describe("That of its event `extension.deployed`."),
  extension: z.string(),
  version: z.int(),
  digest: z.string(),
  rollbackOf: z.int().optional(),
  installedFrom: z.string().optional(),
  deployedAt: Time,
  deployedBy: Actor,
  approvalId: z.string().optional(),
  approvedBy: Actor.optional().describe("Absent if it needed no approval."),
});
export type Version = z.infer<typeof Version>;

export const auditOperations = {
  "audit.list": operation({
    description: "List audit events, oldest first.",
    route: "GET /audit",
    roles: READERS,
    input: AuditFilter.extend(Listing),
    output: z.object({ events: z.array(AuditEvent), next: Next, warning: z.string().optional() }),
  }),
  "audit.activity": operation({
    description: "Count events, and the refusals among them, in equal spans of time.",
    route: "GET /audit/activity",
    roles: READERS,
    input: AuditFilter.extend({ spans: wholeNumber(1, 500).default(60) }),
    output: z.object({
      total: z.int(),
      spanMs: z.int(),
      spans: z.array(z.object({ at: Time, events: z.int(), denials: z.int() })),
    }),
  }),
  "audit.summary": operation({
    description: "Sum up an extension or a period: hosts, secrets, files, denials, and who approved which version.",
    route: "GET /audit/summary",
    roles: READERS,
    input: AuditFilter.pick({ extension: true, since: true, until: true }),
    output: z.object({
      events: z.int(),
      extensions: z.array(Figure).describe("With how many events each has."),
      hosts: z.array(Figure),
      secrets: z.array(Figure),
      files: z
        .array(Figure)
        .describe('Written or deleted. A name that ends in "/" stands for unlisted files in that folder.'),
      denials: z.array(Figure).describe("By the type of event."),
      versions: z.array(Version).describe("Newest first. With `since`, also the one that was deployed last before it."),
      incomplete: z.array(z.string()).describe("The lists that were too long, and have only their first entries."),
    }),
  }),
  "audit.checkpoint": operation({
    description: "Get a signed statement of the newest event, against which an export can be verified offline.",
    route: "GET /audit/checkpoint",
    roles: READERS,
    input: NoInput,
    output: z.object({ checkpoint: z.string() }),
  }),
  "audit.payloads": operation({
    description: "For the account: the payloads of these events, in order, for as many as fit.",
    roles: ["system"],
    input: z.strictObject({ events: z.array(z.object({ seq: z.int(), hash: z.string() })) }),
    output: z.object({ payloads: z.array(z.string().nullable()) }),
  }),
  "audit.erase": operation({
    description: "Erase an event's payload. The chain still verifies.",
    route: "DELETE /audit/{seq}/payload",
    roles: [],
    input: z.strictObject({ seq: wholeNumber(1) }),
    output: Nothing,
    statuses: [204],
  }),
  "events.next": operation({
    description: "The events after a cursor, once there are any. With no cursor, only the cursor of the present.",
    roles: ["agent", ...READERS],
    input: z.strictObject({ after: wholeNumber(0).optional(), waitSeconds: z.number().min(0).max(30) }),
    output: z.object({ events: z.array(AuditEvent), cursor: z.int() }),
  }),
};
