import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { ById, Next, operation, Paging } from "../operation.ts";
import { Approval, APPROVAL_STATUSES, CodedMessage, Execution, Extension, Remember } from "../shapes.ts";

const Note = z.string().max(4000).optional();
const Continue = z
  .boolean()
  .optional()
  .describe("Reject only this call: its code gets the error `rejected`, and goes on.");
const Decided = z.object({ approval: Approval, extension: Extension.optional(), execution: Execution.optional() });
export type Decided = z.infer<typeof Decided>;

export const approvalOperations = {
  "approvals.list": operation({
    description: "List approvals, oldest first: the pending ones, unless ?status= says otherwise.",
    route: "GET /approvals",
    roles: ["agent", "approver"],
    input: z.strictObject({
      status: z.enum([...APPROVAL_STATUSES, "ended", "all"]).default("pending"),
      kind: Approval.shape.kind.optional(),
      extension: z.string().max(100).optional(),
      executionId: z.string().max(100).optional(),
      order: z.enum(["oldest", "newest"]).default("oldest"),
      ...Paging,
    }),
    output: z.object({ approvals: z.array(Approval), next: Next }),
  }),
  "approvals.get": operation({
    description: "Get an approval.",
    route: "GET /approvals/{id}",
    roles: ["agent", "approver"],
    input: ById,
    output: z.object({ approval: Approval }),
  }),
  "approvals.approve": operation({
    description: "Approve, and run what was waiting. It stays pending until as many have approved as its rule asks.",
    route: "POST /approvals/{id}/approve",
    roles: ["approver"],
    input: ById.extend({
      args: z.unknown().optional().describe("Arguments to run the call with, in place of those asked for."),
      note: Note,
      remember: Remember.optional().describe(
        "Stop asking for this call at this digest, always or while a condition holds, until the policy changes.",
      ),
      preview: z.string().max(100).optional().describe("The id of a preview, whose effects are approved too."),
      revision: z.int().min(0).optional().describe("Refuse unless it has been edited exactly this often."),
    }),
    output: Decided,
  }),
  "approvals.reject": operation({
    description: "Reject. The reason reaches the caller.",
    route: "POST /approvals/{id}/reject",
    roles: ["approver"],
    input: ById.extend({ reason: Note, continue: Continue }),
    output: Decided,
  }),
  "approvals.decide": operation({
    description: "Approve or reject several at once. Approved calls of one execution run side by side.",
    route: "POST /approvals/decide",
    roles: ["approver"],
    input: z.strictObject({
      ids: z.array(z.string().max(100)).min(1).max(LIMITS.pendingApprovals),
      decision: z.enum(["approve", "reject"]),
      note: Note,
      continue: Continue,
      revisions: z.record(z.string(), z.int().min(0)).optional().describe("The `revision` to expect, by id."),
    }),
    output: z.object({
      results: z.array(z.object({ approval: Approval, error: CodedMessage.optional() })),
    }),
  }),
  "approvals.withdraw": operation({
    description: "Take back a request that this token made.",
    route: "POST /approvals/{id}/withdraw",
    roles: ["agent"],
    input: ById,
    output: Decided,
  }),
};
