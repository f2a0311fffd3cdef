import type { EffectEvent, Outcome, PolicySubject, PreparedEffect } from "./effect.ts";
import type { AuditEntry } from "./audit/log.ts";
import type { Run } from "./run.ts";

/**
 * What an effect, and all below it, did. `some`: changes whose outcome is known. `partial`: such changes, and then a
 * limit cut it short. `unknown`: something left the session, and there is no telling whether it happened.
 */
export type Impact = "none" | "some" | "partial" | "unknown";

/** What an effect's asker brings to it. In a durable run, that is the journal. */
export interface PerformOptions {
  callId?: string;
  /** A rule that asks gives `needsApproval`, and not the error `approval_required`. */
  canPause?: boolean;
  /** A person has approved this very effect, for the code with this digest. */
  approved?: { digest?: string };
  /** Called once the effect is known to be valid. It refuses the effect by throwing. */
  onPrepared?(attempt: Attempt): Promise<void> | undefined;
  /** For an effect that has started. What it hands to `Database.defer` commits with the outcome. */
  onOutcome?(outcome: Outcome, impact: Impact): void;
}

/** An audit event in the name of a run. */
export function entryOf(run: Run, callId: string | undefined, { type, data, payload }: EffectEvent): AuditEntry {
  const { extension, version } = run.grant;
  return { type, by: run.caller, data: { extension, version, callId, executionId: run.executionId, ...data }, payload };
}

/** One effect on its way through `perform`. */
export class Attempt {
  impact: Impact = "none";
  /** External effects below it that have left and have no outcome yet. */
  inFlight = 0;
  /** Its row among the intents, once it has one. */
  intent: number | undefined;
  /** Whether its outcome has been recorded. */
  isClosed = false;

  constructor(
    readonly run: Run,
    readonly capability: string,
    readonly prepared: PreparedEffect,
    readonly options: PerformOptions,
    readonly callId: string | undefined,
  ) {}

  /** The calls that it is made within, innermost first. */
  get callers(): Attempt[] {
    const { call } = this.run;
    return call ? [call, ...call.callers] : [];
  }

  /** Whether a crash could leave it unknown whether it happened. */
  get isRisky(): boolean {
    return this.prepared.class === "external" && !this.prepared.isRepeatable;
  }

  /** What the policy is asked about, and whether a person has already said yes to that. */
  get standing(): { subject?: PolicySubject; isApproved: boolean } {
    const { subject } = this.prepared;
    const { grant, call } = this.run;
    const whole = grant.isPartOfCall && call?.standing;
    if (!whole || !whole.subject || !subject) return { subject, isApproved: !!this.options.approved };
    return { subject: { ...whole.subject, rules: subject.rules, laterRules: [] }, isApproved: whole.isApproved };
  }

  /** Raises its impact, and that of its callers. */
  raiseImpact(impact: "some" | "unknown"): void {
    for (const each of [this, ...this.callers]) if (each.impact !== "unknown") each.impact = impact;
  }
}
