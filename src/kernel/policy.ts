// The session's policy under its template's, and the one place that says whether an effect may happen, must wait, or is denied.
import { coversHost } from "../../capabilities/hosts.ts";
import { DEFAULT_POLICY, type Policy, type Rule, rulesFor } from "../../capabilities/policy.ts";
import { conditionFit, isUnguarded, mayAskAbout, type Test } from "../../capabilities/rules.ts";
import { WhittleError } from "../contract/errors.ts";
import {
  type Actor,
  beforeAdoption,
  type Caller,
  distinctPeople,
  isSamePerson,
  knownAs,
  mayUse,
  type Someone,
} from "../contract/roles.ts";
import type { Remembered } from "../contract/shapes.ts";
import type { Database } from "../storage/database.ts";
import type { AuditLog } from "./audit/log.ts";
import { conditionsIn, evaluate, loadConditions } from "./conditions.ts";
import type { PolicySubject } from "./effect.ts";
import { RememberedApprovals } from "./remembered.ts";
import type { TemplateCopy } from "./template.ts";
import { ceilingOf, stricterOf, strictestAsk, type Verdict, verdictOf } from "./verdict.ts";

/** Who asks for an effect, and through which extension's code, if any. */
export interface Asker {
  caller: Caller;
  extension?: string;
}

/** A sub-agent asks for whoever started it, and an adopted job for whoever made it. */
export function isAsker(person: Someone, asker: Someone): boolean {
  return isSamePerson(person, { ...asker, subject: beforeAdoption(asker.subject).replace(/(\/agt_\w+)+$/, "") });
}

/** How many of the people who approved count for a quorum. */
export function countOthers(approvedBy: Someone[], asker: Someone): number {
  return distinctPeople(approvedBy.filter((person) => !isAsker(person, asker))).length;
}

type Stored = Omit<Policy, "capabilities"> & Partial<Policy>;

export class SessionPolicy {
  readonly remembered: RememberedApprovals;
  #stored: Stored | undefined;

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
    private readonly template: TemplateCopy,
  ) {
    this.remembered = new RememberedApprovals(db, audit);
  }

  /** The session's own. Until its capabilities are set, it holds nothing back that its template gives. */
  get current(): Policy {
    this.#stored ??= this.db.json<Stored>("SELECT json FROM policy") ?? { calls: [] };
    const { capabilities = this.template.current?.policy?.capabilities ?? DEFAULT_POLICY.capabilities } = this.#stored;
    return { ...this.#stored, capabilities };
  }

  /** The template's. Where that names no capabilities, it leaves them to the session. */
  get ceiling(): Policy | undefined {
    const policy = this.template.current?.policy;
    return policy && { calls: [], capabilities: this.current.capabilities, ...policy };
  }

  /** Each of these must allow a thing. */
  get all(): Policy[] {
    const { current, ceiling } = this;
    return ceiling ? [current, ceiling] : [current];
  }

  /** 0 until it is first set. */
  get version(): number {
    return this.db.value("SELECT version FROM policy") ?? 0;
  }

  /** The hosts that a script's browser may reach. Its requests cannot be shown to a rule, so no rule may guard them. */
  get browserHosts(): string[] {
    const isOpen = (host: string): boolean =>
      this.all.every(
        ({ capabilities: { net = [] }, requests = [] }) =>
          net.some((listed) => coversHost(listed, host)) && isUnguarded(requests, host),
      );
    return [...new Set(this.all.flatMap(({ capabilities }) => capabilities.net ?? []))].filter(isOpen);
  }

  /** Whether one caller may be refused what another is allowed. */
  get tellsCallersApart(): boolean {
    return this.all.flatMap(conditionsIn).some((when) => /\bcaller\b/.test(when));
  }

  /** Await this at wake-up, before any verdict. */
  async load(): Promise<void> {
    if (this.all.flatMap(conditionsIn).length > 0 || this.remembered.hasConditions) await loadConditions();
  }

  /** Await this before acting on a verdict. Throws `unavailable` if the template may have changed unheard. */
  confirm(): Promise<void> | undefined {
    return this.template.confirm();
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
    const stored = { ...policy, capabilities: fields.capabilities ?? this.#stored!.capabilities };
    db.transaction(() => {
      db.discard(db.value("SELECT json FROM policy"));
      db.run("INSERT OR REPLACE INTO policy VALUES (1, ?, ?)", db.pack(JSON.stringify(stored)), version + 1);
      this.remembered.forgetAll();
      this.audit.append("policy.changed", by, { policy, policyVersion: version + 1 });
    });
    this.#stored = stored;
    return policy;
  }

  /** With a `draft`, what that would say if it were saved. */
  verdict(subject: PolicySubject, { caller, extension = "" }: Asker, draft?: Policy): Verdict {
    const { call } = subject;
    if (subject.sparesAdmin && caller.role === "admin") return { action: "allow", reason: "The admin may." };
    // What a caller's tool calls in turn is that tool's business.
    const isHeldToTools = caller.role !== "caller" || extension === "";
    if (call.startsWith("tools.") && isHeldToTools && !mayUse(caller, call.slice("tools.".length)))
      return {
        action: "deny",
        reason: `This ${caller.role === "caller" ? "token" : "sub-agent"} was not given ${call}.`,
      };
    const known = knownAs(caller);
    const test: Test = (condition, topic) =>
      evaluate(condition, { ...topic, caller: known, extension: subject.extension ?? extension });
    const { ceiling } = this;
    const above = ceiling && ceilingOf(this.template.name!, ceiling, subject, test);
    const own = verdictOf(draft ?? this.current, subject, test);
    const verdict = above ? stricterOf(own, above) : own;
    if (verdict.action !== "ask" || verdict.isAlwaysAsked || draft) return verdict;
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
    const { all, ceiling } = this;
    const always = subject.rules.map((name) => {
      const rules = all.flatMap((policy) => rulesFor(policy, name).find(({ when }) => !when) ?? []);
      return rules.find(({ action }) => action === "deny") ?? rules[0];
    });
    const asksIn = (policy: Policy): Rule[] => subject.rules.flatMap((name) => strictestAsk(policy, name) ?? []);
    if (ceiling && asksIn(ceiling).length > 0) return true;
    const asks = asksIn(this.current);
    if (asks.length === 0 && always.some((rule) => rule?.action === "deny")) return false;
    if (asks.length === 0 && !subject.tagged && !(subject.asksByDefault && always.includes(undefined))) return false;
    const needed = Math.max(0, ...asks.map(({ approvers = 0 }) => approvers));
    return !this.remembered.about(subject).some(({ when, approvedBy }) => !when && approvedBy.length >= needed);
  }

  /** Whether a request to one of these hosts could need a person. */
  mayAskAbout(hosts: readonly string[]): boolean {
    return this.all.some(({ requests = [] }) => mayAskAbout(requests, hosts));
  }
}

/** It allows, so doubt counts against it. */
function covers({ when }: Remembered, { args, request }: PolicySubject, test: Test): boolean {
  if (!request) return when === undefined || test(when, { args }) === true;
  return when === undefined ? !request.read().ambiguity : conditionFit(when, request.read(), test) === true;
}
