// One execution: what was decided in it, its code, its calls and its end.
import type { JSX } from "preact";
import type { Approval, Execution } from "../../client/index.ts";
import { approvalsOfExecution, Cards } from "../approvals/cards.tsx";
import { ActionButton } from "../parts/controls.tsx";
import { confirm } from "../parts/dialogs.tsx";
import { count, Header, Load, Logs, Status, When } from "../parts/layout.tsx";
import { Block, Code, Json, Text } from "../parts/text.tsx";
import { linkTo, withParams } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { Timeline } from "./timeline.tsx";

function RolledBack(rollback: NonNullable<Execution["rollback"]>): JSX.Element {
  const { restored, refused, irreversible, reverted, unreverted = [] } = rollback;
  const lines = [
    `Restored: ${restored.join(", ") || "no files"}`,
    refused.length > 0 && `Changed since, and left alone: ${refused.join(", ")}`,
    reverted && `Reverted: ${reverted.map(({ call }) => call).join(", ")}`,
    ...unreverted.map(({ seq, call, reason }) => `Not reverted: call ${seq}, ${call}. ${reason}`),
    irreversible.length > 0 && `Cannot be undone: ${irreversible.map(({ call }) => call).join(", ")}`,
  ];
  return (
    <section>
      <h2 class="minor">Rollback</h2>
      <Block text={lines.filter(Boolean).join("\n")} />
    </section>
  );
}

/** The innermost line of the script that its error came through. */
function failingLine({ error }: Execution): number | undefined {
  const line = /^ +at .*\bcode\.ts:(\d+):/m.exec(error?.stack ?? "")?.[1];
  return line ? Number(line) : undefined;
}

function Actions({ execution: { id, endedAt, rollback, approvals } }: { execution: Execution }): JSX.Element {
  const { client, session, me } = useHere();
  const cancel = async (): Promise<unknown> => {
    const waiting = approvals.length > 0 ? `, and ${count(approvals.length, "waiting call")} will be withdrawn` : "";
    const detail = `The rest of its code does not run${waiting}. What it has done stands.`;
    return (
      (await confirm({ title: "Cancel this execution?", detail, verb: "Cancel it" })) &&
      client.executions.cancel({ id })
    );
  };
  const rollBack = async (): Promise<unknown> => {
    const detail = "What it wrote to the workspace is undone, and the calls that can be reverted are.";
    return (
      (await confirm({ title: "Roll this execution back?", detail, verb: "Roll back" })) &&
      client.executions.rollback({ id })
    );
  };
  return (
    <>
      {may(me, "approver", "auditor") && (
        <a href={withParams(linkTo(session, "audit"), { tab: "events", search: id })}>Its audit events</a>
      )}
      {!endedAt && may(me, "agent", "approver") && <ActionButton act={cancel}>Cancel…</ActionButton>}
      {endedAt && (!rollback || rollback.unreverted) && may(me, "approver") && (
        <ActionButton act={rollBack}>{rollback ? "Roll back again…" : "Roll back…"}</ActionButton>
      )}
    </>
  );
}

function About({ execution }: { execution: Execution }): JSX.Element {
  const { session } = useHere();
  const { status, startedBy, startedAt, setOffBy, wakeAt, fiberId } = execution;
  return (
    <>
      <Status is={status} /> Started by <Text>{startedBy.subject}</Text>, <When at={startedAt} />.
      {setOffBy && <Text>{` Set off by ${setOffBy.subject}.`}</Text>}{" "}
      {fiberId && <a href={linkTo(session, "fibers", fiberId)}>It is a fiber's run.</a>}{" "}
      {wakeAt && (
        <>
          It sleeps, and wakes <When at={wakeAt} />.
        </>
      )}
    </>
  );
}

function Facts({ execution, approvals }: { execution: Execution; approvals: Approval[] }): JSX.Element {
  const { id, code, calls, omittedCalls, logs, result, error, endedAt, rollback } = execution;
  const failedAt = failingLine(execution);
  const waitingAt = calls.filter((call) => call.status === "pending").map(({ line }) => line);
  return (
    <div class="card stack">
      {endedAt && (
        <section>
          <h2 class="minor">{error ? `Error${failedAt ? `, at line ${failedAt}` : ""}` : "Result"}</h2>
          {error ? <Block text={error.stack ?? error.message} /> : <Json value={result} />}
        </section>
      )}
      {code && (
        <section class={failedAt ? "failing" : ""}>
          <h2 class="minor">Code</h2>
          <Code text={code} marked={failedAt ? [failedAt] : waitingAt} />
        </section>
      )}
      {calls.length > 0 && (
        <section>
          <h2 class="minor">Calls</h2>
          <Timeline id={id} calls={calls} omitted={omittedCalls} approvals={approvals} />
        </section>
      )}
      {logs.length > 0 && (
        <section>
          <h2 class="minor">Logs</h2>
          <Logs of={logs} />
        </section>
      )}
      {rollback && <RolledBack {...rollback} />}
    </div>
  );
}

export function OneExecution({ id }: { id: string }): JSX.Element {
  const { session, me } = useHere();
  const readsApprovals = may(me, "agent", "approver");
  const loaded = useLoad(["execution", id], async (client) => {
    const { execution } = await client.executions.get({ id });
    return { execution, approvals: readsApprovals ? await approvalsOfExecution(client, id) : [] };
  });
  const { execution } = loaded.value ?? {};
  return (
    <>
      <Header
        title="Execution"
        back={[linkTo(session, "executions"), "Executions"]}
        about={execution && <About execution={execution} />}
      >
        {execution && <Actions execution={execution} />}
      </Header>
      {/* The cards come first, since all that follows them grows as the code runs. */}
      <Load of={loaded}>
        {(value) => (
          <>
            <Cards approvals={value.approvals} showsCode={false} foldsEnded canBatch />
            <Facts {...value} />
            {value.approvals.length > 0 && (
              <a href={withParams(linkTo(session, "approvals"), { tab: "history", execution: id })}>
                All its decisions
              </a>
            )}
          </>
        )}
      </Load>
    </>
  );
}
