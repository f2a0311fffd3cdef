// The frame around every page: the menu, the session, and word of a lost connection.
import { Menu } from "lucide";
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Client, WhittleError } from "../client/index.ts";
import { CONDUCTOR } from "../contract/names.ts";
import { coversSession, type Role } from "../contract/roles.ts";
import { type PageEntry, PAGES } from "./pages.ts";
import { ActionButton, Icon } from "./parts/controls.tsx";
import { confirm, Overlays } from "./parts/dialogs.tsx";
import { count, Failure } from "./parts/layout.tsx";
import { Block, Text } from "./parts/text.tsx";
import { go, linkTo, replaceAddress, useAddress } from "./state/address.ts";
import { discardDrafts, draftNames } from "./state/drafts.ts";
import { type Here, HereContext, may, seesMany, useHere } from "./state/here.ts";
import { hasCode, reload, useLiveEvents, useLoad } from "./state/server.ts";
import { signOut } from "./state/sign-in.ts";

function SessionPicker({ page }: { page: string }): JSX.Element {
  const { session } = useHere();
  const [typed, setTyped] = useState("");
  // The names from the typed text on, since there may be more than one page of them.
  const after = typed.trim().slice(0, -1) || undefined;
  const { value } = useLoad(["sessions", after], (client) => client.account.sessions({ after, limit: 200 }), {
    fresh: "slow",
    keepsPrevious: true,
  });
  const open = (name: string): void => {
    if (name.trim()) go(linkTo(name.trim(), page));
    setTyped("");
  };
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    open(typed);
  };
  const onInput = ({ currentTarget, inputType }: InputEvent & { currentTarget: HTMLInputElement }): void => {
    const isPicked = !inputType || inputType === "insertReplacementText";
    if (isPicked) open(currentTarget.value);
    else setTyped(currentTarget.value);
  };
  return (
    <form class="session" onSubmit={onSubmit}>
      <label>
        <span>Session</span>
        <input
          list="sessions"
          placeholder={session}
          autocomplete="off"
          value={typed}
          onInput={onInput}
          onBlur={() => setTyped("")}
        />
      </label>
      <datalist id="sessions">
        {value?.sessions.map(({ name }) => (
          <option value={name} />
        ))}
      </datalist>
    </form>
  );
}

/** How many approvals wait, as far as a badge says it. */
function useWaiting(): string | undefined {
  const { me } = useHere();
  const { value: waiting } = useLoad(
    ["waiting"],
    async (client) => {
      if (!seesMany(me)) return (await client.approvals.list({ limit: 10 })).approvals.length;
      const { sessions } = await client.account.sessions({ waiting: true, limit: 10 });
      return sessions.reduce((sum, { pendingApprovals }) => sum + pendingApprovals, 0);
    },
    { isOff: !may(me, "approver", "agent") },
  );
  return waiting ? (waiting > 9 ? "9+" : String(waiting)) : undefined;
}

function outageText({ details }: WhittleError): string {
  if (details?.moving) return "This session is being moved.";
  return details?.takeover ? "The cluster cannot reach this session." : "The server does not answer.";
}

/** Its request is also how an idle page finds out that its token has ended. */
function Connection(): JSX.Element {
  const { error, at } = useLoad(["me"], (client) => client.me(), { timeoutMs: 8000 });
  const isLost = hasCode(error, "unavailable");
  const wasLost = useRef(false);
  useEffect(() => {
    if (wasLost.current && !isLost) void reload();
    wasLost.current = isLost;
  }, [isLost]);
  return (
    <div role="status">
      {isLost && (
        <p class="offline">
          {outageText(error as WhittleError)}{" "}
          {!!at && `This is how things stood at ${new Date(at).toLocaleTimeString()}. `}
          Trying again…
        </p>
      )}
    </div>
  );
}

async function leave(subject: string): Promise<void> {
  const drafts = draftNames(subject);
  const question = {
    title: `Sign out, and discard ${count(drafts.length, "unsaved draft")}?`,
    detail: <Block text={drafts.join("\n")} />,
    verb: "Sign out",
  };
  if (drafts.length > 0 && !(await confirm(question))) return;
  await signOut();
  discardDrafts(subject);
}

