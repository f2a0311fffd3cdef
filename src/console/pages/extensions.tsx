import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { describePermission, permissionsOf } from "../../../capabilities/compare.ts";
import type { Extension } from "../../client/index.ts";
import { STARTER } from "../../client/starter.ts";
import { sourceDiff } from "../../contract/source-diff.ts";
import { Editor } from "../parts/editor.tsx";
import { Empty, Failure, Header, Load, Status, Table, Tabs, When } from "../parts/layout.tsx";
import { Diff, Text } from "../parts/text.tsx";
import { TryTool } from "../parts/try-tool.tsx";
import { collect, linkTo, may, useAction, useHere, useLoad } from "../session.ts";

/** No extension can have this name. */
const NEW = "_new";
const EXAMPLE = { "index.ts": STARTER };
const VERSIONS_SHOWN = 20;

export const inWords = ({ capabilities }: Pick<Extension, "capabilities">): string =>
  permissionsOf(capabilities).map(describePermission).join(", ") || "only compute";

function Changes({ name, version }: Extension): JSX.Element {
  const { client } = useHere();
  const filesOf = async (n: number): Promise<Record<string, string>> =>
    n > 0 ? (await client.extensions.version({ name, version: n })).extension.files : {};
  const diff = useLoad(
    async () => sourceDiff(await filesOf(version - 1), await filesOf(version)),
    [name, version],
    false,
  );
  return <Load of={diff}>{(text) => <Diff text={text} />}</Load>;
}

function Versions({ live }: { live: Extension }): JSX.Element {
  const { client, session, me } = useHere();
  const { name } = live;
  const [count, setCount] = useState(VERSIONS_SHOWN);
  const [open, setOpen] = useState<number[]>([]);
  const loaded = useLoad(
    () => collect(client.all("extensions.versions", { name, after: String(Math.max(0, live.version - count)) })),
    [live.version, count],
    false,
  );
  const action = useAction();
  const rollBack = async (version: number): Promise<void> => {
    const answer = await client.extensions.rollback({ name, version, expectedVersion: live.version });
    if ("approval" in answer) location.hash = linkTo(session, "approvals", answer.approval.id);
  };
  return (
    <>
      <Failure error={action.error} />
      <Load of={loaded}>
        {(versions) =>
          versions.toReversed().map((each) => (
            <div class="card stack" key={each.version}>
              <div class="row apart">
                <div>
                  <h2>
                    Version {each.version} {each.version === live.version && <Status is="live" />}
                  </h2>
                  <p class="quiet">
                    <Text>{each.deployedBy.subject}</Text>, <When at={each.deployedAt} />.
                    {each.rollbackOf && ` A rollback to version ${each.rollbackOf}.`} It may{" "}
                    <Text>{inWords(each)}</Text>.
                  </p>
                </div>
                {each.digest !== live.digest && may(me, "agent") && (
                  <button disabled={action.busy} onClick={action.on(() => rollBack(each.version))}>
                    Roll back to {each.version}
                  </button>
                )}
              </div>
              <details onToggle={() => setOpen([...open, each.version])}>
                <summary>Changes</summary>
                {open.includes(each.version) && <Changes {...each} />}
              </details>
            </div>
          ))
        }
      </Load>
      {live.version > count && <button onClick={() => setCount(count + VERSIONS_SHOWN)}>Show older versions</button>}
    </>
  );
}

function Source({ name, version }: Extension): JSX.Element {
  const { client } = useHere();
  const loaded = useLoad(() => client.extensions.version({ name, version }), [name, version], false);
  return (
    <Load of={loaded}>
      {({ extension }) => (
        <Editor
          name={name}
          version={version}
          initial={extension.files}
          dependencies={"package.json" in extension.files ? undefined : extension.lock?.requested}
        />
      )}
    </Load>
  );
}

function One({ name }: { name: string }): JSX.Element {
  const { client, session, me } = useHere();
  const loaded = useLoad(() => client.extensions.get({ name }), [name]);
  const [tab, setTab] = useState<"Tools" | "Source" | "Versions">("Tools");
  const action = useAction();
  const publish = async ({ version }: Extension): Promise<void> => {
    if (!confirm(`Publish version ${version} of ${name}? Every session can then read and install it.`)) return;
    await client.library.publish({ extension: name, version });
    location.hash = linkTo(session, "library");
  };
  const remove = async (): Promise<void> => {
    if (!confirm(`Delete ${name}? Its stored data is erased too.`)) return;
    const paused = await client.extensions.delete({ name });
    location.hash = paused ? linkTo(session, "approvals", paused.approval.id) : linkTo(session, "extensions");
  };
  return (
    <Load of={loaded}>
      {({ extension }) => (
        <>
          <Header
            title={name}
            back={[linkTo(session, "extensions"), "Extensions"]}
            about={
              <>
                Version {extension.version}. It may <Text>{inWords(extension)}</Text>.
              </>
            }
          >
            {may(me, "approver") && <button onClick={action.on(() => publish(extension))}>Publish…</button>}
            {may(me, "agent") && <button onClick={action.on(remove)}>Delete…</button>}
          </Header>
          {extension.suspended && <p class="failure">Suspended until it is deployed again. {extension.suspended}</p>}
          <Failure error={action.error} />
          <Tabs names={["Tools", "Source", "Versions"]} chosen={tab} choose={setTab} />
          {tab === "Tools" && extension.tools.map((tool) => <TryTool key={tool.name} tool={tool} />)}
          {tab === "Source" && <Source {...extension} />}
          {tab === "Versions" && <Versions live={extension} />}
        </>
      )}
    </Load>
  );
}

function All(): JSX.Element {
  const { client, session, me } = useHere();
  const loaded = useLoad(() => collect(client.all("extensions.list")), []);
  const start = (text: string): JSX.Element | false =>
    may(me, "agent") && (
      <a class="button primary" href={linkTo(session, "extensions", NEW)}>
        {text}
      </a>
    );
  return (
    <>
      <Header title="Extensions" about="Each exported function is a tool.">
        {!!loaded.value?.length && start("New extension")}
      </Header>
      <Load of={loaded}>
        {(extensions) =>
          extensions.length === 0 ? (
            <Empty title="No extensions yet">
              <p>Models deploy theirs over MCP or in chat. You can write one here too.</p>
              {start("Start from an example")}
            </Empty>
          ) : (
            <Table
              head={["Name", "Tools", "May", "Deployed"]}
              rows={extensions.map((each) => [
                <>
                  <a href={linkTo(session, "extensions", each.name)}>{each.name}</a>{" "}
                  <span class="quiet">v{each.version}</span> {each.suspended && <Status is="suspended" />}
                </>,
                each.tools.length,
                <Text>{inWords(each)}</Text>,
                <span class="quiet">
                  <Text>{each.deployedBy.subject}</Text>, <When at={each.deployedAt} />
                </span>,
              ])}
            />
          )
        }
      </Load>
    </>
  );
}

export function Extensions({ id }: { id?: string }): JSX.Element {
  const { session } = useHere();
  if (id !== NEW) return id ? <One name={id} /> : <All />;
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
      <Editor version={0} initial={EXAMPLE} />
    </>
  );
}
