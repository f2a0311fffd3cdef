// The form at the foot of a pending approval.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { jsonText } from "../../client/hidden.ts";
import type { Approval, Client, Preview } from "../../client/index.ts";
import { parseJson, useAction } from "../session.ts";
import { Failure } from "./layout.tsx";
import { PreviewView } from "./preview.tsx";

function focusOnce(field: HTMLElement | null): void {
  if (!field || field.dataset.seen) return;
  field.dataset.seen = "yes";
  field.focus();
}

export function Decide({ client, approval }: { client: Client; approval: Approval }): JSX.Element {
  const { id, kind, call, args, editedArgs = args, executionId = "", revision = 0 } = approval;
  const action = useAction();
  const [mode, setMode] = useState<"edit" | "reject">();
  const [edited, setEdited] = useState(() => jsonText(editedArgs, 2));
  const [reason, setReason] = useState("");
  const [goesOn, setGoesOn] = useState(false);
  const [remember, setRemember] = useState(false);
  const [when, setWhen] = useState("");
  const [preview, setPreview] = useState<Preview>();
  const gated = preview?.effects.filter(({ needsApproval }) => needsApproval).length ?? 0;
  const isCall = kind === "call";

  const approve = (previewId?: string): Promise<unknown> =>
    client.approvals.approve({
      id,
      revision: isCall ? revision : undefined,
      preview: previewId,
      remember: remember ? (when.trim() ? { when } : true) : undefined,
      args: mode === "edit" ? parseJson(edited, "That") : undefined,
    });
  const reject = (): Promise<unknown> =>
    client.approvals.reject({ id, reason: reason.trim() || undefined, continue: goesOn || undefined });
  const showPreview = async (): Promise<void> =>
    setPreview((await client.executions.preview({ id: executionId })).preview);

  return (
    <form class="decide stack" onSubmit={action.on(mode === "reject" ? reject : () => approve())}>
      {mode === "edit" && (
        <label>
          Arguments to run with
          <textarea
            ref={focusOnce}
            rows={8}
            value={edited}
            spellcheck={false}
            onInput={(event) => setEdited(event.currentTarget.value)}
          />
        </label>
      )}
      {mode === "reject" && (
        <label>
          Reason, which the caller is told
          <input ref={focusOnce} value={reason} onInput={(event) => setReason(event.currentTarget.value)} />
        </label>
      )}
      {mode === "reject" && isCall && (
        <label class="check">
          <input type="checkbox" checked={goesOn} onChange={() => setGoesOn(!goesOn)} />
          Reject only this call, and let the code go on. Otherwise the whole execution ends.
        </label>
      )}
      <Failure error={action.error} />
      <div class="row">
        <button class={mode === "reject" ? "danger" : "primary"} disabled={action.busy}>
          {mode === "reject" ? "Reject" : mode ? "Approve as edited" : "Approve"}
        </button>
        {!mode && isCall && (
          <>
            <button type="button" disabled={action.busy} onClick={action.on(showPreview)}>
              Preview the rest
            </button>
            <button type="button" onClick={() => setMode("edit")}>
              Edit…
            </button>
          </>
        )}
        <button type="button" onClick={() => setMode(mode ? undefined : "reject")}>
          {mode ? "Back" : "Reject…"}
        </button>
        {isCall && mode !== "reject" && (
          <label class="check">
            <input type="checkbox" checked={remember} onChange={() => setRemember(!remember)} />
            {call === "fetch"
              ? "Stop asking for this method and path, from this version"
              : "Stop asking for this version of the tool"}
          </label>
        )}
      </div>
      {remember && mode !== "reject" && (
        <label>
          Only while this holds (CEL, optional)
          <input
            class="mono"
            value={when}
            spellcheck={false}
            placeholder={call === "fetch" ? "request.json.amount <= 5" : "args.amount <= 5"}
            onInput={(event) => setWhen(event.currentTarget.value)}
          />
        </label>
      )}
      {preview && !mode && (
        <>
          <PreviewView preview={preview} />
          <div class="row">
            <button type="button" class="primary" disabled={action.busy} onClick={action.on(() => approve(preview.id))}>
              {gated > 1 ? `Approve all ${gated}` : "Approve as previewed"}
            </button>
            <span class="quiet">Each goes through once, and only if it is exactly as shown.</span>
          </div>
        </>
      )}
    </form>
  );
}
