// The session's policy, and the one place that says whether a call may run, must wait, or is denied.
import { DEFAULT_POLICY, type Policy, rulesFor } from "../../capabilities/policy.ts";
import { type Actor, type Caller, mayUse } from "../contract/roles.ts";
import type { AuditLog } from "./audit/log.ts";
import type { Database } from "../storage/database.ts";
import type { PolicySubject } from "./effect.ts";

export type Verdict = { action: "allow" } | { action: "ask" | "deny"; reason: string };

export class SessionPolicy {
  #policy: Policy | undefined;

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
  ) {}

  get current(): Policy {
    if (this.#policy) return this.#policy;
    const json = this.db.value<string>("SELECT json FROM policy");
    return (this.#policy = json ? (JSON.parse(json) as Policy) : DEFAULT_POLICY);
  }

  set({ calls, capabilities, packages = this.current.packages }: Partial<Policy>, by: Actor): Policy {
    const policy = {
      calls: calls ?? this.current.calls,
      capabilities: capabilities ?? this.current.capabilities,
      packages,
    };
    this.db.transaction(() => {
      this.db.run("INSERT OR REPLACE INTO policy VALUES (1, ?)", JSON.stringify(policy));
      this.db.run("DELETE FROM remembered");
      this.audit.append("policy.changed", by, { policy });
    });
    return (this.#policy = policy);
  }

  verdict(subject: PolicySubject, by?: Caller): Verdict {
    const { call, rules, laterRules = [], tagged, asksByDefault, digest = "" } = subject;
    if (subject.sparesAdmin && by?.role === "admin") return { action: "allow" };
    if (by && call.startsWith("tools.") && !mayUse(by, call.slice("tools.".length)))
      return { action: "deny", reason: `This sub-agent was not given ${call}.` };
    let reason: string | undefined;
    for (const name of [...rules, ...laterRules]) {
      const [rule] = rulesFor(this.current, name);
      if (rule?.action === "deny" && rules.includes(name))
        return { action: "deny", reason: `The policy's rule "${rule.match}" denies ${call}.` };
      if (tagged) reason = `${call} is tagged @approval.`;
      else if (rule?.action === "ask") reason = `The policy's rule "${rule.match}" asks a person about ${call}.`;
      else if (!rule && asksByDefault) reason = `${call} needs a person, since no rule allows it.`;
    }
    if (reason === undefined || this.db.one("SELECT 1 FROM remembered WHERE call = ? AND digest = ?", call, digest))
      return { action: "allow" };
    return { action: "ask", reason };
  }

  /** Whether a call would wait for a person now. */
  asksAbout(subject: PolicySubject): boolean {
    return this.verdict(subject).action === "ask";
  }

  remember({ call, digest = "", extension }: PolicySubject): void {
    this.db.run("INSERT OR REPLACE INTO remembered VALUES (?, ?, ?)", call, digest, extension);
  }

  forgetCall(call: string): void {
    this.db.run("DELETE FROM remembered WHERE call = ?", call);
  }

  forgetExtension(extension: string): void {
    this.db.run("DELETE FROM remembered WHERE extension = ?", extension);
  }
}
