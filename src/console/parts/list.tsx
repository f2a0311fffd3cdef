// Every list: its filters and its page are in the URL, and its rows hold still while the pointer is among them.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Client } from "../../client/index.ts";
import { linkHere, setFilters, useAddress, useParam } from "../state/address.ts";
import { useIsAimedAt } from "../state/pointer.ts";
import { type LoadOptions, useLoad } from "../state/server.ts";
import { Empty, Load } from "./layout.tsx";

const PAGE = 25;
const TYPING_MS = 250;

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export interface Paging {
  limit: number;
  after: string | undefined;
}

/** For a list of names that the server does not filter. The cursor is a count. */
export async function pageOf<Item>(
  all: AsyncIterable<Item> | Item[],
  { limit, after }: Paging,
  query: string | undefined,
  textOf: (item: Item) => string,
): Promise<Page<Item>> {
  const start = Number(after) || 0;
  const found: Item[] = [];
  for await (const item of all) {
    if (
      textOf(item)
        .toLowerCase()
        .includes(query?.trim().toLowerCase() ?? "")
    )
      found.push(item);
    if (found.length > start + limit) break;
  }
  return {
    items: found.slice(start, start + limit),
    next: found.length > start + limit ? String(start + limit) : null,
  };
}

/** The URL has the cursor of each page so far, which is the way back. */
export const useCursor = (): string | undefined => useAddress().params.getAll("after").at(-1);

export function Pager({ next }: { next: string | null }): JSX.Element | null {
  const trail = useAddress().params.getAll("after");
  if (trail.length === 0 && next === null) return null;
  const step = (text: string, after: string[] | false): JSX.Element =>
    after ? (
      <a class="button" href={linkHere({ after })}>
        {text}
      </a>
    ) : (
      <button type="button" disabled>
        {text}
      </button>
    );
  return (
    <div class="row pager">
      {step("Previous", trail.length > 0 && trail.slice(0, -1))}
      <span class="quiet">Page {trail.length + 1}</span>
      {step("Next", next !== null && [...trail, next])}
    </div>
  );
}

export function List<Item>({
  name,
  filter = {},
  load,
  empty,
  size = PAGE,
  fresh,
  children,
}: {
  name: string;
  /** All that `load` depends on. The list is filtered if any of it has a value. */
  filter?: Record<string, unknown>;
  load: (client: Client, paging: Paging) => Promise<Page<Item>>;
  empty: ComponentChildren;
  size?: number;
  fresh?: LoadOptions<unknown>["fresh"];
  children: (items: Item[]) => ComponentChildren;
}): JSX.Element {
  const after = useCursor();
  const key = [name, filter, after];
  const latest = useLoad(key, (client) => load(client, { limit: size, after }), { fresh, keepsPrevious: true });
  const box = useRef<HTMLDivElement>(null);
  const shown = useRef({ key: "", loaded: latest });
  const isHeld =
    useIsAimedAt(box) && shown.current.key === JSON.stringify(key) && !!shown.current.loaded.value?.items.length;
  if (!isHeld || shown.current.loaded.isOutdated) shown.current = { key: JSON.stringify(key), loaded: latest };
  const { loaded } = shown.current;
  const isNarrowed = after !== undefined || Object.values(filter).some(Boolean);
  return (
    <div ref={box} class="stack list" aria-busy={loaded.isOutdated}>
      <Load of={loaded}>
        {({ items, next }) => (
          <>
            {items.length > 0 ? children(items) : isNarrowed ? <Empty title="Nothing matches" /> : empty}
            <Pager next={next} />
          </>
        )}
      </Load>
    </div>
  );
}

export function TextFilter({ param, label, hint }: { param: string; label: string; hint?: string }): JSX.Element {
  const value = useParam(param) ?? "";
  const [typed, setTyped] = useState<string>();
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  const apply = (text: string): void => {
    clearTimeout(timer.current);
    setFilters({ [param]: text });
    setTyped(undefined);
  };
  const onInput = (text: string): void => {
    setTyped(text);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => apply(text), TYPING_MS);
  };
  useEffect(() => () => clearTimeout(timer.current), []);
  return (
    <label>
      {label}
      <input
        type="search"
        placeholder={hint}
        maxLength={200}
        spellcheck={false}
        value={typed ?? value}
        onInput={({ currentTarget }) => onInput(currentTarget.value)}
        onBlur={() => typed !== undefined && apply(typed)}
      />
    </label>
  );
}

/** `choices` has the text for each value. A value from the URL that is not among them is shown as it is. */
export function ChoiceFilter({
  param,
  label,
  all = "All",
  choices,
}: {
  param: string;
  label: string;
  all?: string;
  choices: readonly string[] | Record<string, string>;
}): JSX.Element {
  const value = useParam(param) ?? "";
  const pairs = Array.isArray(choices)
    ? choices.map((each: string) => [each, each.replaceAll("_", " ")])
    : Object.entries(choices);
  if (value && !pairs.some(([each]) => each === value)) pairs.push([value, value]);
  return (
    <label>
      {label}
      <select value={value} onChange={({ currentTarget }) => setFilters({ [param]: currentTarget.value })}>
        <option value="">{all}</option>
        {pairs.map(([each, text]) => (
          <option value={each}>{text}</option>
        ))}
      </select>
    </label>
  );
}
