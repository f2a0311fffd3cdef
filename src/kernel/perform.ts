// The one way to a driver. Every effect of every run comes through `perform`, so its checks hold by every route.
import { toWhittleError, WhittleError } from "../contract/errors.ts";
import type { Log } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";
import { Throttle } from "../storage/pace.ts";
import { Attempt, entryOf, Paused, type PerformOptions } from "./attempt.ts";
import type { AuditLog } from "./audit/log.ts";
import type { CallHistory } from "./calls/history.ts";
import type { Checks, NeedsApproval } from "./checks.ts";
import type { Drivers, Effect, Performed, Scope } from "./effect.ts";
import { askBeforeToolCall, type HookIndex, isSeenByHooks } from "./hooks.ts";
import type { Intents } from "./intents.ts";
import type { Run } from "./run.ts";
import type { Slot, Slots } from "./slots.ts";
import { traced } from "./tracing.ts";
import { WarmHost } from "./warm.ts";

export interface KernelDependencies {
  db: Database;
  audit: AuditLog;
  checks: Checks;
  intents: Intents;
  history: CallHistory;
  slots: Slots;
  hooks: HookIndex;
}

export interface Result {
  value?: unknown;
  logs?: Log[];
  /** Nothing has happened: a person must approve it first. Only for an asker that can pause. */
  needsApproval?: NeedsApproval;
  /** Nothing has happened: it is a durable call, and must be made again with a journal. Only for an asker that can pause. */
  needsJournal?: boolean;
  /** Nothing has happened: it is to be resumed after this long. Only for an asker that has a journal. */
  delayMs?: number;
}

export class Kernel {
  readonly #drivers: Drivers;
  readonly #throttle = new Throttle();

  constructor(
    private readonly deps: KernelDependencies,
    drivers: Drivers,
  ) {
    this.#drivers = drivers;
  }

  /** Rejects with a `WhittleError`, whose details have the logs and stack of guest code that failed. */
  async perform(run: Run, effect: Effect, options: PerformOptions = {}): Promise<Result> {
    const { audit, checks, slots, hooks } = this.deps;

    // 1. Validate.
    await this.#throttle.admit();
    const attempt = await this.#prepare(run, effect, options);
    const { prepared } = attempt;
    await options.onPrepared?.(attempt);

    // 2. Check, so that an effect which is refused, must pause or is only listed in a preview never joins a queue.
    await checks.confirm();
    const needsApproval = checks.check(attempt, options.canPause);
    checks.checkQuotas(attempt);
    const { journaled } = options;
    const previewed = run.preview?.consider(attempt, needsApproval);
    if (previewed === "stand in") return standIn(attempt);
    if (previewed === "as if approved") {
      const approved = { digest: prepared.subject?.digest, approvers: Infinity };
      return this.perform(run, effect, { ...options, approved });
    }
    const needsJournal = attempt.isDurable && options.canPause && !journaled;
    if (needsApproval || needsJournal) return { needsApproval, needsJournal };
    if (prepared.delayMs && !journaled?.isResumed) return { delayMs: prepared.delayMs };

    // 3. Wait: for the hooks, and for a slot.
    if (isSeenByHooks(run, effect) && !journaled?.isResumed) {
      const call = { tool: effect.name.slice("tools.".length), input: effect.args };
      await askBeforeToolCall(this, hooks, audit, run, call);
    }
    const { isolate } = attempt;
    const needs = { isLong: attempt.replays, reserves: attempt.isFresh && !!prepared.code?.callsTools };
    const slot = isolate === undefined ? undefined : await slots.take(isolate, run, needs);

    let performed: Performed | undefined;
    try {
      // 4. Check the run, the grant and the policy as they are now. Nothing waits between here and the driver.
      await checks.confirm();
      const isUnchanged = prepared.isCurrent?.() !== false && attempt.isDurable === checks.isDurable(attempt);
      if (!checks.check(attempt, options.canPause) && isUnchanged)
        performed = await traced(attempt, () => this.#carryOut(attempt, slot));
    } finally {
      slot?.release();
    }
    // Its tool or the policy changed during the wait, so start over.
    if (!performed) return this.perform(run, effect, { ...options, callId: attempt.callId });
    return performed.next ? this.perform(run, performed.next) : { value: performed.value, logs: performed.logs };
  }

  /** Throws unless the effect's arguments are valid. It performs nothing, and logs nothing. */
  async validate(run: Run, effect: Effect): Promise<Attempt> {
    const { family, method } = split(effect);
    const driver = this.#drivers.get(family);
    if (!driver) throw noConnector(family);
    return new Attempt(run, effect, family, await driver.prepare(method, effect.args, run), {}, undefined);
  }

  /** Frees what the drivers hold for an execution that has ended. */
  async release(executionId: string): Promise<void> {
    for (const driver of this.#drivers.values()) await driver.release?.(executionId);
  }

  async #prepare(run: Run, effect: Effect, options: PerformOptions): Promise<Attempt> {
    const { audit, checks } = this.deps;
    const { family, method } = split(effect);
    const driver = this.#drivers.get(family);
    const source = { run, capability: driver?.capability ?? family, callId: options.callId ?? run.callId };
    if (!run.grant.families.includes(family))
      throw checks.logIfRefusal(source, new WhittleError("denied", "There is no such capability."));
    if (!driver) throw noConnector(family);
    if (driver.refusal) checks.checkGrant(source, (permissions) => driver.refusal!(method, permissions));
    try {
      const prepared = await driver.prepare(method, effect.args, run, effect.pinned);
      const callId = options.callId ?? (prepared.isCall ? run.nextCallId() : run.callId);
      const attempt = new Attempt(run, effect, source.capability, prepared, options, callId);
      attempt.isDurable = checks.isDurable(attempt);
      return attempt;
    } catch (thrown) {
      const error = toWhittleError(thrown);
      if (driver.unprepared && !options.onOutcome)
        audit.write(entryOf(run, source.callId, driver.unprepared(method, error)));
      throw error;
    }
  }

  async #carryOut(attempt: Attempt, slot: Slot | undefined): Promise<Performed> {
    const { checks, intents } = this.deps;
    let performed: Performed | undefined;
    let committed = false;

    // 5. Commit the intent.
    checks.charge(attempt);
    intents.open(attempt);
    const waiting = attempt.isRisky ? attempt.callers : [];
    for (const caller of waiting) caller.inFlight++;
    try {
      // 6. Call the driver.
      performed = await attempt.prepared.perform(this.#scopeOf(attempt, slot));
      if (attempt.inFlight > 0) attempt.raiseImpact("unknown");

      // 7. Commit the outcome. A local effect happens only now, so it is checked once more.
      const { value, logs, write, longWrite } = performed;
      const checkStorage = write && checks.watchStorage(attempt);
      const writeWithinQuota = (): void => {
        write?.();
        checkStorage?.();
      };
      const commit = (): void => {
        if (write) checks.check(attempt);
        intents.close(attempt, { ok: true, value, logs }, writeWithinQuota);
      };
      if (longWrite) await this.#commitLong(attempt, longWrite, commit);
      else commit();
      committed = true;
      return performed;
    } catch (thrown) {
      if (thrown instanceof Paused) throw thrown;
      const cause = checks.logIfOverQuota(attempt, toWhittleError(thrown));
      // A preview's code must not go on from a fault: the real run would not have it.
      if (cause.code === "unavailable") attempt.run.preview?.cutShort(cause.message, cause.code);
      const error = assessFailure(attempt, checks.logIfRefusal(attempt, cause));
      intents.close(attempt, { ok: false, error });
      throw error;
    } finally {
      attempt.isClosed = true;
      for (const caller of waiting) caller.inFlight--;
      performed?.release?.(committed);
    }
  }

  async #commitLong(attempt: Attempt, steps: Iterable<unknown>, commit: () => void): Promise<void> {
    const { db, checks } = this.deps;
    try {
      await db.longTransaction(steps, commit);
    } catch (error) {
      // If that was a refusal, its event was rolled back with the rest.
      checks.check(attempt);
      throw error;
    }
  }

