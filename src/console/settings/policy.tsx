// Edits the policy. A field follows the server's until something is typed in it, and then never replaces a later change
// of that field unasked.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Output, Sent } from "../../client/index.ts";
import { sourceDiff } from "../../contract/source-diff.ts";
import { Unsaved } from "../parts/controls.tsx";
import { confirm } from "../parts/dialogs.tsx";
import { count, Failure, Load } from "../parts/layout.tsx";
import { Diff, Json } from "../parts/text.tsx";
import { useAction } from "../state/action.ts";
import { useDraft } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { listIn } from "../state/input.ts";
import { reload, useLoad } from "../state/server.ts";
import { callRules, lineOf, requestRules, Rules, type RuleText, textOf } from "./rules.tsx";
import { type Explanation, TryPolicy } from "./try-policy.tsx";

type Saved = Output<"policy.get">;

const LISTS = {
  net: "Hosts",
  secrets: "Secrets",
  tools: "Tools",
  npm: "npm packages",
  read: "Folders to read",
  write: "Folders to write",
};

type Typed = Record<keyof typeof LISTS, string> & { calls: RuleText[]; requests: RuleText[]; kv: boolean };

export const POLICY_DRAFT = "policy";

function typedOf({ policy: { calls, requests = [], packages = ["*"], capabilities } }: Saved): Typed {
  const text = (list: string[] = []): string => list.join(", ");
  return {
    calls: calls.map(textOf),
    requests: requests.map(textOf),
    net: text(capabilities.net),
    secrets: text(capabilities.secrets),
    tools: text(capabilities.tools),
    npm: text(packages),
    read: text(capabilities.state?.read),
    write: text(capabilities.state?.write),
    kv: !!capabilities.kv,
  };
}

/** The capabilities that the form has no field for stay as they are. */
function policyOf(
  { calls, requests, net, secrets, tools, npm, read, write, kv }: Typed,
  { policy }: Saved,
): Sent<"policy.set"> {
  return {
    calls: callRules(calls),
    requests: requestRules(requests),
    packages: listIn(npm),
    capabilities: {
      ...policy.capabilities,
      net: listIn(net),
      secrets: listIn(secrets),
      tools: listIn(tools),
      state: { read: listIn(read), write: listIn(write) },
      kv,
    },
  };
}

/** For each field that was typed in: what it held when that began, and what it holds now. */
type PolicyDraft = Partial<Record<keyof Typed, { base: unknown; typed: unknown }>>;

const areSame = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

function linesOf(value: unknown): string {
  if (!Array.isArray(value)) return `${String(value)}\n`;
  return (value as RuleText[]).map((rule) => `${lineOf(rule)}\n`).join("");
}

/** What others have done meanwhile to the fields of the draft, as a diff. */
function conflictsOf(draft: PolicyDraft, live: Typed): string {
  const fields = Object.entries(draft);
  return sourceDiff(
    Object.fromEntries(fields.map(([name, { base }]) => [name, linesOf(base)])),
    Object.fromEntries(fields.map(([name]) => [name, linesOf(live[name as keyof Typed])])),
  );
}

