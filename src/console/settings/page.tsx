import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ActionButton } from "../parts/controls.tsx";
import { notify } from "../parts/dialogs.tsx";
import { AddForm } from "../parts/form.tsx";
import { Header, Tabs, useTab } from "../parts/layout.tsx";
import { Block } from "../parts/text.tsx";
import { linkTo, useGoOn } from "../state/address.ts";
import { discardDrafts, useDraft } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { download } from "../state/input.ts";
import { cache } from "../state/server.ts";
import { Apis } from "./apis.tsx";
import { McpServers } from "./mcp-servers.tsx";
import { Policy, POLICY_DRAFT } from "./policy.tsx";
import { Secrets } from "./secrets.tsx";
import { Tokens } from "./tokens.tsx";
import { Webhook } from "./webhook.tsx";

function Session(): JSX.Element {
  const { client, session: name, me } = useHere();
  const goOn = useGoOn();
  const [typed, setTyped] = useState("");
  const save = async (): Promise<void> =>
    download(`${name}.ndjson`, await new Response(await client.sessions.export({ name })).blob());
  const erase = async (): Promise<void> => {
    if (typed.trim() !== name) throw new Error(`Type ${name} to confirm.`);
    await client.sessions.delete({ name });
    discardDrafts(me.subject, name);
    cache.removeQueries({ queryKey: [name], type: "inactive" });
    notify(`The session ${name} is deleted.`);
    goOn(linkTo(me.session));
  };
  return (
    <>
      <div class="card row apart">
        <p>Everything in this session but its secrets' values, as one file.</p>
        <ActionButton act={save}>Export</ActionButton>
      </div>
      <div class="card stack">
        <p>To move it to another installation, run this with the admin keys of both.</p>
        <Block text={`whittle sessions move ${name} --to URL --to-key KEY`} />
      </div>
      <AddForm title="Delete the session" button="Delete this session" look="danger" add={erase}>
        <label>
          Deleting erases it for good, with its audit log. Type its name to confirm
          <input required value={typed} onInput={({ currentTarget }) => setTyped(currentTarget.value)} />
        </label>
      </AddForm>
    </>
  );
}

const SECTIONS = { Policy, Secrets, Tokens, APIs: Apis, "MCP servers": McpServers, Webhook, Session };

export function Settings(): JSX.Element {
  const { me, session } = useHere();
  const names = (may(me) ? Object.keys(SECTIONS) : ["Policy", "Secrets", "APIs"]) as (keyof typeof SECTIONS)[];
  const Section = SECTIONS[useTab(names)];
  const hasDraft = useDraft(POLICY_DRAFT).value !== undefined;
  return (
    <>
      <Header
        title="Settings"
        about={`For the session ${session}.${may(me) ? "" : " Only the admin can change them."}`}
      />
      <Tabs base={linkTo(session, "settings")} names={names} marked={hasDraft && "Policy"} />
      <Section />
    </>
  );
}
