import type { JSX } from "preact";
import { ByWhom, Empty, Header, Status, Table } from "../parts/layout.tsx";
import { List, pageOf, TextFilter } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { linkTo, useParam, withParams } from "../state/address.ts";
import { useDraftNames } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { draftNameOf, Editor } from "./editor.tsx";
import { OneExtension } from "./one.tsx";
import { permissionsText } from "./permissions.ts";

/** No extension can have this name. */
const NEW = "_new";

function All(): JSX.Element {
  const { session, me } = useHere();
  const query = useParam("q");
  const drafts = useDraftNames();
  const hasNew = drafts.includes(`${session}/${draftNameOf()}`);
  // Listed by themselves, since an extension may have been deleted under its draft.
  const prefix = `${session}/${draftNameOf("")}`;
  const edited = drafts
    .filter((name) => name.startsWith(prefix) && name !== `${session}/${draftNameOf()}`)
    .map((name) => name.slice(prefix.length));
  const start = (text: string, look: string): JSX.Element | false =>
    may(me, "agent") && (
      <a class={look} href={linkTo(session, "extensions", NEW)}>
        {text}
      </a>
    );
  return (
    <>
      <Header title="Extensions" about="Each exported function is a tool.">
        {start(hasNew ? "Go on with your new extension" : "New extension", "button primary")}
      </Header>
      <div class="filters">
        <TextFilter param="q" label="Search" hint="A name, a tool or a permission" />
      </div>
      <List
        name="extensions"
        filter={{ query }}
        load={(client, paging) =>
          pageOf(
            client.all("extensions.list"),
            paging,
            query,
            (each) => `${each.name} ${each.tools.map(({ name }) => name).join(" ")} ${permissionsText(each)}`,
          )
        }
        empty={
          <Empty title="No extensions yet">
            <p>Models deploy theirs over MCP or in chat. You can write one here too.</p>
            {start("Start from an example", "button")}
          </Empty>
        }
      >
        {(extensions) => (
          <Table
            head={["Name", "Tools", "May", "Deployed"]}
            items={extensions}
            keyOf={({ name }) => name}
            cells={(each) => [
              <>
                <a href={linkTo(session, "extensions", each.name)}>{each.name}</a>{" "}
                <span class="quiet">v{each.version}</span> {each.suspended && <Status is="suspended" />}
              </>,
              each.tools.length,
              <Text>{permissionsText(each)}</Text>,
              <ByWhom actor={each.deployedBy} at={each.deployedAt} />,
            ]}
          />
        )}
      </List>
      {edited.length > 0 && (
        <p class="row">
          <span class="status warn">Unsaved drafts</span>
          {edited.map((name) => (
            <a href={withParams(linkTo(session, "extensions", name), { tab: "source" })}>{name}</a>
          ))}
        </p>
      )}
    </>
  );
}

export function Extensions({ id }: { id?: string }): JSX.Element {
  const { session } = useHere();
  if (id !== NEW) return id ? <OneExtension name={id} /> : <All />;
  return (
    <>
      <Header
        title="New extension"
        back={[linkTo(session, "extensions"), "Extensions"]}
        about={
          <>
            It is checked as you type.{" "}
            <a href="/llms.txt" target="_blank">
              Read the guide
            </a>
          </>
        }
      />
      <Editor />
    </>
  );
}
