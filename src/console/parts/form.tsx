// The forms that add something to the session, and what they show only once.
import type { ComponentChildren, JSX } from "preact";
import { CopyButton } from "./controls.tsx";
import { Failure } from "./layout.tsx";
import { Block, Text } from "./text.tsx";
import { useAction } from "../state/action.ts";
import type { Draft, Fields } from "../state/drafts.ts";
import { focusOnce } from "../state/focus.ts";
import { useLoad } from "../state/server.ts";

export function AddForm({
  title,
  button,
  look = "primary",
  about,
  add,
  children,
}: {
  title: string;
  button: string;
  look?: string;
  about?: ComponentChildren;
  add: () => Promise<unknown>;
  children: ComponentChildren;
}): JSX.Element {
  const action = useAction();
  return (
    <form class="card stack" autocomplete="off" onSubmit={action.on(add)} onInput={action.clearError}>
      <h2>{title}</h2>
      <div class="filters fill">{children}</div>
      {about && <p class="quiet">{about}</p>}
      <div class="row">
        <button class={look} aria-disabled={action.isBusy}>
          {button}
        </button>
      </div>
      <Failure error={action.error} />
    </form>
  );
}

/** One of the session's secrets that can be sent, or none. */
export function SecretChoice(control: ReturnType<Fields<string>["bind"]>): JSX.Element {
  const { value: secrets = [] } = useLoad(["secret names"], async (client) => (await client.secrets.list()).secrets);
  const names = secrets.filter(({ type }) => type !== "hmac").map(({ name }) => name);
  return (
    <label>
      Secret
      <select {...control}>
        {[...new Set(["", ...names, control.value])].map((name) => (
          <option value={name}>{name || "None"}</option>
        ))}
      </select>
    </label>
  );
}

/** The session's tools, for an input with `list="tools"` to suggest. */
export function ToolSuggestions(): JSX.Element {
  const { value: tools } = useLoad(["tools"], async (client) => (await client.tools.list({ listed: true })).tools, {
    fresh: "slow",
  });
  return (
    <datalist id="tools">
      {tools?.map(({ name }) => (
        <option value={name} />
      ))}
    </datalist>
  );
}

export interface Credential {
  about: string;
  value: string;
}

/** It stands in place of its form until it is dismissed, so that no second press can make another and hide it. */
export function ShownOnce({ draft }: { draft: Draft<Credential> }): JSX.Element {
  const { about, value } = draft.value!;
  return (
    <div class="card stack" ref={focusOnce} tabIndex={-1} role="status">
      <h2>
        <Text>{about}</Text>
      </h2>
      <p class="notice good">Copy it now. It is not shown again.</p>
      <Block text={value} />
      <div class="row apart">
        <CopyButton text={value} what="it" />
        <button type="button" onClick={draft.discard}>
          I have copied it
        </button>
      </div>
    </div>
  );
}
