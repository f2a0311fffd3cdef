import * as z from "zod";
import { Next, NoInput, Nothing, operation, Paging, wholeNumber } from "../operation.ts";
import { AuditEvent, Time } from "../shapes.ts";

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
  since: Moment.optional().describe("Inclusive."),
  until: Moment.optional().describe("Inclusive."),
});
export type AuditFilter = z.infer<typeof AuditFilter>;

export const auditOperations = {
  "audit.list": operation({
    description: "List audit events, oldest first.",
    route: "GET /audit",
    roles: READERS,
    input: AuditFilter.extend({
      ...Paging,
      order: z.enum(["oldest", "newest"]).default("oldest"),
      payloads: z.union([z.boolean(), z.stringbool()]).default(true),
    }),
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
  "audit.checkpoint": operation({
    description: "Get a signed statement of the newest event, against which an export can be verified offline.",
    route: "GET /audit/checkpoint",
    roles: READERS,
    input: NoInput,
    output: z.object({ checkpoint: z.string() }),
  }),
  "audit.erase": operation({
    description: "Erase an event's payload. The chain still verifies.",
    route: "DELETE /audit/{seq}/payload",
    roles: [],
    input: z.strictObject({ seq: wholeNumber(1) }),
    output: Nothing,
    statuses: [204],
  }),
};
