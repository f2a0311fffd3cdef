// The events of every session and of the account, newest first.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Item } from "../../client/index.ts";
import { DENIAL } from "../../contract/events.ts";
import { ACCOUNT } from "../../contract/names.ts";
import { timeText } from "../audit/activity.tsx";
import { EventFacts, gistOf } from "../audit/events.tsx";
import { EventFilters, Scope, useFilter } from "../audit/filters.tsx";
import { ActionButton } from "../parts/controls.tsx";
import { Dialog } from "../parts/dialogs.tsx";
import { Empty, Header, Load, Table } from "../parts/layout.tsx";
import { List, TextFilter } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { linkTo, useParam, withParams } from "../state/address.ts";
import { useHere } from "../state/here.ts";
import { download } from "../state/input.ts";
import { useLoad } from "../state/server.ts";

type Event = Item<"account.audit">;

function Progress(): JSX.Element {
  const { value } = useLoad(["log's progress"], (client) =>
    client.account.audit({ order: "newest", limit: 1, payloads: false }),
  );
  if (!value) return <>Every session's events, and the account's own.</>;
  const { completeThrough, behind } = value;
  return behind.length === 0 ? (
    <>Every session's events, and the account's own. It is complete up to {timeText(completeThrough)}.</>
  ) : (
    <span class="bad">Events of these sessions have yet to arrive: {behind.join(", ")}.</span>
  );
}

function OneEvent({ event, onClose }: { event: Event; onClose: () => void }): JSX.Element {
  const { position, session, seq } = event;
  const request = { after: String(position + 1), order: "newest", limit: 1 } as const;
  const loaded = useLoad(["account event", position], (client) => client.account.audit(request), { fresh: "slow" });
  return (
    <Dialog title={`Event ${seq} of ${session ?? "the account"}`} onClose={onClose}>
      <Load of={loaded}>
        {({ events: [whole] }) => (
          <EventFacts event={whole?.position === position ? whole : event}>
            {session && (
              <a href={withParams(linkTo(session, "audit"), { tab: "events", event: seq })}>Open it in its session</a>
            )}
          </EventFacts>
        )}
      </Load>
    </Dialog>
  );
}

export function AccountLog(): JSX.Element {
  const { client } = useHere();
  const filter = { ...useFilter(), session: useParam("session")?.trim() };
  const [open, setOpen] = useState<Event>();
  const save = async (): Promise<void> =>
    download("account-audit.ndjson", await new Response(await client.account.export(filter)).blob());
  return (
    <>
      <Header title="Account log" about={<Progress />}>
        <ActionButton act={save}>Export NDJSON</ActionButton>
      </Header>
      <div class="filters wide">
        <TextFilter
          param="session"
          label="In the session"
          hint={`A name, cust-*, or ${ACCOUNT} for the account's own`}
        />
      </div>
      <Scope />
      <EventFilters />
      <List
        name="account events"
        filter={filter}
        size={50}
        fresh={Object.values(filter).some(Boolean) ? "slow" : "live"}
        load={async (reader, paging) => {
          const { events, next, warning } = await reader.account.audit({
            ...filter,
            ...paging,
            payloads: false,
            order: "newest",
          });
          if (warning && events.length === 0) throw new Error(warning);
          return { items: events, next };
        }}
        empty={<Empty title="Nothing has happened yet" />}
      >
        {(events) => (
          <Table
            head={["Event", "What", "Session", "Who", "When"]}
            items={events}
            keyOf={({ position }) => position}
            cells={(event) => [
              <button
                type="button"
                class={DENIAL.test(event.type) ? "link event bad" : "link event"}
                onClick={() => setOpen(event)}
              >
                <code>{event.type}</code>
              </button>,
              gistOf(event) && (
                <span class="preview">
                  <Text>{gistOf(event)}</Text>
                </span>
              ),
              <span class={event.session ? "name" : "name quiet"}>{event.session ?? "The account"}</span>,
              <span class="name">
                <Text>{event.actor.subject}</Text>
              </span>,
              <time class="quiet" dateTime={event.at}>
                {timeText(event.at)}
              </time>,
            ]}
          />
        )}
      </List>
      {open && <OneEvent event={open} onClose={() => setOpen(undefined)} />}
    </>
  );
}
