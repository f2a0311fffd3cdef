// The executions of a session, or the runs of one fiber.
import type { ComponentChildren, JSX } from "preact";
import type { Execution } from "../../client/index.ts";
import { ByWhom, Status, Table } from "../parts/layout.tsx";
import { ChoiceFilter, List } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { linkTo, useParam } from "../state/address.ts";
import { useHere } from "../state/here.ts";

const STATUSES: Execution["status"][] = [
  "running",
  "paused",
  "completed",
  "failed",
  "rejected",
  "expired",
  "cancelled",
  "rolled_back",
];

export function ExecutionList({ fiber, empty }: { fiber?: string; empty: ComponentChildren }): JSX.Element {
  const { session } = useHere();
  const status = useParam("status") as Execution["status"] | undefined;
  return (
    <>
      <div class="filters">
        <ChoiceFilter param="status" label="Status" choices={STATUSES} />
      </div>
      <List
        name={`executions/${fiber}`}
        filter={{ status }}
        load={async (client, paging) => {
          const { executions, next } = await client.executions.list({ ...paging, status, fiber });
          return { items: executions, next };
        }}
        empty={empty}
      >
        {(executions) => (
          <Table
            head={["Code", "Status", "Calls", "Started"]}
            items={executions}
            keyOf={({ id }) => id}
            cells={({ id, code, calls, omittedCalls = 0, status: own, startedBy, startedAt }) => [
              <a class="preview" href={linkTo(session, "executions", id)}>
                <Text>{(code?.trim() || (calls[0]?.call ?? id)).slice(0, 300).replace(/\s+/g, " ")}</Text>
              </a>,
              <Status is={own} />,
              calls.length + omittedCalls,
              <ByWhom actor={startedBy} at={startedAt} />,
            ]}
          />
        )}
      </List>
    </>
  );
}