  #scopeOf(attempt: Attempt, slot: Slot | undefined): Scope {
    const { checks, intents, history } = this.deps;
    const { run } = attempt;
    return {
      callId: attempt.callId ?? "",
      caller: run.caller,
      check: () => void checks.check(attempt),
      runGuest: (grant, suspect, work) =>
        run.within(
          { grant, suspect, slot, call: attempt, depth: run.depth + 1, isDurable: attempt.replays },
          (guest) =>
            guest.isDurable
              ? attempt.options.journaled!.runDurably(attempt, guest, work)
              : new WarmHost(this, guest).serve(work),
        ),
      reportImpact(impact): void {
        if (impact === "none") attempt.impact = impact;
        else attempt.raiseImpact(impact);
        if (attempt.isClosed) intents.logUnknown(attempt);
      },
      reportRefusal: (reason) => void checks.logIfRefusal(attempt, new WhittleError("denied", reason)),
      reportRequest: (method, url) => history.beginRequest(run.call!, method, url),
    };
  }
}

function split({ name }: Effect): { family: string; method: string } {
  const dot = name.indexOf(".");
  return dot === -1 ? { family: name, method: "" } : { family: name.slice(0, dot), method: name.slice(dot + 1) };
}

function standIn({ prepared, options }: Attempt): Result {
  const value = prepared.standIn?.() ?? null;
  options.onOutcome?.({ ok: true, value }, "none");
  return { value };
}

function noConnector(family: string): WhittleError {
  return new WhittleError("not_found", `This server has no connector ${family}.`);
}

/** Settles what a failed effect did. `unavailable` invites another try, so it is kept only for one that did nothing. */
function assessFailure(attempt: Attempt, error: WhittleError): WhittleError {
  const isFault = error.code === "unavailable";
  if (attempt.inFlight > 0 || (isFault && attempt.impact !== "none")) attempt.raiseImpact("unknown");
  else if (error.code === "limit_exceeded" && attempt.impact === "some") attempt.impact = "partial";
  if (attempt.impact === "unknown")
    return new WhittleError(isFault ? "outcome_unknown" : error.code, error.message, {
      ...error.details,
      outcome: "unknown",
    });
  return isFault && attempt.prepared.isCall
    ? new WhittleError(error.code, error.message, { ...error.details, started: true })
    : error;
}
