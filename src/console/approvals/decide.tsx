// The form at the foot of a pending approval.
import type { ComponentChildren, JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { jsonText } from "../../client/hidden.ts";
import type { Approval, Preview, RequestOptions } from "../../client/index.ts";
import { PreviewView } from "../executions/preview.tsx";
import { confirm } from "../parts/dialogs.tsx";
import { Failure } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { type Action, useAction } from "../state/action.ts";
import type { Draft } from "../state/drafts.ts";
import { focusOnce } from "../state/focus.ts";
import { useHere } from "../state/here.ts";
import { parseJson } from "../state/input.ts";
import { useIsSettled } from "../state/pointer.ts";
import { editorOf } from "./facts.tsx";
import { useExecution } from "./outcome.tsx";
import { hasCodeAround, RejectionScope } from "./rejection.tsx";

/** What a person has begun on a card. While there is one, the card is decided only by its own buttons. */
export interface DecisionDraft {
  /** The arguments, once "Edit" is open. */
  args?: string;
  /** Once "Reject" is open. */
  reason?: string;
  goesOn?: boolean;
  /** The condition, once "Stop asking" is ticked. */
  when?: string;
}

interface Props {
  approval: Approval;
  draft: Draft<DecisionDraft>;
  /** The card's, so that its error outlives this form. */
  action: Action;
  /** Sends a decision. It gives nothing if it stopped waiting for a long call to end. */
  send: <Answer>(request: (options: RequestOptions) => Promise<Answer>) => Promise<Answer | undefined>;
  /** The revision that this person has read. */
  read: number;
  onRead: (revision: number) => void;
}

/** A button that cannot be clicked in the moment after it has come under the pointer. */
function DecisionButton({
  look,
  isOff,
  onDecide,
  children,
}: {
  look: string;
  isOff: boolean;
  onDecide: () => void;
  children: ComponentChildren;
}): JSX.Element {
  const button = useRef<HTMLButtonElement>(null);
  const isSettled = useIsSettled(button, [JSON.stringify(children)]);
  const onClick = (event: MouseEvent): void => {
    event.preventDefault();
    const isByKeyboard = event.detail === 0;
    if (!isOff && (isSettled || isByKeyboard)) onDecide();
  };
  return (
    <button ref={button} class={isOff ? look : `${look} ready`} aria-disabled={isOff || !isSettled} onClick={onClick}>
      {children}
    </button>
  );
}

function change(draft: Draft<DecisionDraft>, fields: DecisionDraft): void {
  draft.update((old) => {
    const next = { ...old, ...fields };
    return (next.args ?? next.reason ?? next.when) === undefined ? undefined : next;
  });
}

function RejectForm({ approval, draft, action, send }: Props): JSX.Element {
  const { client } = useHere();
  const { id, kind, executionId = "" } = approval;
  const { reason = "", goesOn } = draft.value ?? {};
  const { value: execution, error } = useExecution(executionId, { isOff: kind !== "call" });
  const hasChoice = !!execution && hasCodeAround(approval, execution);
  const reject = async (): Promise<void> => {
    const decision = { id, reason: reason.trim() || undefined, continue: hasChoice && goesOn };
    await send((options) => client.approvals.reject(decision, options));
  };
  const back = async (): Promise<void> => {
    if (!reason.trim() || (await confirm({ title: "Discard the reason that you typed?", verb: "Discard" })))
      change(draft, { reason: undefined, goesOn: undefined });
  };
  const isUnchosen = hasChoice && goesOn === undefined;
  if (kind === "call" && !execution && !error) return <p class="loading">Loading…</p>;
  return (
    <form class="stack">
      {hasChoice && (
        <RejectionScope
          executions={[execution]}
          rejected={[approval]}
          goesOn={goesOn}
          onChoose={(chosen) => change(draft, { goesOn: chosen })}
        />
      )}
      <label>
        Reason, which the caller is told
        <input
          ref={hasChoice ? undefined : focusOnce}
          maxLength={4000}
          value={reason}
          onInput={(event) => change(draft, { reason: event.currentTarget.value })}
        />
      </label>
      <div class="row">
        <DecisionButton look="danger" isOff={action.isBusy || isUnchosen} onDecide={action.on(reject)}>
          {!hasChoice || isUnchosen ? "Reject" : goesOn ? "Reject this call" : "Reject the whole execution"}
        </DecisionButton>
        <button type="button" onClick={() => void back()}>
          Back
        </button>
        {isUnchosen && <span class="quiet">First choose what to reject.</span>}
      </div>
    </form>
  );
}

function Remember({ call, draft }: { call?: string; draft: Draft<DecisionDraft> }): JSX.Element {
  const when = draft.value?.when;
  return (
    <>
      <label class="check">
        <input
          type="checkbox"
          checked={when !== undefined}
          onChange={() => change(draft, { when: when === undefined ? "" : undefined })}
        />
        {call === "fetch"
          ? "Stop asking for this method and path, from this version"
          : "Stop asking for this version of the tool"}
      </label>
      {when !== undefined && (
        <label>
          Only while this holds (CEL, optional)
          <input
            class="mono"
            value={when}
            spellcheck={false}
            placeholder={call === "fetch" ? "request.json.amount <= 5" : "args.amount <= 5"}
            onInput={(event) => change(draft, { when: event.currentTarget.value })}
            onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
          />
        </label>
      )}
    </>
  );
}

function ApproveForm({ approval, draft, action, send, read, onRead }: Props): JSX.Element {
  const { client, me } = useHere();
  const { id, kind, call, args, editedArgs = args, executionId = "", revision = 0, approvedBy = [] } = approval;
  const { args: typed, when } = draft.value ?? {};
  const [shown, setShown] = useState<{ preview: Preview; revision: number }>();
  const preview = shown?.revision === revision && typed === undefined ? shown.preview : undefined;
  const previewing = useAction();
  const isCall = kind === "call";
  const isUnread = read < revision;
  const hasApproved = typed === undefined && approvedBy.some(({ subject }) => subject === me.subject);
  const gated = preview?.effects.filter(({ needsApproval }) => needsApproval).length ?? 0;
  const unedited = jsonText(editedArgs, 2);

  const approve = async (previewId?: string): Promise<void> => {
    const decision = {
      id,
      revision: isCall ? read : undefined,
      preview: previewId,
      remember: when === undefined ? undefined : when.trim() ? { when } : true,
      args: typed === undefined ? undefined : parseJson(typed, "That"),
    };
    const answer = await send((options) => client.approvals.approve(decision, options));
    if (answer) onRead(answer.approval.revision ?? 0);
  };
  const showPreview = async (): Promise<void> =>
    setShown({ revision, ...(await client.executions.preview({ id: executionId })) });
  const stopEditing = async (): Promise<void> => {
    if (typed !== unedited && !(await confirm({ title: "Discard your edit?", verb: "Discard" }))) return;
    change(draft, { args: undefined });
    action.clearError();
  };

  return (
    <form class="stack">
      {isUnread && (
        <p class="notice row apart" role="alert">
          <Text>{`${editorOf(approval)} edited this call while you had it open. Read it again.`}</Text>
          <button type="button" onClick={() => onRead(revision)}>
            I have read the edit
          </button>
        </p>
      )}
      {typed !== undefined && (
        <label>
          Arguments to run with
          <textarea
            ref={focusOnce}
            rows={8}
            value={typed}
            spellcheck={false}
            onInput={(event) => change(draft, { args: event.currentTarget.value })}
          />
        </label>
      )}
      <div class="row decisions">
        <DecisionButton
          look="primary"
          isOff={action.isBusy || isUnread || hasApproved}
          onDecide={action.on(() => approve())}
        >
          {typed !== undefined ? "Approve as edited" : hasApproved ? "You have approved" : "Approve"}
        </DecisionButton>
        {typed !== undefined ? (
          <button key="back" type="button" onClick={() => void stopEditing()}>
            Back
          </button>
        ) : (
          <button key="reject" type="button" onClick={() => change(draft, { reason: "" })}>
            Reject…
          </button>
        )}
        {typed === undefined && isCall && !approval.diff && (
          <>
            <button type="button" onClick={() => change(draft, { args: unedited })}>
              Edit…
            </button>
            <button type="button" aria-disabled={previewing.isBusy} onClick={previewing.on(showPreview)}>
              Preview the rest
            </button>
          </>
        )}
      </div>
      {isCall && !approval.isAlwaysAsked && <Remember call={call} draft={draft} />}
      <Failure error={previewing.error} />
      {preview && (
        <>
          <PreviewView preview={preview} />
          <div class="row">
            <DecisionButton
              key={preview.id}
              look="primary"
              isOff={action.isBusy || isUnread}
              onDecide={action.on(() => approve(preview.id))}
            >
              {gated > 1 ? `Approve all ${gated}` : "Approve as previewed"}
            </DecisionButton>
            <span class="quiet">Each goes through once, and only if it is exactly as shown.</span>
          </div>
        </>
      )}
    </form>
  );
}

export function Decide(props: Props): JSX.Element {
  return props.draft.value?.reason === undefined ? <ApproveForm {...props} /> : <RejectForm {...props} />;
}
