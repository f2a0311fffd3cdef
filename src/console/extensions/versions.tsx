// An extension's versions, newest first, and the changes between any two.
import type { JSX } from "preact";
import type { Client, Extension } from "../../client/index.ts";
import { sourceDiff } from "../../contract/source-diff.ts";
import { ActionButton } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { ByWhom, Load, Status, Table } from "../parts/layout.tsx";
import { List, type Page, type Paging } from "../parts/list.tsx";
import { Diff, Text } from "../parts/text.tsx";
import { linkHere, replaceAddress, useGoOn, useParam } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { permissionsText } from "./permissions.ts";
import { filesOfVersion, linkToDeployed } from "./source.ts";

export function Changes({ name, from, to }: { name: string; from: number; to: number }): JSX.Element {
  const load = async (client: Client): Promise<string> =>
    sourceDiff(await filesOfVersion(client, name, from), await filesOfVersion(client, name, to));
  return (
    <Load of={useLoad(["changes", name, from, to], load, { fresh: "fixed", keepsPrevious: true })}>
      {(text) => <Diff text={text} />}
    </Load>
  );
}

function Compare({ name, latest }: { name: string; latest: number }): JSX.Element {
  const to = Number(useParam("to") ?? latest);
  const from = Number(useParam("from") ?? to - 1);
  const field = (param: string, label: string, value: number): JSX.Element => (
    <label>
      {label}
      <input
        type="number"
        min={0}
        max={latest}
        value={value}
        onInput={({ currentTarget }) =>
          currentTarget.value &&
          currentTarget.validity.valid &&
          replaceAddress(linkHere({ from, to, [param]: currentTarget.value }))
        }
      />
    </label>
  );
  return (
    <section class="card stack" aria-label="Changes">
      <div class="filters">
        {field("from", "Changes from version", from)}
        {field("to", "to version", to)}
      </div>
      <Changes name={name} from={from} to={to} />
    </section>
  );
}

/** The server lists them oldest first, by their numbers, which have no gaps. */
async function pageOfVersions(
  client: Client,
  name: string,
  latest: number,
  { limit, after }: Paging,
): Promise<Page<Extension>> {
  const last = Number(after ?? latest);
  const before = Math.max(0, last - limit);
  const { versions } = await client.extensions.versions({
    name,
    after: String(before),
    limit: Math.max(1, last - before),
  });
  return { items: versions.toReversed(), next: before > 0 ? String(before) : null };
}

/** Versions outlive their extension, so there may be no `live` one. */
export function Versions({ name, live }: { name: string; live?: Extension }): JSX.Element {
  const { client, session, me } = useHere();
  const goOn = useGoOn();
  const findLatest = async (reader: Client): Promise<number> => {
    let latest = 0;
    for await (const { version } of reader.all("extensions.versions", { name })) latest = version;
    return latest;
  };
  const found = useLoad(["latest version", name], findLatest, { isOff: !!live, fresh: "slow" });
  const rollBack = async ({ version, capabilities }: Extension): Promise<void> => {
    const detail = `Its code goes live as a new version${live ? `, in place of version ${live.version}` : ""}. It may ${permissionsText({ capabilities })}.`;
    if (!(await confirm({ title: `Roll ${name} back to version ${version}?`, detail, verb: "Roll back" }))) return;
    const answer = await client.extensions.rollback({ name, version, expectedVersion: live?.version ?? 0 });
    if ("approval" in answer) goOn(linkToDeployed(session, answer));
    else notify(`Version ${answer.extension.version} of ${name} is live.`);
  };
  return (
    <Load of={live ? { value: live.version } : found}>
      {(latest) => (
        <>
          <Compare name={name} latest={latest} />
          <List
            name={`versions/${name}/${latest}`}
            size={10}
            load={(reader, paging) => pageOfVersions(reader, name, latest, paging)}
            empty={null}
          >
            {(versions) => (
              <Table
                head={["Version", "May", "Deployed", ""]}
                items={versions}
                keyOf={({ version }) => version}
                cells={(each) => [
                  <>
                    <a href={linkHere({ from: each.version - 1, to: each.version })}>Version {each.version}</a>{" "}
                    {each.version === live?.version && <Status is="live" />}
                    {each.rollbackOf && <span class="preview">A rollback to version {each.rollbackOf}</span>}
                  </>,
                  <Text>{permissionsText(each)}</Text>,
                  <ByWhom actor={each.deployedBy} at={each.deployedAt} />,
                  each.digest !== live?.digest && may(me, "agent") && (
                    <ActionButton look="link" act={() => rollBack(each)}>
                      Roll back to {each.version}…
                    </ActionButton>
                  ),
                ]}
              />
            )}
          </List>
        </>
      )}
    </Load>
  );
}
