import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { ById, Flag, Next, operation, Paging, Query } from "../operation.ts";
import { Actor, CodedMessage, Time } from "../shapes.ts";

const READERS = ["agent", "approver"] as const;
const FIBER_STATUSES = ["pending", "scheduled", "running", "paused", "completed", "failed", "cancelled"] as const;

export const Fiber = z
  .object({
    id: z.string(),
    idempotencyKey: z.string(),
    status: z.enum(FIBER_STATUSES).describe("`pending` waits for /execute, and `scheduled` for `nextRunAt`."),
    tool: z.string().optional(),
    code: z.string().optional(),
    input: z.unknown().optional(),
    cron: z.string().optional(),
    timezone: z.string().optional(),
    retries: z.int(),
    nextRunAt: Time.optional(),
    runs: z.int().describe("Runs that have ended, failed ones too."),
    executionId: z.string().optional().describe("The latest run."),
    result: z.unknown().optional(),
    error: CodedMessage.optional(),
    createdBy: Actor,
    createdAt: Time,
    tokenExpiresAt: Time.optional().describe(
      "When its creator's token expires, if it would still have to run by then.",
    ),
    adoptedBy: Actor.optional().describe("Who gave it to the session."),
    canAdopt: z.literal(true).optional(),
    erased: z.literal(true).optional().describe("The template's retention has erased its input, code and outcome."),
    trigger: z.string().optional().describe("The trigger whose delivery it is."),
    eventId: z.string().optional().describe("What the sender calls that delivery."),
  })
  .meta({ id: "Fiber" });
export type Fiber = z.infer<typeof Fiber>;

const Stored = z.object({ fiber: Fiber, reused: z.boolean() });

export const fiberOperations = {
  "fibers.create": operation({
    description: "Make a durable job, or a record to complete later. A repeated key gives the stored fiber.",
    route: "POST /fibers",
    roles: ["agent"],
    input: z.strictObject({
      idempotencyKey: z.string().min(1).max(500),
      tool: z.string().max(100).optional(),
      code: z.string().optional(),
      input: z.unknown().optional(),
      result: z.unknown().optional().describe("For a record that is complete already."),
      runAt: z.string().max(50).optional().describe("ISO 8601. With no offset it is UTC."),
      cron: z.string().max(200).optional(),
      timezone: z.string().max(60).optional().describe("For `cron`. By default, UTC."),
      retries: z.int().min(0).max(LIMITS.fiberRetries).default(0),
    }),
    output: Stored.extend({ warnings: z.array(CodedMessage).optional() }),
  }),
  "fibers.list": operation({
    description: "List fibers, newest first.",
    route: "GET /fibers",
    roles: READERS,
    input: z.strictObject({
      status: z.enum(FIBER_STATUSES).optional(),
      recurring: Flag.describe("Only those with a `cron`."),
      query: Query.describe("A part of the key, the id or the tool's name."),
      ...Paging,
    }),
    output: z.object({ fibers: z.array(Fiber), next: Next }),
  }),
  "fibers.get": operation({
    description: "Get a fiber.",
    route: "GET /fibers/{id}",
    roles: READERS,
    input: ById,
    output: z.object({ fiber: Fiber }),
  }),
  "fibers.execute": operation({
    description: "Run a fiber now, or complete a record. If that has been done, it is not done again.",
    route: "POST /fibers/{id}/execute",
    roles: ["agent"],
    input: ById.extend({ result: z.unknown().optional(), error: z.string().max(20_000).optional() }),
    output: Stored,
  }),
  "fibers.cancel": operation({
    description: "Cancel a fiber, and its run.",
    route: "POST /fibers/{id}/cancel",
    roles: READERS,
    input: ById,
    output: z.object({ fiber: Fiber }),
  }),
  "fibers.adopt": operation({
    description: "Give a job to the session. It runs with an agent's authority, and outlives its creator's token.",
    route: "POST /fibers/{id}/adopt",
    roles: ["approver"],
    input: ById,
    output: z.object({ fiber: Fiber }),
  }),
};
