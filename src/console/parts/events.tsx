// The audit log's rows, newest first. Pages load as they are scrolled to, and only the rows in view are drawn.
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { AuditEvent, Sent } from "../../client/index.ts";
import { DENIAL } from "../../contract/events.ts";
import { collect, useHere, useLoad } from "../session.ts";
import { timeText } from "./activity.tsx";
import { Failure, Load } from "./layout.tsx";
import { Fields, Text } from "./text.tsx";

const ROW_PIXELS = 36;
const DRAWN = 50;
const PAGE = 500;

function gistOf({ data }: AuditEvent): string {
  const telling = [
    "tool",
    "call",
    "name",
    "label",
    "path",
    "capability",
    "method",
    "url",
    "role",
    "status",
    "code",
    "reason",
  ].map((field) => data[field]);
  const doubt = data.outcome === "unknown" && "outcome unknown";
  const setOff = data.setOffBy && `set off by ${(data.setOffBy as AuditEvent["actor"]).subject}`;
  return [doubt, setOff, data.tool || data.call ? undefined : data.extension, ...telling]
    .filter((each) => typeof each === "string")
    .join(" · ")
    .slice(0, 300);
}

function Detail({ seq, close }: { seq: number; close: () => void }): JSX.Element {
  const { client } = useHere();
  const loaded = useLoad(
    async () => (await client.audit.list({ after: String(seq - 1), limit: 1 })).events[0]!,
    [seq],
    false,
  );
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} onClose={close} aria-label={`Event ${seq}`}>
      <form method="dialog" class="row apart">
        <h2>Event {seq}</h2>
        <button>Close</button>
      </form>
      <Load of={loaded}>
        {({ type, at, actor, data, payload, hash, prev }) => (
          <div class="stack">
            <Fields value={{ type, at, actor: `${actor.subject} (${actor.role})`, ...data }} />
            {payload !== undefined && (
              <section>
                <h3>Payload</h3>
                <Fields value={payload} />
              </section>
            )}
            <section>
              <h3>Chain</h3>
              <Fields value={{ hash, prev }} />
            </section>
          </div>
        )}
      </Load>
    </dialog>
  );
}

export function Events({ filter }: { filter: Sent<"audit.export"> }): JSX.Element {
  const { client, tick } = useHere();
  const [list, setList] = useState<{ events: AuditEvent[]; next?: string | null; error?: Error }>({ events: [] });
  const [top, setTop] = useState(0);
  const [open, setOpen] = useState<number>();
  const loading = useRef(false);
  const { events, next } = list;
  const first = Math.max(0, Math.floor(top / ROW_PIXELS) - 10);
  const query = { ...filter, payloads: false, order: "newest", limit: PAGE } as const;

  const load = (work: () => Promise<typeof list>): void => {
    if (loading.current) return;
    loading.current = true;
    void work()
      .catch((error: Error) => ({ ...list, error }))
      .then((loaded) => ((loading.current = false), setList(loaded)));
  };
  useEffect(() => {
    if (next === null || list.error || first + PAGE / 2 < events.length) return;
    load(async () => {
      const page = await client.audit.list({ ...query, after: next });
      return {
        events: [...events, ...page.events],
        next: page.next,
        error: page.warning ? new Error(page.warning) : undefined,
      };
    });
  }, [first, list]);
  // New events join only while the top is in view, so rows never move under a reader.
  useEffect(() => {
    if (top > 0 || next === undefined) return;
    load(async () => {
      const fresh = await collect(
        client.all("audit.list", { ...query, order: "oldest", after: String(events[0]?.seq ?? 0) }),
        PAGE,
      );
      return fresh.length === PAGE
        ? { events: [] }
        : fresh.length > 0
          ? { next, events: [...fresh.reverse(), ...events] }
          : list;
    });
  }, [tick]);

  // A row that scrolls away is removed, and would take the keyboard's focus with it.
  const scrolled = (box: HTMLElement): void => {
    const row = box.querySelector("button:focus")?.getBoundingClientRect();
    const frame = box.getBoundingClientRect();
    if (row && (row.bottom < frame.top || row.top > frame.bottom)) box.focus({ preventScroll: true });
    setTop(box.scrollTop);
  };

  return (
    <>
      <Failure error={list.error} />
      <div class="card flush events" tabIndex={-1} onScroll={({ currentTarget }) => scrolled(currentTarget)}>
        {next === null && events.length === 0 && <p class="empty">No event matches.</p>}
        <div style={{ height: `${events.length * ROW_PIXELS}px`, paddingTop: `${first * ROW_PIXELS}px` }}>
          {events.slice(first, first + DRAWN).map((event) => (
            <button key={event.seq} class="event" onClick={() => setOpen(event.seq)}>
              <span class="quiet">{event.seq}</span>
              <span class="quiet">{timeText(event.at)}</span>
              <code class={DENIAL.test(event.type) ? "bad" : ""}>{event.type}</code>
              <span>
                <Text>{event.actor.subject}</Text>
              </span>
              <span class="quiet">
                <Text>{gistOf(event)}</Text>
              </span>
            </button>
          ))}
        </div>
      </div>
      {open && <Detail seq={open} close={() => setOpen(undefined)} />}
    </>
  );
}
