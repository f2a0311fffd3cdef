// Edits the policy. Until something is typed it follows the server's. A draft knows the policy that it began from, and
// never replaces a later one unasked.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Output, Sent } from "../../client/index.ts";
import { sourceDiff } from "../../contract/source-diff.ts";
import { Unsaved } from "../parts/controls.tsx";
import { confirm } from "../parts/dialogs.tsx";
import { count, Failure, Load } from "../parts/layout.tsx";
import { Diff } from "../parts/text.tsx";
import { useAction } from "../state/action.ts";
import { useDraft } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { listIn } from "../state/input.ts";
import { reload, useLoad } from "../state/server.ts";
import { callRules, requestRules, Rules, type RuleText, textOf } from "./rules.tsx";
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

function changesBetween(before: Saved, after: Saved): string {
  const file = ({ policy }: Saved): Record<string, string> => ({ policy: `${JSON.stringify(policy, null, 2)}\n` });
  return sourceDiff(file(before), file(after));
}

function PolicyForm({ saved }: { saved: Saved }): JSX.Element {
  const { client, me } = useHere();
  const draft = useDraft<{ base: Saved; typed: Typed }>(POLICY_DRAFT);
  const { base, typed } = draft.value ?? { base: saved, typed: typedOf(saved) };
  const isOvertaken = base.version !== saved.version;
  const [savedAs, setSavedAs] = useState<number>();
  const [answer, setAnswer] = useState<Explanation>();
  const action = useAction();

  const edit = (fields: Partial<Typed>): void => {
    const next = { ...typed, ...fields };
    draft.update(() => (JSON.stringify(next) === JSON.stringify(typedOf(saved)) ? undefined : { base, typed: next }));
    setAnswer(undefined);
    action.clearError();
  };
  const save = async (): Promise<void> => {
    const overwrite = {
      title: "Undo the changes that were made meanwhile?",
      detail: <Diff text={changesBetween(base, saved)} />,
      verb: "Save over them",
    };
    if (isOvertaken && !(await confirm(overwrite))) return;
    const { remembered } = await client.policy.remembered();
    const forget = {
      title: `Forget ${count(remembered.length, "remembered approval")}?`,
      detail: "Saving the policy makes those calls wait for a person again.",
      verb: "Save and forget",
    };
    if (remembered.length > 0 && !(await confirm(forget))) return;
    const { version } = await client.policy.set({ ...policyOf(typed, saved), expectedVersion: saved.version });
    draft.update((now) => (JSON.stringify(now?.typed) === JSON.stringify(typed) ? undefined : now));
    setSavedAs(version);
    await reload();
  };
  const editor = (kind: "calls" | "requests"): JSX.Element => {
    const [, list, index] = /^(\w+)\[(\d+)\]$/.exec(answer?.rule ?? "") ?? [];
    return (
      <Rules
        kind={kind}
        rules={typed[kind]}
        onEdit={(rules) => edit({ [kind]: rules })}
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
                  onInput={(event) => edit({ [name]: event.currentTarget.value })}
                />
              </label>
            ))}
          </div>
          <label class="check">
            <input type="checkbox" checked={typed.kv} onChange={() => edit({ kv: !typed.kv })} />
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
          {isOvertaken && !action.isBusy && (
            <div class="notice" role="alert">
              The policy was changed while you were editing it. Your draft is kept, and does not have these changes.
              <Diff text={changesBetween(base, saved)} />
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
