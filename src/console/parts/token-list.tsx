import type { ComponentChildren, JSX } from "preact";
import type { Item } from "../../client/index.ts";
import { useParam } from "../state/address.ts";
import { Empty } from "./layout.tsx";
import { List, pageOf, TextFilter } from "./list.tsx";

type Source = "tokens.list" | "accountTokens.list";

/** A session's tokens or the account's, with their search. */
export function TokenList<Name extends Source>(props: {
  source: Name;
  name: string;
  emptyTitle: string;
  children: (tokens: Item<Name>[]) => ComponentChildren;
}): JSX.Element {
  const query = useParam("q");
  const textOf = ({ id, subject, role }: Item<Source>): string => `${id} ${subject} ${role}`;
  return (
    <>
      <div class="filters">
        <TextFilter param="q" label="Search" hint="A subject or a role" />
      </div>
      <List
        name={props.name}
        filter={{ query }}
        load={(reader, paging) => pageOf(reader.all<Source>(props.source), paging, query, textOf)}
        empty={<Empty title={props.emptyTitle} />}
      >
        {props.children}
      </List>
    </>
  );
}
