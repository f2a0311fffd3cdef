// The session's policy, and the one place that says whether a call may run, must wait, or is denied.
import { DEFAULT_POLICY, type Policy, rulesFor } from "../../capabilities/policy.ts";
import { WhittleError } from "../contract/errors.ts";
import { type Actor, type Caller, mayUse } from "../contract/roles.ts";
import type { AuditLog } from "./audit/log.ts";
import type { Database } from "../storage/database.ts";

/** A call, as far as the policy cares. */
export interface Gated {
  /** As the caller wrote it: "state.writeFile". */
  call: string;
  /** The names that rules know it by: ["state.write"]. All must allow it. */
  rules: string[];
  /** Whether its author asked for a person. */
  tagged?: boolean;
  /** It needs a person unless a rule allows it. */
  asksByDefault?: boolean;
  extension?: string;
  /** The code that would run, where that can change. */
  digest?: string;
}

export type Verdict = { action: "allow" } | { action: "ask" | "deny"; reason: string };

export class Gate {
  #policy: Policy | undefined;

  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
  ) {}

  get policy(): Policy {
    if (this.#policy) return this.#policy;
    const json = this.db.value<string>("SELECT json FROM policy");
    return (this.#policy = json ? (JSON.parse(json) as Policy) : DEFAULT_POLICY);
  }

  setPolicy({ calls, capabilities, packages = this.policy.packages }: Partial<Policy>, by: Actor): Policy {
    const policy = {
      calls: calls ?? this.policy.calls,
      capabilities: capabilities ?? this.policy.capabilities,
      packages,
    };
    this.db.transaction(() => {
      this.db.run("INSERT OR REPLACE INTO policy VALUES (1, ?)", JSON.stringify(policy));
      this.db.run("DELETE FROM remembered");
      this.audit.append("policy.changed", by, { policy });
    });
    return (this.#policy = policy);
  }

  verdict({ call, rules, tagged, asksByDefault, digest = "" }: Gated, by: Pick<Caller, "tools"> = {}): Verdict {
    if (call.startsWith("tools.") && !mayUse(by, call.slice("tools.".length)))
      return { action: "deny", reason: `This sub-agent was not given ${call}.` };
    let verdict: Verdict = { action: "allow" };
    for (const name of rules) {
      const [rule] = rulesFor(this.policy, name);
      if (rule?.action === "deny")
        return { action: "deny", reason: `The policy's rule "${rule.match}" denies ${call}.` };
      if ((rule?.action ?? (asksByDefault && "ask")) !== "ask" && !tagged) continue;
      if (this.db.one("SELECT 1 FROM remembered WHERE call = ? AND digest = ?", call, digest)) continue;
      const reason = tagged
        ? `${call} is tagged @approval.`
        : rule
          ? `The policy's rule "${rule.match}" asks a person about ${call}.`
          : `${call} needs a person, since no rule allows it.`;
      verdict = { action: "ask", reason };
    }
    return verdict;
  }

  /** For the moment before an effect: throws, and records why, unless the call may run now. */
  enforce(gated: Gated, by: Actor & Pick<Caller, "tools">, approved = false): void {
    const verdict = this.verdict(gated, by);
    if (verdict.action === "allow" || (verdict.action === "ask" && approved)) return;
    const code = verdict.action === "deny" ? "denied" : "approval_required";
    this.audit.append("call.denied", by, {
      call: gated.call,
      extension: gated.extension,
      code,
      reason: verdict.reason,
    });
    throw new WhittleError(
      code,
      code === "denied" ? verdict.reason : `${verdict.reason} Make the call from execute, which can pause.`,
    );
  }

  remember({ call, digest = "", extension }: Gated): void {
    this.db.run("INSERT OR REPLACE INTO remembered VALUES (?, ?, ?)", call, digest, extension);
  }

  forgetCall(call: string): void {
    this.db.run("DELETE FROM remembered WHERE call = ?", call);
  }

  forget(extension: string): void {
    this.db.run("DELETE FROM remembered WHERE extension = ?", extension);
  }
}
