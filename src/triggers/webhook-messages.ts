// What the webhook is told of an audit event. Arguments, inputs and source stay here: a message has the link to them.
import { LIMITS } from "../../capabilities/limits.ts";
import { actorOf, SYSTEM } from "../contract/roles.ts";
import type { ExecutionViews } from "../executions/views.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import type { SessionEvents } from "../kernel/events.ts";
import { isoTime } from "../storage/time.ts";
import type { FiberStore } from "./fibers/store.ts";

interface Outcome {
  result?: unknown;
  error?: { code: string; message: string };
}

function outcomeOf({ result, error }: Outcome): Outcome & { truncated?: true } {
  const failure = error && { code: error.code, message: error.message.slice(0, 2000).toWellFormed() };
  const isLarge = (JSON.stringify(result)?.length ?? 0) > LIMITS.webhookResultBytes;
  return isLarge ? { error: failure, truncated: true } : { result, error: failure };
}

export class WebhookMessages {
  constructor(
    private readonly session: string,
    private readonly approvals: ApprovalQueue,
    private readonly executions: ExecutionViews,
    private readonly fibers: FiberStore,
  ) {}

  /** Call within the event's transaction, so that what it is about is as the event left it. */
  bodyOf({ seq, type, entry }: SessionEvents["audited"], origin: string): string {
    const { session } = this;
    const event = { seq, type, actor: actorOf(entry.by), data: entry.data };
    const subject = this.#subjectOf(type, entry.data as Record<string, string>, origin);
    const timestamp = type === "approval.requested" ? subject.approval!.requestedAt : isoTime(Date.now());
    return JSON.stringify({ type, timestamp, data: { ...subject, session, event } });
  }

  #subjectOf(
    type: string,
    { approvalId, executionId, fiberId }: Record<string, string>,
    origin: string,
  ): { approval?: { requestedAt: string }; execution?: object; fiber?: object } {
    const viewer = { ...SYSTEM, origin };
    const pages = `${origin}/#/sessions/${this.session}`;
    if (type.startsWith("approval.")) {
      const {
        args: _,
        editedArgs: __,
        sourceDiff: ___,
        diff: ____,
        ...approval
      } = this.approvals.present(this.approvals.get(approvalId!), viewer);
      return { approval };
    }
    if (type.startsWith("execution.") && executionId) {
      const standing = this.executions.standing(executionId, viewer);
      const { id, status, startedBy, wakeAt } = standing;
      const url = `${pages}/executions/${id}`;
      return { execution: { id, status, startedBy, wakeAt, fiberId: standing.fiberId, url, ...outcomeOf(standing) } };
    }
    if (!fiberId) return {};
    const { input: _, code: __, result, error, ...fiber } = this.fibers.view(this.fibers.get(fiberId));
    return { fiber: { ...fiber, url: `${pages}/fibers/${fiberId}`, ...outcomeOf({ result, error }) } };
  }
}
