import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { Policy } from "../../../capabilities/policy.ts";
import { SecretName } from "../../../capabilities/schema.ts";
import { accountOperation, Next, Nothing, Paging, wholeNumber } from "../operation.ts";
import { Actor, Time } from "../shapes.ts";
import { AnyForm } from "./secrets.ts";
import { WebhookTarget } from "./triggers.ts";

export const TemplateName = z
  .string()
  .regex(/^[A-Za-z\d][\w.-]{0,63}$/, "a template's name is up to 64 letters, digits and _ . -, like customer");

const Amount = z.int().min(0).optional();

export const Quotas = z
  .strictObject({
    callsPerDay: Amount,
    cpuMsPerDay: Amount,
    requestsPerDay: Amount,
    modelTokensPerDay: Amount,
    storageBytes: Amount.describe("Of the workspace and every kv together."),
  })
  .meta({ id: "Quotas" });
export type Quotas = z.infer<typeof Quotas>;

const Retention = z.strictObject(
  { payloadDays: z.number().positive().max(36_500).describe("After how many days payloads are erased.") },
  { error: ({ code }) => (code === "invalid_type" ? 'expected { "payloadDays": 30 }' : undefined) },
);

const Pin = z
  .string()
  .trim()
  .regex(/^[a-z][a-z\d-]{0,31}(@[1-9]\d{0,8})?$/, 'expected an entry of the library, as "orders@2"');

const Kept = z.literal(true).optional().describe("Keep the one that is stored, as GET /templates/{name} shows it.");

/** What can be shown as it was sent. */
const Plain = z
  .strictObject({
    policy: Policy.partial().describe("A ceiling: of its verdict and a session's, the stricter holds."),
    extensions: z.array(Pin).max(LIMITS.templateExtensions).describe("With no version, the latest at this moment."),
    quotas: Quotas,
    retention: Retention,
    library: z.enum(["shared", "none"]).describe("Whether its sessions can use the library. By default, none."),
  })
  .partial();
export type PlainFields = z.infer<typeof Plain>;

const SentSecret = AnyForm.extend({ kept: Kept });
const SentWebhook = WebhookTarget.partial({ url: true }).extend({ kept: Kept });

const Rollout = z
  .object({
    status: z.enum(["running", "done", "failed"]),
    sessions: z.int(),
    done: z.int().describe("Those that have the template's extensions."),
    failed: z.int(),
    isRollback: z.boolean(),
    previous: z.array(z.string()).optional().describe("What a rollback would bring back."),
    failures: z.array(z.object({ session: z.string(), message: z.string() })).describe("The first few."),
  })
  .meta({ id: "Rollout" });

export const Template = z
  .object({
    name: z.string(),
    version: z.int(),
    ...Plain.shape,
    extensions: z.array(z.string()),
    library: z.enum(["shared", "none"]),
    secrets: z.record(z.string(), z.object({ type: z.string(), hosts: z.array(z.string()), kept: z.literal(true) })),
    webhook: z
      .object({ url: z.string().optional(), events: z.array(z.string()).optional(), kept: z.literal(true) })
      .optional(),
    rollout: Rollout,
    updatedAt: Time,
    updatedBy: Actor,
  })
  .meta({ id: "Template" });
export type Template = z.infer<typeof Template>;

const ByName = z.strictObject({ name: TemplateName });
const TemplateChange = ByName.extend({
  expectedVersion: wholeNumber(0).optional().describe("Refuse unless it is at this version. 0 is for a new one."),
});
const One = z.object({ template: Template });
const Saved = One.extend({
  unchanged: z.literal(true).optional(),
  webhookSecret: z.string().optional().describe("Only when it was made for this request."),
  warnings: z.array(z.string()).optional(),
});

const TemplatePatch = TemplateChange.extend({
  policy: Plain.shape.policy.nullable(),
  extensions: Plain.shape.extensions,
  quotas: Plain.shape.quotas.nullable(),
  retention: Plain.shape.retention.nullable(),
  library: Plain.shape.library,
});

/** A policy is patched a field at a time, as a session's is. */
export function patched(before: PlainFields, patch: z.output<typeof TemplatePatch>): PlainFields {
  const { policy, extensions = before.extensions, quotas = before.quotas, retention = before.retention } = patch;
  return {
    policy: policy === undefined ? before.policy : policy === null ? undefined : { ...before.policy, ...policy },
    extensions,
    quotas: quotas ?? undefined,
    retention: retention ?? undefined,
    library: patch.library ?? before.library,
  };
}

export const templateOperations = {
  "templates.list": accountOperation({
    description: "List the templates, by name.",
    route: "GET /templates",
    roles: [],
    input: z.strictObject(Paging),
    output: z.object({ templates: z.array(Template), next: Next }),
  }),
  "templates.get": accountOperation({
    description: "Get a template, with how far its rollout has got. Secrets' values are left out.",
    route: "GET /templates/{name}",
    roles: [],
    input: ByName,
    output: One,
  }),
  "templates.set": accountOperation({
    description: "Make a template, or replace it whole. Its sessions are bound within five seconds.",
    route: "PUT /templates/{name}",
    roles: [],
    input: TemplateChange.extend({
      ...Plain.shape,
      secrets: z.record(SecretName, SentSecret).optional(),
      webhook: SentWebhook.optional(),
    }),
    output: Saved,
  }),
  "templates.update": accountOperation({
    description:
      "Replace the fields of a template that are sent, and likewise those of its policy. null removes one. New extensions are rolled out.",
    route: "PATCH /templates/{name}",
    roles: [],
    input: TemplatePatch.extend({
      secrets: z.record(SecretName, SentSecret.nullable()).optional(),
      webhook: SentWebhook.nullable().optional(),
    }),
    output: Saved,
  }),
  "templates.rollback": accountOperation({
    description: "Take the latest change of a template's extensions back. Its other fields stay.",
    route: "POST /templates/{name}/rollback",
    roles: [],
    input: TemplateChange,
    output: One,
  }),
  "templates.resume": accountOperation({
    description: "Go on with a rollout that has failed, trying its failed sessions again.",
    route: "POST /templates/{name}/resume",
    roles: [],
    input: TemplateChange.extend({ skipFailed: z.boolean().optional().describe("Leave those sessions as they are.") }),
    output: One,
  }),
  "templates.delete": accountOperation({
    description: "Delete a template that no session has.",
    route: "DELETE /templates/{name}",
    roles: [],
    input: ByName,
    output: Nothing,
    statuses: [204],
  }),
};
