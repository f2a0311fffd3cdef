import type { ComponentChildren, JSX } from "preact";
import { type Fields, useDraft } from "../state/drafts.ts";
import { AddForm, type Credential, ShownOnce } from "./form.tsx";

interface Props<Name extends string> {
  title: string;
  roles: readonly string[];
  needsSubject?: boolean;
  fields: Fields<Name | "role" | "subject" | "days">;
  /** The name of the draft that holds the new token until it is copied. */
  mintedDraft: string;
  mint: (ttlSeconds: number) => Promise<{ role: string; subject: string; token: string }>;
  /** The fields that say what the token is for. */
  children: ComponentChildren;
}

/** Mints a session's token or the account's, and shows it once. */
export function TokenForm<Name extends string>(props: Props<Name>): JSX.Element {
  const { title, roles, needsSubject, fields, mintedDraft, mint, children } = props;
  const minted = useDraft<Credential>(mintedDraft, { isSecret: true });
  const add = async (): Promise<void> => {
    const { role, subject, token } = await mint(Number(fields.values.days) * 86_400);
    minted.update(() => ({ about: `The ${role} token of ${subject}`, value: token }));
    fields.discard();
  };
  if (minted.value) return <ShownOnce draft={minted} />;
  return (
    <AddForm title={title} button="Mint a token" add={add}>
      <label>
        Role
        <select {...fields.bind("role")}>
          {roles.map((role) => (
            <option value={role}>{role}</option>
          ))}
        </select>
      </label>
      <label>
        Subject
        <input {...fields.bind("subject")} required={needsSubject} placeholder="Its name in the audit log" />
      </label>
      {children}
      <label>
        Days
        <input {...fields.bind("days")} type="number" min={1} max={365} required />
      </label>
    </AddForm>
  );
}
