import type { JSX } from "preact";
import { RemoveButton } from "../parts/controls.tsx";
import { AddForm, type Credential, ShownOnce } from "../parts/form.tsx";
import { Table, When } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { TokenList } from "../parts/token-list.tsx";
import { useDraft, useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";
import { listIn } from "../state/input.ts";

function TokenForm(): JSX.Element {
  const { client } = useHere();
  const fields = useFields("token for many sessions", { role: "approver", subject: "", sessions: "", days: "30" });
  const minted = useDraft<Credential>("token for many sessions to copy", { isSecret: true });
  const mint = async (): Promise<void> => {
    const { role, subject, sessions, days } = fields.values;
    const request = {
      role: role as "approver",
      subject,
      sessions: listIn(sessions),
      ttlSeconds: Number(days) * 86_400,
    };
    const made = await client.accountTokens.create(request);
    minted.update(() => ({ about: `The ${made.role} token of ${made.subject}`, value: made.token }));
    fields.discard();
  };
  if (minted.value) return <ShownOnce draft={minted} />;
  return (
    <AddForm title="Mint a token for many sessions" button="Mint a token" add={mint}>
      <label>
        Role
        <select {...fields.bind("role")}>
          <option value="approver">approver</option>
          <option value="auditor">auditor</option>
        </select>
      </label>
      <label>
        Subject
        <input {...fields.bind("subject")} required placeholder="Its name in the audit log" />
      </label>
      <label>
        Sessions
        <input {...fields.bind("sessions")} required placeholder="cust-*" spellcheck={false} />
      </label>
      <label>
        Days
        <input {...fields.bind("days")} type="number" min={1} max={365} required />
      </label>
    </AddForm>
  );
}

export function AccountTokens(): JSX.Element {
  const { client } = useHere();
  return (
    <>
      <TokenForm />
      <TokenList
        source="accountTokens.list"
        name="account tokens"
        emptyTitle="No such token is in use, and no one is signed in"
      >
        {(tokens) => (
          <Table
            head={["Subject", "Role", "Sessions", "Made by", "Expires", ""]}
            items={tokens}
            keyOf={({ id }) => id}
            cells={({ id, subject, role, sessions, person, expiresAt }) => [
              <Text>{subject}</Text>,
              role,
              sessions.join(", "),
              person ? "Signing in" : "The admin",
              <When at={expiresAt} />,
              <RemoveButton
                verb="Revoke"
                what={subject}
                detail={`It stops working at once.${person ? " They can sign in again for as long as the issuer gives them a role." : ""}`}
                remove={() => client.accountTokens.revoke({ id })}
              />,
            ]}
          />
        )}
      </TokenList>
    </>
  );
}
