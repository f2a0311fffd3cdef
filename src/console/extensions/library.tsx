import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Item, Sent } from "../../client/index.ts";
import { publisherOf } from "../../client/library.ts";
import { ActionButton, UploadButton } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { Empty, Failure, Header, Load, Table, When } from "../parts/layout.tsx";
import { List, TextFilter } from "../parts/list.tsx";
import { Code, Text } from "../parts/text.tsx";
import { useAction } from "../state/action.ts";
import { linkHere, linkTo, replaceAddress, useGoOn, useParam } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";
import { download, parseJson, textOfFile } from "../state/input.ts";
import { unlessMissing, useLoad } from "../state/server.ts";
import { permissionsText } from "./permissions.ts";
import { linkToDeployed } from "./source.ts";

type Entry = Item<"library.list">;

function Install({ entry: { name, version } }: { entry: Entry }): JSX.Element {
  const { client, session } = useHere();
  const goOn = useGoOn();
  const [typed, setTyped] = useState(name);
  const action = useAction();
  const install = async (): Promise<void> => {
    const as = typed.trim();
    const { extension: live } = (await unlessMissing(client.extensions.get({ name: as }))) ?? {};
    const detail = `Version ${live?.version} of this session's ${as} gives way to version ${version} of the library's ${name}, which gets its stored data.`;
    if (live && !(await confirm({ title: `Replace ${as}?`, detail, verb: "Replace it" }))) return;
    goOn(linkToDeployed(session, await client.library.install({ name, version, as, replace: !!live })));
  };
  return (
    <form class="stack" onSubmit={action.on(install)}>
      <div class="row bottom">
        <label>
          Install as
          <input required value={typed} onInput={({ currentTarget }) => setTyped(currentTarget.value)} />
        </label>
        <button class="primary" aria-disabled={action.isBusy}>
          Install version {version}
        </button>
      </div>
      <Failure error={action.error} />
    </form>
  );
}

function Versions({ name, shown }: { name: string; shown: number }): JSX.Element {
  return (
    <List
      name={`library versions/${name}`}
      size={10}
      load={async (client, paging) => {
        const { versions, next } = await client.library.versions({ name, ...paging });
        return { items: versions, next };
      }}
      empty={null}
    >
      {(versions) => (
        <Table
          head={["Version", "May", "Published"]}
          items={versions}
          keyOf={({ version }) => version}
          cells={(each) => [
            each.version === shown ? (
              <strong>Version {shown}</strong>
            ) : (
              <a href={linkHere({ version: each.version })}>Version {each.version}</a>
            ),
            <Text>{permissionsText(each)}</Text>,
            <span class="quiet">
              <Text>{publisherOf(each)}</Text>, <When at={each.publishedAt} />
            </span>,
          ]}
        />
      )}
    </List>
  );
}

function One({ name }: { name: string }): JSX.Element {
  const { client, session, me } = useHere();
  const list: [string, string] = [linkTo(session, "library"), "Library"];
  const goOn = useGoOn();
  const wanted = useParam("version");
  // It stays on the version that it first showed, so that what is installed is what was read.
  const loaded = useLoad(["library entry", name, wanted], (reader) => reader.library.get({ name, version: wanted }), {
    keepsPrevious: true,
  });
  const shown = loaded.value?.entry.version;
  useEffect(
    () => void (shown && !wanted && !loaded.isOutdated && replaceAddress(linkHere({ version: shown }))),
    [shown, wanted, loaded.isOutdated],
  );
  const remove = async (): Promise<void> => {
    const detail = "All its versions go, for every session. What was installed from it stays.";
    if (!(await confirm({ title: `Remove ${name} from the library?`, detail, verb: "Remove" }))) return;
    await client.library.delete({ name });
    goOn(linkTo(session, "library"));
  };
  const save = async (): Promise<void> =>
    download(`${name}.json`, JSON.stringify(await client.library.export({ name, version: shown })));
  return (
    <Load of={loaded} list={list}>
      {({ entry, files }) => {
        const packages = Object.keys(entry.dependencies).join(", ");
        return (
          <>
            <Header title={name} back={list} about={<Text>{entry.description}</Text>}>
              {may(me, "approver") && !entry.publisher.instance && <ActionButton act={save}>Export</ActionButton>}
              {may(me) && <ActionButton act={remove}>Remove…</ActionButton>}
            </Header>
            <div class="card stack">
              <p>
                <Text>{`Tools: ${entry.tools.map((tool) => tool.name).join(", ") || "none"}. It may ${permissionsText(entry)}.${packages && ` It uses ${packages}.`}`}</Text>
              </p>
              {may(me, "agent") && <Install entry={entry} />}
              {Object.entries(files).map(([file, text]) => (
                <section>
                  <h2 class="minor">
                    <Text>{file}</Text>
                  </h2>
                  <Code text={text} />
                </section>
              ))}
            </div>
            <h2>Versions</h2>
            <Versions name={name} shown={entry.version} />
          </>
        );
      }}
    </Load>
  );
}

function All(): JSX.Element {
  const { client, session, me } = useHere();
  const query = useParam("q");
  const take = async ([file]: File[]): Promise<void> => {
    const saved = parseJson(await textOfFile(file!), file!.name) as Sent<"library.import">;
    const detail = "If the library has an entry of the same name, this becomes its latest version.";
    if (!(await confirm({ title: `Import ${file!.name}?`, detail, verb: "Import" }))) return;
    const { entry } = await client.library.import(saved);
    notify(`The library has version ${entry.version} of ${entry.name}.`);
  };
  return (
    <>
      <Header title="Library" about="Extensions that any session can install.">
        {may(me) && (
          <UploadButton accept=".json" take={take}>
            Import
          </UploadButton>
        )}
      </Header>
      <div class="filters">
        <TextFilter param="q" label="Search" hint="What it does" />
      </div>
      <List
        name="library"
        filter={{ query }}
        load={async (reader, paging) => {
          const { entries, next } = await reader.library.list({ ...paging, query });
          return { items: entries, next };
        }}
        empty={
          <Empty title="The library is empty">
            <p>An admin or approver publishes an extension from its page.</p>
          </Empty>
        }
      >
        {(entries) => (
          <Table
            head={["Name", "What it is for", "May", "Published"]}
            items={entries}
            keyOf={({ name }) => name}
            cells={(each) => [
              <>
                <a href={linkTo(session, "library", each.name)}>{each.name}</a>{" "}
                <span class="quiet">v{each.version}</span>
              </>,
              <Text>{each.description.slice(0, 200)}</Text>,
              <Text>{permissionsText(each)}</Text>,
              <span class="quiet">
                <Text>{publisherOf(each)}</Text>, <When at={each.publishedAt} />
              </span>,
            ]}
          />
        )}
      </List>
    </>
  );
}

export function Library({ id }: { id?: string }): JSX.Element {
  return id ? <One name={id} /> : <All />;
}
