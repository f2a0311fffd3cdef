// What waits for a person.
import type { JSX } from "preact";
import type { Approval, Client } from "../../client/index.ts";
import { Empty, Failure, Load } from "../parts/layout.tsx";
import { ChoiceFilter, Pager, TextFilter, useCursor } from "../parts/list.tsx";
import { linkTo, useParam, withParams } from "../state/address.ts";
import { useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { Cards } from "./cards.tsx";

const CARDS = 20;
const SESSIONS = 8;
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

async function inEverySession(client: Client, filter: Filter, after: string | undefined): Promise<Waiting> {
  const { sessions, next } = await client.sessions.list({ waiting: true, limit: SESSIONS, after });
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
  const isEverywhere = useParam("in") !== "session" && me.role === "admin";
  const key = ["inbox", isEverywhere, filter, after];
  const loaded = useLoad(key, async (client): Promise<Waiting> => {
    if (isEverywhere) return inEverySession(client, filter, after);
    return { ...(await client.approvals.list({ ...filter, after, limit: CARDS })), crowded: [], warnings: [] };
  });
  const isNarrowed = !!(filter.kind ?? filter.extension ?? after);
  return (
    <>
      <div class="filters">
        {me.role === "admin" && <ChoiceFilter param="in" label="Where" all="Every session" choices={{ session }} />}
        <ApprovalFilters />
      </div>
      <Load of={loaded}>
        {({ approvals, next, crowded, warnings }) => (
          <>
            <Cards
              key={JSON.stringify(key)}
              approvals={approvals}
              canBatch
              empty={
                <Empty title={isNarrowed || warnings.length > 0 ? "Nothing else is waiting" : "Nothing is waiting"}>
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
