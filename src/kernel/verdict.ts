// What a policy says of one effect, and why, in words.
import { type Policy, type RequestRule, type Rule, rulesFor } from "../../capabilities/policy.ts";
import { type Match, matchCall, matchRequest, reachable, severityOf, type Test } from "../../capabilities/rules.ts";
import type { PolicySubject } from "./effect.ts";

export interface Verdict {
  action: Rule["action"];
  reason: string;
  /** How many people it needs besides the one who asked, where a rule says. */
  approvers?: number;
  /** The rule that decided, as "calls[2]". */
  rule?: string;
  /** A person is needed for nothing but its writes to the workspace. */
  isOnlyWriting?: boolean;
  /** It would ask, but for what an approver chose to remember. */
  isRemembered?: boolean;
  /** The template whose rule decided. */
  template?: string;
  /** No approver of the session can stop it from asking. */
  isAlwaysAsked?: true;
}

function describe(rule: Rule | RequestRule): string {
  const name = "match" in rule ? rule.match : `${rule.methods?.join(",") ?? ""} ${rule.host}${rule.path ?? ""}`.trim();
  return `"${name}"${rule.when ? ` (when ${rule.when})` : ""}`;
}

function ofRule(policy: Policy, rule: Rule | RequestRule, doubt: string | undefined, what: string): Verdict {
  const { action, approvers } = rule;
  const people = approvers && approvers > 1 ? `${approvers} people` : "a person";
  const verb = { allow: "allows", ask: `asks ${people} about`, deny: "denies" }[action];
  const note = doubt && action !== "allow" ? ` There is doubt: ${doubt}.` : "";
  const place =
    "match" in rule ? `calls[${policy.calls.indexOf(rule)}]` : `requests[${policy.requests!.indexOf(rule)}]`;
  return { action, reason: `The policy's rule ${describe(rule)} ${verb} ${what}.${note}`, approvers, rule: place };
}

function unmatched({ doubt }: Match<unknown>, what: string): Verdict {
  return {
    action: "allow",
    reason: `No rule matches ${what}, so it is allowed.${doubt ? ` There is doubt: ${doubt}.` : ""}`,
  };
}

/** For arguments that are not known yet: the rule that asks the most, for any. */
export function strictestAsk(policy: Policy, name: string): Rule | undefined {
  const asking = reachable(rulesFor(policy, name)).filter(({ action }) => action === "ask");
  return asking.toSorted((a, b) => severityOf(b) - severityOf(a))[0];
}

export function verdictOf(policy: Policy, subject: PolicySubject, test: Test): Verdict {
  const { call, rules, laterRules = [], tagged, asksByDefault, args, request, sends } = subject;
  if (request) {
    const match = matchRequest(policy.requests ?? [], request.url, request.read, test);
    return match.rule ? ofRule(policy, match.rule, match.doubt, request.label) : unmatched(match, request.label);
  }
  const verdicts = new Map<string, Verdict>();
  const what = sends ? `${call} (${sends.label})` : call;
  const sent = sends && matchRequest(policy.requests ?? [], sends.url, sends.read, test);
  for (const name of rules) {
    const match = matchCall(rulesFor(policy, name), args, test);
    if (match.rule) verdicts.set(name, ofRule(policy, match.rule, match.doubt, what));
    else if (!asksByDefault || sent?.rule) verdicts.set(name, unmatched(match, call));
    else verdicts.set(name, { action: "ask", reason: `${what} needs a person, since no rule allows it.` });
  }
  if (sent?.rule) verdicts.set("request", ofRule(policy, sent.rule, sent.doubt, sends!.label));
  for (const name of laterRules) {
    const rule = strictestAsk(policy, name);
    if (rule) verdicts.set(name, ofRule(policy, rule, undefined, call));
  }
  const verdict = verdicts.values().reduce((worst, each) => (severityOf(each) >= severityOf(worst) ? each : worst));
  if (verdict.action === "deny") return verdict;
  if (subject.diff) return { action: "ask", reason: "The conductor proposes this change.", isAlwaysAsked: true };
  if (tagged && !verdict.approvers) return { action: "ask", reason: `${call} is tagged @approval.` };
  if (verdict.action === "allow") return verdict;
  const isOnlyWriting = verdicts.entries().every(([name, { action }]) => action === "allow" || name === "state.write");
  return { ...verdict, isOnlyWriting };
}

/** What a template's rules alone say. Where they are silent, it has no opinion. */
export function ceilingOf(template: string, policy: Policy, subject: PolicySubject, test: Test): Verdict {
  const verdict = verdictOf(policy, { ...subject, tagged: false, asksByDefault: false }, test);
  const reason = verdict.reason.replace(/^The policy's rule/, "The template's rule");
  return verdict.rule ? { ...verdict, reason, template } : verdict;
}

/** Of a session's verdict and its template's. What either asks of an effect, the result does. */
export function stricterOf(own: Verdict, ceiling: Verdict): Verdict {
  const isOwn = severityOf(own) > severityOf(ceiling) || !ceiling.rule;
  const verdict = isOwn ? own : ceiling;
  if (verdict.action !== "ask" || ceiling.action !== "ask") return verdict;
  const isOnlyWriting = ceiling.isOnlyWriting && (own.action === "allow" || own.isOnlyWriting);
  return { ...verdict, isOnlyWriting, isAlwaysAsked: true };
}
