import type { JSX } from "preact";
import type { Template } from "../../client/index.ts";
import { rolloutText } from "../../client/templates.ts";
import { ActionButton, RemoveButton } from "../parts/controls.tsx";
import { confirm } from "../parts/dialogs.tsx";
import { AddForm } from "../parts/form.tsx";
import { ByWhom, count, Empty, Header, Load, Status, Table, Tabs, useTab } from "../parts/layout.tsx";
import { List } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { SecretForm } from "../settings/secret-form.tsx";
import { linkTo, useGoOn, withParams } from "../state/address.ts";
import { useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";
import { hasCode, useLoad } from "../state/server.ts";
import { TemplateForm } from "./template-form.tsx";

const TABS = ["Definition", "Secrets"] as const;

function Rollout({ template }: { template: Template }): JSX.Element {
  const { client, session } = useHere();
  const { name, version: expectedVersion, extensions, rollout } = template;
  const { status, sessions, done, failed, previous, failures } = rollout;
  const inWords = (pins: string[]): string => pins.join(", ") || "no extension";
  const rollBack = async (): Promise<void> => {
    const detail = `Its sessions will have ${inWords(previous!)} in place of ${inWords(extensions)}. Its policy and secrets stay as they are.`;
    if (await confirm({ title: `Take the rollout of ${name} back?`, detail, verb: "Take it back" }))
      await client.templates.rollback({ name, expectedVersion });
  };
  const resume = (skipFailed: boolean) => () => client.templates.resume({ name, expectedVersion, skipFailed });
  return (
    <section class="card stack" aria-label="Rollout">
      <div class="row apart">
        <p role="status">
          {sessions > 0 && <Status is={status} />} {rolloutText(rollout)}
        </p>
        {sessions > 0 && <a href={withParams(linkTo(session, "sessions"), { template: name })}>See its sessions</a>}
      </div>
      {status !== "done" && <progress value={done} max={sessions} aria-label="Sessions that have its extensions" />}
      {failures.map((failure) => (
        <p class="failure" key={failure.session}>
          <a href={linkTo(failure.session, "extensions")}>{failure.session}</a>: <Text>{failure.message}</Text>
        </p>
      ))}
      {(previous ?? (failed > 0 && status !== "running")) && (
        <div class="row">
          {previous && <ActionButton act={rollBack}>Take it back…</ActionButton>}
          {failed > 0 && status !== "running" && <ActionButton act={resume(false)}>Try again</ActionButton>}
          {status === "failed" && <ActionButton act={resume(true)}>Go on without those that failed</ActionButton>}
        </div>
      )}
    </section>
  );
}

function Secrets({ template: { name, secrets } }: { template: Template }): JSX.Element {
  const { client } = useHere();
  const all = Object.entries(secrets);
  return (
    <>
      <SecretForm template={name} />
      {all.length === 0 ? (
        <Empty title="It has no secret" />
      ) : (
        <Table
          head={["Name", "Type", "Hosts", ""]}
          items={all}
          keyOf={([secret]) => secret}
          cells={([secret, { type, hosts }]) => [
            <code>{secret}</code>,
            type,
            hosts.join(", "),
            <RemoveButton
              verb="Delete"
              what={secret}
              detail={`Every session of ${name} loses it within five seconds.`}
              remove={() => client.templates.update({ name, secrets: { [secret]: null } })}
            />,
          ]}
        />
      )}
    </>
  );
}

function OneTemplate({ name }: { name: string }): JSX.Element {
  const { client, session } = useHere();
  const goOn = useGoOn();
  const tab = useTab(TABS);
  const loaded = useLoad(["template", name], async (reader) => (await reader.templates.get({ name })).template);
  const list: [string, string] = [linkTo(session, "templates"), "Templates"];
  const remove = async (): Promise<void> => {
    await client.templates.delete({ name });
    goOn(list[0]);
  };
  return (
    <Load of={loaded} list={list}>
      {(template) => (
        <>
          <Header
            title={name}
            back={list}
            about={
              <>
                Version {template.version}, by <ByWhom actor={template.updatedBy} at={template.updatedAt} />
              </>
            }
          >
            {template.rollout.sessions === 0 && (
              <RemoveButton verb="Delete" what={name} detail="Its secrets go with it." remove={remove} />
            )}
          </Header>
          <Rollout template={template} />
          <Tabs base={linkTo(session, "templates", name)} names={TABS} />
          {tab === "Definition" ? <TemplateForm template={template} /> : <Secrets template={template} />}
        </>
      )}
    </Load>
  );
}

function AllTemplates(): JSX.Element {
  const { client, session } = useHere();
  const goOn = useGoOn();
  const fields = useFields("template to make", { name: "" });
  const make = async (): Promise<void> => {
    const name = fields.values.name.trim();
    await client.templates.set({ name, expectedVersion: 0 }).catch((error: unknown) => {
      throw hasCode(error, "version_conflict") ? new Error(`There is a template ${name} already.`) : error;
    });
    fields.discard();
    goOn(linkTo(session, "templates", name));
  };
  return (
    <>
      <Header title="Templates" about="Each gives its sessions a policy, secrets, extensions and quotas." />
      <List
        name="templates"
        load={async (reader, paging) => {
          const { templates, next } = await reader.templates.list(paging);
          return { items: templates, next };
        }}
        empty={<Empty title="There are no templates yet" />}
      >
        {(templates) => (
          <Table
            head={["Template", "Extensions", "Sessions", "Rollout", "Changed"]}
            items={templates}
            keyOf={({ name }) => name}
            cells={({ name, extensions, rollout, updatedBy, updatedAt }) => [
              <a href={linkTo(session, "templates", name)}>{name}</a>,
              extensions.join(", "),
              count(rollout.sessions, "session"),
              <Status is={rollout.status} />,
              <ByWhom actor={updatedBy} at={updatedAt} />,
            ]}
          />
        )}
      </List>
      <AddForm title="A new template" button="Make the template" add={make}>
        <label>
          Name
          <input {...fields.bind("name")} required placeholder="customer" />
        </label>
      </AddForm>
    </>
  );
}

export function Templates({ id }: { id?: string }): JSX.Element {
  return id ? <OneTemplate name={id} /> : <AllTemplates />;
}
