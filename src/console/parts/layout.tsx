// The small things that pages are made of.
import type { ComponentChildren, JSX } from "preact";
import { type Diagnostic, WhittleError } from "../../client/index.ts";
import { linkBack, useParam, withParams } from "../state/address.ts";
import { hasCode, type Loaded } from "../state/server.ts";
import { Store, useStore } from "../state/store.ts";
import { Block, Text } from "./text.tsx";

const UNITS: [Intl.RelativeTimeFormatUnit, number][] = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];
const TONES = {
  good: /^(ok|completed|approved|done|live|connected)$/,
  warn: /^(paused|pending|running|unknown|scheduled|not_connected|over_quota|not_reporting|moving)$/,
  bad: /^(failed|install_failed|rejected|suspended|denied|revoked)$/,
};

const minutes = new Store(0);
setInterval(() => minutes.set(minutes.value + 1), 60_000);

export const count = (n: number, noun: string): string => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function When({ at }: { at: string }): JSX.Element {
  useStore(minutes);
  const seconds = (Date.parse(at) - Date.now()) / 1000;
  const [unit, size = 1] = UNITS.find(([, each]) => Math.abs(seconds) >= each) ?? [];
  const text = unit
    ? new Intl.RelativeTimeFormat("en").format(Math.round(seconds / size), unit)
    : seconds > 1
      ? "in under a minute"
      : "just now";
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {text}
    </time>
  );
}

export function ByWhom({ actor, at }: { actor: { subject: string }; at: string }): JSX.Element {
  return (
    <span class="quiet">
      <Text>{actor.subject}</Text>, <When at={at} />
    </span>
  );
}

export function Status({ is }: { is: string }): JSX.Element {
  const [tone = ""] = Object.entries(TONES).find(([, words]) => words.test(is)) ?? [];
  return <span class={`status ${tone}`}>{is.replaceAll("_", " ")}</span>;
}

export function Header({
  title,
  about,
  back,
  children,
}: {
  title: string;
  about?: ComponentChildren;
  back?: [href: string, text: string];
  children?: ComponentChildren;
}): JSX.Element {
  return (
    <header class="page">
      <div>
        {back && (
          <a class="back" href={linkBack(back[0])}>
            ← {back[1]}
          </a>
        )}
        <h1>
          <Text>{title}</Text>
        </h1>
        {about && <p class="quiet">{about}</p>}
      </div>
      <div class="row">{children}</div>
    </header>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Diagnostics({ of }: { of: Diagnostic[] }): JSX.Element {
  return (
    <ul class="diagnostics">
      {of.map(({ file, line, column, message, hint }) => (
        <li>
          <code>
            <Text>{`${file}:${line}:${column}`}</Text>
          </code>{" "}
          <Text>{message}</Text>{" "}
          {hint && (
            <span class="quiet">
              <Text>{hint}</Text>
            </span>
          )}
        </li>
      ))}
    </ul>
  );
}

export function Logs({ of }: { of?: { level: string; message: string }[] }): JSX.Element | null {
  return of?.length ? (
    <Block text={of.map(({ level, message }) => `${level.padEnd(5)} ${message}`).join("\n")} />
  ) : null;
}

export function Failure({ error, lead }: { error?: Error; lead?: string }): JSX.Element | null {
  if (!error) return null;
  const { diagnostics, stack, logs } = ((error instanceof WhittleError && error.details) || {}) as {
    diagnostics?: Diagnostic[];
    stack?: string;
    logs?: [];
  };
  return (
    <div class="failure" role="alert">
      {lead && <strong>{lead} </strong>}
      {diagnostics ? <Diagnostics of={diagnostics} /> : <Text>{error.message}</Text>}
      {stack && <Block text={stack} />}
      <Logs of={logs} />
    </div>
  );
}

/**
 * A lost connection leaves the last value on the page, under the shell's warning. What is gone is not shown. `list` is
 * for a page about one thing, and leads back if there is no such thing.
 */
export function Load<T>({
  of,
  list,
  children,
}: {
  of: Loaded<T>;
  list?: [href: string, text: string];
  children: (value: T) => ComponentChildren;
}): JSX.Element {
  const { error } = of;
  const value = hasCode(error, "not_found") ? undefined : of.value;
  if (list && hasCode(error, "not_found"))
    return <Header title="Not found" back={list} about={<Text>{error!.message.replace(/ GET \/[^.]*\./, "")}</Text>} />;
  return (
    <>
      {!(value !== undefined && hasCode(error, "unavailable")) && <Failure error={error} />}
      {value === undefined ? !error && <p class="loading">Loading…</p> : children(value)}
    </>
  );
}

/** On a phone each row is a card, whose cells are named by `head`. A last column with no name is for actions. */
export function Table<Item>({
  head,
  items,
  keyOf,
  cells,
}: {
  head: string[];
  items: Item[];
  keyOf: (item: Item) => string | number;
  cells: (item: Item) => ComponentChildren[];
}): JSX.Element {
  return (
    <div class="card table">
      <table>
        <thead>
          <tr>
            {head.map((name) => (
              <th scope="col">{name || <span class="unseen">Actions</span>}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item) => (
            <tr key={keyOf(item)}>
              {cells(item).map((cell, column) => (
                <td data-name={head[column]}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Switch<Name extends string>({
  names,
  chosen,
  choose,
}: {
  names: readonly Name[];
  chosen: Name;
  choose: (name: Name) => void;
}): JSX.Element {
  return (
    <div class="switch">
      {names.map((name) => (
        <button key={name} type="button" aria-pressed={name === chosen} onClick={() => choose(name)}>
          <Text>{name}</Text>
        </button>
      ))}
    </div>
  );
}

const slugOf = (name: string): string => name.toLowerCase().replaceAll(" ", "-");

/** The tab that the URL names, or else the first. */
export function useTab<Name extends string>(names: readonly Name[]): Name {
  const wanted = useParam("tab");
  return names.find((name) => slugOf(name) === wanted) ?? names[0]!;
}

/** `base` is the page's link, with whatever of its filters the tabs share. */
export function Tabs({
  base,
  names,
  marked,
}: {
  base: string;
  names: readonly string[];
  marked?: string | false;
}): JSX.Element {
  const chosen = useTab(names);
  return (
    <div class="tabs">
      {names.map((name, index) => (
        <a
          href={withParams(base, { tab: index > 0 ? slugOf(name) : undefined })}
          aria-current={name === chosen || undefined}
        >
          {name}
          {name === marked && <span class="dot" title="It has unsaved changes" />}
        </a>
      ))}
    </div>
  );
}
