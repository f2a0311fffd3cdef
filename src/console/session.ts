// What every page knows: who is looking, at which session, and when something changed there.
import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { inexactNumberIn } from "../../runtime/json/numbers.ts";
import type { Client, Output } from "../client/index.ts";

export interface Here {
  client: Client;
  session: string;
  me: Output<"me">;
  /** Grows whenever something may have changed on the server. */
  tick: number;
  refresh: () => void;
}

export const HereContext = createContext<Here>(undefined as never);
export const useHere = (): Here => useContext(HereContext);

export function linkTo(session: string, ...parts: (string | number)[]): string {
  return `#/sessions/${[session, ...parts].map(encodeURIComponent).join("/")}`;
}

export function may({ role }: Here["me"], ...roles: string[]): boolean {
  return role === "admin" || roles.includes(role);
}

export interface Loaded<T> {
  value?: T;
  error?: Error;
}

/** Loads when `keys` change, and again at each tick, or whenever `live` changes if that is a number. The old value stays on the page until the new one is there. */
export function useLoad<T>(load: () => Promise<T>, keys: unknown[], live: boolean | number = true): Loaded<T> {
  const { tick, session } = useHere();
  const key = JSON.stringify([session, ...keys]);
  const [state, setState] = useState<Loaded<T> & { key?: string }>({});
  const asked = useRef({ sent: 0, shown: 0 }).current;
  useEffect(() => {
    const n = ++asked.sent;
    const show = (loaded: Loaded<T>): void => {
      if (n < asked.shown) return;
      asked.shown = n;
      setState((old) => ({ ...(old.key === key && { value: old.value }), ...loaded, key }));
    };
    load().then(
      (value) => show({ value }),
      (error: Error) => show({ error }),
    );
  }, [key, live === true ? tick : live]);
  return state.key === key ? state : {};
}

export interface Action {
  busy: boolean;
  error?: Error;
  /** A handler that runs `work`, unless other work of this action is running. */
  on: (work: () => Promise<unknown>) => (event?: Event) => void;
}

export function useAction(): Action {
  const { refresh } = useHere();
  const [state, setState] = useState<Omit<Action, "on">>({ busy: false });
  const on: Action["on"] = (work) => (event) => {
    event?.preventDefault();
    if (state.busy) return;
    setState({ busy: true });
    Promise.resolve()
      .then(work)
      .then(
        () => setState({ busy: false }),
        (error: Error) => setState({ busy: false, error }),
      )
      .finally(refresh);
  };
  return { ...state, on };
}

export async function collect<T>(items: AsyncIterable<T>, most = Infinity): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) if (all.push(item) >= most) break;
  return all;
}

export function fieldsOf(form: HTMLFormElement): Record<string, string> {
  return Object.fromEntries(new FormData(form)) as Record<string, string>;
}

export function parseJson(text: string, what: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} is not valid JSON: ${(error as Error).message}`, { cause: error });
  }
  const problem = inexactNumberIn(text, what);
  if (problem) throw new Error(problem);
  return value;
}

export function download(name: string, content: Blob): void {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
