import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Execution, Preview } from "../../client/index.ts";
import { ApprovalCard } from "../parts/approval.tsx";
import { Calls } from "../parts/calls.tsx";
import { Empty, Failure, Header, Load, Logs, Status, Table, When } from "../parts/layout.tsx";
import { PreviewView } from "../parts/preview.tsx";
import { Block, Code, Json, Text } from "../parts/text.tsx";
import { collect, fieldsOf, linkTo, may, useAction, useHere, useLoad } from "../session.ts";

const PAGE = 30;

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
      <h3>Rollback</h3>
      <Block text={lines.filter(Boolean).join("\n")} />
    </section>
  );
}

function One({ id }: { id: string }): JSX.Element {
  const { client, session, me } = useHere();
  const loaded = useLoad(() => client.executions.get({ id }), [id]);
  const action = useAction();
  return (
    <Load of={loaded}>
      {({
        execution: {
          status,
          code,
          calls,
          logs,
          result,
          error,
          approvals,
          omittedCalls,
          wakeAt,
          rollback,
          startedBy,
          setOffBy,
          startedAt,
          endedAt,
        },
      }) => (
        <>
          <Header
            title="Execution"
            back={[linkTo(session, "executions"), "Executions"]}
            about={
              <>
                <Status is={status} /> Started by <Text>{startedBy.subject}</Text>, <When at={startedAt} />.
                {setOffBy && <Text>{` Set off by ${setOffBy.subject}.`}</Text>}
                {wakeAt && (
                  <>
                    {" "}
                    It sleeps, and wakes <When at={wakeAt} />.
                  </>
                )}
              </>
            }
          >
            {!endedAt && may(me, "agent", "approver") && (
              <button onClick={action.on(() => client.executions.cancel({ id }))}>Cancel</button>
            )}
            {endedAt && (!rollback || rollback.unreverted) && may(me, "approver") && (
              <button
                onClick={action.on(
                  async () =>
                    confirm("Undo what it wrote to the workspace, and revert the calls that can be reverted?") &&
                    client.executions.rollback({ id }),
                )}
              >
                {rollback ? "Roll back again…" : "Roll back…"}
              </button>
            )}
          </Header>
          <Failure error={action.error} />
          <div class="card stack">
            {code && (
              <section>
                <h3>Code</h3>
                <Code text={code} marked={calls.filter((call) => call.status === "pending").map(({ line }) => line)} />
              </section>
            )}
            {calls.length > 0 && (
              <section>
                <h3>Calls</h3>
                <Calls client={client} id={id} calls={calls} omitted={omittedCalls} />
              </section>
            )}
            {logs.length > 0 && (
              <section>
                <h3>Logs</h3>
                <Logs of={logs} />
              </section>
            )}
            {endedAt && (
              <section>
                <h3>{error ? "Error" : "Result"}</h3>
                {error ? <Block text={error.stack ?? error.message} /> : <Json value={result} />}
              </section>
            )}
            {rollback && <RolledBack {...rollback} />}
          </div>
          {approvals.map((approval) => (
            <ApprovalCard key={approval.id} approval={approval} />
          ))}
        </>
      )}
    </Load>
  );
}

function All(): JSX.Element {
  const { client, session, me } = useHere();
  const [count, setCount] = useState(PAGE);
  const loaded = useLoad(() => collect(client.all("executions.list", { limit: count }), count), [count]);
  const action = useAction();
  const [preview, setPreview] = useState<Preview>();
  const run = async (code: string, isDry: boolean): Promise<void> => {
    setPreview(undefined);
    if (isDry) setPreview((await client.executions.start({ code, dryRun: true })).preview);
    else location.hash = linkTo(session, "executions", (await client.executions.start({ code })).execution.id);
  };
  const submit = (event: SubmitEvent): void =>
    action.on(() => run(fieldsOf(event.target as HTMLFormElement).code!, !!event.submitter?.dataset.dry))(event);
  return (
    <>
      <Header title="Executions" about="Code that ran over the workspace, the tools and the browser." />
      {may(me, "agent") && (
        <details class="card">
          <summary>Run code</summary>
          <form class="stack" onSubmit={submit}>
            <textarea
              name="code"
              aria-label="Code"
              rows={4}
              required
              spellcheck={false}
              placeholder={'return state.glob({ pattern: "/**" });'}
            />
            <Failure error={action.error} />
            <div class="row">
              <button class="primary" disabled={action.busy}>
                Run
              </button>
              <button data-dry="yes" disabled={action.busy}>
                Dry run
              </button>
            </div>
            {preview && <PreviewView preview={preview} />}
          </form>
        </details>
      )}
      <Load of={loaded}>
        {(executions) =>
          executions.length === 0 ? (
            <Empty title="Nothing has run yet">
              <p>Each use of execute is kept here, with its calls and its result.</p>
            </Empty>
          ) : (
            <Table
              head={["Code", "Status", "Calls", "Started"]}
              rows={executions.map(({ id, code, calls, omittedCalls = 0, status, startedBy, startedAt }) => [
                <a class="preview" href={linkTo(session, "executions", id)}>
                  <Text>{(code ?? calls[0]?.call ?? id).slice(0, 300).replace(/\s+/g, " ")}</Text>
                </a>,
                <Status is={status} />,
                calls.length + omittedCalls,
                <span class="quiet">
                  <Text>{startedBy.subject}</Text>, <When at={startedAt} />
                </span>,
              ])}
            />
          )
        }
      </Load>
      {loaded.value?.length === count && <button onClick={() => setCount(count * 2)}>Show older ones</button>}
    </>
  );
}

export function Executions({ id }: { id?: string }): JSX.Element {
  return id ? <One id={id} /> : <All />;
}
