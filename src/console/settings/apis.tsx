import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { RemoveButton, UploadButton } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { AddForm, SecretChoice } from "../parts/form.tsx";
import { count, Empty, Table, When } from "../parts/layout.tsx";
import { List, pageOf, TextFilter } from "../parts/list.tsx";
import { Block, Text } from "../parts/text.tsx";
import { useParam } from "../state/address.ts";
import { useFields } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { textOfFile } from "../state/input.ts";

function ApiForm(): JSX.Element {
  const { client } = useHere();
  const fields = useFields("API", { name: "", baseUrl: "", secret: "" });
  const [file, setFile] = useState<File>();
  const add = async (): Promise<void> => {
    if (!file) throw new Error("Choose its OpenAPI document first.");
    const { baseUrl, secret } = fields.values;
    const name = fields.values.name.trim();
    const spec = await textOfFile(file);
    const old = (await client.apis.list()).apis.find((api) => api.name === name);
    const detail = `It is set already, at ${old?.origin}. What was approved for an operation that changes is withdrawn.`;
    if (old && !(await confirm({ title: `Replace ${name}?`, detail, verb: "Replace it" }))) return;
    const { api, skipped, warnings } = await client.apis.set({
      name,
      spec,
      baseUrl: baseUrl.trim() || undefined,
      secret: secret || undefined,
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
    <AddForm title="Add an API" button="Make the tools" add={add}>
      <label>
        Name
        <input {...fields.bind("name")} required placeholder="github" />
      </label>
      <label>
        Base URL, if not the document's
        <input {...fields.bind("baseUrl")} type="url" />
      </label>
      <SecretChoice {...fields.bind("secret")} />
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

export function Apis(): JSX.Element {
  const { client, me } = useHere();
  const query = useParam("q");
  const matching = (tools: string[]): string[] => {
    const found = tools.filter((tool) => tool.toLowerCase().includes(query?.trim().toLowerCase() ?? ""));
    return found.length > 0 ? found : tools;
  };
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
                {name}
                <span class="preview quiet">
                  <Text>{`${title} ${version}`}</Text>
                </span>
              </>,
              origin,
              secret && <code>{secret}</code>,
              <When at={updatedAt} />,
              <details>
                <summary>
                  {matching(tools).length < tools.length
                    ? `${matching(tools).length} of ${tools.length}`
                    : tools.length}
                </summary>
                <Block text={matching(tools).join("\n")} />
              </details>,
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
