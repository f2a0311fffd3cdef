// The session's policy, and the one place that says whether an effect may happen, must wait, or is denied.
import type { Topic } from "../../capabilities/condition-problems.ts";
import type * as Conditions from "../../capabilities/conditions.ts";
import { DEFAULT_POLICY, type Policy, rulesFor } from "../../capabilities/policy.ts";
import { conditionFit, isUnguarded, mayAskAbout, type Test } from "../../capabilities/rules.ts";
import { WhittleError } from "../contract/errors.ts";
import { type Actor, beforeAdoption, type Caller, mayUse } from "../contract/roles.ts";
import type { Remembered } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";
import type { AuditLog } from "./audit/log.ts";
import type { PolicySubject } from "./effect.ts";
import { RememberedApprovals } from "./remembered.ts";
import { strictestAsk, type Verdict, verdictOf } from "./verdict.ts";

/** Who asks for an effect, and through which extension's code, if any. */
export interface Asker {
  caller: Caller;
  extension?: string;
}

let conditions: typeof Conditions | undefined;

async function loadConditions(): Promise<typeof Conditions> {
  return (conditions ??= await import("../../capabilities/conditions.ts"));
}

/** Throws `invalid_input` unless it is a condition over `topic`. Await this before storing one. */
export async function checkCondition(when: string, topic: Topic, place: string): Promise<void> {
  await loadConditions();
  const problem = (await import("../../capabilities/condition-problems.ts")).problemOf(when, topic);
  if (problem) throw new WhittleError("invalid_input", `${place}: ${problem}.`, { path: place });
}

export async function checkConditions({ calls = [], requests = [] }: Partial<Policy>): Promise<void> {
  for (const [index, { when }] of calls.entries()) if (when) await checkCondition(when, "args", `calls[${index}].when`);
  for (const [index, { when }] of requests.entries())
    if (when) await checkCondition(when, "request", `requests[${index}].when`);
}

/** A sub-agent asks for whoever started it, and an adopted job for whoever made it. */
export function isAsker(person: { subject: string }, asker: { subject: string }): boolean {
  return person.subject === beforeAdoption(asker.subject).replace(/(\/agt_\w+)+$/, "");
}

/** How many of the people who approved count for a quorum. */
export function countOthers(approvedBy: { subject: string }[], asker: { subject: string }): number {
  return new Set(approvedBy.filter((person) => !isAsker(person, asker)).map(({ subject }) => subject)).size;
}

export class SessionPolicy {
  readonly remembered: RememberedApprovals;
  #policy: Policy | undefined;

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
  ) {
    this.remembered = new RememberedApprovals(db, audit);
  }

  get current(): Policy {
    if (this.#policy) return this.#policy;
    const stored = this.db.json<Policy>("SELECT json FROM policy");
    return (this.#policy = stored ?? DEFAULT_POLICY);
  }

  /** 0 until it is first set. */
  get version(): number {
    return this.db.value("SELECT version FROM policy") ?? 0;
  }

  /** The hosts that a script's browser may reach. Its requests cannot be shown to a rule, so no rule may guard them. */
  get browserHosts(): string[] {
    const { capabilities, requests = [] } = this.current;
    return capabilities.net?.filter((host) => isUnguarded(requests, host)) ?? [];
  }

  /** Whether one caller may be refused what another is allowed. */
  get tellsCallersApart(): boolean {
    const { calls, requests = [] } = this.current;
    return [...calls, ...requests].some(({ when = "" }) => /\bcaller\b/.test(when));
  }

  /** Await this at wake-up, before any verdict. */
  async load(): Promise<void> {
    const { calls, requests = [] } = this.current;
    if ([...calls, ...requests].some(({ when }) => when) || this.remembered.hasConditions) await loadConditions();
  }

  /** The policy with some of its fields replaced. */
  with({ calls, requests, capabilities, packages }: Partial<Policy>): Policy {
    const { current } = this;
    return {
      calls: calls ?? current.calls,
      requests: requests ?? current.requests,
      capabilities: capabilities ?? current.capabilities,
      packages: packages ?? current.packages,
    };
  }

  /** Its conditions must have passed `checkConditions`. */
  set(fields: Partial<Policy>, by: Actor, expectedVersion = this.version): Policy {
    const { db, version } = this;
    if (expectedVersion !== version)
      throw new WhittleError(
        "version_conflict",
        `Expected version ${expectedVersion} of the policy, but it is at version ${version}. Read it, then try again.`,
        { version },
      );
    const policy = this.with(fields);
    db.transaction(() => {
      db.discard(db.value("SELECT json FROM policy"));
      db.run("INSERT OR REPLACE INTO policy VALUES (1, ?, ?)", db.pack(JSON.stringify(policy)), version + 1);
      this.remembered.forgetAll();
      this.audit.append("policy.changed", by, { policy, policyVersion: version + 1 });
    });
    return (this.#policy = policy);
  }

  /** With a `draft`, what that would say if it were saved. */
  verdict(subject: PolicySubject, { caller, extension = "" }: Asker, draft?: Policy): Verdict {
    const { call } = subject;
    if (subject.sparesAdmin && caller.role === "admin") return { action: "allow", reason: "The admin may." };
    if (call.startsWith("tools.") && !mayUse(caller, call.slice("tools.".length)))
      return { action: "deny", reason: `This sub-agent was not given ${call}.` };
    const known = { role: caller.role, subject: beforeAdoption(caller.subject) };
    const test: Test = (condition, topic) =>
      conditions!.evaluate(condition, { ...topic, caller: known, extension: subject.extension ?? extension });
    const verdict = verdictOf(draft ?? this.current, subject, test);
    if (verdict.action !== "ask" || draft) return verdict;
    const covering = this.remembered
      .about(subject)
      .find((each) => countOthers(each.approvedBy, caller) >= (verdict.approvers ?? 0) && covers(each, subject, test));
    if (!covering) return verdict;
    return {
      action: "allow",
      reason: `An approver chose to stop asking about this (${covering.id}).`,
      isRemembered: true,
    };
  }

  /** Whether a call would wait for a person now, with some arguments or other. */
  asksAbout(subject: PolicySubject): boolean {
    const { current } = this;
    const always = subject.rules.map((name) => rulesFor(current, name).find(({ when }) => !when));
    const asks = subject.rules.map((name) => strictestAsk(current, name)).filter((rule) => !!rule);
    if (asks.length === 0 && always.some((rule) => rule?.action === "deny")) return false;
    if (asks.length === 0 && !subject.tagged && !(subject.asksByDefault && always.includes(undefined))) return false;
    const needed = Math.max(0, ...asks.map(({ approvers = 0 }) => approvers));
    return !this.remembered.about(subject).some(({ when, approvedBy }) => !when && approvedBy.length >= needed);
  }

  /** Whether a request to one of these hosts could need a person. */
  mayAskAbout(hosts: readonly string[]): boolean {
    return mayAskAbout(this.current.requests ?? [], hosts);
  }
}

/** It allows, so doubt counts against it. */
function covers({ when }: Remembered, { args, request }: PolicySubject, test: Test): boolean {
  if (!request) return when === undefined || test(when, { args }) === true;
  return when === undefined ? !request.read().ambiguity : conditionFit(when, request.read(), test) === true;
}
