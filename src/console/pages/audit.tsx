import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { lines, type Sent } from "../../client/index.ts";
import { DENIAL, EVENT_TYPES } from "../../contract/events.ts";
import { Activity } from "../parts/activity.tsx";
import { Events } from "../parts/events.tsx";
import { Failure, Header } from "../parts/layout.tsx";
import { download, useAction, useHere, useLoad } from "../session.ts";

type Filter = Sent<"audit.export">;

const TYPES = Object.keys(EVENT_TYPES);
const DENIALS = [...new Set(TYPES.filter((type) => DENIAL.test(type)).map((type) => type.replace(/^\w+/, "*")))].join();
/** The chart counts the whole log, so it is redrawn at only some of the ticks. */
const TICKS_PER_CHART = 5;

const localTime = (at: string | undefined): string =>
  at ? new Date(Date.parse(at) - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 19) : "";

export function Audit(): JSX.Element {
  const { client, session, tick } = useHere();
  const [filter, setFilter] = useState<Filter>({});
  const [checked, setChecked] = useState<string>();
  const activity = useLoad(() => client.audit.activity(filter), [filter], Math.floor(tick / TICKS_PER_CHART));
  const action = useAction();
  const set = (field: keyof Filter, value: string): void =>
    setFilter({ ...filter, [field]: value.trim() || undefined });

  const verify = async (): Promise<void> => {
    if (!isSecureContext)
      throw new Error("A browser checks signatures only over HTTPS or on localhost. Use `whittle audit verify`.");
    const { openCheckpoint, verifyChain } = await import("../../client/verify.ts");
    const checkpoint = await openCheckpoint((await client.audit.checkpoint()).checkpoint, await client.jwks());
    const verdict = await verifyChain(lines(await client.audit.export()), checkpoint, (seq) => {
      setChecked(`Checking event ${seq.toLocaleString("en")} of ${checkpoint.seq.toLocaleString("en")}…`);
      return new Promise((resolve) => setTimeout(resolve));
    }).finally(() => setChecked(undefined));
    if (!verdict.ok) throw new Error(verdict.message);
    setChecked(
      `The chain holds: this browser hashed ${verdict.events.toLocaleString("en")} events, up to a signed checkpoint. Only a checkpoint kept elsewhere would also show a rewrite by whoever has the keys.`,
    );
  };
  const save = async (): Promise<void> =>
    download(`${session}-audit.ndjson`, await new Response(await client.audit.export(filter)).blob());
  const saveCheckpoint = async (): Promise<void> =>
    download(
      `${session}-checkpoint.json`,
      new Blob([JSON.stringify({ ...(await client.audit.checkpoint()), jwks: await client.jwks() })]),
    );

  return (
    <>
      <Header title="Audit log" about="Every change and every refusal, in a hash chain.">
        <button disabled={action.busy} onClick={action.on(verify)}>
          Verify the chain
        </button>
        <button disabled={action.busy} onClick={action.on(save)}>
          Export
        </button>
        <button disabled={action.busy} onClick={action.on(saveCheckpoint)}>
          Save a checkpoint
        </button>
      </Header>
      <Failure error={action.error} />
      {checked && (
        <p class="notice good" role="status">
          {checked}
        </p>
      )}
      <div class="filters">
        <label>
          Type
          <select value={filter.type ?? ""} onChange={({ currentTarget }) => set("type", currentTarget.value)}>
            <option value="">All</option>
            <option value={DENIALS}>Denied or refused</option>
            {[...Map.groupBy(TYPES, (type) => type.replace(/\..*/, ".*"))].map(([noun, types]) => (
              <optgroup label={noun}>
                {[noun, ...types].map((type) => (
                  <option>{type}</option>
                ))}
              </optgroup>
            ))}
          </select>
        </label>
        <label>
          Actor
          <input
            type="search"
            placeholder="Subject or role"
            onChange={({ currentTarget }) => set("actor", currentTarget.value)}
          />
        </label>
        <label>
          Extension
          <input
            type="search"
            placeholder="Name"
            onChange={({ currentTarget }) => set("extension", currentTarget.value)}
          />
        </label>
        {(["since", "until"] as const).map((field) => (
          <label>
            {field === "since" ? "From" : "To"}
            <input
              key={filter[field]}
              type="datetime-local"
              step={1}
              defaultValue={localTime(filter[field])}
              onBlur={({ currentTarget: { value } }) =>
                value !== localTime(filter[field]) && set(field, value && new Date(value).toISOString())
              }
            />
          </label>
        ))}
      </div>
      {activity.value && (
        <Activity {...activity.value} onPick={(since, until) => setFilter({ ...filter, since, until })} />
      )}
      <Events key={JSON.stringify(filter)} filter={filter} />
    </>
  );
}
