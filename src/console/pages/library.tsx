import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Output, Sent } from "../../client/index.ts";
import { Empty, Failure, Header, Load, When } from "../parts/layout.tsx";
import { Code, Text } from "../parts/text.tsx";
import { download, linkTo, may, parseJson, useAction, useHere, useLoad } from "../session.ts";
import { inWords } from "./extensions.tsx";

function Files({ name, version }: { name: string; version: number }): JSX.Element {
  const { client } = useHere();
  const loaded = useLoad(() => client.library.get({ name, version }), [name, version], false);
  return (
    <Load of={loaded}>
      {({ files }) =>
        Object.entries(files).map(([file, text]) => (
          <section>
            <h3>
              <Text>{file}</Text>
            </h3>
            <Code text={text} />
          </section>
        ))
      }
    </Load>
  );
}

function EntryCard({ entry }: Output<"library.publish">): JSX.Element {
  const { client, session, me } = useHere();
  const { name, version, description, publisher, publishedAt, tools, dependencies } = entry;
  const [open, setOpen] = useState(false);
  const [as, setAs] = useState(name);
  const action = useAction();
  const install = async (): Promise<void> => {
    const answer = await client.library.install({ name, version, as });
    location.hash =
      "approval" in answer ? linkTo(session, "approvals", answer.approval.id) : linkTo(session, "extensions", as);
  };
  const save = async (): Promise<void> =>
    download(`${name}.json`, new Blob([JSON.stringify(await client.library.export({ name, version }))]));
  const packages = Object.keys(dependencies).join(", ");
  return (
    <article class="card stack" aria-label={name}>
      <div class="row apart">
        <div>
          <h2>
            {name} <span class="quiet">v{version}</span>
          </h2>
          <p class="quiet">
            Published by <Text>{`${publisher.subject} in ${publisher.session}`}</Text>
            {publisher.instance && ` at ${publisher.instance}`}, <When at={publishedAt} />.
          </p>
        </div>
        <div class="row">
          {may(me, "approver") && !publisher.instance && <button onClick={action.on(save)}>Export</button>}
          {may(me, "agent") && (
            <input
              class="short"
              aria-label="Install as"
              title="Install as"
              value={as}
              onInput={({ currentTarget }) => setAs(currentTarget.value)}
            />
          )}
          {may(me, "agent") && (
            <button class="primary" disabled={action.busy} onClick={action.on(install)}>
              Install
            </button>
          )}
        </div>
      </div>
      <p>
        <Text>{description}</Text>
      </p>
      <p class="quiet">
        <Text>{`Tools: ${tools.map((tool) => tool.name).join(", ") || "none"}. It may ${inWords(entry)}.${packages && ` It uses ${packages}.`}`}</Text>
      </p>
      <Failure error={action.error} />
      <details onToggle={() => setOpen(true)}>
        <summary>Source</summary>
        {open && <Files name={name} version={version} />}
      </details>
    </article>
  );
}

export function Library(): JSX.Element {
  const { client, me } = useHere();
  const [query, setQuery] = useState("");
  const loaded = useLoad(() => client.library.list({ query }), [query]);
  const action = useAction();
  const take = async (file: File): Promise<unknown> =>
    client.library.import(parseJson(await file.text(), file.name) as Sent<"library.import">);
  return (
    <>
      <Header title="Library" about="Extensions that any session can install.">
        {may(me) && (
          <label class="button upload">
            Import
            <input
              type="file"
              accept=".json"
              onChange={({ currentTarget }) => action.on(() => take(currentTarget.files![0]!))()}
            />
          </label>
        )}
      </Header>
      <input
        type="search"
        aria-label="Search"
        placeholder="Search"
        value={query}
        onInput={({ currentTarget }) => setQuery(currentTarget.value)}
      />
      <Failure error={action.error} />
      <Load of={loaded}>
        {({ entries, next }) => (
          <>
            {entries.length === 0 && (
              <Empty title={query ? "Nothing matches" : "The library is empty"}>
                <p>An admin or approver publishes an extension from its page.</p>
              </Empty>
            )}
            {entries.map((entry) => (
              <EntryCard key={entry.name} entry={entry} />
            ))}
            {next && <p class="quiet">There are more. Search to find them.</p>}
          </>
        )}
      </Load>
    </>
  );
}
