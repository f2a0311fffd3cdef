import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { PastCall } from "../../client/index.ts";
import { Empty, Header, Load, Logs, Status, Table, Tabs, When } from "../parts/layout.tsx";
import { Block, Fields, Json, Text } from "../parts/text.tsx";
import { collect, linkTo, useHere, useLoad } from "../session.ts";

const PAGE = 30;
const STATUSES = { All: undefined, Failed: "failed", Completed: "completed" } as const;

function Requests({ requests, omittedRequests }: PastCall): JSX.Element {
  return (
    <section>
      <h3>Requests</h3>
      {omittedRequests && <p class="quiet">{omittedRequests.toLocaleString("en")} earlier ones are not kept.</p>}
      <ol class="requests">
        {requests.map(({ method, url, status, durationMs, error }) => (
          <li>
            <span class={`status ${status !== null && status < 400 ? "good" : "bad"}`}>{status ?? "no answer"}</span>
            <span>
              <code>
                <Text>{`${method} ${url}`}</Text>
              </code>{" "}
              <Text>{error}</Text>
            </span>
            <span class="quiet">{durationMs.toLocaleString("en")} ms</span>
          </li>
        ))}
      </ol>
    </section>
  );
}

function Facts({ call }: { call: PastCall }): JSX.Element {
  return (
    <div class="card stack">
      <section>
        <h3>{call.error ? "Error" : "Result"}</h3>
        {call.error ? <Block text={call.error.stack ?? call.error.message} /> : <Json value={call.result} />}
      </section>
      <section>
        <h3>Input</h3>
        <Fields value={call.input} />
      </section>
      {call.requests.length > 0 && <Requests {...call} />}
      {call.logs.length > 0 && (
        <section>
          <h3>Logs</h3>
          <Logs of={call.logs} />
        </section>
      )}
    </div>
  );
}

function One({ id }: { id: string }): JSX.Element {
  const { client, session } = useHere();
  const loaded = useLoad(async () => (await client.calls.get({ id })).call, [id], false);
  return (
    <Load of={loaded}>
      {(call) => (
        <>
          <Header
            title={call.tool}
            back={[linkTo(session, "calls"), "Calls"]}
            about={
              <>
                <Status is={call.status} /> Called by <Text>{call.calledBy.subject}</Text>, <When at={call.endedAt} />.
                {call.durationMs !== undefined && ` It took ${call.durationMs.toLocaleString("en")} ms.`}
              </>
            }
          >
            {call.extension && call.version && (
              <a href={linkTo(session, "extensions", call.extension)}>
                {call.extension}, version {call.version}
              </a>
            )}
            {call.executionId && <a href={linkTo(session, "executions", call.executionId)}>Its execution</a>}
          </Header>
          {call.withheld ? (
            <Empty title="The policy keeps the rest of this call from an agent" />
          ) : (
            <Facts call={call} />
          )}
        </>
      )}
    </Load>
  );
}

function All(): JSX.Element {
  const { client, session } = useHere();
  const [count, setCount] = useState(PAGE);
  const [tab, setTab] = useState<keyof typeof STATUSES>("All");
  const [tool, setTool] = useState("");
  const filter = { tool: tool || undefined, status: STATUSES[tab], limit: count };
  const loaded = useLoad(() => collect(client.all("calls.list", filter), count), [filter]);
  const tools = useLoad(() => collect(client.all("tools.list")), [], false);
  return (
    <>
      <Header title="Calls" about="What each call of a tool was given, logged and sent, for up to 30 days." />
      <div class="row call-filters">
        <Tabs names={["All", "Failed", "Completed"]} chosen={tab} choose={setTab} />
        <select aria-label="Tool" value={tool} onChange={(event) => setTool(event.currentTarget.value)}>
          <option value="">Every tool</option>
          {tools.value?.map(({ name }) => (
            <option value={name}>{name}</option>
          ))}
        </select>
      </div>
      <Load of={loaded}>
        {(calls) =>
          calls.length === 0 ? (
            <Empty title={tool || filter.status ? "No call matches" : "No tool has been called yet"} />
          ) : (
            <Table
              head={["Tool", "Status", "Outcome", "Ended"]}
              rows={calls.map(({ id, tool, status, result, error, truncated, calledBy, endedAt }) => [
                <a href={linkTo(session, "calls", id)}>
                  <Text>{tool}</Text>
                </a>,
                <Status is={status} />,
                <span class="preview">
                  <Text>{(error?.message ?? (truncated ? "..." : JSON.stringify(result)) ?? "").slice(0, 200)}</Text>
                </span>,
                <span class="quiet">
                  <Text>{calledBy.subject}</Text>, <When at={endedAt} />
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

export function PastCalls({ id }: { id?: string }): JSX.Element {
  return id ? <One id={id} /> : <All />;
}
