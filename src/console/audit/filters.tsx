// The audit page's filters. The URL has them under the API's names, with times in UTC, so a link means the same to all.
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Sent } from "../../client/index.ts";
import { DENIAL, EVENT_TYPES } from "../../contract/events.ts";
import { ChoiceFilter, TextFilter } from "../parts/list.tsx";
import { setFilters, useAddress, useParam } from "../state/address.ts";

export type Filter = Omit<Sent<"audit.export">, "after">;

const NAMES = ["extension", "since", "until", "search", "type", "actor", "host", "secret", "path"] as const;
const TYPES = Object.keys(EVENT_TYPES);
const DENIALS = [...new Set(TYPES.filter((type) => DENIAL.test(type)).map((type) => type.replace(/^\w+/, "*")))].join();
const TYPE_CHOICES = Object.fromEntries([
  [DENIALS, "Denied or refused"],
  ...[...Map.groupBy(TYPES, (type) => type.replace(/\..*/, ".*"))].flatMap(([noun, types]) =>
    [noun, ...types].map((type) => [type, type]),
  ),
]) as Record<string, string>;

/** A date with no time stands for the whole day, so it begins a period at its start and ends one at its end. */
const EDGES = { since: { time: "00:00:00", ms: ".000" }, until: { time: "23:59:59", ms: ".999" } };

export function useFilter(): Filter {
  const { params } = useAddress();
  return Object.fromEntries(NAMES.map((name) => [name, params.get(name)?.trim() || undefined]));
}

function localParts(at: string | undefined, edge: string): [date: string, time: string] {
  const moment = new Date(at ?? NaN);
  if (Number.isNaN(moment.getTime())) return ["", ""];
  const local = new Date(moment.getTime() - moment.getTimezoneOffset() * 60_000).toISOString();
  return [local.slice(0, 10), local.slice(11, 19) === edge ? "" : local.slice(11, 16)];
}

function Moment({ param, label }: { param: keyof typeof EDGES; label: string }): JSX.Element {
  const at = useParam(param);
  const edge = EDGES[param];
  const date = useRef<HTMLInputElement>(null);
  const time = useRef<HTMLInputElement>(null);
  const [problem, setProblem] = useState<string>();
  const applied = useRef<string | null | undefined>(null);
  // Set only when the URL changes from elsewhere: a field that is half typed has no value, and would be emptied.
  useEffect(() => {
    if (at === applied.current) return;
    applied.current = at;
    [date.current!.value, time.current!.value] = localParts(at, edge.time);
    setProblem(undefined);
  }, [at]);
  const apply = (): void => {
    const { value: day, validity } = date.current!;
    const { value: clock, validity: ofClock } = time.current!;
    const isDay = day !== "" && validity.valid;
    const seconds = clock ? `${clock}${edge.time.slice(5)}` : edge.time;
    applied.current = isDay ? new Date(`${day}T${seconds}${edge.ms}`).toISOString() : undefined;
    if (applied.current !== at) setFilters({ [param]: applied.current });
    if (!isDay && (day || clock || validity.badInput)) setProblem("Not applied until the date is whole.");
    else setProblem(ofClock.badInput ? "The time is not whole, so the whole day counts." : undefined);
  };
  return (
    <fieldset
      class="moment"
      onChange={apply}
      onFocusOut={() => (date.current!.validity.badInput || time.current!.validity.badInput) && apply()}
    >
      <legend>{label}</legend>
      <input ref={date} type="date" min="1970-01-02" max="9998-12-31" aria-label={`${label}: date`} />
      <input ref={time} type="time" aria-label={`${label}: time, optional`} />
      {problem && (
        <p class="bad" role="alert">
          {problem}
        </p>
      )}
    </fieldset>
  );
}

export function Scope(): JSX.Element {
  return (
    <div class="scope">
      <TextFilter param="extension" label="Extension" hint="Any" />
      <Moment param="since" label="From" />
      <Moment param="until" label="To" />
    </div>
  );
}

export function EventFilters(): JSX.Element {
  return (
    <div class="filters six">
      <TextFilter param="search" label="Search" hint="Words or an id" />
      <ChoiceFilter param="type" label="Type" choices={TYPE_CHOICES} />
      <TextFilter param="actor" label="Actor" hint="Subject or role" />
      <TextFilter param="host" label="Host" hint="Any" />
      <TextFilter param="secret" label="Secret" hint="Any" />
      <TextFilter param="path" label="File or folder" hint="Any" />
    </div>
  );
}
