// One extension: its tools, its source, its versions and its packages.
import type { JSX } from "preact";
import type { Extension } from "../../client/index.ts";
import { publisherOf } from "../../client/library.ts";
import { ActionButton } from "../parts/controls.tsx";
import { confirm } from "../parts/dialogs.tsx";
import { Failure, Header, Load, Tabs, useTab } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { linkTo, useGoOn, withParams } from "../state/address.ts";
import { useDraft } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { hasCode, unlessMissing, useLoad } from "../state/server.ts";
import { draftNameOf, Editor } from "./editor.tsx";
import { Packages } from "./packages.tsx";
import { permissionsText } from "./permissions.ts";
import { useVersion } from "./source.ts";
import { TryTool } from "./try-tool.tsx";
import { Versions } from "./versions.tsx";

const TABS = ["Tools", "Source", "Versions", "Packages"] as const;

function Actions({ extension: { name, version, template } }: { extension: Extension }): JSX.Element {
  const { client, session, me } = useHere();
  const goOn = useGoOn();
  const publish = async (): Promise<void> => {
    const { entry } = (await unlessMissing(client.library.get({ name }))) ?? {};
    const isOthers = entry && (entry.publisher.session !== session || entry.publisher.instance);
    const replaces =
      entry &&
      `The library's ${name} is now version ${entry.version}, from ${publisherOf(entry)}. Yours takes its place. `;
    const question = {
      title: isOthers ? `Replace another session's ${name} in the library?` : `Publish version ${version} of ${name}?`,
      detail: `${replaces ?? ""}Every session that has the library can then read and install it.`,
      verb: isOthers ? "Replace it" : "Publish",
    };
    if (!(await confirm(question))) return;
    await client.library.publish({ extension: name, version });
    goOn(linkTo(session, "library", name));
  };
  const remove = async (): Promise<void> => {
    if (
      !(await confirm({
        title: `Delete ${name}?`,
        detail: "Its tools stop working, and its stored data is erased.",
        verb: "Delete",
      }))
    )
      return;
    const { extension: live } = await client.extensions.get({ name });
    if (live.version !== version)
      throw new Error(`Version ${live.version} went live meanwhile, so nothing was deleted.`);
    const paused = await client.extensions.delete({ name });
    goOn(paused ? linkTo(session, "approvals", paused.approval.id) : linkTo(session, "extensions"));
  };
  return (
    <>
      {may(me, "approver") && <ActionButton act={publish}>Publish…</ActionButton>}
      {may(me, "agent") && !template && <ActionButton act={remove}>Delete…</ActionButton>}
    </>
  );
}

export function OneExtension({ name }: { name: string }): JSX.Element {
  const { session, me } = useHere();
  const tab = useTab(TABS);
  const loaded = useLoad(["extension", name], async (client) => (await client.extensions.get({ name })).extension);
  const isMissing = hasCode(loaded.error, "not_found");
  const live = isMissing ? undefined : loaded.value;
  const version = useVersion(name, tab === "Source" || tab === "Packages" ? live : undefined);
  const hasDraft = useDraft(draftNameOf(name)).value !== undefined;

  const content = (): JSX.Element | JSX.Element[] => {
    if (isMissing && tab === "Versions") return <Versions name={name} />;
    if (isMissing && tab === "Source" && hasDraft) return <Editor name={name} />;
    if (!live) return loaded.error ? <Failure error={loaded.error} /> : <p class="loading">Loading…</p>;
    if (tab === "Tools") return live.tools.map((tool) => <TryTool key={tool.name} tool={tool} />);
    if (tab === "Versions") return <Versions name={name} live={live} />;
    return (
      <Load of={version}>
        {(value) =>
          tab === "Source" ? (
            <Editor name={name} live={value} isSuspended={!!live.suspended} />
          ) : (
            <Packages version={value} />
          )
        }
      </Load>
    );
  };
  return (
    <>
      <Header
        title={name}
        back={[linkTo(session, "extensions"), "Extensions"]}
        about={
          isMissing
            ? "No version of it is live."
            : live && <Text>{`Version ${live.version}. It may ${permissionsText(live)}.`}</Text>
        }
      >
        <a href={withParams(linkTo(session, "calls"), { extension: name })}>Its calls</a>
        {may(me, "approver", "auditor") && (
          <a href={withParams(linkTo(session, "audit"), { extension: name })}>What it has done</a>
        )}
        {live && <Actions extension={live} />}
      </Header>
      {live?.template && <p class="notice">It belongs to the template {live.template}, and is changed there.</p>}
      {live?.suspended && (
        <p class="failure">
          Suspended until it is deployed again. <Text>{live.suspended}</Text>
        </p>
      )}
      <Tabs base={linkTo(session, "extensions", name)} names={TABS} marked={hasDraft && "Source"} />
      {content()}
    </>
  );
}
