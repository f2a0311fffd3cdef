import type { JSX } from "preact";
import { formatBytes } from "../../../capabilities/limits.ts";
import type { Sent } from "../../client/index.ts";
import { Empty, Load, Table } from "../parts/layout.tsx";
import { ChoiceFilter } from "../parts/list.tsx";
import { linkTo, useParam } from "../state/address.ts";
import { useLoad } from "../state/server.ts";

const SHOWN = 50;
const OTHER_COUNTS = {
  cpuMs: "CPU ms",
  requests: "Requests",
  modelTokens: "Model tokens",
  denials: "Denials",
  failures: "Failures",
  storageBytes: "Stored",
};

export function Ranking(): JSX.Element {
  const request = { by: useParam("by") as Sent<"account.ranking">["by"], days: useParam("days"), limit: SHOWN };
  const loaded = useLoad(["ranking", request], (client) => client.account.ranking(request), { fresh: "slow" });
  return (
    <>
      <div class="filters">
        <ChoiceFilter param="by" label={`The ${SHOWN} with the most`} all="Calls" choices={OTHER_COUNTS} />
        <ChoiceFilter
          param="days"
          label="Period"
          all="The last 7 days"
          choices={{ 1: "Today", 30: "The last 30 days", 365: "The last year" }}
        />
      </div>
      <Load of={loaded}>
        {({ sessions }) =>
          sessions.length === 0 ? (
            <Empty title="No session has had any" />
          ) : (
            <Table
              head={["Session", "Calls", ...Object.values(OTHER_COUNTS)]}
              items={sessions}
              keyOf={({ session }) => session}
              cells={({ session, calls, cpuMs, requests, modelTokens, denials, failures, storageBytes }) => [
                <a href={linkTo(session, "audit")}>{session}</a>,
                ...[calls, cpuMs, requests, modelTokens, denials, failures].map((n) => n.toLocaleString("en")),
                formatBytes(storageBytes),
              ]}
            />
          )
        }
      </Load>
    </>
  );
}
