// Hands each decision to the feature whose approval it is.
import { type ErrorBody, toErrorBody, WhittleError } from "../../contract/errors.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { Decided } from "../../contract/operations/approvals.ts";
import type { Caller } from "../../contract/roles.ts";
import type { Decisions } from "../../executions/decisions.ts";
import type { ExecutionViews } from "../../executions/views.ts";
import type { Deployer } from "../../extensions/deployer.ts";
import type { Reviews } from "../../extensions/reviews.ts";
import type { ApprovalQueue, StoredApproval } from "../../kernel/approvals.ts";
import type { Run } from "../../kernel/run.ts";
import { Throttle } from "../../storage/pace.ts";
import type { HandlersOf } from "./handler.ts";

export function approvalHandlers(
  approvals: ApprovalQueue,
  deployer: Deployer,
  reviews: Reviews,
  decisions: Decisions,
  executions: ExecutionViews,
): HandlersOf<"approvals"> {
  /** An approval as it stands, with its execution. */
  function outcome(id: string, viewer: Caller): Decided {
    const approval = approvals.present(approvals.get(id), viewer);
    return { approval, execution: approval.executionId ? executions.of(approval.executionId, viewer) : undefined };
  }

  async function approve(decision: Input<"approvals.approve">, run: Run): Promise<Decided> {
    const approval = approvals.pending(decision.id);
    if (approval.executionId) {
      await decisions.approve(approval.executionId, [decision], run);
      return outcome(decision.id, run.caller);
    }
    if (decision.args !== undefined)
      throw new WhittleError(
        "invalid_input",
        "A deploy cannot be edited. Approve it as it is, or reject it with a reason.",
      );
    if (decision.preview !== undefined)
      throw new WhittleError("invalid_input", "A deploy has no preview. Approve it without one.");
    return deployer.approve(approval, decision, run);
  }

  /** With `goesOn`, the approvals are of one execution. Without, they end it. */
  async function reject(
    ids: string[],
    note: string | undefined,
    goesOn: boolean | undefined,
    by: Caller,
  ): Promise<void> {
    const { executionId } = approvals.pending(ids[0]!);
    if (goesOn && executionId) await decisions.rejectAndGoOn(executionId, ids, note, by);
    else approvals.rejectAll(ids, by, note);
  }

  /** The calls of one execution are approved in one step, so they run side by side as the code meant them to. */
  async function decideAll(
    { ids, decision, note, continue: goesOn, revisions = {} }: Input<"approvals.decide">,
    run: Run,
  ): Promise<Output<"approvals.decide">> {
    const errors = new Map<string, ErrorBody>();
    const throttle = new Throttle();
    const decide = async (group: StoredApproval[]): Promise<void> => {
      const { id, executionId } = group[0]!;
      await throttle.admit();
      try {
        run.checkLive();
        if (decision === "reject")
          await reject(
            group.map((each) => each.id),
            note,
            goesOn,
            run.caller,
          );
        else if (executionId)
          await decisions.approve(
            executionId,
            group.map((each) => ({ id: each.id, note, revision: revisions[each.id] })),
            run,
          );
        else await approve({ id, note }, run);
      } catch (error) {
        for (const each of group) errors.set(each.id, toErrorBody(error));
      }
    };
    const all = [...new Set(ids)].map((id) => approvals.get(id));
    const groups = Map.groupBy(all, ({ id, executionId, status }) => (status === "pending" && executionId) || id);
    await Promise.all([...groups.values()].map(decide));
    return {
      results: ids.map((id) => ({ approval: approvals.present(approvals.get(id), run.caller), error: errors.get(id) })),
    };
  }

  return {
    "approvals.list": (request, { caller }) => {
      const { items, next } = approvals.list(request);
      return { approvals: items.map((each) => reviews.withWarnings(approvals.present(each, caller))), next };
    },
    "approvals.get": ({ id }, { caller }) => ({
      approval: reviews.withWarnings(approvals.present(approvals.get(id), caller)),
    }),
    "approvals.approve": approve,
    "approvals.reject": async ({ id, reason, continue: goesOn }, { caller }) => {
      await reject([id], reason, goesOn, caller);
      return outcome(id, caller);
    },
    "approvals.decide": decideAll,
    "approvals.withdraw": ({ id }, { caller }) => outcome(approvals.withdraw(id, caller).id, caller),
  };
}
