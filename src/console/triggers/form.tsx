import type { JSX } from "preact";
import type { Item } from "../../client/index.ts";
import { confirm, notify } from "../parts/dialogs.tsx";
import { AddForm, type Credential, ToolSuggestions } from "../parts/form.tsx";
import { linkTo, useGoOn } from "../state/address.ts";
import { type Draft, useDraft, useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";

export type Trigger = Item<"triggers.list">;
type Scheme = Trigger["verify"]["scheme"];

export const SCHEMES: Record<Scheme, string> = {
  standard: "Standard Webhooks",
  stripe: "Stripe",
  github: "GitHub",
  slack: "Slack",
  token: "A bearer token",
};

export const useMadeSecret = (name: string): Draft<Credential> =>
  useDraft(`secret of the trigger ${name}`, { isSecret: true });

/** Makes a trigger, or changes the one that it is given. */
export function TriggerForm({ of }: { of?: Trigger }): JSX.Element {
  const { client, session } = useHere();
  const goOn = useGoOn();
  const initial = {
    name: of?.name ?? "",
    tool: of?.tool ?? "",
    scheme: of?.verify.scheme ?? "standard",
    secret: "",
    retries: String(of?.retries ?? 0),
  };
  const fields = useFields(`trigger ${of?.name ?? "to make"}`, initial, { isSecret: true });
  const name = fields.values.name.trim();
  const made = useMadeSecret(name);
  const set = async (): Promise<void> => {
    const { tool, secret, retries } = fields.values;
    const scheme = fields.values.scheme as Scheme;
    const old = (await client.triggers.list()).triggers.find((trigger) => trigger.name === name);
    const isKept = !secret.trim() && old?.verify.scheme === scheme;
    const detail = `It runs ${old?.tool} now. Its URL stays the same, and ${isKept ? "so does its secret" : "what is signed with its present secret will be refused"}.`;
    const isPlain = of && isKept && old?.updatedAt === of.updatedAt;
    if (old && !isPlain && !(await confirm({ title: `Replace the trigger ${name}?`, detail, verb: "Replace it" })))
      return;
    const answer = await client.triggers.set({
      name,
      tool,
      verify: { scheme, secret: secret.trim() || undefined },
      retries: Number(retries),
    });
    if (answer.secret) made.update(() => ({ about: "The secret to give its sender", value: answer.secret! }));
    fields.discardSent(fields.values);
    notify(`${name} is set.`);
    goOn(linkTo(session, "triggers", name));
  };
  const about = `The secret is the sender's, or the name of one of the session's. Leave it empty to ${of?.verify.scheme === fields.values.scheme ? "keep it" : "have one made"}.`;
  return (
    <AddForm
      title={of ? "Change it" : "Make a trigger"}
      button={of ? "Save" : "Make the trigger"}
      about={about}
      add={set}
    >
      {!of && (
        <label>
          Name
          <input {...fields.bind("name")} required placeholder="stripe" />
        </label>
      )}
      <label>
        Tool
        <input {...fields.bind("tool")} list="tools" required />
      </label>
      <ToolSuggestions />
      <label>
        Verified as
        <select {...fields.bind("scheme")}>
          {Object.entries(SCHEMES).map(([value, text]) => (
            <option value={value}>{text}</option>
          ))}
        </select>
      </label>
      <label>
        Secret
        <input {...fields.bind("secret")} type="password" autocomplete="new-password" />
      </label>
      <label>
        Retries
        <input {...fields.bind("retries")} type="number" min={0} required />
      </label>
    </AddForm>
  );
}
