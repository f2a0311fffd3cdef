// Every session at a glance, with what it has used today and whether anything is wrong with it.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { formatBytes } from "../../../capabilities/limits.ts";
import type { Item, Sent } from "../../client/index.ts";
import { parseLabel } from "../../contract/names.ts";
import { Dialog, notify } from "../parts/dialogs.tsx";
import { Empty, Failure, Header, Status, Table, Tabs, useTab, When } from "../parts/layout.tsx";
import { ChoiceFilter, List, TextFilter } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { useAction } from "../state/action.ts";
import { linkHere, linkTo, useParam, withParams } from "../state/address.ts";
import { useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { AccountTokens } from "./tokens.tsx";
import { Ranking } from "./usage.tsx";

type Session = Item<"sessions.list">;

const TABS = ["Overview", "Use", "Tokens"] as const;
const HEALTH = {
  not_ok: "Anything wrong",
  install_failed: "Install failed",
  over_quota: "Over a quota",
  moving: "Being moved",
  suspended: "An extension suspended",
  not_reporting: "Not reporting",
};

const labelLines = (labels: Record<string, string>): string[] =>
  Object.entries(labels).map(([name, value]) => `${name}=${value}`);

function labelsIn(text: string): Record<string, string> {
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(lines.map(parseLabel).map(({ name, value = "" }) => [name, value]));
}

function useTemplateNames(): string[] {
  const names = useLoad(["template names"], (client) => client.templates.list({ limit: 1000 }), { fresh: "slow" });
  return names.value?.templates.map(({ name }) => name) ?? [];
}

/** With no `session`, it makes one. Only what was changed here is sent, so a stale page undoes nothing else. */
function SessionDialog({ session, onClose }: { session?: Session; onClose: () => void }): JSX.Element {
  const { client } = useHere();
  const initial = { name: "", template: session?.template ?? "", labels: labelLines(session?.labels ?? {}).join("\n") };
  const fields = useFields(`session ${session?.name ?? "to make"}`, initial);
  const { name, template, labels } = fields.values;
  const action = useAction();
  const save = async (): Promise<void> => {
    const isMoved = template !== initial.template || session?.health === "install_failed";
    const changes = {
      template: isMoved ? template || null : undefined,
      labels: labels === initial.labels ? undefined : labelsIn(labels),
    };
    if (session) await client.sessions.update({ name: session.name, ...changes });
    else await client.sessions.create({ name: name.trim(), ...changes });
    notify(session ? `${session.name} is changed.` : `${name.trim()} is ready.`);
    fields.discard();
    onClose();
  };
  return (
    <Dialog title={session ? `Change ${session.name}` : "A new session"} isNarrow onClose={onClose}>
      <form class="stack" onSubmit={action.on(save)} onInput={action.clearError}>
        {!session && (
          <label>
            Name
            <input {...fields.bind("name")} required placeholder="cust-1042" autocomplete="off" />
          </label>
        )}
        <label>
          Template
          <select {...fields.bind("template")}>
            {[...new Set(["", ...useTemplateNames(), template])].map((each) => (
              <option value={each}>{each || "None"}</option>
            ))}
          </select>
        </label>
        {session?.template && template !== initial.template && (
          <p class="notice">It loses the policy, secrets and extensions of {session.template}.</p>
        )}
        <label>
          Labels, one a line
          <textarea {...fields.bind("labels")} rows={3} placeholder="plan=pro" spellcheck={false} />
        </label>
        <Failure error={action.error} />
        <div class="row end">
          <button type="button" onClick={onClose}>
            Go back
          </button>
          <button class="primary" aria-disabled={action.isBusy}>
            {session ? "Save" : "Make the session"}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

function cellsOf(each: Session, edit: () => void): (JSX.Element | string)[] {
  const { name, template, labels, health, problem, today, pendingApprovals, lastEventAt } = each;
  const number = (n: number): string => n.toLocaleString("en");
  return [
    <div>
      <a href={linkTo(name, "extensions")}>{name}</a>
      <div class="labels">
        {labelLines(labels).map((label) => (
          <a class="label" href={linkHere({ label, after: undefined })}>
            <Text>{label}</Text>
          </a>
        ))}
      </div>
    </div>,
    template ? (
      <a class="name" href={linkTo(name, "templates", template)}>
        {template}
      </a>
    ) : (
      ""
    ),
    <div>
      <Status is={health} />{" "}
      {pendingApprovals > 0 && (
        <a href={withParams(linkTo(name, "approvals"), { in: "session" })}>{pendingApprovals} waiting</a>
      )}
      {problem && (
        <p class="quiet">
          <Text>{problem}</Text>
        </p>
      )}
    </div>,
    number(today.calls),
    number(today.denials),
    <span class="name">{formatBytes(today.storageBytes)}</span>,
    lastEventAt ? <When at={lastEventAt} /> : "",
    <button type="button" class="link" aria-label={`Change ${name}`} onClick={edit}>
      Change…
    </button>,
  ];
}

function Overview({ edit }: { edit: (session: Session) => void }): JSX.Element {
  const filter = {
    search: useParam("q"),
    template: useParam("template"),
    label: useParam("label"),
    health: useParam("health") as Sent<"sessions.list">["health"],
  };
  return (
    <>
      <div class="filters fill">
        <TextFilter param="q" label="Search" hint="A name or a label" />
        <ChoiceFilter
          param="template"
          label="Template"
          choices={Object.fromEntries(useTemplateNames().map((name) => [name, name]))}
        />
        <TextFilter param="label" label="Label" hint="plan=pro" />
        <ChoiceFilter param="health" label="Health" all="Any" choices={HEALTH} />
      </div>
      <List
        name="all sessions"
        filter={filter}
        load={async (client, paging) => {
          const { sessions, next } = await client.sessions.list({ ...filter, ...paging });
          return { items: sessions, next };
        }}
        empty={<Empty title="There are no sessions yet" />}
      >
        {(sessions) => (
          <Table
            head={["Session", "Template", "Health", "Calls today", "Denials", "Stored", "Active", ""]}
            items={sessions}
            keyOf={({ name }) => name}
            cells={(each) => cellsOf(each, () => edit(each))}
          />
        )}
      </List>
    </>
  );
}

export function Sessions(): JSX.Element {
  const { session } = useHere();
  const tab = useTab(TABS);
  const [open, setOpen] = useState<{ session?: Session }>();
  return (
    <>
      <Header title="Sessions" about="All of them. A day begins at midnight in UTC.">
        <button type="button" class="primary" onClick={() => setOpen({})}>
          New session
        </button>
      </Header>
      <Tabs base={linkTo(session, "sessions")} names={TABS} />
      {tab === "Overview" && <Overview edit={(each) => setOpen({ session: each })} />}
      {tab === "Use" && <Ranking />}
      {tab === "Tokens" && <AccountTokens />}
      {open && <SessionDialog session={open.session} onClose={() => setOpen(undefined)} />}
    </>
  );
}
