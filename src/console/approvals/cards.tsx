// Approvals as cards, wherever they are shown. A card keeps its place once it is there: it stays when it is decided or
// leaves the server's list, and new ones come last.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useReducer, useRef, useState } from "preact/hooks";
import type { Approval, Client } from "../../client/index.ts";
import { InSession } from "../parts/in-session.tsx";
import { Load } from "../parts/layout.tsx";
import { useDraftNames } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { hasCode, useLoad } from "../state/server.ts";
import { BatchBar } from "./batch.tsx";
import { ApprovalCard, type CardProps, draftNameOf } from "./card.tsx";
import { titleOf } from "./facts.tsx";

export interface Kept {
  approval: Approval;
  /** The revision that this person has read. */
  read: number;
  isGone?: boolean;
}

/** An answer that comes late does not undo a decision or an edit. */
function keep(kept: Map<string, Kept>, approval: Approval): void {
  const known = kept.get(approval.id);
  const { revision = 0 } = approval;
  if (!known) kept.set(approval.id, { approval, read: revision });
  else if (known.approval.status === "pending" && revision >= (known.approval.revision ?? 0)) known.approval = approval;
}

/** Finds out what became of a pending approval that the list no longer has. */
function Follow({ id, onNews }: { id: string; onNews: (approval: Approval | undefined) => void }): null {
  const { value, error } = useLoad(["approval", id], (client) => client.approvals.get({ id }));
  const isGone = hasCode(error, "not_found");
  useEffect(() => void ((isGone || value) && onNews(isGone ? undefined : value?.approval)), [value, isGone]);
  return null;
}

export function Cards({
  approvals,
  canBatch,
  empty,
  memory,
  ...looks
}: Pick<CardProps, "showsCode" | "foldsEnded"> & {
  approvals: Approval[];
  canBatch?: boolean;
  /** For the inbox, which also lets its decided cards be cleared away. */
  empty?: ComponentChildren;
  /** For cards that are to be there still after a look at another page. */
  memory?: Map<string, Kept>;
}): JSX.Element {
  const { me } = useHere();
  const kept = useRef(memory ?? new Map<string, Kept>()).current;
  const [, redraw] = useReducer<number, void>((n) => n + 1, 0);
  const [picked, setPicked] = useState<string[]>([]);
  const [errors, setErrors] = useState(new Map<string, Error>());
  const drafts = useDraftNames();
  for (const approval of approvals) keep(kept, approval);

  const all = [...kept.values()];
  const isOpen = ({ approval, isGone }: Kept): boolean => approval.status === "pending" && !isGone;
  const whyNotInBatch = ({ approval: { id, session, revision = 0 }, read }: Kept): string | undefined => {
    if (drafts.includes(`${session}/${draftNameOf(id)}`)) return "you have begun to decide it on its card";
    return read < revision ? "someone has edited it" : undefined;
  };
  // An edit by someone else takes a card out of the selection.
  const pickOf = ({ approval: { id, revision = 0 } }: Kept): string => `${id}/${revision}`;
  const pickable = all.filter((each) => isOpen(each) && !whyNotInBatch(each));
  const chosen = pickable.filter((each) => picked.includes(pickOf(each)));
  // Once there, the checkboxes stay, so that nothing moves as the cards are decided.
  const hadSeveral = useRef(!!empty);
  hadSeveral.current ||= all.filter(isOpen).length > 1;
  const picks = !!canBatch && may(me, "approver") && hadSeveral.current;
  const leftOut = chosen.length > 0 ? all.filter((each) => isOpen(each) && whyNotInBatch(each)).length : 0;

  const pickerOf = (each: Kept): JSX.Element => {
    const pick = pickOf(each);
    const why = isOpen(each) && whyNotInBatch(each);
    return (
      <input
        type="checkbox"
        class={isOpen(each) ? "" : "vacant"}
        aria-label={`Select ${titleOf(each.approval)}`}
        title={why ? `It cannot be selected: ${why}.` : undefined}
        disabled={!pickable.includes(each)}
        checked={chosen.includes(each)}
        onChange={() => setPicked(picked.includes(pick) ? picked.filter((other) => other !== pick) : [...picked, pick])}
      />
    );
  };
  const clearEnded = (): void => {
    for (const each of all) if (!isOpen(each)) kept.delete(each.approval.id);
    redraw();
  };
  const onDecided = (failed: Map<string, Error>): void => {
    setErrors(failed);
    setPicked([]);
  };
  const change = (each: Kept, fields: Partial<Kept>): void => {
    Object.assign(each, fields);
    redraw();
  };
  const hear = (each: Kept, approval: Approval | undefined): void => {
    if (approval) keep(kept, approval);
    change(each, { isGone: !approval });
  };

  if (all.length === 0) return <>{empty}</>;
  return (
    <div class="stack cards">
      {picks && (
        <div class="row selection">
          <button type="button" disabled={pickable.length === 0} onClick={() => setPicked(pickable.map(pickOf))}>
            Select all
          </button>
          {empty && (
            <button type="button" disabled={all.every(isOpen)} onClick={clearEnded}>
              Clear decided
            </button>
          )}
        </div>
      )}
      {all.map((each) => {
        const { id, session } = each.approval;
        return (
          <InSession key={id} session={session}>
            {isOpen(each) && !approvals.some((listed) => listed.id === id) && (
              <Follow id={id} onNews={(news) => hear(each, news)} />
            )}
            <ApprovalCard
              {...looks}
              {...each}
              picker={picks && pickerOf(each)}
              error={errors.get(id)}
              onRead={(read) => change(each, { read })}
            />
          </InSession>
        );
      })}
      {picks && (
        <BatchBar
          chosen={chosen.map(({ approval }) => approval)}
          leftOut={leftOut}
          onDecided={onDecided}
          onClear={() => setPicked([])}
        />
      )}
    </div>
  );
}

const LATEST_ENDED = 20;

/** Those of an execution that wait, and the latest that have ended, in the order of their calls. */
export async function approvalsOfExecution(client: Client, executionId: string): Promise<Approval[]> {
  // In this order, so that one which is decided between the two is in both, and not in neither.
  const pending = await client.approvals.list({ executionId, limit: 100 });
  const ended = await client.approvals.list({ executionId, status: "ended", order: "newest", limit: LATEST_ENDED });
  return [...pending.approvals, ...ended.approvals].sort((a, b) => a.seq! - b.seq!);
}

/** The approvals of an execution or a sub-agent, or one by its own id. */
export function ApprovalsOf({ id, isSettled = false }: { id: string; isSettled?: boolean }): JSX.Element {
  const load = async (client: Client): Promise<Approval[]> => {
    if (id.startsWith("exe_")) return approvalsOfExecution(client, id);
    if (id.startsWith("agt_")) return (await client.agents.get({ id, limit: 1 })).agent.approvals;
    return id.startsWith("apr_") ? [(await client.approvals.get({ id })).approval] : [];
  };
  const loaded = useLoad(["approvals of", id, isSettled], load, {
    fresh: "heard",
    keepsPrevious: true,
    isFinal: (approvals) => isSettled && approvals.every(({ status }) => status !== "pending"),
  });
  if (isSettled && hasCode(loaded.error, "not_found")) return <></>;
  return <Load of={loaded}>{(approvals) => <Cards approvals={approvals} foldsEnded canBatch />}</Load>;
}
