// The small things that pages are made of.
import type { ComponentChildren, JSX } from "preact";
import { type Diagnostic, WhittleError } from "../../client/index.ts";
import type { Loaded } from "../session.ts";
import { Block, Text } from "./text.tsx";

const UNITS: [Intl.RelativeTimeFormatUnit, number][] = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];
const TONES = {
  good: /^(completed|approved|done|live)$/,
  warn: /^(paused|pending|running|unknown|scheduled)$/,
  bad: /^(failed|rejected|suspended|denied)$/,
};

export function When({ at }: { at: string }): JSX.Element {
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
          <a class="back" href={back[0]}>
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

export function Failure({ error }: { error?: Error }): JSX.Element | null {
  if (!error) return null;
  const { diagnostics, stack, logs } = ((error instanceof WhittleError && error.details) || {}) as {
    diagnostics?: Diagnostic[];
    stack?: string;
    logs?: [];
  };
  return (
    <div class="failure" role="alert">
      {diagnostics ? <Diagnostics of={diagnostics} /> : <Text>{error.message}</Text>}
      {stack && <Block text={stack} />}
      <Logs of={logs} />
    </div>
  );
}

export function Load<T>({ of, children }: { of: Loaded<T>; children: (value: T) => ComponentChildren }): JSX.Element {
  return (
    <>
      <Failure error={of.error} />
      {of.value === undefined ? !of.error && <p class="loading">Loading…</p> : children(of.value)}
    </>
  );
}

export function Table({ head, rows }: { head: string[]; rows: ComponentChildren[][] }): JSX.Element {
  return (
    <div class="card table">
      <table>
        <thead>
          <tr>
            {head.map((name) => (
              <th>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells) => (
            <tr>
              {cells.map((cell) => (
                <td>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Tabs<Name extends string>({
  names,
  chosen,
  choose,
}: {
  names: readonly Name[];
  chosen: Name;
  choose: (name: Name) => void;
}): JSX.Element {
  return (
    <div class="tabs">
      {names.map((name) => (
        <button type="button" aria-pressed={name === chosen} onClick={() => choose(name)}>
          <Text>{name}</Text>
        </button>
      ))}
    </div>
  );
}
