// How the thing that a result's id names stands now: an approval, an execution, a fiber or a sub-agent.
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import { isUnsettled, type ModelResult } from "../contract/model-result.ts";
import type { Agent } from "../contract/operations/agents.ts";
import type { Caller } from "../contract/roles.ts";
import type { Approval } from "../contract/shapes.ts";
import type { ExecutionViews } from "../executions/views.ts";
import type { Catalog } from "../extensions/catalog.ts";
import type { ExtensionViews } from "../extensions/views.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import { isoTime } from "../storage/time.ts";
import type { FiberStore } from "../triggers/fibers/store.ts";
import type { AgentRow, AgentStore } from "./agents/store.ts";
import type { Overflow } from "./toolbox/overflow.ts";
import { deployed, edited, executed, failed, ofAgent, ofFiber, paused } from "./toolbox/results.ts";
import { lastStepOf, type Messages, textOf } from "./transcript/messages.ts";
import type { TurnRow, Turns } from "./turns.ts";
import type { Wait, Waits } from "./waits.ts";

export interface OutcomesDependencies {
  approvals: ApprovalQueue;
  executions: ExecutionViews;
  catalog: Catalog;
  views: ExtensionViews;
  fiberStore: FiberStore;
  agents: AgentStore;
  turns: Turns;
  waits: Waits;
  messages: Messages;
  overflow: Overflow;
}

function statusOfAgent({ cancelled }: AgentRow, latest: TurnRow, waiting: Wait[]): Agent["status"] {
  if (cancelled) return "cancelled";
  if (latest.status === "open") return "running";
  return waiting.length > 0 ? "paused" : latest.status;
}

export class Outcomes {
  constructor(private readonly deps: OutcomesDependencies) {}

  /** Never throws: a failure is a result. */
  of(id: string, viewer: Caller): ModelResult {
    try {
      return this.deps.overflow.bound(this.#outcome(id, viewer));
    } catch (error) {
      return failed(toErrorBody(error));
    }
  }

  isSettled(id: string, viewer: Caller): boolean {
    try {
      return !isUnsettled(this.#outcome(id, viewer));
    } catch {
      return true;
    }
  }

  /** The pending approvals behind a paused result. */
  approvalsOf(id: string, viewer: Caller): Approval[] {
    const { approvals } = this.deps;
    if (id.startsWith("agt_")) return this.agent(id, viewer).approvals;
    const ids = id.startsWith("apr_") ? [id] : approvals.pendingIds("execution_id", id);
    return ids
      .map((each) => approvals.present(approvals.get(each), viewer))
      .filter(({ status }) => status === "pending");
  }

  agent(id: string, viewer: Caller): Agent {
    const { turns, waits, messages, agents } = this.deps;
    const row = agents.find(id);
    if (!row) throw new WhittleError("not_found", `This session has no sub-agent ${id}. GET /agents lists them.`);
    const turn = turns.latest(id)!;
    const waiting = waits.all(id);
    const leaf = messages.leaf(id);
    const status = statusOfAgent(row, turn, waiting);
    const parts = leaf?.role === "assistant" ? messages.read(leaf).parts : [];
    return {
      id,
      parentId: row.parent || undefined,
      task: row.task,
      tools: JSON.parse(row.tools) as string[],
      status,
      startedAt: isoTime(row.started_at),
      text: textOf({ parts: lastStepOf(parts) }),
      error: status === "failed" ? { code: "model_failed", message: turn.error ?? "" } : undefined,
      approvals: waiting.flatMap(({ target }) => this.approvalsOf(target, viewer)),
    };
  }

  /** A model that did not hear of an approver's edit would report what it asked for as done. */
  #executed(executionId: string, viewer: Caller): ModelResult {
    const { approvals, executions } = this.deps;
    const result = executed(executions.of(executionId, viewer));
    if (isUnsettled(result) || viewer.role === "caller") return result;
    const edits = approvals.list({ status: "approved", executionId }).items.filter(({ revision }) => revision);
    return edits.length > 0 ? { ...result, edited: edited(edits) } : result;
  }

  #outcome(id: string, viewer: Caller): ModelResult {
    const { approvals, executions, catalog, views, fiberStore } = this.deps;
    if (viewer.role === "caller") return this.#executed(id, viewer);
    if (id.startsWith("agt_")) return ofAgent(this.agent(id, viewer));
    if (id.startsWith("fib_")) {
      const fiber = fiberStore.view(fiberStore.get(id));
      return fiber.status === "paused"
        ? { ...executed(executions.of(fiber.executionId!, viewer)), id }
        : ofFiber(fiber);
    }
    if (!id.startsWith("apr_")) return this.#executed(id, viewer);
    const approval = approvals.present(approvals.get(id), viewer);
    const { executionId, status, extension = "", action, note, decidedBy } = approval;
    if (executionId) return this.#executed(executionId, viewer);
    if (status === "pending") return paused([approval], id);
    const live = catalog.live(extension);
    if (status === "approved" && live && live.digest === approval.digest) return deployed(views.of(live));
    const message = `The ${action} of ${extension} was ${status}${status === "expired" ? "" : ` by ${decidedBy?.subject}`}${note ? `: ${note}` : "."}`;
    return { status: status === "approved" ? "completed" : status, message };
  }
}
