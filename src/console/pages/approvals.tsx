import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { readInbox } from "../../client/inbox.ts";
import type { Approval } from "../../client/index.ts";
import { ApprovalCard, titleOf } from "../parts/approval.tsx";
import { Empty, Failure, Header, Load } from "../parts/layout.tsx";
import { collect, linkTo, may, useAction, useHere, useLoad } from "../session.ts";

const AT_ONCE = 30;

const pickOf = ({ id, revision = 0 }: Approval): string => `${id}/${revision}`;

function One({ id }: { id: string }): JSX.Element {
  const { client, session } = useHere();
  const loaded = useLoad(() => client.approvals.get({ id }), [id]);
  return (
    <>
      <Header title="Approval" back={[linkTo(session, "approvals"), "Inbox"]} />
      <Load of={loaded}>{({ approval }) => <ApprovalCard approval={approval} />}</Load>
    </>
  );
}

function Inbox(): JSX.Element {
  const { client, me, refresh } = useHere();
  const isAdmin = me.role === "admin";
  // A card keeps its place when it is decided, and new ones come last, so nothing moves under the pointer.
  const shown = useRef(new Map<string, Approval>()).current;
  const [warnings, setWarnings] = useState<string[]>([]);
  const loaded = useLoad(async () => {
    const { approvals: pending, warnings = [] } = isAdmin
      ? await readInbox(client, AT_ONCE)
      : { approvals: await collect(client.all("approvals.list", { limit: AT_ONCE }), AT_ONCE) };
    setWarnings(warnings);
    const gone = [...shown.values()].filter(
      ({ id, status }) => status === "pending" && !pending.some((each) => each.id === id),
    );
    const decided = await Promise.all(
      gone.map(async ({ id, session }) => (await client.in(session).approvals.get({ id })).approval),
    );
    // A pending one changes too, as other people approve or edit it. An answer that comes late does not undo a decision.
    for (const approval of [...pending, ...decided])
      if ((shown.get(approval.id)?.status ?? "pending") === "pending") shown.set(approval.id, approval);
    return [...shown.values()];
  }, []);
  // An edit by someone else takes a card out of the selection.
  const [picked, setPicked] = useState<string[]>([]);
  const [note, setNote] = useState("");
  const action = useAction();
  const pending = loaded.value?.filter(({ status }) => status === "pending") ?? [];
  const chosen = pending.filter((approval) => picked.includes(pickOf(approval)));

  const decide = async (decision: "approve" | "reject"): Promise<void> => {
    const bySession = [...Map.groupBy(chosen, ({ session }) => session)];
    const answers = await Promise.all(
      bySession.map(([session, group]) =>
        client.in(session).approvals.decide({
          ids: group.map(({ id }) => id),
          decision,
          note: note || undefined,
          revisions: Object.fromEntries(group.map(({ id, revision = 0 }) => [id, revision])),
        }),
      ),
    );
    const errors = answers.flatMap(({ results }) =>
      results.flatMap(({ approval, error }) => (error ? `${titleOf(approval)}: ${error.message}` : [])),
    );
    if (errors.length > 0) throw new Error(errors.join("\n"));
  };
  const clear = (): void => {
    for (const { id, status } of shown.values()) if (status !== "pending") shown.delete(id);
    refresh();
  };
  const canPick = may(me, "approver") && pending.length > 1;

  return (
    <>
      <Header
        title="Approvals"
        about={`What waits for a person${isAdmin ? ", in every session" : ""}.${pending.length >= AT_ONCE ? " More come as these are decided." : ""}`}
      >
        {shown.size > pending.length && <button onClick={clear}>Clear decided</button>}
        {canPick && (
          <button onClick={() => setPicked(chosen.length === pending.length ? [] : pending.map(pickOf))}>
            {chosen.length === pending.length ? "Select none" : "Select all"}
          </button>
        )}
      </Header>
      <Failure error={action.error} />
      {warnings.map((warning) => (
        <Failure key={warning} error={new Error(warning)} />
      ))}
      <Load of={loaded}>
        {(approvals) =>
          approvals.length === 0 ? (
            <Empty title={warnings.length > 0 ? "Nothing else is waiting" : "Nothing is waiting"}>
              <p>A call or deploy that needs a person shows up here as soon as it is asked for.</p>
            </Empty>
          ) : (
            approvals.map((approval) => {
              const { id, status } = approval;
              const pick = pickOf(approval);
              const toggle = (): void =>
                setPicked(picked.includes(pick) ? picked.filter((each) => each !== pick) : [...picked, pick]);
              const picker = canPick && status === "pending" && (
                <input
                  type="checkbox"
                  aria-label={`Select ${titleOf(approval)}`}
                  checked={picked.includes(pick)}
                  onChange={toggle}
                />
              );
              return <ApprovalCard key={id} approval={approval} picker={picker} />;
            })
          )
        }
      </Load>
      {chosen.length > 0 && (
        <div class="card row batch">
          <input
            aria-label="Note or reason"
            placeholder="Note or reason"
            value={note}
            onInput={(event) => setNote(event.currentTarget.value)}
          />
          <button class="primary" disabled={action.busy} onClick={action.on(() => decide("approve"))}>
            Approve {chosen.length}
          </button>
          <button disabled={action.busy} onClick={action.on(() => decide("reject"))}>
            Reject {chosen.length}
          </button>
        </div>
      )}
    </>
  );
}

export function Approvals({ id }: { id?: string }): JSX.Element {
  return id ? <One id={id} /> : <Inbox />;
}
