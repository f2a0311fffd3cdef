import { encode } from "../../runtime/guest/codec.ts";
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import type { GuestHost } from "../../runtime/sandbox/sandboxes.ts";
import type { Effect, EffectEvent, Outcome, PolicySubject, PreparedEffect } from "./effect.ts";
import { shown } from "./journal-views.ts";
import type { AuditEntry } from "./audit/log.ts";
import type { OpenRequest } from "./calls/history.ts";
import type { Run } from "./run.ts";

/**
 * What an effect, and all below it, did. `some`: changes whose outcome is known. `partial`: such changes, and then a
 * limit cut it short. `unknown`: something left the session, and there is no telling whether it happened.
 */
export type Impact = "none" | "some" | "partial" | "unknown";

/** People have approved this very effect, for the code with this digest. `approvers` leaves out the one who asked. */
export interface Approved {
  digest?: string;
  approvers?: number;
}

/** An effect's place in a journal. */
export interface Journaled {
  /** Names it among the intents. */
  key: string;
  /** A durable call or a sleep that began in an earlier pass, and was checked and logged then. */
  isResumed: boolean;
  /** Runs the code of a durable call as `guest`. Throws `Paused` if that has to wait. */
  runDurably(attempt: Attempt, guest: Run, work: (host: GuestHost) => Promise<GuestOutcome>): Promise<GuestOutcome>;
}

/** Thrown through `perform` for a durable call that has no outcome yet. */
export class Paused extends Error {
  constructor(
    readonly logs: GuestOutcome["logs"],
    /** When to try again, after a fault of the platform. */
    readonly retryAt?: number,
  ) {
    super("The call is paused.");
  }
}

/** What an effect's asker brings to it. In a durable run, that is the journal. */
export interface PerformOptions {
  callId?: string;
  /** A rule that asks gives `needsApproval`, and not the error `approval_required`. */
  canPause?: boolean;
  approved?: Approved;
  journaled?: Journaled;
  /** Called once the effect is known to be valid. It refuses the effect by throwing. */
  onPrepared?(attempt: Attempt): Promise<void> | undefined;
  /** For an effect that has started. What it hands to `Database.defer` commits with the outcome. */
  onOutcome?(outcome: Outcome, impact: Impact): void;
}

/** An audit event in the name of a run. */
export function entryOf(run: Run, callId: string | undefined, { type, data, payload, trace }: EffectEvent): AuditEntry {
  const { extension, version } = run.grant;
  const place = { extension, version, callId, executionId: run.executionId, previewId: run.preview?.id };
  return { type, by: run.caller, data: { ...place, ...data }, payload, trace };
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
  /** A call that is durable by its tag or by the policy. It replays only if its asker is `journaled`. */
  isDurable = false;
  /** It needed no person only because an approver chose to remember it. */
  isRemembered = false;
  /** For a call, the requests that its code has sent, but for those that are stored already. */
  readonly requests = new Set<OpenRequest>();

  constructor(
    readonly run: Run,
    readonly effect: Effect,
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

  /** A crash does not cut such a call short: it goes on. */
  get replays(): boolean {
    return this.isDurable && !!this.options.journaled;
  }

  /** Its code gets an isolate of its own, so that it neither finds nor leaves any module state. */
  get isFresh(): boolean {
    return this.isDurable || (!!this.run.preview && !!this.prepared.isCall);
  }

  /** What it needs a slot for. */
  get isolate(): string | undefined {
    const { isolate } = this.prepared;
    return isolate && this.isFresh ? `${isolate}/${this.callId}` : isolate;
  }

  /** Its arguments as plain JSON, for people. */
  get shown(): unknown {
    const { name, args } = this.effect;
    return this.prepared.shown ? this.prepared.shown() : shown(name, encode(name, args, "input"));
  }

  /**
   * What the policy is asked about, and how many people besides the asker have said yes to that, if anyone has. Infinity
   * satisfies any quorum.
   */
  get standing(): { subject?: PolicySubject; approvers?: number } {
    const { subject } = this.prepared;
    const { approved, journaled } = this.options;
    const { grant, call } = this.run;
    if (grant.sendsForCall && !subject?.request?.isRedirected) {
      // An API's request was judged with its call.
      return { subject, approvers: call!.isRemembered ? Infinity : call!.standing.approvers };
    }
    const whole = grant.isPartOfCall ? call?.standing : undefined;
    if (whole?.subject && subject) {
      // A file operation of the shell counts as its command, under the operation's own rules.
      return {
        subject: { ...whole.subject, rules: subject.rules, args: subject.args, laterRules: [] },
        // A remembered condition is about the whole call, and cannot be tested on its parts.
        approvers: call?.isRemembered ? Infinity : whole.approvers,
      };
    }
    if (journaled?.isResumed) return { subject, approvers: Infinity };
    return { subject, approvers: approved && (approved.approvers ?? 0) };
  }

  /** Raises its impact, and that of its callers. */
  raiseImpact(impact: "some" | "unknown"): void {
    for (const each of [this, ...this.callers]) if (each.impact !== "unknown") each.impact = impact;
  }
}
