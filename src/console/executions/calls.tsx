import type { JSX } from "preact";
import type { PastCall } from "../../client/index.ts";
import { ByWhom, Empty, Header, Load, Logs, Status, Table, When } from "../parts/layout.tsx";
import { ChoiceFilter, List, TextFilter } from "../parts/list.tsx";
import { Block, Fields, Json, Text } from "../parts/text.tsx";
import { linkTo, useParam, withParams } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";

function Requests({ requests, omittedRequests }: PastCall): JSX.Element {
  return (
    <section>
      <h2 class="minor">Requests</h2>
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
        <h2 class="minor">{call.error ? "Error" : "Result"}</h2>
        {call.error ? <Block text={call.error.stack ?? call.error.message} /> : <Json value={call.result} />}
      </section>
      <section>
        <h2 class="minor">Input</h2>
        <Fields value={call.input} />
      </section>
      {call.requests.length > 0 && <Requests {...call} />}
      {call.logs.length > 0 && (
        <section>
          <h2 class="minor">Logs</h2>
          <Logs of={call.logs} />
        </section>
      )}
    </div>
  );
}

function One({ id }: { id: string }): JSX.Element {
  const { session, me } = useHere();
  const list: [string, string] = [linkTo(session, "calls"), "Calls"];
  const loaded = useLoad(["past call", id], async (client) => (await client.calls.get({ id })).call, { fresh: "slow" });
  return (
    <Load of={loaded} list={list}>
      {(call) => (
        <>
          <Header
            title={call.tool}
            back={list}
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
            {may(me, "approver", "auditor") && (
              <a href={withParams(linkTo(session, "audit"), { tab: "events", search: id })}>Its audit events</a>
            )}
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
  const { session } = useHere();
  const filter = {
    status: useParam("status") as PastCall["status"] | undefined,
    tool: useParam("tool"),
    extension: useParam("extension")?.trim(),
  };
  const { value: tools = [] } = useLoad(
    ["tool names"],
    async (client) => (await client.tools.list({ listed: true })).tools.map(({ name }) => name),
    { fresh: "slow" },
  );
  return (
    <>
      <Header title="Calls" about="What each call of a tool was given, logged and sent, for up to 30 days." />
      <div class="filters">
        <ChoiceFilter param="status" label="Status" choices={["failed", "completed"]} />
        <ChoiceFilter param="tool" label="Tool" choices={Object.fromEntries(tools.map((name) => [name, name]))} />
        <TextFilter param="extension" label="Extension" hint="Its whole name" />
      </div>
      <List
        name="calls"
        filter={filter}
        load={async (client, paging) => {
          const { calls, next } = await client.calls.list({ ...filter, ...paging });
          return { items: calls, next };
        }}
        empty={<Empty title="No tool has been called yet" />}
      >
        {(calls) => (
          <Table
            head={["Tool", "Status", "Outcome", "Ended"]}
            items={calls}
            keyOf={({ seq }) => seq}
            cells={({ id, tool, status, result, error, truncated, calledBy, endedAt }) => [
              <a href={linkTo(session, "calls", id)}>
                <Text>{tool}</Text>
              </a>,
              <Status is={status} />,
              <span class="preview">
                <Text>{(error?.message ?? (truncated ? "..." : JSON.stringify(result)) ?? "").slice(0, 200)}</Text>
              </span>,
              <ByWhom actor={calledBy} at={endedAt} />,
            ]}
          />
        )}
      </List>
    </>
  );
}

export function PastCalls({ id }: { id?: string }): JSX.Element {
  return id ? <One id={id} /> : <All />;
}
