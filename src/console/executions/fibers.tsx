import type { JSX } from "preact";
import type { Item } from "../../client/index.ts";
import { ActionButton } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { Empty, Header, Load, Status, Table, When } from "../parts/layout.tsx";
import { ChoiceFilter, List, TextFilter } from "../parts/list.tsx";
import { Code, Fields, Text } from "../parts/text.tsx";
import { linkTo, useParam } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { ExecutionList } from "./list.tsx";
import { NewFiber } from "./new-fiber.tsx";

type Fiber = Item<"fibers.list">;

/** No fiber has this id. */
const NEW = "_new";
const STATUSES: Fiber["status"][] = ["pending", "scheduled", "running", "paused", "completed", "failed", "cancelled"];

const scheduleOf = ({ cron, timezone = "UTC" }: Fiber): string | undefined => cron && `${cron} (${timezone})`;

function Actions({ fiber: { id, status, tool, code, idempotencyKey } }: { fiber: Fiber }): JSX.Element {
  const { client, me } = useHere();
  const runNow = async (): Promise<void> => {
    const { fiber, reused } = await client.fibers.execute({ id });
    if (reused) notify(`It was not run again: it is ${fiber.status}.`, { isBad: true });
  };
  const cancel = async (): Promise<unknown> => {
    const detail = "It never runs again, and a run that is under way is stopped. Its key cannot be used anew.";
    return (
      (await confirm({ title: `Cancel ${idempotencyKey}?`, detail, verb: "Cancel it" })) && client.fibers.cancel({ id })
    );
  };
  if (/^(completed|failed|cancelled)$/.test(status)) return <></>;
  return (
    <>
      {(tool ?? code) && may(me, "agent") && <ActionButton act={runNow}>Run now</ActionButton>}
      <ActionButton act={cancel}>Cancel…</ActionButton>
    </>
  );
}

function One({ id }: { id: string }): JSX.Element {
  const { session } = useHere();
  const list: [string, string] = [linkTo(session, "fibers"), "Fibers"];
  return (
    <Load list={list} of={useLoad(["fiber", id], async (client) => (await client.fibers.get({ id })).fiber)}>
      {(fiber) => {
        const { idempotencyKey, status, tool, code, input, result, retries, nextRunAt, error, createdBy, createdAt } =
          fiber;
        const facts = { tool, input, schedule: scheduleOf(fiber), retries, result, error: error?.message };
        return (
          <>
            <Header
              title={idempotencyKey}
              back={list}
              about={
                <>
                  <Status is={status} /> Made by <Text>{createdBy.subject}</Text>, <When at={createdAt} />.{" "}
                  {nextRunAt && (
                    <>
                      It runs next <When at={nextRunAt} />.
                    </>
                  )}
                </>
              }
            >
              <Actions fiber={fiber} />
            </Header>
            <div class="card stack">
              <Fields value={Object.fromEntries(Object.entries(facts).filter(([, value]) => value !== undefined))} />
              {code && <Code text={code} />}
            </div>
            <h2>Runs</h2>
            <ExecutionList fiber={id} empty={<Empty title="It has not run in the last 30 days" />} />
          </>
        );
      }}
    </Load>
  );
}

function All(): JSX.Element {
  const { session, me } = useHere();
  const filter = {
    query: useParam("q"),
    status: useParam("status") as Fiber["status"] | undefined,
    recurring: useParam("kind") === "recurring",
  };
  return (
    <>
      <Header title="Fibers" about="Jobs that run later, or again and again.">
        {may(me, "agent") && (
          <a class="button primary" href={linkTo(session, "fibers", NEW)}>
            New fiber
          </a>
        )}
      </Header>
      <div class="filters">
        <TextFilter param="q" label="Search" hint="A key or a tool" />
        <ChoiceFilter param="status" label="Status" choices={STATUSES} />
        <ChoiceFilter param="kind" label="Kind" choices={{ recurring: "On a schedule" }} />
      </div>
      <List
        name="fibers"
        filter={filter}
        load={async (client, paging) => {
          const { fibers, next } = await client.fibers.list({ ...filter, ...paging });
          return { items: fibers, next };
        }}
        empty={
          <Empty title="No fibers yet">
            <p>A model makes one with whittle_schedule.</p>
          </Empty>
        }
      >
        {(fibers) => (
          <Table
            head={["Key", "What", "Status", "Next", "Runs"]}
            items={fibers}
            keyOf={({ id }) => id}
            cells={(fiber) => [
              <a class="preview" href={linkTo(session, "fibers", fiber.id)}>
                <Text>{fiber.idempotencyKey}</Text>
              </a>,
              <Text>{fiber.tool ?? (fiber.code ? "code" : "a record")}</Text>,
              <>
                <Status is={fiber.status} />{" "}
                {fiber.status === "scheduled" && fiber.error && <span class="status bad">last run failed</span>}
              </>,
              (fiber.nextRunAt ?? fiber.cron) && (
                <>
                  {fiber.nextRunAt && <When at={fiber.nextRunAt} />}
                  <span class="preview">
                    <Text>{scheduleOf(fiber)}</Text>
                  </span>
                </>
              ),
              fiber.runs,
            ]}
          />
        )}
      </List>
    </>
  );
}

export function Fibers({ id }: { id?: string }): JSX.Element {
  if (id === NEW) return <NewFiber />;
  return id ? <One id={id} /> : <All />;
}
