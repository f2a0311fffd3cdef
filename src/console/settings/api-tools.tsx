// The tools of one API: a list to search, and a form for each.
import type { JSX } from "preact";
import { TryTool } from "../extensions/try-tool.tsx";
import { Empty, Load, Table } from "../parts/layout.tsx";
import { List, TextFilter } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { linkHere, linkTo, useParam, withParams } from "../state/address.ts";
import { useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";

function One({ name }: { name: string }): JSX.Element {
  const { session } = useHere();
  const loaded = useLoad(["tool", name], async (client) => (await client.tools.list({ prefix: name, limit: 1 })).tools);
  return (
    <>
      <div class="row apart">
        <a href={linkHere({ tool: undefined })}>All its tools</a>
        <a href={withParams(linkTo(session, "calls"), { tool: name })}>Its calls</a>
      </div>
      <Load of={loaded}>
        {([tool]) => (tool?.name === name ? <TryTool tool={tool} /> : <Empty title="There is no such tool" />)}
      </Load>
    </>
  );
}

export function ApiTools({ api, names }: { api: string; names: string[] }): JSX.Element {
  const chosen = useParam("tool");
  const search = useParam("q");
  if (chosen) return <One key={chosen} name={chosen} />;
  return (
    <>
      <div class="filters">
        <TextFilter param="q" label="Search" hint="Part of a tool's name" />
      </div>
      <List
        name={`tools of the API ${api}`}
        filter={{ search }}
        fresh="slow"
        load={async (client, paging) => {
          const { tools, next } = await client.tools.list({
            prefix: `${api.replaceAll("-", "_")}_`,
            search,
            ...paging,
          });
          return { items: tools.filter(({ name }) => names.includes(name)), next };
        }}
        empty={<Empty title="It has no tools" />}
      >
        {(tools) => (
          <Table
            head={["Tool", "Operation"]}
            items={tools}
            keyOf={({ name }) => name}
            cells={({ name, description }) => [
              <a href={linkHere({ tool: name })}>{name}</a>,
              <Text>{description.replace("Deprecated.\n", "Deprecated. ").split("\n")[0]}</Text>,
            ]}
          />
        )}
      </List>
    </>
  );
}
