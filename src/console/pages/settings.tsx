import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { Failure, Header, Load, Table, Tabs, When } from "../parts/layout.tsx";
import { PolicyForm } from "../parts/policy.tsx";
import { listIn } from "../parts/rules.tsx";
import { Block, Text } from "../parts/text.tsx";
import { collect, download, fieldsOf, may, useAction, useHere, useLoad } from "../session.ts";

function AddForm({
  button,
  tone = "primary",
  add,
  children,
}: {
  button: string;
  tone?: string;
  add: (fields: Record<string, string>) => Promise<unknown>;
  children: ComponentChildren;
}): JSX.Element {
  const action = useAction();
  const submit = async (form: HTMLFormElement): Promise<void> => (await add(fieldsOf(form)), form.reset());
  return (
    <form
      class="card stack"
      autocomplete="off"
      onSubmit={(event) => action.on(() => submit(event.target as HTMLFormElement))(event)}
    >
      <div class="filters">{children}</div>
      <Failure error={action.error} />
      <div class="row">
        <button class={tone} disabled={action.busy}>
          {button}
        </button>
      </div>
    </form>
  );
}

function Remove({ verb, what, remove }: { verb: string; what: string; remove: () => Promise<unknown> }): JSX.Element {
  const action = useAction();
  return (
    <>
      <button
        class="link"
        aria-label={`${verb} ${what}`}
        onClick={action.on(async () => confirm(`${verb} ${what}?`) && remove())}
      >
        {verb}…
      </button>
      <Failure error={action.error} />
    </>
  );
}

function Policy(): JSX.Element {
  const { client, me } = useHere();
  const remembered = useLoad(() => collect(client.all("policy.remembered")), []).value ?? [];
  return (
    <>
      <Load of={useLoad(() => client.policy.get(), [], false)}>{(loaded) => <PolicyForm {...loaded} />}</Load>
      {remembered.length > 0 && (
        <Table
          head={["No longer asked about", "When", "By", ""]}
          rows={remembered.map(({ id, call, request = call, when = "Always", approvedBy }) => [
            <code>
              <Text>{request}</Text>
            </code>,
            <Text>{when}</Text>,
            <Text>{approvedBy.map(({ subject }) => subject).join(", ")}</Text>,
            may(me, "approver") && <Remove verb="Forget" what={request} remove={() => client.policy.forget({ id })} />,
          ])}
        />
      )}
    </>
  );
}

function Secrets(): JSX.Element {
  const { client, me } = useHere();
  const loaded = useLoad(() => collect(client.all("secrets.list")), []);
  return (
    <>
      <p class="quiet">
        A secret is put into requests to its own hosts, outside the sandbox. It can never be read back.
      </p>
      <Load of={loaded}>
        {(secrets) =>
          secrets.length > 0 && (
            <Table
              head={["Name", "Hosts", "Set", ""]}
              rows={secrets.map(({ name, hosts, updatedAt }) => [
                <code>{name}</code>,
                hosts.join(", "),
                <When at={updatedAt} />,
                may(me) && <Remove verb="Delete" what={name} remove={() => client.secrets.delete({ name })} />,
              ])}
            />
          )
        }
      </Load>
      {may(me) && (
        <AddForm
          button="Set the secret"
          add={({ name = "", value = "", hosts }) =>
            client.secrets.set({ name: name.trim(), value, hosts: listIn(hosts) })
          }
        >
          <label>
            Name
            <input name="name" required placeholder="GITHUB_TOKEN" />
          </label>
          <label>
            Value
            <input name="value" type="password" autocomplete="new-password" required />
          </label>
          <label>
            Hosts
            <input name="hosts" required placeholder="api.github.com" />
          </label>
        </AddForm>
      )}
    </>
  );
}

