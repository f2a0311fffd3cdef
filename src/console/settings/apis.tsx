import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Item } from "../../client/index.ts";
import { RemoveButton, UploadButton } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { AddForm, SecretChoice } from "../parts/form.tsx";
import { count, Empty, Load, Table, When } from "../parts/layout.tsx";
import { List, pageOf, TextFilter } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { linkHere, linkTo, useParam, withParams } from "../state/address.ts";
import { useFields } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { parseJson, textOfFile } from "../state/input.ts";
import { useLoad } from "../state/server.ts";
import { ApiTools } from "./api-tools.tsx";

type Api = Item<"apis.list">;

/** Adds an API, or gives the one that it is given a new document. */
function ApiForm({ of }: { of?: Api }): JSX.Element {
  const { client } = useHere();
  const fields = useFields(`API ${of?.name ?? "to add"}`, {
    name: of?.name ?? "",
    baseUrl: of?.baseUrl ?? "",
    secret: of?.secret ?? "",
    headers: Object.keys(of?.headers ?? {}).length > 0 ? JSON.stringify(of!.headers) : "",
  });
  const [file, setFile] = useState<File>();
  const add = async (): Promise<void> => {
    if (!file) throw new Error("Choose its OpenAPI document first.");
    const { baseUrl, secret, headers } = fields.values;
    const name = fields.values.name.trim();
    const spec = await textOfFile(file);
    const old = (await client.apis.list()).apis.find((api) => api.name === name);
    const detail = `It is at ${old?.baseUrl ?? old?.origin} now, with ${old?.secret ? `the secret ${old.secret}` : "no secret"}. This form replaces its settings. What was approved for an operation that changes is withdrawn.`;
    if (old && !(await confirm({ title: `Replace ${name}?`, detail, verb: "Replace it" }))) return;
    const { api, skipped, warnings } = await client.apis.set({
      name,
      spec,
      baseUrl: baseUrl.trim() || undefined,
      secret: secret || undefined,
      headers: headers.trim() ? (parseJson(headers, "Headers") as Record<string, string>) : undefined,
    });
    fields.discardSent(fields.values);
    setFile(undefined);
    const problems = [
      ...skipped
        .slice(0, 1)
        .map(({ tool, reason }) => `${skipped.length} more cannot be used, such as ${tool}: ${reason}`),
      ...warnings.map(({ message }) => message),
    ];
    notify([`${name} has ${count(api.tools.length, "tool")}.`, ...problems].join(" "), { isBad: problems.length > 0 });
  };
  return (
    <AddForm title={of ? "Set it again" : "Add an API"} button="Make the tools" add={add}>
      {!of && (
        <label>
          Name
          <input {...fields.bind("name")} required placeholder="github" />
        </label>
      )}
      <label>
        Base URL, if not the document's
        <input {...fields.bind("baseUrl")} type="url" />
      </label>
      <SecretChoice {...fields.bind("secret")} />
      <label>
        Headers for every request (JSON)
        <input {...fields.bind("headers")} spellcheck={false} />
      </label>
      <div class="row whole">
        <UploadButton accept=".json,.yaml,.yml" take={async ([chosen]) => setFile(chosen)}>
          Choose the document
        </UploadButton>
        <span class="quiet">
          <Text>{file?.name ?? "OpenAPI 3, in JSON or YAML"}</Text>
        </span>
      </div>
    </AddForm>
  );
}

function One({ name }: { name: string }): JSX.Element {
  const { session, me } = useHere();
  const isOnTool = !!useParam("tool");
  return (
    <Load of={useLoad(["every API"], async (client) => (await client.apis.list()).apis)}>
      {(apis) => {
        const api = apis.find((each) => each.name === name);
        if (!api) return <Empty title="There is no such API" />;
        return (
          <>
            <div class="row apart">
              <h2>
                <Text>{`${name}: ${api.title} ${api.version}, at ${api.origin}`}</Text>
              </h2>
              <a href={withParams(linkTo(session, "settings"), { tab: "apis" })}>All APIs</a>
            </div>
            {may(me) && !isOnTool && <ApiForm of={api} />}
            <ApiTools api={name} names={api.tools} />
          </>
        );
      }}
    </Load>
  );
}

function All(): JSX.Element {
  const { client, me } = useHere();
  const query = useParam("q");
  return (
    <>
      <p class="quiet">
        Each operation of an OpenAPI document becomes a tool. All but GET and HEAD wait for a person, unless a rule
        allows them.
      </p>
      {may(me) && <ApiForm />}
      <div class="filters">
        <TextFilter param="q" label="Search" hint="An API or a tool" />
      </div>
      <List
        name="APIs"
        filter={{ query }}
        load={(reader, paging) =>
          pageOf(reader.all("apis.list"), paging, query, ({ name, title, origin, tools }) =>
            [name, title, origin, ...tools].join(" "),
          )
        }
        empty={<Empty title="No API is set" />}
      >
        {(apis) => (
          <Table
            head={["Name", "At", "Secret", "Set", "Tools", ""]}
            items={apis}
            keyOf={({ name }) => name}
            cells={({ name, title, version, origin, secret, updatedAt, tools }) => [
              <>
                <a href={linkHere({ api: name, q: undefined, after: undefined })}>{name}</a>
                <span class="preview quiet">
                  <Text>{`${title} ${version}`}</Text>
                </span>
              </>,
              origin,
              secret && <code>{secret}</code>,
              <When at={updatedAt} />,
              tools.length,
              may(me) && (
                <RemoveButton
                  verb="Remove"
                  what={name}
                  detail="Its tools leave the session."
                  remove={() => client.apis.delete({ name })}
                />
              ),
            ]}
          />
        )}
      </List>
    </>
  );
}

export function Apis(): JSX.Element {
  const name = useParam("api");
  return name ? <One key={name} name={name} /> : <All />;
}
