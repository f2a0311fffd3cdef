// Hands each decision to the feature whose approval it is.
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import type { Input, Output } from "../contract/operations.ts";
import type { Decided } from "../contract/operations/approvals.ts";
import type { Caller } from "../contract/roles.ts";
import type { Parts } from "./parts.ts";

export class Decisions {
  constructor(private readonly parts: Parts) {}

  /** An approval as it stands, with its execution. */
  outcome(id: string, viewer: Caller): Decided {
    const { approvals, ledger } = this.parts;
    const approval = approvals.present(approvals.get(id), viewer);
    return { approval, execution: approval.executionId ? ledger.view(approval.executionId, viewer) : undefined };
  }

  async approve(decision: Input<"approvals.approve">, by: Caller): Promise<Decided> {
    const { approvals, deployer, executor } = this.parts;
    const approval = approvals.pending(decision.id);
    if (approval.executionId) {
      await executor.approve(approval.executionId, [decision], by);
      return this.outcome(decision.id, by);
    }
    if (decision.args !== undefined)
      throw new WhittleError(
        "invalid_input",
        "A deploy cannot be edited. Approve it as it is, or reject it with a reason.",
      );
    return deployer.approve(approval, decision, by);
  }

  reject({ id, reason }: Input<"approvals.reject">, by: Caller): Decided {
    this.parts.approvals.decide(id, "rejected", by, { note: reason });
    return this.outcome(id, by);
  }

  /** The calls of one execution are approved in one step, so they run side by side as the code meant them to. */
  async decideAll({ ids, decision, note }: Input<"approvals.decide">, by: Caller): Promise<Output<"approvals.decide">> {
    const { approvals, executor } = this.parts;
    const errors = new Map<string, { code: string; message: string }>();
    const groups = Map.groupBy(
      [...new Set(ids)].map((id) => approvals.get(id)),
      ({ id, executionId, status }) => (status === "pending" && executionId) || id,
    );
    const decide = async (group: [{ id: string; executionId?: string }]): Promise<unknown> => {
      const [{ id, executionId }] = group;
      if (decision === "reject") return this.reject({ id, reason: note }, by);
      return executionId
        ? executor.approve(
            executionId,
            group.map((each) => ({ id: each.id, note })),
            by,
          )
        : this.approve({ id, note }, by);
    };
    await Promise.all(
      [...groups.values()].map((group) =>
        decide(group as [(typeof group)[number]]).catch((error) =>
          group.forEach(({ id }) => errors.set(id, toErrorBody(error))),
        ),
      ),
    );
    return {
      results: ids.map((id) => ({ approval: approvals.present(approvals.get(id), by), error: errors.get(id) })),
    };
  }
}