function Sidebar({ pages, current }: { pages: PageEntry[]; current: PageEntry }): JSX.Element {
  const { session: shown, me } = useHere();
  // A proposal's link leads into the conductor's session, and the menu leads out again.
  const session = shown === CONDUCTOR ? me.session : shown;
  const [isOpen, setOpen] = useState(false);
  const waiting = useWaiting();
  const badge = waiting && <span class="count">{waiting}</span>;
  useEffect(
    () => void (document.title = `${waiting ? `(${waiting}) ` : ""}${current.title} · Whittle`),
    [waiting, current],
  );
  useEffect(() => setOpen(false), [session]);
  return (
    <header class={isOpen ? "sidebar open" : "sidebar"}>
      <button type="button" class="skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to the page
      </button>
      <a class="brand" href={linkTo(session)}>
        Whittle
      </a>
      <button type="button" class="menu" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <Icon of={Menu} />
        Menu {badge}
      </button>
      {seesMany(me) ? <SessionPicker page={current.path} /> : <p class="session">{session}</p>}
      <nav aria-label="Pages" onClick={() => setOpen(false)}>
        {[...Map.groupBy(pages, ({ group }) => group)].map(([group, entries]) => (
          <div>
            <p>{group}</p>
            {entries.map(({ path, title, icon }) => (
              <a href={linkTo(session, path)} aria-current={path === current.path ? "page" : undefined}>
                <Icon of={icon} />
                {title}
                {path === "approvals" && badge}
              </a>
            ))}
          </div>
        ))}
      </nav>
      <div class="account">
        <span class="quiet">
          <Text>{me.role === "admin" && !me.person ? "admin" : `${me.subject} (${me.role})`}</Text>
        </span>
        <ActionButton look="link" act={() => leave(me.subject)}>
          Sign out
        </ActionButton>
      </div>
    </header>
  );
}

/** A fault in one page leaves the menu working. */
function Content({ children }: { children: ComponentChildren }): JSX.Element {
  const [error] = useErrorBoundary(reportError) as [Error | undefined, unknown];
  const fault = error && new Error(`This page could not be drawn: ${error.message}`);
  return <div class="content">{fault ? <Failure error={fault} /> : children}</div>;
}

export function Shell({ root, me }: { root: Client; me: Here["me"] }): JSX.Element {
  const address = useAddress();
  // Each request of a token to another session would be refused, and logged.
  const covered = { role: me.role as Role, sessions: me.sessions ?? [me.session] };
  const isForeign = !coversSession(covered, address.session ?? me.session);
  const session = isForeign ? me.session : (address.session ?? me.session);
  const here = useMemo(() => ({ client: root.in(session), session, me }), [root, session, me]);
  const pages = PAGES.filter(({ roles, isAccounts }) => may(me, ...roles) && (!isAccounts || seesMany(me)));
  const wanted = PAGES.find(({ path }) => path === address.page);
  const current = wanted ?? pages[0]!;
  const place = `${session}/${current.path}/${address.id}`;
  const main = useRef<HTMLElement>(null);
  useLiveEvents(here.client);
  useLayoutEffect(() => void (!wanted && !isForeign && replaceAddress(linkTo(session, current.path))), [address]);
  useLayoutEffect(() => main.current?.focus({ preventScroll: true }), [place]);

  const refusal = isForeign
    ? `This link is for the session "${address.session}", and your token is for "${covered.sessions.join(", ")}". Sign out to use another.`
    : !pages.includes(current) && `An ${me.role} token may not open ${current.title}.`;
  return (
    <HereContext.Provider value={here}>
      <div class="shell">
        <Sidebar pages={pages} current={current} />
        <main ref={main} tabIndex={-1}>
          <Connection />
          <Content key={place}>
            {refusal ? <Failure error={new Error(refusal)} /> : <current.Page id={wanted && address.id} />}
          </Content>
          <Overlays />
        </main>
      </div>
    </HereContext.Provider>
  );
}
