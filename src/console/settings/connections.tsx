// What the session is connected to: outside MCP servers, and its webhook.
import type { JSX } from "preact";
import type { Output } from "../../client/index.ts";
import { RemoveButton } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { AddForm, type Credential, SecretChoice, ShownOnce } from "../parts/form.tsx";
import { count, Empty, Load, Table } from "../parts/layout.tsx";
import { List, pageOf, TextFilter } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { useParam } from "../state/address.ts";
import { useDraft, useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";
import { listIn } from "../state/input.ts";
import { useLoad } from "../state/server.ts";

function AttachForm(): JSX.Element {
  const { client } = useHere();
  const fields = useFields("MCP server", { name: "", url: "", authorization: "", secret: "" }, { isSecret: true });
  const attach = async (): Promise<void> => {
    const { url, authorization, secret } = fields.values;
    const name = fields.values.name.trim();
    const old = (await client.mcpServers.list()).servers.find((server) => server.name === name);
    const detail = `It is attached already, at ${old?.origin}. That address and its headers will be gone.`;
    if (old && !(await confirm({ title: `Replace ${name}?`, detail, verb: "Replace it" }))) return;
    const { server, skipped } = await client.mcpServers.set({
      name,
      url: url.trim(),
      headers: authorization ? { authorization } : {},
      secret: secret || undefined,
    });
    fields.discardSent(fields.values);
    const unusable = skipped.length > 0 ? ` ${skipped.length} more cannot be used: ${skipped[0]!.reason}` : "";
    notify(`${name} is attached, with ${count(server.tools.length, "tool")}.${unusable}`, {
      isBad: skipped.length > 0,
    });
  };
  return (
    <AddForm
      title="Attach a server"
      button="Attach"
      about="Give it a header, or one of the session's secrets as its bearer token."
      add={attach}
    >
      <label>
        Name
        <input {...fields.bind("name")} required placeholder="docs" />
      </label>
      <label>
        URL
        <input {...fields.bind("url")} type="url" required />
      </label>
      <label>
        Authorization header
        <input {...fields.bind("authorization")} type="password" autocomplete="new-password" placeholder="Bearer …" />
      </label>
      <SecretChoice {...fields.bind("secret")} />
    </AddForm>
  );
}

export function McpServers(): JSX.Element {
  const { client } = useHere();
  const query = useParam("q");
  return (
    <>
      <p class="quiet">A server's tools join the session's. Each call waits for a person, unless a rule allows it.</p>
      <AttachForm />
      <div class="filters">
        <TextFilter param="q" label="Search" hint="A server or a tool" />
      </div>
      <List
        name="MCP servers"
        filter={{ query }}
        load={(reader, paging) =>
          pageOf(reader.all("mcpServers.list"), paging, query, ({ name, origin, tools }) =>
            [name, origin, ...tools].join(" "),
          )
        }
        empty={<Empty title="No server is attached" />}
      >
        {(servers) => (
          <Table
            head={["Name", "At", "Tools", ""]}
            items={servers}
            keyOf={({ name }) => name}
            cells={({ name, origin, tools }) => [
              name,
              origin,
              <details>
                <summary>{tools.length}</summary>
                {tools.join(", ")}
              </details>,
              <RemoveButton
                verb="Detach"
                what={name}
                detail="Its tools leave the session."
                remove={() => client.mcpServers.delete({ name })}
              />,
            ]}
          />
        )}
      </List>
    </>
  );
}

function WebhookForm({ url, events = [] }: Output<"webhook.get">): JSX.Element {
  const { client } = useHere();
  // The URL of a webhook is often a credential itself.
  const fields = useFields("webhook", { url: url ?? "", events: events.join(", "), secret: "" }, { isSecret: true });
  const made = useDraft<Credential>("webhook secret to copy", { isSecret: true });
  const set = async (): Promise<void> => {
    const wanted = listIn(fields.values.events.replaceAll(" ", ","));
    const sent = {
      url: fields.values.url.trim(),
      events: wanted.length > 0 ? wanted : undefined,
      secret: fields.values.secret.trim() || undefined,
    };
    const { url: old } = await client.webhook.get();
    const changes = [old !== sent.url && `stop going to ${old}`, !sent.secret && "are signed with a new secret"];
    const detail = changes.filter(Boolean).join(", and ");
    const question = { title: "Replace the webhook?", detail: `Messages ${detail}.`, verb: "Replace it" };
    if (old && detail && !(await confirm(question))) return;
    const { secret } = await client.webhook.set(sent);
    if (sent.secret) notify("The webhook is set.");
    else made.update(() => ({ about: "The secret that signs its messages", value: secret }));
    fields.discard();
  };
  if (made.value) return <ShownOnce draft={made} />;
  return (
    <AddForm title="Set the webhook" button="Set the webhook" add={set}>
      <label>
        URL
        <input {...fields.bind("url")} type="url" required placeholder="https://example.com/whittle" />
      </label>
      <label>
        Events, if not only new approvals
        <input {...fields.bind("events")} spellcheck={false} placeholder="approval.*, fiber.failed" />
      </label>
      <label>
        Secret, if not a new one
        <input {...fields.bind("secret")} type="password" autocomplete="new-password" placeholder="whsec_…" />
      </label>
    </AddForm>
  );
}

export function Webhook(): JSX.Element {
  const { client } = useHere();
  const loaded = useLoad(["webhook"], (reader) => reader.webhook.get());
  return (
    <>
      <p class="quiet">The webhook is told of each new approval, with a link to it, or of the events that you name.</p>
      <Load of={loaded}>
        {({ url, events = ["approval.requested"] }) => (
          <div class="card row apart">
            <p>
              <Text>{url ? `Messages go to ${url} for ${events.join(", ")}` : "No webhook is set."}</Text>
            </p>
            {url && (
              <RemoveButton
                verb="Remove"
                what="the webhook"
                detail="Messages that wait for it are dropped."
                remove={() => client.webhook.delete()}
              />
            )}
          </div>
        )}
      </Load>
      {loaded.value && <WebhookForm {...loaded.value} />}
    </>
  );
}
