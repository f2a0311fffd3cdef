import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Output } from "../../client/index.ts";
import { fieldsOf, may, useAction, useHere } from "../session.ts";
import { Failure } from "./layout.tsx";
import { callRules, listIn, requestRules, Rules, textOf } from "./rules.tsx";
import { type Explanation, TryPolicy } from "./try-policy.tsx";

export function PolicyForm({ policy, version: loadedVersion }: Output<"policy.get">): JSX.Element {
  const { capabilities, packages = ["*"] } = policy;
  const { client, me } = useHere();
  const [rules, setRules] = useState({ calls: policy.calls.map(textOf), requests: policy.requests?.map(textOf) ?? [] });
  const [version, setVersion] = useState(loadedVersion);
  const [saved, setSaved] = useState(false);
  const [answer, setAnswer] = useState<Explanation>();
  const action = useAction();
  const draft = (): Pick<typeof policy, "calls" | "requests"> => ({
    calls: callRules(rules.calls),
    requests: requestRules(rules.requests),
  });
  const save = async ({ net, secrets, tools, read, write, kv, npm }: Record<string, string>): Promise<void> => {
    const lists = {
      net: listIn(net),
      secrets: listIn(secrets),
      tools: listIn(tools),
      state: { read: listIn(read), write: listIn(write) },
    };
    const now = await client.policy.set({
      ...draft(),
      packages: listIn(npm),
      capabilities: { ...capabilities, ...lists, kv: !!kv },
      expectedVersion: version,
    });
    setVersion(now.version);
    setSaved(true);
  };
  const editor = (kind: keyof typeof rules): JSX.Element => {
    const [, list, index] = /^(\w+)\[(\d+)\]$/.exec(answer?.rule ?? "") ?? [];
    const onEdit = (edited: (typeof rules)[typeof kind]): void => {
      setRules({ ...rules, [kind]: edited });
      setSaved(false);
      setAnswer(undefined);
    };
    return <Rules kind={kind} rules={rules[kind]} onEdit={onEdit} marked={list === kind ? Number(index) : undefined} />;
  };
  const list = (name: string, label: string, items: string[] = [], placeholder = "None"): JSX.Element => (
    <label>
      {label}
      <input name={name} defaultValue={items.join(", ")} placeholder={placeholder} />
    </label>
  );
  return (
    <>
      <form
        class="card"
        onInput={() => setSaved(false)}
        onSubmit={(event) => action.on(() => save(fieldsOf(event.target as HTMLFormElement)))(event)}
      >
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
            {list("net", "Hosts", capabilities.net)}
            {list("secrets", "Secrets", capabilities.secrets)}
            {list("tools", "Tools", capabilities.tools)}
            {list("npm", "npm packages", packages)}
            {list("read", "Folders to read", capabilities.state?.read)}
            {list("write", "Folders to write", capabilities.state?.write)}
          </div>
          <label class="check">
            <input type="checkbox" name="kv" defaultChecked={capabilities.kv} />
            Keep its own key-value data
          </label>
          <Failure error={action.error} />
          <div class="row">
            <button class="primary" disabled={action.busy}>
              Save the policy
            </button>
            <span class="quiet" role="status">
              {saved && "Saved."}
            </span>
          </div>
        </fieldset>
      </form>
      <TryPolicy draft={may(me) ? draft : undefined} answer={answer} onAnswer={setAnswer} />
    </>
  );
}
