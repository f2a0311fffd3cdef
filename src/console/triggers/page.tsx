import type { JSX } from "preact";
import { type Fiber, FIBER_STATUSES, RunAgain } from "../executions/fiber-actions.tsx";
import { CopyButton, RemoveButton } from "../parts/controls.tsx";
import { ShownOnce } from "../parts/form.tsx";
import { count, Empty, Header, Load, Status, Table, When } from "../parts/layout.tsx";
import { ChoiceFilter, List, pageOf, TextFilter } from "../parts/list.tsx";
import { Block, Text } from "../parts/text.tsx";
import { linkTo, useGoOn, useParam } from "../state/address.ts";
import { useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { SCHEMES, type Trigger, TriggerForm, useMadeSecret } from "./form.tsx";

function Deliveries({ name }: { name: string }): JSX.Element {
  const { session } = useHere();
  const status = useParam("status") as Fiber["status"] | undefined;
  return (
    <>
      <h2>Deliveries</h2>
      <div class="filters">
        <ChoiceFilter param="status" label="Status" choices={FIBER_STATUSES.filter((each) => each !== "pending")} />
      </div>
      <List
        name={`deliveries of ${name}`}
        filter={{ status }}
        load={async (client, paging) => {
          const { deliveries, next } = await client.triggers.deliveries({ name, status, ...paging });
          return { items: deliveries, next };
        }}
        empty={<Empty title="Nothing has been delivered" />}
      >
        {(deliveries) => (
          <Table
            head={["Event", "Received", "Status", "Runs", ""]}
            items={deliveries}
            keyOf={({ id }) => id}
            cells={(delivery) => [
              <a class="preview" href={linkTo(session, "fibers", delivery.id)}>
                <Text>{delivery.eventId ?? delivery.id}</Text>
              </a>,
              <When at={delivery.createdAt} />,
              <>
                <Status is={delivery.status} />
                <span class="preview">
                  <Text>{delivery.error?.message}</Text>
                </span>
              </>,
              delivery.runs,
              <RunAgain fiber={delivery} look="link" />,
            ]}
          />
        )}
      </List>
    </>
  );
}

function Address({ trigger: { url, refused } }: { trigger: Trigger }): JSX.Element {
  return (
    <div class="card stack">
      <div class="row apart">
        <h2>Its sender posts to</h2>
        <CopyButton text={url} what="the URL" />
      </div>
      <Block text={url} />
      {refused && (
        <p class="notice">
          It has refused {count(refused.count, "request")}, the last <When at={refused.lastAt} />.{" "}
          <Text>{refused.reason}</Text>
        </p>
      )}
    </div>
  );
}

function One({ name }: { name: string }): JSX.Element {
  const { client, session } = useHere();
  const goOn = useGoOn();
  const made = useMadeSecret(name);
  const back: [string, string] = [linkTo(session, "triggers"), "Triggers"];
  const remove = async (): Promise<void> => {
    await client.triggers.delete({ name });
    made.discard();
    goOn(back[0]);
  };
  return (
    <Load of={useLoad(["triggers"], async (reader) => (await reader.triggers.list()).triggers)}>
      {(triggers) => {
        const trigger = triggers.find((each) => each.name === name);
        if (!trigger)
          return (
            <Header
              title="Not found"
              back={back}
              about={<Text>{`There is no trigger ${name}. Its deliveries, if it had any, are among the fibers.`}</Text>}
            />
          );
        const { tool, verify } = trigger;
        const about = `Each delivery runs ${tool}. Verified as: ${SCHEMES[verify.scheme]}${verify.secretName ? `, with the secret ${verify.secretName}` : ""}.`;
        return (
          <>
            <Header title={name} back={back} about={about}>
              <RemoveButton
                verb="Delete"
                what={name}
                detail="Its URL stops working. Deliveries that it has taken still run."
                remove={remove}
              />
            </Header>
            {made.value && <ShownOnce draft={made} />}
            <Address trigger={trigger} />
            {!made.value && <TriggerForm of={trigger} />}
            <Deliveries name={name} />
          </>
        );
      }}
    </Load>
  );
}

function All(): JSX.Element {
  const { session } = useHere();
  const query = useParam("q");
  return (
    <>
      <Header
        title="Triggers"
        about="A service posts to a trigger's URL, and each delivery that verifies runs a tool."
      />
      <TriggerForm />
      <div class="filters">
        <TextFilter param="q" label="Search" hint="A trigger or a tool" />
      </div>
      <List
        name="triggers"
        filter={{ query }}
        load={(client, paging) =>
          pageOf(client.all("triggers.list"), paging, query, ({ name, tool }) => `${name} ${tool}`)
        }
        empty={<Empty title="No trigger is set" />}
      >
        {(triggers) => (
          <Table
            head={["Name", "Tool", "Verified as", "Set"]}
            items={triggers}
            keyOf={({ name }) => name}
            cells={({ name, tool, verify, refused, updatedAt }) => [
              <a href={linkTo(session, "triggers", name)}>{name}</a>,
              <Text>{tool}</Text>,
              <>
                {SCHEMES[verify.scheme]} {refused && <span class="status warn">{refused.count} refused</span>}
              </>,
              <When at={updatedAt} />,
            ]}
          />
        )}
      </List>
    </>
  );
}

export function Triggers({ id }: { id?: string }): JSX.Element {
  return id ? <One name={id} /> : <All />;
}
