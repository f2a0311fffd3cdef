import type { JSX } from "preact";
import { ACCOUNT_ROLES } from "../../contract/roles.ts";
import { RemoveButton } from "../parts/controls.tsx";
import { Table, When } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { TokenForm } from "../parts/token-form.tsx";
import { TokenList } from "../parts/token-list.tsx";
import { useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";
import { listIn } from "../state/input.ts";

function NewToken(): JSX.Element {
  const { client } = useHere();
  const fields = useFields("token for many sessions", { role: "approver", subject: "", sessions: "", days: "30" });
  const { role, subject, sessions } = fields.values;
  return (
    <TokenForm
      title="Mint a token for many sessions"
      roles={ACCOUNT_ROLES}
      needsSubject
      fields={fields}
      mintedDraft="token for many sessions to copy"
      mint={(ttlSeconds) =>
        client.accountTokens.create({ role: role as "approver", subject, sessions: listIn(sessions), ttlSeconds })
      }
    >
      <label>
        Sessions
        <input {...fields.bind("sessions")} required placeholder="cust-*" spellcheck={false} />
      </label>
    </TokenForm>
  );
}

export function AccountTokens(): JSX.Element {
  const { client } = useHere();
  return (
    <>
      <NewToken />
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
