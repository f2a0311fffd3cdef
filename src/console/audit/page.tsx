import type { JSX } from "preact";
import { Header, Tabs, useTab } from "../parts/layout.tsx";
import { linkTo, setFilters, useParam, withParams } from "../state/address.ts";
import { useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { Activity } from "./activity.tsx";
import { EventDialog, Events } from "./events.tsx";
import { Exports, Verify } from "./evidence.tsx";
import { EventFilters, type Filter, Scope, useFilter } from "./filters.tsx";
import { Summary } from "./summary.tsx";

const TABS = ["Summary", "Events", "Verify"] as const;

function Chart({ filter }: { filter: Filter }): JSX.Element | null {
  const { value, error } = useLoad(["activity", filter], (client) => client.audit.activity(filter), { fresh: "slow" });
  // Its room is kept while it loads, so that the rows below do not jump.
  if (!value) return error ? null : <div class="card activity" />;
  return <Activity {...value} onPick={(since, until) => setFilters({ since, until })} />;
}

export function Audit(): JSX.Element {
  const { session } = useHere();
  const tab = useTab(TABS);
  const all = useFilter();
  const scope = { extension: all.extension, since: all.since, until: all.until };
  const filter = tab === "Events" ? all : scope;
  const isNarrowed = Object.values(filter).some(Boolean);
  const seq = Number(useParam("event"));
  const base = linkTo(session, "audit");
  return (
    <>
      <Header title="Audit log" about="Every change and every refusal, in a hash chain.">
        <Exports filter={tab === "Verify" ? {} : filter} />
      </Header>
      <Tabs base={withParams(base, scope)} names={TABS} />
      {tab === "Verify" ? (
        <Verify />
      ) : (
        <>
          <Scope />
          {tab === "Events" && <EventFilters />}
          <a
            class={isNarrowed ? "clear" : "clear vacant"}
            href={withParams(base, { tab: tab === "Events" ? "events" : undefined })}
          >
            Clear the filters
          </a>
          <Chart filter={filter} />
          {tab === "Events" ? <Events filter={filter} /> : <Summary scope={scope} />}
        </>
      )}
      {seq >= 1 && <EventDialog key={seq} seq={seq} />}
    </>
  );
}
