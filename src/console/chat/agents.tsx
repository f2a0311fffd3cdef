import type { JSX } from "preact";
import { ActionButton } from "../parts/controls.tsx";
import { confirm } from "../parts/dialogs.tsx";
import { Empty, Failure, Header, Load, Status, Table, When } from "../parts/layout.tsx";
import { ChoiceFilter, List, Pager, TextFilter, useCursor } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { linkTo, useParam } from "../state/address.ts";
import { useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { MessageView } from "./message.tsx";

function One({ id }: { id: string }): JSX.Element {
  const { client, session } = useHere();
  const list: [string, string] = [linkTo(session, "agents"), "Sub-agents"];
  const after = useCursor();
  const cancel = async (): Promise<unknown> => {
    const detail = "It stops, and so does all that it has started. What it has done stands.";
    return (
      (await confirm({ title: "Cancel this sub-agent?", detail, verb: "Cancel it" })) && client.agents.cancel({ id })
    );
  };
  return (
    <Load list={list} of={useLoad(["agent", id, after], (reader) => reader.agents.get({ id, after, limit: 50 }))}>
      {({ agent: { status, tools, error, parentId }, messages, next }) => (
        <>
          <Header
            title="Sub-agent"
            back={list}
            about={
              <>
                <Status is={status} /> It may use{" "}
                <Text>{tools.includes("*") ? "every tool" : tools.join(", ") || "no tools"}</Text>.{" "}
                {parentId && <a href={linkTo(session, "agents", parentId)}>Another sub-agent started it.</a>}
              </>
            }
          >
            {(status === "running" || status === "paused") && <ActionButton act={cancel}>Cancel…</ActionButton>}
          </Header>
          {messages.map((message) => (
            <MessageView key={message.id} message={message} />
          ))}
          <Failure error={error && new Error(error.message)} />
          <Pager next={next} />
        </>
      )}
    </Load>
  );
}

function All(): JSX.Element {
  const { session } = useHere();
  const filter = { query: useParam("q"), open: useParam("status") === "open" };
  return (
    <>
      <Header title="Sub-agents" about="Tasks that were handed to a conversation of their own." />
      <div class="filters">
        <TextFilter param="q" label="Search" hint="A part of the task" />
        <ChoiceFilter param="status" label="Status" choices={{ open: "Running or paused" }} />
      </div>
      <List
        name="agents"
        filter={filter}
        load={async (client, paging) => {
          const { agents, next } = await client.agents.list({ ...filter, ...paging });
          return { items: agents, next };
        }}
        empty={
          <Empty title="No sub-agents yet">
            <p>The chat's model starts one with whittle_delegate.</p>
          </Empty>
        }
      >
        {(agents) => (
          <Table
            head={["Task", "Status", "Started"]}
            items={agents}
            keyOf={({ id }) => id}
            cells={({ id, task, status, startedAt }) => [
              <a class="preview" href={linkTo(session, "agents", id)}>
                <Text>{task.slice(0, 300)}</Text>
              </a>,
              <Status is={status} />,
              <When at={startedAt} />,
            ]}
          />
        )}
      </List>
    </>
  );
}

export function Agents({ id }: { id?: string }): JSX.Element {
  return id ? <One id={id} /> : <All />;
}
