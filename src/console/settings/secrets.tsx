import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { dependentsOf } from "../../client/dependents.ts";
import type { Item, Output } from "../../client/index.ts";
import { ActionButton, CopyButton, RemoveButton } from "../parts/controls.tsx";
import { Dialog } from "../parts/dialogs.tsx";
import { Empty, Status, Table, When } from "../parts/layout.tsx";
import { List, pageOf, TextFilter } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { useParam } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";
import { SecretForm } from "./secret-form.tsx";

type Secret = Item<"secrets.list">;
type Link = Output<"secrets.connect"> & { name: string };

const KINDS = { oauth2: "OAuth 2", jwt: "JWT", aws: "AWS", hmac: "HMAC" };

function kindOf({ type = "value", in: places = ["header"] }: Secret): string {
  return type === "value" ? `A key, in the ${places.join(", ")}` : KINDS[type];
}

function Connect({ link, onClose }: { link: Link; onClose: () => void }): JSX.Element {
  const { name, url, redirectUri, expiresAt } = link;
  return (
    <Dialog title={`Connect ${name}`} isNarrow onClose={onClose}>
      <p>
        Whoever opens this link puts their account at <Text>{new URL(url).host}</Text> behind the secret. It works once,
        and expires <When at={expiresAt} />.
      </p>
      <div class="row apart">
        <code class="preview">
          <Text>{url}</Text>
        </code>
        <CopyButton text={url} what="the link" />
      </div>
      <p class="quiet">
        If the provider refuses it, check that it knows the redirect URI <code>{redirectUri}</code>.
      </p>
      <div class="row end">
        <a class="button primary" href={url} target="_blank" rel="noreferrer">
          Open the provider
        </a>
        <button type="button" onClick={onClose}>
          Done
        </button>
      </div>
    </Dialog>
  );
}

export function Secrets(): JSX.Element {
  const { client, me } = useHere();
  const query = useParam("q");
  const [link, setLink] = useState<Link>();
  const actions = ({ name, canConnect, connection, template }: Secret): JSX.Element => (
    <span class="row end">
      {canConnect && (
        <ActionButton look="link" act={async () => setLink({ ...(await client.secrets.connect({ name })), name })}>
          {connection === "not_connected" ? "Connect…" : "Connect again…"}
        </ActionButton>
      )}
      {!template && (
        <RemoveButton
          verb="Delete"
          what={name}
          detail={async () => {
            const dependents = (await dependentsOf(client, name)).join(", ");
            return dependents ? `These need it, and will fail: ${dependents}.` : "Nothing in this session names it.";
          }}
          remove={() => client.secrets.delete({ name })}
        />
      )}
    </span>
  );
  return (
    <>
      <p class="quiet">
        A secret is put into requests to its own hosts, outside the sandbox. It can never be read back.
      </p>
      {may(me) && <SecretForm />}
      {link && <Connect link={link} onClose={() => setLink(undefined)} />}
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
            head={["Name", "Type", "Hosts", "Set", ""]}
            items={secrets}
            keyOf={({ name }) => name}
            cells={(secret) => [
              <code>{secret.name}</code>,
              <>
                {kindOf(secret)} {secret.connection && <Status is={secret.connection} />}
              </>,
              secret.hosts.join(", "),
              secret.template ? `By the template ${secret.template}` : <When at={secret.updatedAt} />,
              may(me) && actions(secret),
            ]}
          />
        )}
      </List>
    </>
  );
}
