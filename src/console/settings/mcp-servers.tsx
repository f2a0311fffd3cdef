import type { JSX } from "preact";
import { RemoveButton } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { AddForm, SecretChoice } from "../parts/form.tsx";
import { count, Empty, Table } from "../parts/layout.tsx";
import { List, pageOf, TextFilter } from "../parts/list.tsx";
import { useParam } from "../state/address.ts";
import { useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";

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
