// Whether an effect may happen now: its run is live, its grant gives it, and the policy allows it. Each refusal is logged.
import type { Permission } from "../../capabilities/compare.ts";
import { toWhittleError, WhittleError } from "../contract/errors.ts";
import { type Attempt, entryOf } from "./attempt.ts";
import type { AuditLog } from "./audit/log.ts";
import type { EffectEvent, PolicySubject } from "./effect.ts";
import type { SessionPolicy } from "./policy.ts";
import type { Run } from "./run.ts";
import type { Verdict } from "./verdict.ts";

export interface NeedsApproval {
  subject: PolicySubject;
  verdict: Verdict;
  /** As a person is to see them. */
  args: unknown;
}

type Asker = Pick<Attempt, "run" | "capability" | "callId">;

function howToPause({ request }: PolicySubject, { grant }: Run): string {
  const fromExecute = "Make the call from execute, which can pause.";
  const tagCallers = "Tag this tool, and each tool that calls it, @durable, so that they can pause.";
  if (grant.sendsForCall)
    return "An API's tool cannot pause for a redirect. Call the operation that it leads to, or allow that.";
  if (request) return tagCallers;
  return grant.extension ? `${fromExecute} Or else: ${tagCallers}` : fromExecute;
}

export class Checks {
  readonly #logged = new WeakSet<WhittleError>();
  readonly #refusedRuns = new WeakSet<Run>();

  constructor(
    private readonly policy: SessionPolicy,
    private readonly audit: AuditLog,
  ) {}

  /** Throws a refusal, unless the effect may happen or, where it can pause, needs a person. */
  check(attempt: Attempt, canPause = false): NeedsApproval | undefined {
    const { run, prepared, options } = attempt;
    const { subject, approvers = -1 } = attempt.standing;
    const deny = (error: WhittleError): WhittleError =>
      this.#log(attempt, error, {
        type: "call.denied",
        data: {
          call: subject?.call ?? attempt.capability,
          extension: subject?.extension ?? run.grant.extension,
          version: undefined,
          code: error.code,
          reason: error.message,
        },
      });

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
        `${subject.call} was replaced after this call was asked for, so it did not run.`,
      );
    const verdict = this.policy.verdict(subject, { caller: run.caller, extension: run.grant.extension });
    if (verdict.action === "deny") throw deny(new WhittleError("denied", verdict.reason));
    attempt.isRemembered = !!verdict.isRemembered;
    if (verdict.action === "allow" || approvers >= (verdict.approvers ?? 0)) return undefined;
    if (canPause) return { subject, verdict, args: attempt.shown };
    throw deny(new WhittleError("approval_required", `${verdict.reason} ${howToPause(subject, run)}`));
  }

  /** Whether a tool's call is durable. */
  isDurable({ prepared: { code }, options }: Attempt): boolean {
    return !!code && (code.isTagged || !!options.journaled?.isResumed || this.policy.mayAskAbout(code.hosts));
  }

  checkGrant(asker: Asker, refusalOf: (permissions: readonly Permission[]) => string | undefined): void {
    try {
      const reason = refusalOf(asker.run.grant.permissions());
      if (reason !== undefined) throw new WhittleError("denied", reason);
    } catch (error) {
      throw this.logIfRefusal(asker, toWhittleError(error));
    }
  }

  /** A driver's `denied` is a refusal by the grant. */
  logIfRefusal(asker: Asker, error: WhittleError): WhittleError {
    if (error.code !== "denied" || this.#logged.has(error)) return error;
    const data = { capability: asker.capability.slice(0, 20), reason: error.message.slice(0, 1500), ...error.details };
    return this.#log(asker, error, { type: "capability.denied", data });
  }

  #log({ run, callId }: { run: Run; callId?: string }, error: WhittleError, event: EffectEvent): WhittleError {
    if (!run.grant.scratch) this.audit.write(entryOf(run, callId, event));
    this.#logged.add(error);
    return error;
  }
}
