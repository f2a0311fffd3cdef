import type { JSX } from "preact";
import { Empty, Header, Load, Status, Table, When } from "../parts/layout.tsx";
import { ChoiceFilter, List, TextFilter } from "../parts/list.tsx";
import { Code, Fields, Text } from "../parts/text.tsx";
import { linkTo, useParam } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { type Fiber, FIBER_STATUSES, FiberActions } from "./fiber-actions.tsx";
import { ExecutionList } from "./list.tsx";
import { NewFiber } from "./new-fiber.tsx";

/** No fiber has this id. */
const NEW = "_new";

const scheduleOf = ({ cron, timezone = "UTC" }: Fiber): string | undefined => cron && `${cron} (${timezone})`;

function Ownership({ fiber: { status, tokenExpiresAt, adoptedBy, canAdopt } }: { fiber: Fiber }): JSX.Element | null {
  if (adoptedBy)
    return (
      <p class="quiet">
        It belongs to the session, since <Text>{adoptedBy.subject}</Text> adopted it.
      </p>
    );
  if (canAdopt && status === "cancelled")
    return <p class="notice">It stopped when the token that made it expired. If it is adopted, it goes on.</p>;
  return tokenExpiresAt ? (
    <p class="notice">
      The token that made it expires <When at={tokenExpiresAt} />. It stops then, unless the admin or an approver adopts
      it.
    </p>
  ) : null;
}

function One({ id }: { id: string }): JSX.Element {
  const { session } = useHere();
  const list: [string, string] = [linkTo(session, "fibers"), "Fibers"];
  return (
    <Load list={list} of={useLoad(["fiber", id], async (client) => (await client.fibers.get({ id })).fiber)}>
      {(fiber) => {
        const { idempotencyKey, status, tool, code, input, result, retries, nextRunAt, error, createdBy, createdAt } =
          fiber;
        const facts = {
          tool,
          event: fiber.eventId,
          input,
          schedule: scheduleOf(fiber),
          retries,
          result,
          error: error?.message,
        };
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
              <FiberActions fiber={fiber} />
            </Header>
            <Ownership fiber={fiber} />
            <div class="card stack">
              <Fields value={Object.fromEntries(Object.entries(facts).filter(([, value]) => value !== undefined))} />
              {code && <Code text={code} />}
            </div>
            <h2>Runs</h2>
            <ExecutionList
              fiber={id}
              empty={
                <Empty title={error ? "No run has begun in the last 30 days" : "It has not run in the last 30 days"} />
              }
            />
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
        <ChoiceFilter param="status" label="Status" choices={FIBER_STATUSES} />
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
                {fiber.status === "scheduled" && fiber.error && <span class="status bad">last run failed</span>}{" "}
                {fiber.tokenExpiresAt && <span class="status warn">stops with its token</span>}
                {fiber.canAdopt && fiber.status === "cancelled" && <span class="status bad">its token expired</span>}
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
