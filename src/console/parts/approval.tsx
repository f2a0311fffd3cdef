// One approval: all that a person needs in order to decide it.
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { HIDDEN, jsonText } from "../../client/hidden.ts";
import type { Approval, Client } from "../../client/index.ts";
import { linkTo, may, parseJson, useAction, useHere, useLoad } from "../session.ts";
import { Calls } from "./calls.tsx";
import { Failure, Status, When } from "./layout.tsx";
import { Code, Diff, Fields, Text } from "./text.tsx";

export function titleOf({ call, action = "deploy", extension }: Approval): string {
  return call ?? `${action[0]?.toUpperCase()}${action.slice(1)} ${extension}`;
}

function CallFacts({ client, approval }: { client: Client; approval: Approval }): JSX.Element {
  const { executionId: id = "", seq, status, args, editedArgs, session } = approval;
  const { value: execution } = useLoad(
    async () => (await client.executions.get({ id })).execution,
    [id, status],
    false,
  );
  const ran =
    execution?.calls.filter((call) => call.seq !== seq && call.status !== "pending" && call.status !== "rejected") ??
    [];
  return (
    <>
      <section>
        <h3>Arguments</h3>
        <Fields value={args} />
      </section>
      {editedArgs !== undefined && (
        <section>
          <h3>Ran with</h3>
          <Fields value={editedArgs} />
        </section>
      )}
      {execution?.code && (
        <section>
          <h3>
            Code <a href={linkTo(session, "executions", id)}>Open the execution</a>
          </h3>
          <Code text={execution.code} marked={[execution.calls.find((call) => call.seq === seq)?.line]} />
        </section>
      )}
      {ran.length > 0 && (
        <section>
          <h3>Already run</h3>
          <Calls client={client} id={id} calls={ran} />
        </section>
      )}
    </>
  );
}

function DeployFacts({
  approval: { capabilityDiff, dependencyDiff, installedFrom, sourceDiff = "" },
}: {
  approval: Approval;
}): JSX.Element {
  const { added = [], removed = [] } = capabilityDiff ?? {};
  const packages = Object.entries(dependencyDiff ?? {}).flatMap(([kind, names]) =>
    names.length > 0 ? [[kind, names.join("\n")] as const] : [],
  );
  return (
    <>
      <section>
        <h3>What it may do</h3>
        <ul class="changes">
          {added.map((each) => (
            <li class="gains">
              It may now <Text>{each}</Text>.
            </li>
          ))}
          {removed.map((each) => (
            <li>
              It may no longer <Text>{each}</Text>.
            </li>
          ))}
          {added.length + removed.length === 0 && <li>Nothing new.</li>}
        </ul>
      </section>
      {packages.length > 0 && (
        <section>
          <h3>npm packages</h3>
          <Fields value={Object.fromEntries(packages)} />
        </section>
      )}
      <section>
        <h3>Source{installedFrom && `, from the library's ${installedFrom}`}</h3>
        <Diff text={sourceDiff} />
      </section>
    </>
  );
}

function Decide({ client, approval: { id, kind, args } }: { client: Client; approval: Approval }): JSX.Element {
  const action = useAction();
  const [mode, setMode] = useState<"edit" | "reject">();
  const [edited, setEdited] = useState(() => jsonText(args, 2));
  const [reason, setReason] = useState("");
  const [remember, setRemember] = useState(false);
  const approve = (): Promise<unknown> =>
    client.approvals.approve({
      id,
      remember: remember || undefined,
      args: mode === "edit" ? parseJson(edited, "That") : undefined,
    });
  const reject = (): Promise<unknown> => client.approvals.reject({ id, reason: reason.trim() || undefined });
  const focus = (field: HTMLElement | null): void =>
    void (field && !field.dataset.seen && ((field.dataset.seen = "yes"), field.focus()));
  return (
    <form class="decide stack" onSubmit={action.on(mode === "reject" ? reject : approve)}>
      {mode === "edit" && (
        <label>
          Arguments to run with
          <textarea
            ref={focus}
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
          <input ref={focus} value={reason} onInput={(event) => setReason(event.currentTarget.value)} />
        </label>
      )}
      <Failure error={action.error} />
      <div class="row">
        <button class={mode === "reject" ? "danger" : "primary"} disabled={action.busy}>
          {mode === "reject" ? "Reject" : mode ? "Approve as edited" : "Approve"}
        </button>
        {!mode && kind === "call" && (
          <button type="button" onClick={() => setMode("edit")}>
            Edit…
          </button>
        )}
        <button type="button" onClick={() => setMode(mode ? undefined : "reject")}>
          {mode ? "Back" : "Reject…"}
        </button>
        {kind === "call" && mode !== "reject" && (
          <label class="check">
            <input type="checkbox" checked={remember} onChange={() => setRemember(!remember)} />
            Stop asking for this version of the tool
          </label>
        )}
      </div>
    </form>
  );
}

export function ApprovalCard({ approval, picker }: { approval: Approval; picker?: ComponentChildren }): JSX.Element {
  const { client: own, me } = useHere();
  const {
    id,
    session,
    status,
    kind,
    reason,
    requestedBy,
    requestedAt,
    expiresAt,
    decidedBy,
    decidedAt,
    note,
    args,
    sourceDiff,
  } = approval;
  const client = own.in(session);
  const hides = `${JSON.stringify(args)}${sourceDiff}`.search(HIDDEN) !== -1;
  const facts =
    kind === "call" ? <CallFacts client={client} approval={approval} /> : <DeployFacts approval={approval} />;
  return (
    <article class={`card approval ${status}`} aria-label={titleOf(approval)}>
      <header>
        {picker}
        <div>
          <h2>
            <a href={linkTo(session, "approvals", id)}>
              <Text>{titleOf(approval)}</Text>
            </a>
          </h2>
          <p class="quiet">
            Asked by <Text>{requestedBy.subject}</Text> in {session}, <When at={requestedAt} />.
            {status === "pending" && (
              <>
                {" "}
                Expires <When at={expiresAt} />.
              </>
            )}
          </p>
        </div>
        <Status is={status} />
      </header>
      <p class="why">
        <Text>{reason}</Text>
      </p>
      {hides && <p class="notice">This has invisible or direction-changing characters. Each is marked below.</p>}
      {facts}
      {status === "pending" ? (
        may(me, "approver") && <Decide client={client} approval={approval} />
      ) : (
        <p class="decided" role="status">
          {status === "expired" ? (
            "Nobody decided in time. It expired"
          ) : (
            <>
              <Text>{decidedBy?.subject}</Text> {status === "withdrawn" ? "withdrew" : status} this
            </>
          )}{" "}
          <When at={decidedAt!} />. <Text>{note}</Text>
        </p>
      )}
    </article>
  );
}
