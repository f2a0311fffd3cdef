// Decides the selected cards together.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Approval, Client, Execution } from "../../client/index.ts";
import { Dialog, notify } from "../parts/dialogs.tsx";
import { count, Load } from "../parts/layout.tsx";
import { useAction } from "../state/action.ts";
import { useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { hasCodeAround, RejectionScope } from "./rejection.tsx";
import { sendDecision } from "./sending.ts";

interface Props {
  chosen: Approval[];
  /** How many wait that cannot be selected. */
  leftOut: number;
  /** With the error of each that was not decided. */
  onDecided: (errors: Map<string, Error>) => void;
  onClear: () => void;
}

async function executionsOf(client: Client, approvals: Approval[]): Promise<Execution[]> {
  const calls = approvals.filter(({ executionId }) => executionId);
  const groups = Map.groupBy(calls, ({ executionId }) => executionId!);
  const load = async ([id, [first]]: [string, Approval[]]): Promise<Execution[]> => {
    const { execution } = await client.in(first!.session).executions.get({ id });
    return hasCodeAround(first!, execution) ? [execution] : [];
  };
  return (await Promise.all([...groups].map(load))).flat();
}

function RejectDialog({
  chosen,
  onReject,
  onClose,
}: {
  chosen: Approval[];
  onReject: (goesOn: boolean) => void;
  onClose: () => void;
}): JSX.Element {
  const [goesOn, setGoesOn] = useState<boolean>();
  const loaded = useLoad(["executions of", chosen.map(({ id }) => id)], (client) => executionsOf(client, chosen));
  const isUnchosen = !loaded.value || (loaded.value.length > 0 && goesOn === undefined);
  return (
    <Dialog title={`Reject ${count(chosen.length, "approval")}?`} isNarrow onClose={onClose}>
      <Load of={loaded}>
        {(executions) =>
          executions.length > 0 && (
            <RejectionScope executions={executions} rejected={chosen} goesOn={goesOn} onChoose={setGoesOn} />
          )
        }
      </Load>
      <div class="row end">
        <button type="button" autofocus onClick={onClose}>
          Go back
        </button>
        <button type="button" class="danger" data-acts disabled={isUnchosen} onClick={() => onReject(!!goesOn)}>
          Reject {chosen.length}
        </button>
      </div>
    </Dialog>
  );
}

export function BatchBar({ chosen, leftOut, onDecided, onClear }: Props): JSX.Element | null {
  const { client, me } = useHere();
  const [rejecting, setRejecting] = useState<Approval[]>();
  const [note, setNote] = useState("");
  const action = useAction();

  const decideIn = async (
    session: string,
    group: Approval[],
    decision: "approve" | "reject",
    goesOn?: boolean,
  ): Promise<[string, Error][]> => {
    const ids = group.map(({ id }) => id);
    const revisions = Object.fromEntries(group.map(({ id, revision = 0 }) => [id, revision]));
    const input = { ids, decision, revisions, note: note.trim() || undefined, continue: goesOn };
    const here = { client: client.in(session), session, me };
    try {
      const answer = await sendDecision(here, ids, (options) => here.client.approvals.decide(input, options));
      return (
        answer?.results.flatMap(({ approval, error }) =>
          error ? [[approval.id, new Error(error.message)] as [string, Error]] : [],
        ) ?? []
      );
    } catch (error) {
      return ids.map((id) => [id, error as Error]);
    }
  };
  const decide = async (approvals: Approval[], decision: "approve" | "reject", goesOn?: boolean): Promise<void> => {
    setRejecting(undefined);
    const bySession = [...Map.groupBy(approvals, ({ session }) => session)];
    const errors = new Map(
      (await Promise.all(bySession.map(([session, group]) => decideIn(session, group, decision, goesOn)))).flat(),
    );
    const done = approvals.length - errors.size;
    // A note belongs to the decision that it was typed for.
    if (done > 0) setNote("");
    const summary = `${count(done, "approval")} ${decision === "approve" ? "approved" : "rejected"}.`;
    notify(errors.size > 0 ? `${summary} ${errors.size} could not be: each card says why.` : summary, {
      isBad: errors.size > 0,
    });
    onDecided(errors);
  };

  if (rejecting)
    return (
      <RejectDialog
        chosen={rejecting}
        onClose={() => setRejecting(undefined)}
        onReject={(goesOn) => action.on(() => decide(rejecting, "reject", goesOn))()}
      />
    );
  // A note is never out of sight, so it cannot go with a later decision unnoticed.
  if (chosen.length === 0 && note === "") return null;
  const clear = (): void => {
    setNote("");
    onClear();
  };
  return (
    <div class="card batch" role="group" aria-label="Selected approvals">
      {leftOut > 0 && (
        <p class="quiet">
          {count(leftOut, "card")} with an open edit or rejection {leftOut > 1 ? "are" : "is"} left out. Decide that on
          the card.
        </p>
      )}
      <input
        aria-label="Note or reason"
        placeholder="Note or reason"
        maxLength={4000}
        value={note}
        onInput={(event) => setNote(event.currentTarget.value)}
      />
      <button
        type="button"
        class="primary"
        data-acts
        aria-disabled={action.isBusy}
        disabled={chosen.length === 0}
        onClick={action.on(() => decide(chosen, "approve"))}
      >
        Approve {chosen.length}
      </button>
      <button type="button" disabled={action.isBusy || chosen.length === 0} onClick={() => setRejecting(chosen)}>
        Reject {chosen.length}…
      </button>
      <button type="button" class="link" onClick={clear}>
        {note ? "Clear all" : "Select none"}
      </button>
    </div>
  );
}