function Tokens(): JSX.Element {
  const { client } = useHere();
  const loaded = useLoad(() => collect(client.all("tokens.list")), []);
  const [minted, setMinted] = useState<string>();
  const mint = async ({ role, subject, days }: Record<string, string>): Promise<void> =>
    setMinted(
      (
        await client.tokens.create({
          role: role as "agent",
          subject: subject || undefined,
          ttlSeconds: Number(days) * 86_400,
        })
      ).token,
    );
  return (
    <>
      <Load of={loaded}>
        {(tokens) =>
          tokens.length > 0 && (
            <Table
              head={["Subject", "Role", "Expires", ""]}
              rows={tokens.map(({ id, subject, role, expiresAt }) => [
                <Text>{subject}</Text>,
                role,
                <When at={expiresAt} />,
                <Remove verb="Revoke" what={subject} remove={() => client.tokens.revoke({ id })} />,
              ])}
            />
          )
        }
      </Load>
      <AddForm button="Mint a token" add={mint}>
        <label>
          Role
          <select name="role">
            {["agent", "approver", "auditor"].map((role) => (
              <option>{role}</option>
            ))}
          </select>
        </label>
        <label>
          Subject
          <input name="subject" placeholder="Its name in the audit log" />
        </label>
        <label>
          Days
          <input name="days" type="number" min={1} max={365} defaultValue={30} required />
        </label>
      </AddForm>
      {minted && (
        <output class="notice good stack">
          Copy it now. It is not shown again.
          <Block text={minted} />
        </output>
      )}
    </>
  );
}

function McpServers(): JSX.Element {
  const { client } = useHere();
  const loaded = useLoad(() => collect(client.all("mcpServers.list")), []);
  const attach = ({ name = "", url = "", authorization }: Record<string, string>): Promise<unknown> =>
    client.mcpServers.set({ name: name.trim(), url: url.trim(), headers: authorization ? { authorization } : {} });
  return (
    <>
      <p class="quiet">A server's tools join the session's. Each call waits for a person, unless a rule allows it.</p>
      <Load of={loaded}>
        {(servers) =>
          servers.length > 0 && (
            <Table
              head={["Name", "At", "Tools", ""]}
              rows={servers.map(({ name, origin, tools }) => [
                name,
                origin,
                <details>
                  <summary>{tools.length}</summary>
                  {tools.join(", ")}
                </details>,
                <Remove verb="Detach" what={name} remove={() => client.mcpServers.delete({ name })} />,
              ])}
            />
          )
        }
      </Load>
      <AddForm button="Attach" add={attach}>
        <label>
          Name
          <input name="name" required placeholder="docs" />
        </label>
        <label>
          URL
          <input name="url" type="url" required />
        </label>
        <label>
          Authorization header
          <input name="authorization" type="password" autocomplete="new-password" placeholder="Bearer …" />
        </label>
      </AddForm>
    </>
  );
}

function Session(): JSX.Element {
  const { client, session: name } = useHere();
  const action = useAction();
  const save = async (): Promise<void> =>
    download(`${name}.ndjson`, await new Response(await client.sessions.export({ name })).blob());
  const erase = async ({ typed }: Record<string, string>): Promise<void> => {
    if (typed !== name) throw new Error(`Type ${name} to confirm.`);
    await client.sessions.delete({ name });
    location.hash = "";
  };
  return (
    <>
      <div class="card row apart">
        <p>Everything in this session but its secrets' values, as one file.</p>
        <button disabled={action.busy} onClick={action.on(save)}>
          Export
        </button>
      </div>
      <Failure error={action.error} />
      <AddForm button="Delete this session" tone="danger" add={erase}>
        <label>
          Deleting erases it for good, with its audit log. Type its name to confirm
          <input name="typed" required />
        </label>
      </AddForm>
    </>
  );
}

const SECTIONS = { Policy, Secrets, Tokens, "MCP servers": McpServers, Session };

export function Settings(): JSX.Element {
  const { me, session } = useHere();
  const [tab, setTab] = useState<keyof typeof SECTIONS>("Policy");
  const Section = SECTIONS[tab];
  return (
    <>
      <Header
        title="Settings"
        about={`For the session ${session}.${may(me) ? "" : " Only the admin can change them."}`}
      />
      <Tabs
        names={(Object.keys(SECTIONS) as (typeof tab)[]).slice(0, may(me) ? undefined : 2)}
        chosen={tab}
        choose={setTab}
      />
      <Section />
    </>
  );
}
