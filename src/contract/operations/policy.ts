import * as z from "zod";
import { Method, Policy } from "../../../capabilities/policy.ts";
import { ById, Next, NoInput, Nothing, operation, Paging, wholeNumber } from "../operation.ts";
import { TOKEN_ROLES } from "../roles.ts";
import { Remembered } from "../shapes.ts";

const Versioned = z.object({
  policy: Policy,
  version: z.int().describe("Counts its changes, from 0."),
  template: z
    .object({ name: z.string(), version: z.int(), policy: Policy.partial() })
    .optional()
    .describe("Its ceiling. Of the two verdicts, the stricter holds."),
});
const Texts = z.record(z.string(), z.string());

/** As an approval shows it, or in the parts that a condition sees. */
const TriedRequest = z.strictObject({
  method: Method.default("GET"),
  url: z.string().max(32_768).optional(),
  headers: Texts.default({}),
  body: z
    .union([z.string(), z.strictObject({ $bytes: z.base64() })], {
      error: "expected text. An object goes in `json` or `form`",
    })
    .nullish(),
  host: z.string().max(260).optional().describe("With `path` and `query`, in place of `url`."),
  path: z.string().max(32_768).default("/"),
  query: Texts.optional(),
  json: z.unknown().optional().describe("This or `form`, in place of `body`."),
  form: Texts.optional(),
});

export const policyOperations = {
  "policy.get": operation({
    description: "Get the policy.",
    route: "GET /policy",
    roles: ["agent", "approver"],
    input: NoInput,
    output: Versioned,
  }),
  "policy.set": operation({
    description: "Replace the fields of the policy that are sent. What approvers chose to remember is forgotten.",
    route: "PUT /policy",
    roles: [],
    input: Policy.partial().extend({
      expectedVersion: wholeNumber(0).optional().describe("Refuse unless the policy is at this version."),
    }),
    output: Versioned,
  }),
  "policy.explain": operation({
    description: "Say what the policy would do with a call or a request, and why. Nothing runs.",
    route: "POST /policy/explain",
    roles: ["agent", "approver"],
    input: z.strictObject({
      call: z.string().max(200).optional().describe('As "tools.pay_refund" or "state.writeFile".'),
      args: z.unknown().optional(),
      request: TriedRequest.optional(),
      extension: z.string().max(100).optional().describe("The extension whose code would make it."),
      caller: z
        .strictObject({ role: z.enum([...TOKEN_ROLES, "admin"]), subject: z.string().max(200).default("") })
        .optional()
        .describe("By default, whoever sends this."),
      policy: Policy.partial().optional().describe("For the admin: fields to try in place of the saved ones."),
    }),
    output: z.object({
      action: z.enum(["allow", "ask", "deny"]),
      reason: z.string(),
      approvers: z.int().optional(),
      rule: z.string().optional().describe('The rule that decided, as "requests[2]".'),
      template: z.string().optional().describe("The template whose rule that is."),
    }),
  }),
  "policy.remembered": operation({
    description: "List what approvers have chosen to stop asking about, oldest first.",
    route: "GET /policy/remembered",
    roles: ["agent", "approver"],
    input: z.strictObject(Paging),
    output: z.object({ remembered: z.array(Remembered), next: Next }),
  }),
  "policy.forget": operation({
    description: "Forget a remembered approval, so that its call asks again.",
    route: "DELETE /policy/remembered/{id}",
    roles: ["approver"],
    input: ById,
    output: Nothing,
    statuses: [204],
  }),
};
