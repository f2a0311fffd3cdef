// What waits for a person.
import type { JSX } from "preact";
import type { Approval, Client } from "../../client/index.ts";
import { Empty, Failure, Load } from "../parts/layout.tsx";
import { ChoiceFilter, Pager, TextFilter, useCursor } from "../parts/list.tsx";
import { linkTo, useParam, withParams } from "../state/address.ts";
import { type Here, seesMany, useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { Cards, type Kept } from "./cards.tsx";

const CARDS = 20;
const SESSIONS = 8;
const EMPTY_PAGES = 12;
/** So that a session with hundreds does not bury another's one. */
const CARDS_EACH = 5;

interface Filter {
  kind?: Approval["kind"];
  extension?: string;
}

interface Waiting {
  approvals: Approval[];
  next: string | null;
  /** The sessions that have more than is shown. */
  crowded: { name: string; pendingApprovals: number }[];
  warnings: string[];
}

/** By who is signed in, the cards of the inbox as it was last seen. */
const lastSeen = new WeakMap<Here["me"], { key: string; cards: Map<string, Kept> }>();

function memoryOf(me: Here["me"], key: string): Map<string, Kept> {
  if (lastSeen.get(me)?.key !== key) lastSeen.set(me, { key, cards: new Map() });
  return lastSeen.get(me)!.cards;
}

async function inSomeSessions(client: Client, filter: Filter, after: string | undefined): Promise<Waiting> {
  const { sessions, next } = await client.account.sessions({ waiting: true, limit: SESSIONS, after });
  const limit = Math.max(CARDS_EACH, Math.floor(CARDS / sessions.length));
  const pages = await Promise.allSettled(
    sessions.map(({ name }) => client.in(name).approvals.list({ ...filter, limit })),
  );
  const waiting: Waiting = { approvals: [], next, crowded: [], warnings: [] };
  for (const [index, page] of pages.entries()) {
    const session = sessions[index]!;
    if (page.status === "rejected") {
      waiting.warnings.push(`What waits in "${session.name}" is not shown. ${(page.reason as Error).message}`);
      continue;
    }
    waiting.approvals.push(...page.value.approvals);
    if (page.value.next !== null) waiting.crowded.push(session);
  }
  return waiting;
}

/** A filter may find nothing in the first sessions, so it goes on through a good many before it gives an empty page. */
async function inEverySession(client: Client, filter: Filter, after: string | undefined): Promise<Waiting> {
  let page = await inSomeSessions(client, filter, after);
  for (let n = 1; n < EMPTY_PAGES && page.approvals.length + page.warnings.length === 0 && page.next !== null; n++)
    page = await inSomeSessions(client, filter, page.next);
  return page;
}

export function useApprovalFilter(): Filter {
  return { kind: useParam("kind") as Filter["kind"], extension: useParam("extension")?.trim() };
}

export function ApprovalFilters(): JSX.Element {
  return (
    <>
      <ChoiceFilter param="kind" label="Kind" choices={{ call: "Calls", deploy: "Deploys" }} />
      <TextFilter param="extension" label="Extension" hint="Its whole name" />
    </>
  );
}

export function Inbox(): JSX.Element {
  const { me, session } = useHere();
  const filter = useApprovalFilter();
  const after = useCursor();
  const isEverywhere = useParam("in") !== "session" && seesMany(me);
  const key = ["inbox", isEverywhere, filter, after];
  const loaded = useLoad(key, async (client): Promise<Waiting> => {
    if (isEverywhere) return inEverySession(client, filter, after);
    return { ...(await client.approvals.list({ ...filter, after, limit: CARDS })), crowded: [], warnings: [] };
  });
  const isNarrowed = !!(filter.kind ?? filter.extension ?? after);
  return (
    <>
      <div class="filters">
        {seesMany(me) && <ChoiceFilter param="in" label="Where" all="Anywhere" choices={{ session }} />}
        <ApprovalFilters />
      </div>
      <Load of={loaded}>
        {({ approvals, next, crowded, warnings }) => (
          <>
            <Cards
              key={JSON.stringify(key)}
              memory={memoryOf(me, JSON.stringify([session, key]))}
              approvals={approvals}
              canBatch
              empty={
                <Empty title={isNarrowed || warnings.length > 0 ? "Nothing on this page" : "Nothing is waiting"}>
                  <p>A call or deploy that needs a person shows up here as soon as it is asked for.</p>
                </Empty>
              }
            />
            {warnings.map((warning) => (
              <Failure key={warning} error={new Error(warning)} />
            ))}
            {crowded.map(({ name, pendingApprovals }) => (
              <a key={name} class="button" href={withParams(linkTo(name, "approvals"), { ...filter, in: "session" })}>
                More wait in {name}: see all {pendingApprovals}
              </a>
            ))}
            <Pager next={next} />
          </>
        )}
      </Load>
    </>
  );
}
