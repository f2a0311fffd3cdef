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
  const fields = useFields("token to mint", { role: "agent", subject: "", tools: "", days: "30" });
  const minted = useDraft<Credential>("token to copy", { isSecret: true });
  const mint = async (): Promise<void> => {
    const { role, subject, tools, days } = fields.values;
    const made = await client.tokens.create({
      role: role as "agent",
      subject: subject.trim() || undefined,
      tools: role === "caller" ? listIn(tools) : undefined,
      ttlSeconds: Number(days) * 86_400,
    });
    minted.update(() => ({ about: `The ${made.role} token of ${made.subject}`, value: made.token }));
    fields.discard();
  };
  if (minted.value) return <ShownOnce draft={minted} />;
  return (
    <AddForm title="Mint a token" button="Mint a token" add={mint}>
      <label>
        Role
        <select {...fields.bind("role")}>
          {["agent", "approver", "auditor", "caller"].map((role) => (
            <option value={role}>{role}</option>
          ))}
        </select>
      </label>
      <label>
        Subject
        <input {...fields.bind("subject")} placeholder="Its name in the audit log" />
      </label>
      {fields.values.role === "caller" && (
        <label>
          Tools that it may call
          <input {...fields.bind("tools")} required placeholder="orders_*" spellcheck={false} />
        </label>
      )}
      <label>
        Days
        <input {...fields.bind("days")} type="number" min={1} max={365} required />
      </label>
    </AddForm>
  );
}

export function Tokens(): JSX.Element {
  const { client } = useHere();
  const detail =
    "It stops working at once, and its executions, approvals and fibers are ended, but for those that were adopted.";
  return (
    <>
      <TokenForm />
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
