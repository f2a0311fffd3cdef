// Executions, as the API shows them. A caller token sees only its own, and of those only how they stand.
import { WhittleError } from "../contract/errors.ts";
import { executionForCaller, outcomeForCaller } from "../contract/for-caller.ts";
import { actorOf, type Caller } from "../contract/roles.ts";
import type { Call, Execution } from "../contract/shapes.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import { isoTime } from "../storage/time.ts";
import { type ExecutionStore, type Filter, isOpen, noExecution } from "./store.ts";

export class ExecutionViews {
  constructor(
    private readonly store: ExecutionStore,
    private readonly approvals: ApprovalQueue,
  ) {}

  of(id: string, viewer: Caller): Execution {
    const standing = this.standing(id, viewer);
    if (viewer.role === "caller") return executionForCaller(standing);
    return { ...standing, ...this.store.journal(id).views() };
  }

  /** The same without its calls, of which there may be many. */
  standing(id: string, viewer: Caller): Omit<Execution, "calls"> {
    const { store, approvals } = this;
    const { status, caller, startedAt, endedAt, wakeAt, fiberId } = store.head(id);
    const isCaller = viewer.role === "caller";
    if (isCaller && caller.tokenId !== viewer.tokenId) throw noExecution(id);
    const outcome = store.read(id, "outcome") ?? {};
    const pending = isOpen(status) ? approvals.pendingIds("execution_id", id) : [];
    return {
      id,
      status,
      logs: [],
      ...(isCaller ? outcomeForCaller(outcome) : outcome),
      wakeAt: status === "paused" && wakeAt !== undefined ? isoTime(wakeAt) : undefined,
      approvals: pending.map((approval) => approvals.present(approvals.get(approval), viewer)),
      code: store.read(id, "code"),
      startedBy: actorOf(caller),
      setOffBy: caller.setOffBy,
      fiberId,
      startedAt: isoTime(startedAt),
      endedAt: endedAt === undefined ? undefined : isoTime(endedAt),
    };
  }

  /** Whether there is no telling if one of its effects happened. */
  isInDoubt(id: string): boolean {
    return this.store.journal(id).withStatus("unknown").length > 0;
  }

  call(id: string, seq: number): Call {
    const call = this.store.journal(this.store.head(id).id).view(seq);
    if (!call) throw new WhittleError("not_found", `This execution has no call ${seq}.`);
    return call;
  }

  list(request: PageRequest & Filter, viewer: Caller): Page<Execution> {
    const size = pageSize(request, 100);
    const filter = { ...request, tokenId: viewer.role === "caller" ? viewer.tokenId : undefined };
    const ids = this.store.page(numericCursor(request) ?? Number.MAX_SAFE_INTEGER, size + 1, filter);
    return fillPage([...ids.keys()], size, (seq) => this.of(ids.get(seq)!, viewer));
  }
}
