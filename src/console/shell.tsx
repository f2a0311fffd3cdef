// The frame around every page: the address, the navigation, and the live updates.
import type { JSX } from "preact";
import { useEffect, useMemo, useReducer, useState } from "preact/hooks";
import type { Client } from "../client/index.ts";
import { Agents } from "./pages/agents.tsx";
import { Approvals } from "./pages/approvals.tsx";
import { Audit } from "./pages/audit.tsx";
import { PastCalls } from "./pages/calls.tsx";
import { Chat } from "./pages/chat.tsx";
import { Executions } from "./pages/executions.tsx";
import { Extensions } from "./pages/extensions.tsx";
import { Fibers } from "./pages/fibers.tsx";
import { Library } from "./pages/library.tsx";
import { Settings } from "./pages/settings.tsx";
import { Text } from "./parts/text.tsx";
import { fieldsOf, type Here, HereContext, linkTo, may, useHere, useLoad } from "./session.ts";

type Page = (props: { id?: string }) => JSX.Element;

const PAGES: [path: string, title: string, page: Page, roles: string[]][] = [
  ["approvals", "Approvals", Approvals, ["approver", "agent"]],
  ["extensions", "Extensions", Extensions, ["approver", "agent", "auditor"]],
  ["library", "Library", Library, ["approver", "agent", "auditor"]],
  ["calls", "Calls", PastCalls, ["approver", "agent", "auditor"]],
  ["executions", "Executions", Executions, ["approver", "agent", "auditor"]],
  ["fibers", "Fibers", Fibers, ["approver", "agent"]],
  ["chat", "Chat", Chat, ["approver", "agent"]],
  ["agents", "Sub-agents", Agents, ["approver", "agent"]],
  ["audit", "Audit log", Audit, ["approver", "auditor"]],
  ["settings", "Settings", Settings, ["approver", "agent"]],
];

/** Other sessions' approvals have no stream, so the page also looks this often. */
const POLL_MS = 3000;

function address(): string[] {
  try {
    return location.hash.startsWith("#/sessions/") ? location.hash.split("/").slice(2).map(decodeURIComponent) : [];
  } catch {
    return [];
  }
}

/** Only a visible tab listens: a browser allows few connections to one server. */
function useTicks(client: Client): [number, () => void] {
  const [tick, bump] = useReducer<number, void>((n) => n + 1, 0);
  const [visible, setVisible] = useState(!document.hidden);
  useEffect(() => document.addEventListener("visibilitychange", () => setVisible(!document.hidden)), []);
  useEffect(() => {
    if (!visible) return;
    const stop = new AbortController();
    const timer = setInterval(bump, POLL_MS);
    let soon: ReturnType<typeof setTimeout> | undefined;
    const listen = async (): Promise<void> => {
      for await (const _ of client.events({ signal: stop.signal }))
        soon ??= setTimeout(() => ((soon = undefined), bump()), 200);
    };
    // A refusal shows on the page, whose own requests meet it too.
    listen().catch(() => undefined);
    return () => (stop.abort(), clearInterval(timer));
  }, [client, visible]);
  return [tick, bump];
}

function SessionPicker({ page }: { page: string }): JSX.Element {
  const { client, session, me } = useHere();
  const { value } = useLoad(async () => (me.role === "admin" ? (await client.sessions.list()).sessions : []), []);
  if (me.role !== "admin") return <p class="session">{session}</p>;
  const go = (form: HTMLFormElement): void =>
    void (location.hash = linkTo(fieldsOf(form).session!.trim() || "default", page));
  return (
    <form
      class="session"
      onSubmit={(event) => (event.preventDefault(), go(event.currentTarget))}
      onChange={(event) => go(event.currentTarget)}
    >
      <label>
        <span>Session</span>
        <input key={session} name="session" list="sessions" placeholder={session} autocomplete="off" />
      </label>
      <datalist id="sessions">
        {value?.map(({ name }) => (
          <option value={name} />
        ))}
      </datalist>
    </form>
  );
}

function Waiting({ title }: { title: string }): JSX.Element | null {
  const { client, me } = useHere();
  const { value: count } = useLoad(
    async () => (await (me.role === "admin" ? client.inbox : client.approvals.list)({ limit: 10 })).approvals.length,
    [],
  );
  const shown = count === 10 ? "9+" : count;
  useEffect(() => void (document.title = `${count ? `(${shown}) ` : ""}${title} · Whittle`), [count, title]);
  return count ? <span class="count">{shown}</span> : null;
}

export function Shell({ root, me, signOut }: { root: Client; me: Here["me"]; signOut: () => void }): JSX.Element {
  const [[session = me.session, wanted, id], setAddress] = useState(address);
  useEffect(() => addEventListener("hashchange", () => setAddress(address())), []);
  const client = useMemo(() => root.in(session), [root, session]);
  const [tick, refresh] = useTicks(client);
  const pages = PAGES.filter(([, , , roles]) => may(me, ...roles));
  const [path, title, Page] = pages.find(([each]) => each === wanted) ?? pages[0]!;
  return (
    <HereContext.Provider value={{ client, session, me, tick, refresh }}>
      <div class="shell">
        <button class="skip" onClick={() => document.querySelector("main")?.focus()}>
          Skip to the page
        </button>
        <aside>
          <a class="brand" href={linkTo(session)}>
            Whittle
          </a>
          <SessionPicker page={path} />
          <nav aria-label="Pages">
            {pages.map(([each, name]) => (
              <a href={linkTo(session, each)} aria-current={each === path ? "page" : undefined}>
                {name}
                {each === "approvals" && <Waiting title={title} />}
              </a>
            ))}
          </nav>
          <footer>
            <span class="quiet">
              <Text>{me.role === "admin" ? "admin" : `${me.subject} (${me.role})`}</Text>
            </span>
            <button class="link" onClick={signOut}>
              Sign out
            </button>
          </footer>
        </aside>
        <main tabIndex={-1}>
          <Page key={`${session}/${id}`} id={path === wanted ? id : undefined} />
        </main>
      </div>
    </HereContext.Provider>
  );
}
