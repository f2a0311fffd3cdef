// How an approval ended: who decided, and what then happened.
import type { JSX } from "preact";
import type { Approval, Execution } from "../../client/index.ts";
import { Status, When } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { linkTo, useAddress, withParams } from "../state/address.ts";
import { hasCode, type Loaded, useLoad } from "../state/server.ts";

const GLIMPSE = 300;

export function useExecution(id: string, { isOff = false } = {}): Loaded<Execution> {
  return useLoad(["execution until it ends", id], async (client) => (await client.executions.get({ id })).execution, {
    isOff,
    isFinal: ({ endedAt, calls }) => !!endedAt && !calls.some(({ status }) => status === "running"),
  });
}

function verdictOf({ status, decidedBy, approvedBy = [], editedArgs }: Approval): string {
  if (status === "expired") return "Nobody decided in time. It expired";
  if (status === "withdrawn")
    return decidedBy?.role === "system" ? "This ended undecided" : `${decidedBy?.subject} withdrew this`;
  if (status === "rejected") return `${decidedBy?.subject} rejected this`;
  const names = approvedBy.length > 1 ? approvedBy.map(({ subject }) => subject) : [decidedBy?.subject ?? ""];
  return `${new Intl.ListFormat("en").format(names)} approved this${editedArgs === undefined ? "" : ", as edited,"}`;
}

function whatHappened({ status, seq }: Approval, execution: Execution): [state: string | undefined, text: string] {
  const call = execution.calls.find((each) => each.seq === seq);
  const ending = execution.error ? `: ${execution.error.message}` : ".";
  if (status !== "approved")
    return [undefined, `The call did not run. Its execution is ${execution.status.replace("_", " ")}.`];
  if (!call) return [execution.status, `Its execution is ${execution.status}${ending}`];
  if (call.status === "rejected") return ["failed", `It never ran. Its execution ended first${ending}`];
  if (call.status === "unknown")
    return ["unknown", `It may or may not have had its effect. ${call.error?.message ?? ""}`];
  if (call.status === "failed")
    return ["failed", `The call failed: ${call.error?.message ?? execution.error?.message}`];
  if (call.status === "pending" || call.status === "running") return ["running", "The call is under way."];
  const { status: answer } = Object(call.result) as { status?: number };
  const result =
    call.call === "fetch"
      ? `The host answered ${answer}.`
      : `The call returned ${JSON.stringify(call.result) ?? "nothing"}`;
  if (call.call === "fetch" && answer! >= 400) return ["failed", result];
  return execution.status === "failed"
    ? ["failed", `The call ran, and its execution then failed${ending}`]
    : [call.status, result];
}

function CallOutcome({ approval }: { approval: Approval }): JSX.Element {
  const { executionId = "", session } = approval;
  const { value: execution, error } = useExecution(executionId);
  const isOnItsPage = useAddress().id === executionId;
  if (!execution)
    return <p class="then quiet">{hasCode(error, "not_found") ? "Its execution is no longer kept." : "…"}</p>;
  const [state, text] = whatHappened(approval, execution);
  return (
    <p class="then">
      {state && <Status is={state} />}
      <span title={text.slice(0, 2000)}>
        <Text>{text.slice(0, GLIMPSE)}</Text>
      </span>
      {!isOnItsPage && <a href={linkTo(session, "executions", executionId)}>Open the execution</a>}
    </p>
  );
}

function DeployOutcome({ approval: { status, action, extension = "", session } }: { approval: Approval }): JSX.Element {
  if (status !== "approved") return <p class="then quiet">Nothing was changed.</p>;
  if (action === "delete") return <p class="then">The extension was deleted.</p>;
  return (
    <p class="then">
      <Status is="done" />
      <span>This code went live.</span>
      <a href={withParams(linkTo(session, "extensions", extension), { tab: "versions" })}>Open its versions</a>
    </p>
  );
}

export function Outcome({ approval }: { approval: Approval }): JSX.Element {
  const { kind, decidedAt = "", note, remember, status } = approval;
  return (
    <>
      <p>
        <strong>
          <Text>{verdictOf(approval)}</Text> <When at={decidedAt} />.
        </strong>{" "}
        {remember && status === "approved" && "Calls like it no longer ask. "}
        <Text>{note}</Text>
      </p>
      {kind === "call" ? <CallOutcome approval={approval} /> : <DeployOutcome approval={approval} />}
    </>
  );
}
