// Edits one list of the policy's rules. Each is kept as the text that was typed, until it is saved or tried.
import type { JSX } from "preact";
import type { RequestRule, Rule } from "../../../capabilities/policy.ts";
import { ActionButton } from "../parts/controls.tsx";
import { confirm } from "../parts/dialogs.tsx";

export type RuleText = Record<"action" | "match" | "host" | "methods" | "path" | "when" | "approvers", string>;

export function textOf(rule: Partial<Rule & RequestRule>): RuleText {
  const { action = "ask", match = "", host = "", methods = [], path = "", when = "", approvers = "" } = rule;
  return { action, match, host, methods: methods.join(", "), path, when, approvers: String(approvers) };
}

export const lineOf = (rule: RuleText): string => Object.values(rule).filter(Boolean).join(" ");

function decisionOf({ action, when, approvers }: RuleText): Pick<Rule, "action" | "when" | "approvers"> {
  const count = action === "ask" && approvers ? Number(approvers) : undefined;
  return { when: when.trim() || undefined, action: action as Rule["action"], approvers: count };
}

/** A row in which nothing was typed is left out. One that is half filled in is sent, so that the server says what it lacks. */
const isTyped = ({ action: _, ...fields }: RuleText): boolean => Object.values(fields).some((text) => text.trim());

export function callRules(rules: RuleText[]): Rule[] {
  return rules.filter(isTyped).map((rule) => ({ match: rule.match.trim(), ...decisionOf(rule) }));
}

export function requestRules(rules: RuleText[]): RequestRule[] {
  return rules.filter(isTyped).map((rule) => {
    const methods = rule.methods.split(/[,\s]+/).filter(Boolean);
    return {
      host: rule.host.trim(),
      methods: methods.length > 0 ? methods : undefined,
      path: rule.path.trim() || undefined,
      ...decisionOf(rule),
    };
  });
}

const KINDS = {
  calls: {
    name: "Rule",
    add: "Add a rule",
    fields: { match: "tools.mail_*, state.write or cdp.*" },
    when: "When, as in args.amount < 50",
  },
  requests: {
    name: "Request rule",
    add: "Add a request rule",
    fields: { host: "api.example.com or *", methods: "Any method", path: "Any path" },
    when: "When, as in request.json.amount < 50",
  },
};

interface Props {
  kind: keyof typeof KINDS;
  rules: RuleText[];
  onEdit: (rules: RuleText[]) => void;
  /** The index of the rule that decided the last try. */
  marked?: number;
}

export function Rules({ kind, rules, onEdit, marked }: Props): JSX.Element {
  const { name, add, fields, when } = KINDS[kind];
  const moveUp = (n: number, button: HTMLElement): void => {
    onEdit(rules.with(n, rules[n - 1]!).with(n - 1, rules[n]!));
    // The keyboard goes with the rule.
    button
      .closest(".rule")
      ?.previousElementSibling?.querySelector<HTMLElement>(n > 1 ? ".up" : "select")
      ?.focus();
  };
  const remove = async (n: number): Promise<void> => {
    const question = { title: "Remove this rule?", detail: lineOf(rules[n]!), verb: "Remove" };
    if (!isTyped(rules[n]!) || (await confirm(question))) onEdit(rules.toSpliced(n, 1));
  };
  return (
    <>
      {rules.map((rule, n) => {
        const bound = (field: keyof RuleText): object => ({
          "aria-label": `${name} ${n + 1}: ${field}`,
          value: rule[field],
          spellcheck: false,
          onInput: ({ currentTarget }: { currentTarget: HTMLInputElement }) =>
            onEdit(rules.with(n, { ...rule, [field]: currentTarget.value })),
        });
        return (
          <div class={n === marked ? "rule marked" : "rule"}>
            <div class="row">
              <select {...bound("action")}>
                {["allow", "ask", "deny"].map((each) => (
                  <option>{each}</option>
                ))}
              </select>
              {Object.entries(fields).map(([field, placeholder]) => (
                <input {...bound(field as keyof RuleText)} placeholder={placeholder} />
              ))}
            </div>
            <div class="row">
              <input class="mono" {...bound("when")} placeholder={when} />
              {rule.action === "ask" && <input type="number" min={1} {...bound("approvers")} placeholder="Approvers" />}
              <button
                type="button"
                class="up"
                data-acts
                disabled={n === 0}
                onClick={(event) => moveUp(n, event.currentTarget)}
              >
                Up
              </button>
              <ActionButton act={() => remove(n)}>Remove</ActionButton>
            </div>
          </div>
        );
      })}
      <div class="row">
        <button type="button" onClick={() => onEdit([...rules, textOf({})])}>
          {add}
        </button>
      </div>
    </>
  );
}
