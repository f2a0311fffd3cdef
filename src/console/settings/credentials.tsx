// Secrets and tokens.
import type { JSX } from "preact";
import { RemoveButton } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { Empty, Table, When } from "../parts/layout.tsx";
import { List, pageOf, TextFilter } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { useParam } from "../state/address.ts";
import { useDraft, useFields } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { listIn } from "../state/input.ts";
import { AddForm, type Credential, ShownOnce } from "./form.tsx";

function SecretForm(): JSX.Element {
  const { client } = useHere();
  const fields = useFields("secret", { name: "", value: "", hosts: "" }, { isSecret: true });
  const set = async (): Promise<void> => {
    const { value, hosts } = fields.values;
    const name = fields.values.name.trim();
    const old = (await client.secrets.list()).secrets.find((secret) => secret.name === name);
    const detail = `It is set already, for ${old?.hosts.join(", ")}. Its present value cannot be read, and will be gone for good.`;
    if (old && !(await confirm({ title: `Replace the secret ${name}?`, detail, verb: "Replace it" }))) return;
    await client.secrets.set({ name, value, hosts: listIn(hosts) });
    fields.discardSent(fields.values);
    notify(`${name} is set.`);
  };
  return (
    <AddForm title="Set a secret" button="Set the secret" add={set}>
      <label>
        Name
        <input {...fields.bind("name")} required placeholder="GITHUB_TOKEN" />
      </label>
      <label>
        Value
        <input {...fields.bind("value")} type="password" autocomplete="new-password" required />
      </label>
      <label>
        Hosts
        <input {...fields.bind("hosts")} required placeholder="api.github.com" />
      </label>
    </AddForm>
  );
}

export function Secrets(): JSX.Element {
  const { client, me } = useHere();
  const query = useParam("q");
  return (
    <>
      <p class="quiet">
        A secret is put into requests to its own hosts, outside the sandbox. It can never be read back.
      </p>
      {may(me) && <SecretForm />}
      <div class="filters">
        <TextFilter param="q" label="Search" hint="A name or a host" />
      </div>
      <List
        name="secrets"
        filter={{ query }}
        load={(reader, paging) =>
          pageOf(reader.all("secrets.list"), paging, query, ({ name, hosts }) => `${name} ${hosts.join(" ")}`)
        }
        empty={<Empty title="No secret is set" />}
      >
        {(secrets) => (
          <Table
            head={["Name", "Hosts", "Set", ""]}
            items={secrets}
            keyOf={({ name }) => name}
            cells={({ name, hosts, updatedAt }) => [
              <code>{name}</code>,
              hosts.join(", "),
              <When at={updatedAt} />,
              may(me) && (
                <RemoveButton
                  verb="Delete"
                  what={name}
                  detail="Requests that need it fail from then on."
                  remove={() => client.secrets.delete({ name })}
                />
              ),
            ]}
          />
        )}
      </List>
    </>
  );
}

function TokenForm(): JSX.Element {
  const { client } = useHere();
  const fields = useFields("token to mint", { role: "agent", subject: "", days: "30" });
  const minted = useDraft<Credential>("token to copy", { isSecret: true });
  const mint = async (): Promise<void> => {
    const { role, subject, days } = fields.values;
    const made = await client.tokens.create({
      role: role as "agent",
      subject: subject.trim() || undefined,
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
          {["agent", "approver", "auditor"].map((role) => (
            <option value={role}>{role}</option>
          ))}
        </select>
      </label>
      <label>
        Subject
        <input {...fields.bind("subject")} placeholder="Its name in the audit log" />
      </label>
      <label>
        Days
        <input {...fields.bind("days")} type="number" min={1} max={365} required />
      </label>
    </AddForm>
  );
}

export function Tokens(): JSX.Element {
  const { client } = useHere();
  const query = useParam("q");
  const detail = "It stops working at once, and its executions, fibers and approvals are ended.";
  return (
    <>
      <TokenForm />
      <div class="filters">
        <TextFilter param="q" label="Search" hint="A subject or a role" />
      </div>
      <List
        name="tokens"
        filter={{ query }}
        load={(reader, paging) =>
          pageOf(reader.all("tokens.list"), paging, query, ({ id, subject, role }) => `${id} ${subject} ${role}`)
        }
        empty={<Empty title="No token is in use" />}
      >
        {(tokens) => (
          <Table
            head={["Subject", "Role", "Expires", ""]}
            items={tokens}
            keyOf={({ id }) => id}
            cells={({ id, subject, role, expiresAt }) => [
              <Text>{subject}</Text>,
              role,
              <When at={expiresAt} />,
              <RemoveButton verb="Revoke" what={subject} detail={detail} remove={() => client.tokens.revoke({ id })} />,
            ]}
          />
        )}
      </List>
    </>
  );
}
