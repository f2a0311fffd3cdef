// An approval, given or remembered, is for one definition of a tool. So it ends when that changes or goes.
import { SYSTEM } from "../contract/roles.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import type { SessionPolicy } from "../kernel/policy.ts";

/** Call within the transaction that changes the tools. `note` is put on each approval that was pending. */
export function withdrawApprovals(
  { policy, approvals }: { policy: SessionPolicy; approvals: ApprovalQueue },
  tools: string[],
  note: string,
): void {
  const calls = new Set(tools.map((name) => `tools.${name}`));
  policy.remembered.forgetCalls(calls);
  approvals.endAll(approvals.pendingIdsOfCalls(calls), "withdrawn", SYSTEM, note);
}
