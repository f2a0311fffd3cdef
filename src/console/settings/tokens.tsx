import type { JSX } from "preact";
import { TOKEN_ROLES } from "../../contract/roles.ts";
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
  const fields = useFields("token to mint", { role: "agent", subject: "", tools: "", days: "30" });
  const { role, subject, tools } = fields.values;
  return (
    <TokenForm
      title="Mint a token"
      roles={TOKEN_ROLES}
      fields={fields}
      mintedDraft="token to copy"
      mint={(ttlSeconds) =>
        client.tokens.create({
          role: role as "agent",
          subject: subject.trim() || undefined,
          tools: role === "caller" ? listIn(tools) : undefined,
          ttlSeconds,
        })
      }
    >
      {role === "caller" && (
        <label>
          Tools that it may call
          <input {...fields.bind("tools")} required placeholder="orders_*" spellcheck={false} />
        </label>
      )}
    </TokenForm>
  );
}

export function Tokens(): JSX.Element {
  const { client } = useHere();
  const detail =
    "It stops working at once, and its executions, approvals and fibers are ended, but for those that were adopted.";
  return (
    <>
      <NewToken />
      <TokenList source="tokens.list" name="tokens" emptyTitle="No token is in use">
        {(tokens) => (
          <Table
            head={["Subject", "Role", "Expires", ""]}
            items={tokens}
            keyOf={({ id }) => id}
            cells={({ id, subject, role, tools, expiresAt }) => [
              <Text>{subject}</Text>,
              tools ? `${role} of ${tools.join(", ")}` : role,
              <When at={expiresAt} />,
              <RemoveButton verb="Revoke" what={subject} detail={detail} remove={() => client.tokens.revoke({ id })} />,
            ]}
          />
        )}
      </TokenList>
    </>
  );
}
