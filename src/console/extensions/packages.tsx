// The npm packages that a version was built with.
import type { JSX } from "preact";
import { Empty, Table } from "../parts/layout.tsx";
import { List, pageOf, TextFilter } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { useParam } from "../state/address.ts";
import type { Version } from "./source.ts";

interface Package {
  /** As name@version. */
  id: string;
  why: string;
  isDirect: boolean;
}

function packagesOf({ lock }: Version): Package[] {
  const { requested = {}, root = {}, packages = {} } = lock ?? {};
  const users = Map.groupBy(
    Object.entries(packages as Record<string, { dependencies: Record<string, string> }>).flatMap(
      ([user, { dependencies }]) => Object.values(dependencies).map((id) => ({ id, user })),
    ),
    ({ id }) => id,
  );
  const all = Object.keys(packages).map((id) => {
    const alias = Object.keys(root).find((name) => root[name] === id);
    const neededBy = `Needed by ${
      users
        .get(id)
        ?.map(({ user }) => user)
        .join(", ") ?? "the type checker"
    }`;
    const range = alias && requested[alias];
    return { id, isDirect: range !== undefined, why: range === undefined ? neededBy : `Asked for as ${range || "*"}` };
  });
  return all.sort((a, b) => Number(b.isDirect) - Number(a.isDirect) || a.id.localeCompare(b.id));
}

export function Packages({ version }: { version: Version }): JSX.Element {
  const query = useParam("q");
  return (
    <>
      <div class="filters">
        <TextFilter param="q" label="Search" hint="A package" />
      </div>
      <List
        name={`packages/${version.digest}`}
        filter={{ query }}
        fresh="fixed"
        load={(_, paging) => pageOf(packagesOf(version), paging, query, ({ id }) => id)}
        empty={
          <Empty title="It uses no packages">
            <p>Add a package.json to its source, and list them under dependencies.</p>
          </Empty>
        }
      >
        {(packages) => (
          <Table
            head={["Package", "Why"]}
            items={packages}
            keyOf={({ id }) => id}
            cells={({ id, why }) => [
              <code>
                <Text>{id}</Text>
              </code>,
              <Text>{why}</Text>,
            ]}
          />
        )}
      </List>
    </>
  );
}
