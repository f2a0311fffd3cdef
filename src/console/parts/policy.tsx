import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Policy } from "../../../capabilities/policy.ts";
import { fieldsOf, may, useAction, useHere } from "../session.ts";
import { Failure } from "./layout.tsx";

export const listIn = (text = ""): string[] =>
  text
    .split(/[,\n]/)
    .map((item) => item.trim())
    .filter(Boolean);

export function PolicyForm({ policy: { calls, capabilities, packages = ["*"] } }: { policy: Policy }): JSX.Element {
  const { client, me } = useHere();
  const [rules, setRules] = useState(calls);
  const [saved, setSaved] = useState(false);
  const action = useAction();
  const edit = (next: Policy["calls"]): void => (setRules(next), setSaved(false));
  const save = async ({ net, secrets, tools, read, write, kv, npm }: Record<string, string>): Promise<void> => {
    const lists = {
      net: listIn(net),
      secrets: listIn(secrets),
      tools: listIn(tools),
      state: { read: listIn(read), write: listIn(write) },
    };
    await client.policy.set({
      packages: listIn(npm),
      calls: rules.filter(({ match }) => match !== ""),
      capabilities: { ...capabilities, ...lists, kv: !!kv },
    });
    setSaved(true);
  };
  const list = (name: string, label: string, items: string[] = [], placeholder = "None"): JSX.Element => (
    <label>
      {label}
      <input name={name} defaultValue={items.join(", ")} placeholder={placeholder} />
    </label>
  );
  return (
    <form
      class="card"
      onInput={() => setSaved(false)}
      onSubmit={(event) => action.on(() => save(fieldsOf(event.target as HTMLFormElement)))(event)}
    >
      <fieldset class="stack" disabled={!may(me)}>
        <div>
          <h2>Rules for calls</h2>
          <p class="quiet">The first match wins. A call that matches none is allowed.</p>
        </div>
        {rules.map((rule, n) => (
          <div class="row rule">
            <select
              aria-label={`Rule ${n + 1}: action`}
              value={rule.action}
              onChange={({ currentTarget }) => edit(rules.with(n, { ...rule, action: currentTarget.value as "ask" }))}
            >
              {["allow", "ask", "deny"].map((each) => (
                <option>{each}</option>
              ))}
            </select>
            <input
              aria-label={`Rule ${n + 1}: match`}
              placeholder="tools.mail_*, state.write or cdp.*"
              value={rule.match}
              onInput={({ currentTarget }) => edit(rules.with(n, { ...rule, match: currentTarget.value.trim() }))}
            />
            <button
              type="button"
              disabled={n === 0}
              onClick={() => edit(rules.with(n, rules[n - 1]!).with(n - 1, rule))}
            >
              Up
            </button>
            <button type="button" onClick={() => edit(rules.toSpliced(n, 1))}>
              Remove
            </button>
          </div>
        ))}
        <div class="row">
          <button type="button" onClick={() => edit([...rules, { match: "", action: "ask" }])}>
            Add a rule
          </button>
        </div>
        <div>
          <h2>What an agent may deploy without asking</h2>
          <p class="quiet">Put commas between entries. The hosts are also all that the browser reaches.</p>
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
  );
}
