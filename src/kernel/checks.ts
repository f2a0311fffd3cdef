// Whether an effect may happen now: its run is live, its grant gives it, the policy allows it, and its quota is not used up. Each refusal is logged.
import type { Permission } from "../../capabilities/compare.ts";
import { toWhittleError, WhittleError } from "../contract/errors.ts";
import { type Attempt, entryOf } from "./attempt.ts";
import type { AuditLog } from "./audit/log.ts";
import type { EffectEvent, PolicySubject } from "./effect.ts";
import type { SessionPolicy } from "./policy.ts";
import type { Run } from "./run.ts";
import type { DailyCount, Usage } from "./usage.ts";
import type { Verdict } from "./verdict.ts";

export interface NeedsApproval {
  subject: PolicySubject;
  verdict: Verdict;
  /** As a person is to see them. */
  args: unknown;
}

/** What a refusal's event needs of an effect. It is known before the effect's arguments are read. */
type EffectSource = Pick<Attempt, "run" | "capability" | "callId">;

function howToPause({ request }: PolicySubject, { grant }: Run): string {
  const fromExecute = "Make the call from execute, which can pause.";
  const tagCallers = "Tag this tool, and each tool that calls it, @durable, so that they can pause.";
  if (grant.sendsForCall)
    return "An API's tool cannot pause for a redirect. Call the operation that it leads to, or allow that.";
  if (request) return tagCallers;
  return grant.extension ? `${fromExecute} Or else: ${tagCallers}` : fromExecute;
}

/** A call that goes on after a pause was counted as it began. The admin's examples run, or a quota would stop a rollout. */
function isFree({ run, effect, options }: Attempt): boolean {
  const isAdmins = effect.name === "example" && run.caller.role === "admin";
  return !!run.grant.scratch || !!options.journaled?.isResumed || isAdmins;
}

function countOf({ effect: { name } }: Attempt): DailyCount | undefined {
  if (name === "fetch") return "requests";
  return name.startsWith("tools.") ? "calls" : undefined;
}

export class Checks {
  readonly #logged = new WeakSet<WhittleError>();
  readonly #refusedRuns = new WeakSet<Run>();

  constructor(
    private readonly policy: SessionPolicy,
    private readonly audit: AuditLog,
    private readonly usage: Usage,
  ) {}

  /** Await this before `check`, with no other wait between them. */
  confirm(): Promise<void> | undefined {
    return this.policy.confirm();
  }

  checkQuotas(attempt: Attempt): void {
    const { run, prepared } = attempt;
    // A durable run's CPU time is counted at each pause, so it is stopped at the next effect.
    const usesCpu = prepared.isolate !== undefined || (run.isDurable && run.depth > 0);
    if (isFree(attempt)) return;
    const counted = countOf(attempt);
    try {
      if (counted) this.usage.check(counted);
      if (usesCpu) this.usage.check("cpuMs");
    } catch (error) {
      throw this.#deny(attempt, toWhittleError(error));
    }
  }

  /** For an effect that is about to happen. */
  charge(attempt: Attempt): void {
    this.checkQuotas(attempt);
    const counted = countOf(attempt);
    if (counted && !isFree(attempt)) this.usage.add(counted, 1);
  }

  /** Call before a local effect's writes, and the result after them. */
  watchStorage({ run }: Attempt): (() => void) | undefined {
    return run.grant.scratch ? undefined : this.usage.watchStorage();
  }

  /** Throws a refusal, unless the effect may happen or, where it can pause, needs a person. */
  check(attempt: Attempt, canPause = false): NeedsApproval | undefined {
    const { run, prepared, options } = attempt;
    const { subject, approvers } = attempt.standing;
    const deny = (error: WhittleError): WhittleError => this.#deny(attempt, error);

    try {
      run.checkLive();
    } catch (error) {
      // A command goes on after a refusal, and would be refused for each of its files.
      const isLogged = run.grant.isPartOfCall && this.#refusedRuns.has(run);
      this.#refusedRuns.add(run);
      throw isLogged ? error : deny(toWhittleError(error));
    }
    if (prepared.refusal) this.checkGrant(attempt, (permissions) => prepared.refusal!(permissions));
    if (!subject || run.grant.scratch) return undefined;

    if (options.approved && options.approved.digest !== subject.digest)
      throw new WhittleError(
        "version_conflict",
        subject.diff
          ? "What this proposal is about has changed since it was made, so nothing was done. Propose it again."
          : `${subject.call} was replaced after this call was asked for, so it did not run.`,
      );
    const verdict = this.policy.verdict(subject, { caller: run.caller, extension: run.grant.extension });
    if (verdict.action === "deny") throw deny(new WhittleError("denied", verdict.reason));
    attempt.isRemembered = !!verdict.isRemembered;
    const isApproved = approvers !== undefined && approvers >= (verdict.approvers ?? 0);
    if (verdict.action === "allow" || isApproved) return undefined;
    if (canPause) return { subject, verdict, args: attempt.shown };
    throw deny(new WhittleError("approval_required", `${verdict.reason} ${howToPause(subject, run)}`));
  }

  /** Whether a tool's call is durable. */
  isDurable({ prepared: { code }, options }: Attempt): boolean {
    return !!code && (code.isTagged || !!options.journaled?.isResumed || this.policy.mayAskAbout(code.hosts));
  }

  checkGrant(source: EffectSource, refusalOf: (permissions: readonly Permission[]) => string | undefined): void {
    try {
      const reason = refusalOf(source.run.grant.permissions());
      if (reason !== undefined) throw new WhittleError("denied", reason);
    } catch (error) {
      throw this.logIfRefusal(source, toWhittleError(error));
    }
  }

  /** For an effect that has failed. The refusal of its writes was rolled back with them. */
  logIfOverQuota(attempt: Attempt, error: WhittleError): WhittleError {
    return error.details?.quota === "storageBytes" ? this.#deny(attempt, error) : error;
  }

  /** A driver's `denied` is a refusal by the grant. */
  logIfRefusal(source: EffectSource, error: WhittleError): WhittleError {
    if (error.code !== "denied" || this.#logged.has(error)) return error;
    const data = { capability: source.capability.slice(0, 20), reason: error.message.slice(0, 1500), ...error.details };
    return this.#log(source, error, { type: "capability.denied", data });
  }

  #deny(attempt: Attempt, error: WhittleError): WhittleError {
    const { subject } = attempt.standing;
    const data = {
      call: subject?.call ?? attempt.capability,
      extension: subject?.extension ?? attempt.run.grant.extension,
      version: undefined,
      code: error.code,
      reason: error.message,
    };
    return this.#log(attempt, error, { type: "call.denied", data });
  }

  #log({ run, callId }: { run: Run; callId?: string }, error: WhittleError, event: EffectEvent): WhittleError {
    if (!run.grant.scratch) this.audit.write(entryOf(run, callId, event));
    this.#logged.add(error);
    return error;
  }
}
