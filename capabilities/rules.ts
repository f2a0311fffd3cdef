// Which rule decides. The first that matches does, and doubt is never in the guest's favour.
import { coversHost, namesHostOf, sharesHost } from "./hosts.ts";
import type { RequestRule, Rule } from "./policy.ts";
import { decodePath, loosePath, type Reading } from "./request.ts";
import { matchesWildcard } from "./wildcard.ts";

/** Whether a rule, or one of its parts, matches: or else why there is no telling. */
export type Fit = boolean | { doubt: string };

/** Tests a condition against the `args` or `request` that it is given. */
export type Test = (condition: string, topic: { args: unknown } | { request: object }) => Fit;

type Decision = Pick<Rule, "action" | "approvers" | "when">;

export interface Match<Each> {
  rule?: Each;
  /** Why it is not certain that this rule is the one, or why an earlier one did not allow. */
  doubt?: string;
}

/** A larger number for a rule that asks more of an effect. */
export function severityOf({ action, approvers = 0 }: Decision): number {
  return action === "deny" ? Infinity : action === "ask" ? 1 + approvers : 0;
}

/**
 * A rule in doubt matches unless it allows. The rules after it could have been the match too, so the strictest of them,
 * up to the first that is certain, decides. With an `ambiguity`, no rule allows.
 */
function firstMatch<Each extends Decision>(rules: Each[], fitOf: (rule: Each) => Fit, ambiguity?: string): Match<Each> {
  const match: Match<Each> = {};
  for (const rule of rules) {
    const fit = fitOf(rule);
    if (fit === false) continue;
    if (rule.action === "allow" && !match.rule && (fit !== true || ambiguity)) {
      match.doubt ??= fit === true ? ambiguity : `an earlier rule might allow it, but ${fit.doubt}`;
      continue;
    }
    if (!match.rule || severityOf(rule) > severityOf(match.rule)) match.rule = rule;
    if (fit === true) break;
    match.doubt ??= fit.doubt;
  }
  return match;
}

/** `rules` are those that name the call. */
export function matchCall(rules: Rule[], args: unknown, test: Test): Match<Rule> {
  return firstMatch(rules, ({ when }) => when === undefined || test(when, { args }));
}

/** The rules that decide for some arguments or other. */
export function reachable(rules: Rule[]): Rule[] {
  const last = rules.findIndex(({ when }) => when === undefined);
  return last === -1 ? rules : rules.slice(0, last + 1);
}

const SPELLING = "a server may read its path with other capitals, slashes or parameters";

function pathFit(pattern: string, { path, doubts }: Reading): Fit {
  if (doubts.path) return { doubt: doubts.path };
  const exact = matchesWildcard(decodePath(pattern), path);
  return exact === matchesWildcard(loosePath(decodePath(pattern)), loosePath(path)) ? exact : { doubt: SPELLING };
}

export function conditionFit(when: string, reading: Reading, test: Test): Fit {
  const { ambiguity, variables, looseVariables } = reading;
  if (ambiguity) return { doubt: ambiguity };
  const exact = test(when, { request: variables });
  const isFooled = exact === false && looseVariables && test(when, { request: looseVariables }) === true;
  return isFooled ? { doubt: SPELLING } : exact;
}

function requestFit({ methods, path, when }: RequestRule, reading: Reading, test: Test): Fit {
  const { method, doubts } = reading;
  const methodFit = !methods || (doubts.method ? { doubt: doubts.method } : methods.includes(method));
  const fits = [methodFit, path === undefined || pathFit(path, reading)];
  if (!fits.includes(false) && when !== undefined) fits.push(conditionFit(when, reading, test));
  return fits.includes(false) ? false : (fits.find((fit) => fit !== true) ?? true);
}

/** `read` is called only if a rule names the host. */
export function matchRequest(rules: RequestRule[], url: URL, read: () => Reading, test: Test): Match<RequestRule> {
  const own = rules.filter(({ host }) => host === "*" || namesHostOf(host, url));
  if (own.length === 0) return {};
  const reading = read();
  return firstMatch(own, (rule) => requestFit(rule, reading, test), reading.ambiguity);
}

const touches = (rule: RequestRule, host: string): boolean => rule.host === "*" || sharesHost(rule.host, host);

/** Whether a rule that asks could match a request to one of the hosts. */
export function mayAskAbout(rules: RequestRule[], hosts: readonly string[]): boolean {
  return rules.some((rule) => rule.action === "ask" && hosts.some((host) => touches(rule, host)));
}

const coversAll = (rule: RequestRule, host: string): boolean =>
  !rule.methods && !rule.path && !rule.when && (rule.host === "*" || coversHost(rule.host, host));

/** Whether the rules let every request to a host through. */
export function isUnguarded(rules: RequestRule[], host: string): boolean {
  const first = rules.find((rule) => (rule.action === "allow" ? coversAll(rule, host) : touches(rule, host)));
  return !first || first.action === "allow";
}

/** Whether they let none through. */
export function deniesAll(rules: RequestRule[], host: string): boolean {
  const first = rules.find((rule) => (rule.action === "deny" ? coversAll(rule, host) : touches(rule, host)));
  return first?.action === "deny";
}
