// What is left of an answer for a `caller` token. It gets what a tool returns or says, and how its own calls stand. It
// learns nothing of the tool's code, logs or requests, or of the policy.
import { toWhittleError, WhittleError } from "./errors.ts";
import type { Output } from "./operations.ts";
import type { Approval, Execution } from "./shapes.ts";

type BareApproval = Omit<Approval, "url" | "session">;
type Outcome = Pick<Execution, "result" | "error">;

export function approvalForCaller(approval: BareApproval): BareApproval {
  const { id, kind, status, requestedAt, requestedBy, expiresAt, executionId } = approval;
  return { id, kind, status, reason: "It needs a person.", requestedAt, requestedBy, expiresAt, executionId };
}

/** How an execution ended, without its logs, its stack or its rollback. */
export function outcomeForCaller({ result, error }: Outcome): Outcome {
  return { result, error: error && { code: error.code, message: error.message } };
}

/** An execution lists none of its calls. */
export function executionForCaller(standing: Omit<Execution, "calls">): Execution {
  return { ...standing, calls: [] };
}

export function answerForCaller(answer: Output<"tools.call">): Output<"tools.call"> {
  return answer.status === "completed" ? { ...answer, logs: [] } : answer;
}

export function errorForCaller(thrown: unknown): WhittleError {
  const { code, message, details } = toWhittleError(thrown);
  return new WhittleError(code, message, details && { ...details, stack: undefined, logs: undefined });
}
