// One approval: all that a person needs in order to decide it, and afterwards what came of that.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { HIDDEN } from "../../client/hidden.ts";
import type { Approval, RequestOptions } from "../../client/index.ts";
import { glimpseOf } from "../../client/readable.ts";
import { Failure, Status, When } from "../parts/layout.tsx";
import { Block, Text } from "../parts/text.tsx";
import { useAction } from "../state/action.ts";
import { linkTo } from "../state/address.ts";
import { type Draft, useDraft } from "../state/drafts.ts";
import { may, seesMany, useHere } from "../state/here.ts";
import { hasCode } from "../state/server.ts";
import { Decide, type DecisionDraft } from "./decide.tsx";
import { CallFacts, DeployFacts, Edit, titleOf } from "./facts.tsx";
import { Outcome } from "./outcome.tsx";
import { sendDecision } from "./sending.ts";

export const draftNameOf = (id: string): string => `decision on ${id}`;

export interface CardProps {
  approval: Approval;
  /** False where the page shows the execution's code and calls itself. */
  showsCode?: boolean;
  /** Whether one that had ended before it was shown has its facts folded away. */
  foldsEnded?: boolean;
  picker?: ComponentChildren;
  /** Why a batch did not decide it. */
  error?: Error;
  /** The server no longer has it. */
  isGone?: boolean;
  /** The revision that this person has read. */
  read: number;
  onRead: (revision: number) => void;
}

function Quorum({ approval: { approvers, approvedBy = [] } }: { approval: Approval }): JSX.Element | null {
  if (!approvers) return null;
  return (
    <p class="quorum" role="status">
      <strong>
        {approvedBy.length} of {approvers} approved
      </strong>
      <Text>{approvedBy.length > 0 ? `: ${approvedBy.map(({ subject }) => subject).join(", ")}.` : "."}</Text> Whoever
      asked does not count.
    </p>
  );
}

/** What was typed for an approval that has ended without it. */
function Unused({ draft }: { draft: Draft<DecisionDraft> }): JSX.Element | null {
  const typed = draft.value && [draft.value.args, draft.value.reason, draft.value.when].filter(Boolean).join("\n");
  useEffect(() => void (typed === "" && draft.discard()), [typed]);
  if (!typed) return null;
  return (
    <div class="notice">
      This ended before you sent what you had typed.{" "}
      <button type="button" class="link" onClick={draft.discard}>
        Discard it
      </button>
      <Block text={typed} />
    </div>
  );
}

export function ApprovalCard(props: CardProps): JSX.Element {
  const { approval, showsCode = true, foldsEnded, picker, isGone, read, onRead } = props;
  const { id, session, status, kind, reason, requestedBy, requestedAt, expiresAt, args, editedArgs, sourceDiff } =
    approval;
  const here = useHere();
  const { me } = here;
  const draft = useDraft<DecisionDraft>(draftNameOf(id));
  const action = useAction();
  const isPending = status === "pending" && !isGone;
  const [isFolded] = useState(foldsEnded && !isPending);
  const card = useRef<HTMLElement>(null);

  // Read before the form is taken away: the card keeps its height, so the next one does not slide under the pointer.
  const before = useRef({ isPending, height: 0 });
  if (before.current.isPending && !isPending && card.current)
    before.current = { isPending, height: card.current.getBoundingClientRect().height };

  const send = async <Answer,>(request: (options: RequestOptions) => Promise<Answer>): Promise<Answer | undefined> => {
    const answer = await sendDecision(here, [id], request);
    draft.discard();
    return answer;
  };
  const error = action.error ?? props.error;
  const hides = `${JSON.stringify([args, editedArgs])}${sourceDiff}`.search(HIDDEN) !== -1;
  const facts = (
    <>
      <p>
        <Text>{reason}</Text>
      </p>
      {hides && <p class="notice">This has invisible or direction-changing characters. Each is marked below.</p>}
      {kind === "call" ? (
        <CallFacts approval={approval} showsCode={showsCode && !isFolded} />
      ) : (
        <DeployFacts approval={approval} />
      )}
    </>
  );
  return (
    <article
      ref={card}
      class={`card approval ${status}`}
      style={{ minHeight: `${before.current.height}px` }}
      aria-label={titleOf(approval)}
    >
      <header>
        {picker}
        <h2>
          <a href={linkTo(session, "approvals", id)}>
            <Text>{titleOf(approval)}</Text>
          </a>
        </h2>
        <Status is={isGone ? "gone" : status} />
        <p class="quiet">
          Asked by <Text>{requestedBy.subject}</Text>
          {seesMany(me) && (approval.diff ? ", through the conductor" : ` in ${session}`)}, <When at={requestedAt} />.
          {!isFolded && (
            <span class={isPending ? "" : "vacant"}>
              {" "}
              Expires <When at={expiresAt} />.
            </span>
          )}
        </p>
      </header>
      {isFolded ? (
        <details>
          <summary>
            What was asked{" "}
            <code class="quiet">
              <Text>{approval.call && glimpseOf(approval.call, args, 80)}</Text>
            </code>
          </summary>
          <div class="stack">{facts}</div>
        </details>
      ) : (
        facts
      )}
      <Edit approval={approval} />
      <Quorum approval={approval} />
      <div class="foot stack" onInput={action.clearError}>
        {isPending && may(me, "approver") && (
          <Decide approval={approval} draft={draft} action={action} send={send} read={read} onRead={onRead} />
        )}
        {isPending && !may(me, "approver") && <p class="quiet">It waits for an approver.</p>}
        <div class="outcome" role="status">
          {isGone && <p>The server no longer has this approval. Its session may have been deleted.</p>}
          {status !== "pending" && <Outcome approval={approval} />}
        </div>
        <Failure
          error={error}
          lead={
            hasCode(error, "unavailable") ? "Your decision may not have arrived." : "Your decision was not applied."
          }
        />
        {!isPending && !action.isBusy && <Unused draft={draft} />}
      </div>
    </article>
  );
}
