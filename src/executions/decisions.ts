// What a person's decision on a call does: it counts towards the quorum, and once that is met, lets the execution go on.
import { decode } from "../../runtime/guest/codec.ts";
import { isObject } from "../../runtime/json/schema.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import { type Actor, actorOf, type Caller, isSamePerson } from "../contract/roles.ts";
import type { ApprovalQueue, Progress, StoredApproval } from "../kernel/approvals.ts";
import { checkCondition } from "../kernel/conditions.ts";
import type { PolicySubject } from "../kernel/effect.ts";
import type { Events } from "../kernel/events.ts";
import type { Kernel } from "../kernel/perform.ts";
import { countOthers, isAsker, type SessionPolicy } from "../kernel/policy.ts";
import { identityOf } from "../kernel/preview.ts";
import { HOST_GRANT, type Run } from "../kernel/run.ts";
import type { Verdict } from "../kernel/verdict.ts";
import { canonicalJson } from "../storage/canonical.ts";
import type { Database } from "../storage/database.ts";
import { Locks } from "../storage/locks.ts";
import type { Executor } from "./executor.ts";
import type { Leaves } from "./leaves.ts";
import type { ExecutionStore } from "./store.ts";

export interface DecisionsDependencies {
  db: Database;
  events: Events;
  policy: SessionPolicy;
  approvals: ApprovalQueue;
  kernel: Kernel;
  store: ExecutionStore;
  leaves: Leaves;
  executor: Executor;
}

type Decision = Input<"approvals.approve">;

/** A decision whose arguments are valid. */
interface Vote {
  decision: Decision;
  approval: StoredApproval;
  subject: PolicySubject;
  /** Only if the arguments differ from what they were: for the journal, and for people. */
  edit?: { text: string; shown: unknown };
}

const currentArgs = ({ args, editedArgs }: StoredApproval): unknown => (editedArgs === undefined ? args : editedArgs);
const identityNow = (approval: StoredApproval): string => identityOf({ ...approval, args: currentArgs(approval) });

export class Decisions {
  readonly #locks = new Locks();

  constructor(private readonly deps: DecisionsDependencies) {}

  /** Approves calls of one execution, and runs them together. If one cannot be approved, none is. */
  async approve(id: string, decisions: Decision[], approver: Run): Promise<void> {
    const { db, approvals, executor } = this.deps;
    const goesOn = await this.#locks.with(id, async () => {
      approvals.runDue();
      const votes: Vote[] = [];
      for (const decision of decisions) votes.push(await this.#validate(decision, approver));
      const previewId = decisions[0]?.preview;
      if (previewId) votes.push(...(await this.#shownIn(id, previewId, votes, approver)));
      await this.deps.policy.confirm();
      approver.checkLive();
      return db.transaction(() => {
        if (previewId) this.deps.leaves.approve(id, previewId, approver.caller);
        const isAnyApproved = votes.map((vote) => this.#count(vote, approver.caller)).includes(true);
        if (isAnyApproved) this.#markRunning(id);
        return isAnyApproved;
      });
    });
    if (goesOn) await executor.goOn(id);
  }

  /** Rejects calls of one execution, whose code gets the error `rejected` for each, and goes on. */
  async rejectAndGoOn(id: string, approvalIds: string[], note: string | undefined, by: Caller): Promise<void> {
    const { db, approvals, store, leaves, executor } = this.deps;
    const journal = store.journal(id);
    const isDirect = store.read(id, "code") === undefined;
    db.transaction(() => {
      for (const approvalId of approvalIds) {
        const approval = approvals.pending(approvalId);
        const { seq = 0, call } = approval;
        // A direct call that has not begun has no code to tell.
        const continues = !isDirect || seq > 1;
        if (continues) {
          const message = `${by.subject} rejected ${call}${note ? `: ${note}` : "."}`;
          journal.settle(seq, undefined, { error: { code: "rejected", message } }, "none");
          journal.wake(seq);
          leaves.use(id, identityNow(approval));
          this.#markRunning(id);
        }
        approvals.decide(approvalId, "rejected", by, { note, continues });
      }
    });
    await executor.goOn(id);
  }

  #markRunning(id: string): void {
    this.deps.store.setStatus(id, "running");
    this.deps.events.emit("scheduleChanged", undefined);
  }

  async #validate(decision: Decision, approver: Run): Promise<Vote> {
    const { approvals, kernel, store } = this.deps;
    const approval = approvals.pending(decision.id);
    const { executionId = "", call = "", seq = 0, extension, digest, revision = 0 } = approval;
    if (this.#isStale(decision, approval))
      throw new WhittleError(
        "version_conflict",
        `This call has been edited since you read it, so nothing was approved. Read it again: it is at revision ${revision}.`,
        { revision },
      );
    if (typeof decision.remember === "object")
      await checkCondition(decision.remember.when, call === "fetch" ? "request" : "args", "remember.when");
    const before = store.journal(executionId).args(seq);
    const text = decision.args === undefined ? before : editedText(call, before, decision.args);
    // The first call of a delivery's execution is the one with the sender's input.
    const caller = { ...approver.caller, trigger: seq === 1 ? store.head(executionId).caller.trigger : undefined };
    const { prepared, shown } = await approver.within({ caller, grant: { ...HOST_GRANT, extension, digest } }, (run) =>
      kernel.validate(run, { name: call, args: decodeArgs(call, text) }),
    );
    if (prepared.subject?.diff && (decision.args !== undefined || prepared.subject.digest !== digest))
      throw new WhittleError(
        "version_conflict",
        "A proposal is approved only as it was shown, and this one was edited or is out of date. Reject it, and ask the conductor again.",
      );
    const isEdit = decision.args !== undefined && canonicalJson(shown) !== canonicalJson(currentArgs(approval));
    return { decision, approval, subject: prepared.subject!, edit: isEdit ? { text, shown } : undefined };
  }

  /** Whether it was made on a reading, or a preview, from before an edit. */
  #isStale({ revision: seen, preview, args }: Decision, approval: StoredApproval): boolean {
    const { revision = 0 } = approval;
    if (seen !== undefined) return seen !== revision;
    if (!preview || revision === 0 || args !== undefined) return false;
    return !this.deps.leaves.shows(preview, identityNow(approval), 0, 1);
  }

