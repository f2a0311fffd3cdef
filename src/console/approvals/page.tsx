import type { JSX } from "preact";
import type { Approval } from "../../client/index.ts";
import { glimpseOf } from "../../client/readable.ts";
import { RemoveButton } from "../parts/controls.tsx";
import { ByWhom, Empty, Header, Load, Status, Table, Tabs, useTab } from "../parts/layout.tsx";
import { ChoiceFilter, List, pageOf, TextFilter } from "../parts/list.tsx";
import { Text } from "../parts/text.tsx";
import { linkTo, useParam, withParams } from "../state/address.ts";
import { may, useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { Cards } from "./cards.tsx";
import { titleOf } from "./facts.tsx";
import { ApprovalFilters, Inbox, useApprovalFilter } from "./inbox.tsx";

const TABS = ["Waiting", "History", "Remembered"] as const;

function One({ id }: { id: string }): JSX.Element {
  const { session, me } = useHere();
  const loaded = useLoad(["approval", id], (client) => client.approvals.get({ id }));
  return (
    <>
      <Header title="Approval" back={[linkTo(session, "approvals"), "Approvals"]}>
        {may(me, "approver") && (
          <a href={withParams(linkTo(session, "audit"), { tab: "events", search: id })}>Its audit events</a>
        )}
      </Header>
      <Load of={loaded}>{({ approval }) => <Cards approvals={[approval]} />}</Load>
    </>
  );
}

function History(): JSX.Element {
  const { session } = useHere();
  const status = useParam("status") as Approval["status"] | undefined;
  const filter = { ...useApprovalFilter(), status, executionId: useParam("execution")?.trim() };
  return (
    <>
      <div class="filters">
        <ChoiceFilter param="status" label="Status" choices={["approved", "rejected", "expired", "withdrawn"]} />
        <ApprovalFilters />
        <TextFilter param="execution" label="Execution" hint="Its id" />
      </div>
      <List
        name="history"
        filter={filter}
        load={async (client, paging) => {
          const page = await client.approvals.list({
            ...filter,
            ...paging,
            status: status ?? "ended",
            order: "newest",
          });
          return { items: page.approvals, next: page.next };
        }}
        empty={<Empty title="Nothing has been decided yet" />}
      >
        {(approvals) => (
          <Table
            head={["What", "Status", "Note", "Decided"]}
            items={approvals}
            keyOf={({ id }) => id}
            cells={(each) => [
              <>
                <a href={linkTo(session, "approvals", each.id)}>
                  <Text>{titleOf(each).slice(0, 200)}</Text>
                </a>
                <span class="preview">
                  <Text>{each.call && glimpseOf(each.call, each.editedArgs ?? each.args, 200)}</Text>
                </span>
              </>,
              <>
                <Status is={each.status} /> {each.editedArgs !== undefined && <Status is="edited" />}
              </>,
              each.note && <Text>{each.note.slice(0, 200)}</Text>,
              each.decidedBy && <ByWhom actor={each.decidedBy} at={each.decidedAt!} />,
            ]}
          />
        )}
      </List>
    </>
  );
}

function Remembered(): JSX.Element {
  const { client, me } = useHere();
  const query = useParam("q");
  return (
    <>
      <div class="filters">
        <TextFilter param="q" label="Search" hint="A call or a condition" />
      </div>
      <List
        name="remembered"
        filter={{ query }}
        load={(reader, paging) =>
          pageOf(
            reader.all("policy.remembered"),
            paging,
            query,
            ({ call, request = call, when = "" }) => `${request} ${when}`,
          )
        }
        empty={
          <Empty title="Nothing is remembered">
            <p>
              Calls that an approver has chosen to stop asking about are listed here, until the policy or their code
              changes.
            </p>
          </Empty>
        }
      >
        {(remembered) => (
          <Table
            head={["No longer asked about", "When", "By", ""]}
            items={remembered}
            keyOf={({ id }) => id}
            cells={({ id, call, request = call, when = "Always", approvedBy }) => [
              <code>
                <Text>{request}</Text>
              </code>,
              <Text>{when}</Text>,
              <Text>{approvedBy.map(({ subject }) => subject).join(", ")}</Text>,
              may(me, "approver") && (
                <RemoveButton
                  verb="Forget"
                  what={request}
                  detail="Each such call waits for a person again."
                  remove={() => client.policy.forget({ id })}
                />
              ),
            ]}
          />
        )}
      </List>
    </>
  );
}

function All(): JSX.Element {
  const { session } = useHere();
  const tab = useTab(TABS);
  const about = {
    Waiting: "What waits for a person.",
    History: `What was decided in ${session} in the last 30 days. The audit log keeps the rest.`,
    Remembered: `What no longer asks in ${session}.`,
  };
  return (
    <>
      <Header title="Approvals" about={about[tab]} />
      <Tabs base={linkTo(session, "approvals")} names={TABS} />
      {tab === "Waiting" && <Inbox />}
      {tab === "History" && <History />}
      {tab === "Remembered" && <Remembered />}
    </>
  );
}

export function Approvals({ id }: { id?: string }): JSX.Element {
  return id ? <One id={id} /> : <All />;
}
