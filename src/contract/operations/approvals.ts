import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { ById, Next, operation, Paging } from "../operation.ts";
import { Approval, APPROVAL_STATUSES, Execution, Extension } from "../shapes.ts";

const Note = z.string().max(4000).optional();
const Decided = z.object({ approval: Approval, extension: Extension.optional(), execution: Execution.optional() });
export type Decided = z.infer<typeof Decided>;

export const approvalOperations = {
  "approvals.list": operation({
    description: "List approvals, oldest first: the pending ones, unless ?status= says otherwise.",
    route: "GET /approvals",
    roles: ["agent", "approver"],
    input: z.strictObject({ status: z.enum([...APPROVAL_STATUSES, "all"]).default("pending"), ...Paging }),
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
    description: "Approve, and run what was waiting.",
    route: "POST /approvals/{id}/approve",
    roles: ["approver"],
    input: ById.extend({
      args: z.unknown().optional().describe("Arguments to run the call with, in place of those asked for."),
      note: Note,
      remember: z.boolean().optional().describe("Stop asking for this tool at this digest, until the policy changes."),
    }),
    output: Decided,
  }),
  "approvals.reject": operation({
    description: "Reject. The reason reaches the caller.",
    route: "POST /approvals/{id}/reject",
    roles: ["approver"],
    input: ById.extend({ reason: Note }),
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
    }),
    output: z.object({
      results: z.array(
        z.object({ approval: Approval, error: z.object({ code: z.string(), message: z.string() }).optional() }),
      ),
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