function PolicyForm({ saved }: { saved: Saved }): JSX.Element {
  const { client, me } = useHere();
  const draft = useDraft<PolicyDraft>(POLICY_DRAFT);
  const live = typedOf(saved);
  const changes = Object.entries(draft.value ?? {}).map(([name, field]) => [name, field.typed]);
  const typed = { ...live, ...Object.fromEntries(changes) } as Typed;
  const conflicts = conflictsOf(draft.value ?? {}, live);
  const [savedAs, setSavedAs] = useState<number>();
  const [answer, setAnswer] = useState<Explanation>();
  const action = useAction();

  const edit = (name: keyof Typed, value: Typed[keyof Typed]): void => {
    draft.update(({ [name]: field = { base: live[name] }, ...others } = {}) => {
      if (!areSame(value, live[name])) return { ...others, [name]: { base: field.base, typed: value } };
      return Object.keys(others).length > 0 ? others : undefined;
    });
    setAnswer(undefined);
    action.clearError();
  };
  const save = async (): Promise<void> => {
    const overwrite = {
      title: "Undo the changes that were made meanwhile?",
      detail: <Diff text={conflicts} />,
      verb: "Save over them",
    };
    if (conflicts && !(await confirm(overwrite))) return;
    const { remembered } = await client.policy.remembered();
    const forget = {
      title: `Forget ${count(remembered.length, "remembered approval")}?`,
      detail: "Saving the policy makes those calls wait for a person again.",
      verb: "Save and forget",
    };
    if (remembered.length > 0 && !(await confirm(forget))) return;
    const { version } = await client.policy.set({ ...policyOf(typed, saved), expectedVersion: saved.version });
    draft.update((now) => (areSame(now, draft.value) ? undefined : now));
    setSavedAs(version);
    await reload();
  };
  const editor = (kind: "calls" | "requests"): JSX.Element => {
    const [, list, index] = /^(\w+)\[(\d+)\]$/.exec((!answer?.template && answer?.rule) || "") ?? [];
    return (
      <Rules
        kind={kind}
        rules={typed[kind]}
        onEdit={(rules) => edit(kind, rules)}
        marked={list === kind ? Number(index) : undefined}
      />
    );
  };
  const tried = (): Sent<"policy.explain">["policy"] => ({
    calls: callRules(typed.calls),
    requests: requestRules(typed.requests),
  });

  return (
    <>
      {saved.template && (
        <details class="card">
          <summary>
            The template {saved.template.name} has a policy too. Of the two verdicts, the stricter holds.
          </summary>
          <Json value={saved.template.policy} />
        </details>
      )}
      <form class="card" onSubmit={action.on(save)}>
        <fieldset class="stack" disabled={!may(me)}>
          <div>
            <h2>Rules for requests</h2>
            <p class="quiet">
              They govern each fetch of every extension. The first match wins, and a request that matches none is
              allowed.
            </p>
          </div>
          {editor("requests")}
          <div>
            <h2>Rules for calls</h2>
            <p class="quiet">The first match wins. A call that matches none is allowed.</p>
          </div>
          {editor("calls")}
          <div>
            <h2>What an agent may deploy without asking</h2>
            <p class="quiet">
              Put commas between entries. The hosts are also all that the browser reaches, but for those that a request
              rule guards.
            </p>
          </div>
          <div class="filters wide">
            {(Object.keys(LISTS) as (keyof typeof LISTS)[]).map((name) => (
              <label>
                {LISTS[name]}
                <input
                  value={typed[name]}
                  placeholder="None"
                  onInput={(event) => edit(name, event.currentTarget.value)}
                />
              </label>
            ))}
          </div>
          <label class="check">
            <input type="checkbox" checked={typed.kv} onChange={() => edit("kv", !typed.kv)} />
            Keep its own key-value data
          </label>
          <div class="row">
            <button class="primary" aria-disabled={action.isBusy} disabled={!draft.value}>
              Save the policy
            </button>
            {draft.value && <Unsaved discard={draft.discard} />}
            <span class="quiet" role="status">
              {!draft.value && savedAs === saved.version && "Saved."}
            </span>
          </div>
          {conflicts && !action.isBusy && (
            <div class="notice" role="alert">
              The policy was changed while you were editing it. Your draft is kept, and does not have these changes.
              <Diff text={conflicts} />
            </div>
          )}
          <Failure error={action.error} lead="It was not saved." />
        </fieldset>
      </form>
      <TryPolicy draft={may(me) ? tried : undefined} answer={answer} onAnswer={setAnswer} />
    </>
  );
}

export function Policy(): JSX.Element {
  return (
    <Load of={useLoad(["policy"], (client) => client.policy.get())}>{(saved) => <PolicyForm saved={saved} />}</Load>
  );
}
