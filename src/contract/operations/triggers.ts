// Webhooks, coming in and going out.
import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { matchesWildcard } from "../../../capabilities/wildcard.ts";
import { didYouMean } from "../../../runtime/json/nearest.ts";
import { EVENT_TYPES } from "../events.ts";
import { Bytes, Next, NoInput, Nothing, operation, Paging } from "../operation.ts";
import { Time } from "../shapes.ts";
import { Fiber } from "./fibers.ts";

export const SCHEMES = ["standard", "stripe", "github", "slack", "token"] as const;
export type Scheme = (typeof SCHEMES)[number];

const Trigger = z
  .object({
    name: z.string(),
    url: z.string().describe("Where the sender posts. It stays the same when the trigger is set again."),
    tool: z.string(),
    verify: z.object({
      scheme: z.enum(SCHEMES),
      secretName: z
        .string()
        .optional()
        .describe("The session's secret that it verifies with, if it has none of its own."),
    }),
    retries: z.int(),
    updatedAt: Time,
    refused: z
      .object({ count: z.int(), lastAt: Time, reason: z.string() })
      .optional()
      .describe("What did not verify. This is not stored, so it is forgotten when the session is idle."),
  })
  .meta({ id: "Trigger" });
export type Trigger = z.infer<typeof Trigger>;

const ByName = z.strictObject({ name: z.string().max(100) });

/** One about the webhook itself could lead to another without end. */
export const REPORTABLE = Object.keys(EVENT_TYPES).filter((type) => !type.startsWith("webhook."));

const EventPattern = z
  .string()
  .trim()
  .max(100)
  .refine((pattern) => REPORTABLE.some((type) => matchesWildcard(pattern, type)), {
    error: ({ input }) =>
      `${JSON.stringify(String(input).slice(0, 100))} matches no event.${didYouMean(String(input), REPORTABLE)} Write a type of audit event, such as "fiber.failed", with * for any part`,
  });

export const WebhookTarget = z.strictObject({
  url: z.url({ protocol: /^https?$/ }).max(2000),
  secret: z
    .string()
    .regex(/^whsec_[A-Za-z0-9+/]{32,88}={0,2}$/, "expected whsec_ and 24 to 64 bytes in base64")
    .optional(),
  events: z
    .array(EventPattern)
    .min(1)
    .max(LIMITS.capabilityEntries)
    .optional()
    .describe("Types of audit events, with * for any part. By default, approval.requested."),
});

export const triggerOperations = {
  "triggers.set": operation({
    description: "Make a URL whose verified deliveries each run a tool, as a fiber, with the input { body, headers }.",
    route: "PUT /triggers/{name}",
    roles: [],
    input: ByName.extend({
      tool: z.string().trim().max(100),
      verify: z.strictObject({
        scheme: z.enum(SCHEMES),
        secret: z
          .string()
          .trim()
          .min(1, "it is empty")
          .max(LIMITS.secretBytes)
          .regex(/^.*$/, "it must be one line. Check that this is the sender's secret")
          .optional()
          .describe(
            "The sender's secret, or the name of a secret of the session. Absent, it is kept if the scheme is, or one is made.",
          ),
      }),
      retries: z.int().min(0).max(LIMITS.fiberRetries).default(0),
    }),
    output: z.object({
      trigger: Trigger,
      secret: z.string().optional().describe("If one was made. It is shown once."),
    }),
  }),
  "triggers.list": operation({
    description: "List the triggers.",
    route: "GET /triggers",
    roles: [],
    input: z.strictObject(Paging),
    output: z.object({ triggers: z.array(Trigger), next: Next }),
  }),
  "triggers.delete": operation({
    description: "Delete a trigger. Deliveries that it has taken still run.",
    route: "DELETE /triggers/{name}",
    roles: [],
    input: ByName,
    output: Nothing,
    statuses: [204],
  }),
  "triggers.deliveries": operation({
    description: "List a trigger's deliveries, newest first. Each is a fiber.",
    route: "GET /triggers/{name}/deliveries",
    roles: ["approver"],
    input: ByName.extend({ status: Fiber.shape.status.optional(), ...Paging }),
    output: z.object({ deliveries: z.array(Fiber), next: Next }),
  }),
  "triggers.rerun": operation({
    description: "Run a delivery that has ended again, from its top.",
    route: "POST /triggers/{name}/deliveries/{id}/rerun",
    roles: ["approver"],
    input: ByName.extend({
      id: z.string().max(100),
      expectedRuns: z.int().optional().describe("Its `runs` as you saw them, so that no one else's rerun is repeated."),
    }),
    output: z.object({ delivery: Fiber }),
    statuses: [202],
  }),
  "triggers.receive": operation({
    description: "A request to a trigger's URL, which has not been verified.",
    roles: ["system"],
    input: ByName.extend({ headers: z.record(z.string(), z.string()), token: z.string().optional(), content: Bytes }),
    output: z.union([
      z.object({ id: z.string(), repeated: z.boolean() }),
      z.object({ challenge: z.string().optional() }),
    ]),
  }),

  "webhook.set": operation({
    description: "Name a URL to be told of events. The answer has the secret that signs its messages.",
    route: "PUT /webhook",
    roles: [],
    input: WebhookTarget,
    output: z.object({ url: z.string(), secret: z.string(), events: z.array(z.string()).optional() }),
  }),
  "webhook.get": operation({
    description: "Get the webhook's URL, or null.",
    route: "GET /webhook",
    roles: [],
    input: NoInput,
    output: z.object({ url: z.string().nullable(), events: z.array(z.string()).optional() }),
  }),
  "webhook.delete": operation({
    description: "Remove the webhook, and the messages that wait for it.",
    route: "DELETE /webhook",
    roles: [],
    input: NoInput,
    output: Nothing,
    statuses: [204],
  }),
};
