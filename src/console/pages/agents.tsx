import type { JSX } from "preact";
import { Empty, Failure, Header, Load, Status, Table, When } from "../parts/layout.tsx";
import { MessageView } from "../parts/message.tsx";
import { Text } from "../parts/text.tsx";
import { linkTo, useAction, useHere, useLoad } from "../session.ts";

function One({ id }: { id: string }): JSX.Element {
  const { client, session } = useHere();
  const action = useAction();
  return (
    <Load of={useLoad(() => client.agents.get({ id }), [id])}>
      {({ agent: { status, tools, error, parentId }, messages }) => (
        <>
          <Header
            title="Sub-agent"
            back={[linkTo(session, "agents"), "Sub-agents"]}
            about={
              <>
                <Status is={status} /> It may use{" "}
                <Text>{tools.includes("*") ? "every tool" : tools.join(", ") || "no tools"}</Text>.{" "}
                {parentId && <a href={linkTo(session, "agents", parentId)}>Another sub-agent started it.</a>}
              </>
            }
          >
            {(status === "running" || status === "paused") && (
              <button onClick={action.on(() => client.agents.cancel({ id }))}>Cancel</button>
            )}
          </Header>
          {messages.map((message) => (
            <MessageView key={message.id} {...message} />
          ))}
          <Failure error={action.error ?? (error && new Error(error.message))} />
        </>
      )}
    </Load>
  );
}

function All(): JSX.Element {
  const { client, session } = useHere();
  return (
    <>
      <Header
        title="Sub-agents"
        about="Tasks that were handed to a conversation of their own. The latest hundred are shown."
      />
      <Load of={useLoad(() => client.agents.list(), [])}>
        {({ agents }) =>
          agents.length === 0 ? (
            <Empty title="No sub-agents yet">
              <p>The chat's model starts one with whittle_delegate.</p>
            </Empty>
          ) : (
            <Table
              head={["Task", "Status", "Started"]}
              rows={agents.map(({ id, task, status, startedAt }) => [
                <a class="preview" href={linkTo(session, "agents", id)}>
                  <Text>{task.slice(0, 300)}</Text>
                </a>,
                <Status is={status} />,
                <When at={startedAt} />,
              ])}
            />
          )
        }
      </Load>
    </>
  );
}

export function Agents({ id }: { id?: string }): JSX.Element {
  return id ? <One id={id} /> : <All />;
}