  /** Votes for the execution's other pending calls that a preview showed. */
  async #shownIn(id: string, previewId: string, own: Vote[], approver: Run): Promise<Vote[]> {
    const { approvals, leaves } = this.deps;
    const seen = own.map(({ approval }) => identityNow(approval));
    const votes: Vote[] = [];
    for (const other of approvals.pendingIds("execution_id", id)) {
      if (own.some(({ approval }) => approval.id === other)) continue;
      const vote = await this.#validate({ id: other, preview: previewId, note: own[0]!.decision.note }, approver);
      const fingerprint = identityNow(vote.approval);
      const needed = this.#needed(vote) ?? 0;
      const times = seen.filter((each) => each === fingerprint).length + 1;
      const isBarred = needed > 0 && isAsker(approver.caller, vote.approval.requestedBy);
      if (isBarred || !leaves.shows(previewId, fingerprint, needed, times)) continue;
      seen.push(fingerprint);
      votes.push(vote);
    }
    return votes;
  }

  /** How many people it needs: the more of what it needed when it was asked, and what it needs as it now stands. */
  #needed(vote: Vote): number | undefined {
    return Math.max(this.#verdictOn(vote).approvers ?? 0, vote.approval.approvers ?? 0) || undefined;
  }

  #verdictOn({ approval, subject }: Vote): Verdict {
    const { policy, store } = this.deps;
    const { caller } = store.head(approval.executionId!);
    return policy.verdict(subject, { caller, extension: approval.origin?.extension });
  }

  /** Gives whether the call is now approved. */
  #count(vote: Vote, by: Actor): boolean {
    const { approvals, policy, store, leaves } = this.deps;
    const { decision, subject, edit } = vote;
    const approval = approvals.pending(decision.id);
    const { id, executionId = "", seq = 0, requestedBy } = approval;
    const journal = store.journal(executionId);
    const approvers = this.#needed(vote);
    if (approvers && isAsker(by, requestedBy))
      throw new WhittleError(
        "forbidden",
        `You asked for this, and its rule needs ${approvers === 1 ? "another person" : `${approvers} other people`} to approve it.`,
      );
    if (decision.remember && this.#verdictOn(vote).isAlwaysAsked)
      throw new WhittleError(
        "invalid_input",
        `This cannot be remembered: ${subject.diff ? "each proposal needs a person" : "the template's rule asks every time"}. Approve it without \`remember\`.`,
      );
    const earlier = edit ? [] : (approval.approvedBy ?? []);
    const others = earlier.filter((each) => !isSamePerson(each, by));
    const approvedBy = others.length < earlier.length ? earlier : [...earlier, actorOf(by)];
    // One of several people cannot stop the rest from being asked.
    const isAgreed = others.length === 0 || canonicalJson(approval.remember) === canonicalJson(decision.remember);
    const progress: Progress = {
      approvers,
      approvedBy,
      remember: isAgreed ? decision.remember : undefined,
      ...(edit && { editedArgs: edit.shown, revision: (approval.revision ?? 0) + 1 }),
    };
    const details = { note: decision.note, previewId: decision.preview };
    if (edit) {
      journal.replaceArgs(seq, edit.text);
      leaves.use(executionId, identityNow(approval));
    }
    const count = countOthers(approvedBy, requestedBy);
    if (count < (approvers ?? 0)) {
      approvals.endorse(id, progress, by, details);
      return false;
    }
    const decided = approvals.decide(id, "approved", by, { ...progress, ...details });
    const { remember } = progress;
    if (remember) policy.remembered.add(subject, remember === true ? undefined : remember.when, approvedBy);
    leaves.use(executionId, identityNow(decided));
    journal.approve(seq, count);
    return true;
  }
}

/** A request keeps whatever of it the edit leaves out. */
function editedText(call: string, before: string, args: unknown): string {
  if (call !== "fetch") return JSON.stringify(args);
  const { id, redirect, ...request } = JSON.parse(before) as Record<string, unknown>;
  if (!isObject(args))
    throw new WhittleError("invalid_input", "A request's `args` are { method, url, headers, body }.");
  return JSON.stringify({ ...request, ...args, id, redirect });
}

function decodeArgs(call: string, text: string): unknown {
  try {
    return decode(call, text);
  } catch {
    throw new WhittleError("invalid_input", 'In `args`, { "$bytes": ... } must hold base64.');
  }
}
