import type { JSX } from "preact";
import { Empty, Failure, Header, Load, Status, Table, When } from "../parts/layout.tsx";
import { Fields, Text } from "../parts/text.tsx";
import { linkTo, may, useAction, useHere, useLoad } from "../session.ts";

export function Fibers(): JSX.Element {
  const { client, session, me } = useHere();
  const loaded = useLoad(() => client.fibers.list(), []);
  const action = useAction();
  return (
    <>
      <Header title="Fibers" about="Jobs that run later, or again and again. The latest hundred are shown." />
      <Failure error={action.error} />
      <Load of={loaded}>
        {({ fibers }) =>
          fibers.length === 0 ? (
            <Empty title="No fibers yet">
              <p>A model makes one with whittle_schedule, and you can with “whittle fibers create”.</p>
            </Empty>
          ) : (
            <Table
              head={["Key", "Runs", "Status", "Next", "Last run", ""]}
              rows={fibers.map(
                ({
                  id,
                  idempotencyKey,
                  tool,
                  code,
                  cron,
                  status,
                  nextRunAt,
                  executionId,
                  error,
                  runs,
                  input,
                  timezone = "UTC",
                  createdBy,
                }) => [
                  <span class="preview">
                    <Text>{idempotencyKey}</Text>
                  </span>,
                  <details>
                    <summary>
                      <Text>{tool ?? (code ? "code" : "a record")}</Text>
                    </summary>
                    <Fields
                      value={{ ...(code && { code }), ...(input !== undefined && { input }), by: createdBy.subject }}
                    />
                  </details>,
                  <Status is={status} />,
                  <>
                    {nextRunAt && <When at={nextRunAt} />}
                    {cron && (
                      <div class="quiet">
                        <Text>{`${cron} (${timezone})`}</Text>
                      </div>
                    )}
                  </>,
                  executionId ? (
                    <a href={linkTo(session, "executions", executionId)}>
                      {error?.code ?? (runs > 0 && /^(completed|scheduled)$/.test(status) ? "went well" : "open")}
                    </a>
                  ) : (
                    <Text>{error?.message}</Text>
                  ),
                  <div class="row">
                    {/^(pending|scheduled)$/.test(status) && (tool ?? code) && may(me, "agent") && (
                      <button class="link" onClick={action.on(() => client.fibers.execute({ id }))}>
                        Run now
                      </button>
                    )}
                    {!/^(completed|failed|cancelled)$/.test(status) && (
                      <button class="link" onClick={action.on(() => client.fibers.cancel({ id }))}>
                        Cancel
                      </button>
                    )}
                  </div>,
                ],
              )}
            />
          )
        }
      </Load>
    </>
  );
}
