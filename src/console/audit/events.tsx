// The audit log's rows, newest first, and one event whole.
import type { ComponentChildren, JSX } from "preact";
import type { AuditEvent } from "../../client/index.ts";
import { DENIAL, EVENT_TYPES, type EventType } from "../../contract/events.ts";
import { Dialog } from "../parts/dialogs.tsx";
import { Empty, Load, Table } from "../parts/layout.tsx";
import { List } from "../parts/list.tsx";
import { Fields, Text } from "../parts/text.tsx";
import { linkHere, linkTo, pushAddress, replaceAddress, withParams } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { timeText } from "./activity.tsx";
import type { Filter } from "./filters.tsx";

const TELLING = [
  "session",
  "template",
  "tool",
  "call",
  "name",
  "label",
  "path",
  "capability",
  "method",
  "url",
  "host",
  "written",
  "role",
  "status",
  "code",
  "reason",
  "note",
];

/** The ids that tie events together: what each is called, and the page of the thing itself. */
const RELATIONS: [field: string, noun: string, page?: string][] = [
  ["executionId", "execution", "executions"],
  ["approvalId", "approval", "approvals"],
  ["callId", "call"],
  ["fiberId", "fiber", "fibers"],
  ["agentId", "sub-agent", "agents"],
  ["turnId", "turn"],
  ["previewId", "preview"],
  ["tokenId", "token"],
];

export function gistOf({ data }: AuditEvent): string {
  const doubt = data.outcome === "unknown" && "outcome unknown";
  const setOff = data.setOffBy && `set off by ${(data.setOffBy as AuditEvent["actor"]).subject}`;
  const secrets = Array.isArray(data.secrets) && data.secrets.length > 0 && `with ${data.secrets.join(", ")}`;
  return [
    doubt,
    setOff,
    data.tool || data.call ? undefined : data.extension,
    ...TELLING.flatMap((field) => data[field]),
    secrets,
  ]
    .filter((each) => typeof each === "string")
    .join(" · ")
    .slice(0, 300);
}

function Related({ event: { type, data } }: { event: AuditEvent }): JSX.Element {
  const { session, me } = useHere();
  const audit = linkTo(session, "audit");
  const links = RELATIONS.flatMap(([field, noun, page]) => {
    const id = data[field];
    if (typeof id !== "string") return [];
    const opens = page && (page === "executions" || may(me, "approver"));
    return [
      <a href={withParams(audit, { tab: "events", search: id })}>Events of this {noun}</a>,
      opens && <a href={linkTo(session, page, id)}>Open the {noun}</a>,
    ];
  });
  return (
    <div class="row related">
      {links}
      {type === "tool.invoked" && typeof data.callId === "string" && (
        <a href={linkTo(session, "calls", data.callId)}>Open the call</a>
      )}
      {typeof data.extension === "string" && (
        <a href={withParams(audit, { extension: data.extension })}>Summary of this extension</a>
      )}
      {type === "payload.erased" && <a href={linkHere({ event: Number(data.seq) })}>The event that lost its payload</a>}
    </div>
  );
}

/** `children` are links to what it is about. */
export function EventFacts({ event, children }: { event: AuditEvent; children: ComponentChildren }): JSX.Element {
  const { type, at, actor, data, payload, hash, prev } = event;
  return (
    <>
      <p>{EVENT_TYPES[type as EventType]}.</p>
      {children}
      <Fields value={{ type, at, actor: `${actor.subject} (${actor.role})` }} />
      <Fields value={data} />
      {(payload !== undefined || !!data.payloadDigest) && (
        <section>
          <h3>Payload</h3>
          {payload === undefined ? <p class="quiet">It has been erased.</p> : <Fields value={payload} />}
        </section>
      )}
      <section>
        <h3>Chain</h3>
        <Fields value={{ hash, prev }} />
      </section>
    </>
  );
}

export function EventDialog({ seq }: { seq: number }): JSX.Element {
  const loaded = useLoad(["event", seq], (client) => client.audit.list({ after: String(seq - 1), limit: 1 }), {
    fresh: "slow",
  });
  return (
    <Dialog title={`Event ${seq}`} onClose={() => replaceAddress(linkHere({ event: undefined }))}>
      <Load of={loaded}>
        {({ events: [event] }) => {
          if (!event) return <p>The log has no such event.</p>;
          return (
            <EventFacts event={event}>
              <Related event={event} />
            </EventFacts>
          );
        }}
      </Load>
    </Dialog>
  );
}

export function Events({ filter }: { filter: Filter }): JSX.Element {
  const open = (event: Event, seq: number): void => {
    event.preventDefault();
    pushAddress(linkHere({ event: seq }));
  };
  return (
    <List
      name="events"
      filter={filter}
      size={50}
      // A search may read the whole log.
      fresh={(filter.search ?? filter.actor) ? "slow" : "live"}
      load={async (client, paging) => {
        const { events, next, warning } = await client.audit.list({
          ...filter,
          ...paging,
          payloads: false,
          order: "newest",
        });
        if (warning) throw new Error(warning);
        return { items: events, next };
      }}
      empty={<Empty title="Nothing has happened yet" />}
    >
      {(events) => (
        <Table
          head={["Event", "What", "Who", "When"]}
          items={events}
          keyOf={({ seq }) => seq}
          cells={(event) => [
            <a
              class={DENIAL.test(event.type) ? "event bad" : "event"}
              href={linkHere({ event: event.seq })}
              onClick={(click) => open(click, event.seq)}
            >
              <span class="quiet">{event.seq}</span> <code>{event.type}</code>
            </a>,
            gistOf(event) && (
              <span class="preview">
                <Text>{gistOf(event)}</Text>
              </span>
            ),
            <Text>{event.actor.subject}</Text>,
            <time class="quiet" dateTime={event.at}>
              {timeText(event.at)}
            </time>,
          ]}
        />
      )}
    </List>
  );
}
