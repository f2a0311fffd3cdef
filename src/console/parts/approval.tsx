// One approval: all that a person needs in order to decide it.
import type { ComponentChildren, JSX } from "preact";
import { HIDDEN } from "../../client/hidden.ts";
import type { Approval, Client } from "../../client/index.ts";
import { nameOf } from "../../client/readable.ts";
import { linkTo, may, useHere, useLoad } from "../session.ts";
import { Calls } from "./calls.tsx";
import { Decide } from "./decide.tsx";
import { Diagnostics, Status, When } from "./layout.tsx";
import { Arguments } from "./request.tsx";
import { Code, Diff, Fields, Text } from "./text.tsx";

export function titleOf({ call, args, editedArgs = args, action = "deploy", extension }: Approval): string {
  return call ? nameOf(call, editedArgs) : `${action[0]?.toUpperCase()}${action.slice(1)} ${extension}`;
}

/** The line of an extension that made the call. */
function Origin({
  origin: { tool, version, file, line, code },
}: {
  origin: NonNullable<Approval["origin"]>;
}): JSX.Element {
  return (
    <section>
      <h3>
        <Text>{`Made by ${tool}, version ${version}${file ? `, at ${file}:${line}` : ""}`}</Text>
      </h3>
      {code && <Code text={code} firstLine={line} marked={[line]} />}
    </section>
  );
}

function CallFacts({ client, approval }: { client: Client; approval: Approval }): JSX.Element {
  const { executionId: id = "", seq, status, call, args, editedArgs, secrets, origin, session } = approval;
  const { value: execution } = useLoad(
    async () => (await client.executions.get({ id })).execution,
    [id, status],
    false,
  );
  const ran =
    execution?.calls.filter((each) => each.seq !== seq && each.status !== "pending" && each.status !== "rejected") ??
    [];
  const what = call === "fetch" ? "Request" : "Arguments";
  return (
    <>
      {editedArgs !== undefined && (
        <section>
          <h3>{status === "approved" ? "Ran with" : "As edited, which is what an approval runs"}</h3>
          <Arguments call={call} args={editedArgs} secrets={secrets} />
        </section>
      )}
      <section>
        <h3>{editedArgs === undefined ? what : "As it was asked for"}</h3>
        <Arguments call={call} args={args} secrets={editedArgs === undefined ? secrets : undefined} />
      </section>
      {origin?.tool && <Origin origin={origin} />}
      {execution?.code && (
        <section>
          <h3>
            Code <a href={linkTo(session, "executions", id)}>Open the execution</a>
          </h3>
          <Code text={execution.code} marked={[execution.calls.find((each) => each.seq === seq)?.line]} />
        </section>
      )}
      {ran.length > 0 && (
        <section>
          <h3>Already run</h3>
          <Calls client={client} id={id} calls={ran} omitted={execution?.omittedCalls} />
        </section>
      )}
    </>
  );
}

function DeployFacts({
  approval: { capabilityDiff, dependencyDiff, installedFrom, sourceDiff = "", warnings },
}: {
  approval: Approval;
}): JSX.Element {
  const { added = [], removed = [] } = capabilityDiff ?? {};
  const packages = Object.entries(dependencyDiff ?? {}).flatMap(([kind, names]) =>
    names.length > 0 ? [[kind, names.join("\n")] as const] : [],
  );
  return (
    <>
      {warnings && (
        <section>
          <h3>Warnings</h3>
          <div class="notice">
            <Diagnostics of={warnings} />
          </div>
        </section>
      )}
      <section>
        <h3>What it may do</h3>
        <ul class="changes">
          {added.map((each) => (
            <li class="gains">
              It may now <Text>{each}</Text>.
            </li>
          ))}
          {removed.map((each) => (
            <li>
              It may no longer <Text>{each}</Text>.
            </li>
          ))}
          {added.length + removed.length === 0 && <li>Nothing new.</li>}
        </ul>
      </section>
      {packages.length > 0 && (
        <section>
          <h3>npm packages</h3>
          <Fields value={Object.fromEntries(packages)} />
        </section>
      )}
      <section>
        <h3>Source{installedFrom && `, from the library's ${installedFrom}`}</h3>
        <Diff text={sourceDiff} />
      </section>
    </>
  );
}

function Quorum({ approval: { approvers, approvedBy = [] } }: { approval: Approval }): JSX.Element | null {
  if (!approvers) return null;
  return (
    <p class="quorum" role="status">
      <strong>
        {approvedBy.length} of {approvers} approved
      </strong>
      <Text>{approvedBy.length > 0 ? `: ${approvedBy.map(({ subject }) => subject).join(", ")}.` : "."}</Text> Whoever
      asked does not count.
    </p>
  );
}

export function ApprovalCard({ approval, picker }: { approval: Approval; picker?: ComponentChildren }): JSX.Element {
  const { client: own, me } = useHere();
  const {
    id,
    session,
    status,
    kind,
    reason,
    requestedBy,
    requestedAt,
    expiresAt,
    decidedBy,
    decidedAt,
    note,
    args,
    sourceDiff,
  } = approval;
  const client = own.in(session);
  const hides = `${JSON.stringify([args, approval.editedArgs])}${sourceDiff}`.search(HIDDEN) !== -1;
  const facts =
    kind === "call" ? <CallFacts client={client} approval={approval} /> : <DeployFacts approval={approval} />;
  return (
    <article class={`card approval ${status}`} aria-label={titleOf(approval)}>
      <header>
        {picker}
        <div>
          <h2>
            <a href={linkTo(session, "approvals", id)}>
              <Text>{titleOf(approval)}</Text>
            </a>
          </h2>
          <p class="quiet">
            Asked by <Text>{requestedBy.subject}</Text> in {session}, <When at={requestedAt} />.
            {status === "pending" && (
              <>
                {" "}
                Expires <When at={expiresAt} />.
              </>
            )}
          </p>
        </div>
        <Status is={status} />
      </header>
      <p class="why">
        <Text>{reason}</Text>
      </p>
      {hides && <p class="notice">This has invisible or direction-changing characters. Each is marked below.</p>}
      {facts}
      <Quorum approval={approval} />
      {status === "pending" ? (
        may(me, "approver") && <Decide key={approval.revision} client={client} approval={approval} />
      ) : (
        <p class="decided" role="status">
          {status === "expired" ? (
            "Nobody decided in time. It expired"
          ) : (
            <>
              <Text>{decidedBy?.subject}</Text> {status === "withdrawn" ? "withdrew" : status} this
            </>
          )}{" "}
          <When at={decidedAt!} />. <Text>{note}</Text>
        </p>
      )}
    </article>
  );
}
