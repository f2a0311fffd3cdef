// What an approval is about. None of it changes while the card is on the page, but for an edit.
import type { JSX } from "preact";
import type { Approval } from "../../client/index.ts";
import { nameOf } from "../../client/readable.ts";
import { Arguments } from "../executions/request.tsx";
import { Timeline } from "../executions/timeline.tsx";
import { Diagnostics } from "../parts/layout.tsx";
import { Code, Diff, Fields, Text } from "../parts/text.tsx";
import { useLoad } from "../state/server.ts";

export function titleOf({ call, args, editedArgs = args, action = "deploy", extension }: Approval): string {
  return call
    ? nameOf(call, editedArgs)
    : `${{ deploy: "Deploy", rollback: "Roll back", delete: "Delete" }[action]} ${extension}`;
}

/** An edit starts the count again, so the first who has approved it as it stands made it. */
export const editorOf = ({ approvedBy }: Approval): string => approvedBy?.[0]?.subject ?? "An approver";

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

/** The script, and what it had done when the card was opened. */
function ExecutionSoFar({ approval: { id, executionId = "", seq = 0 } }: { approval: Approval }): JSX.Element {
  const { value: execution } = useLoad(
    ["execution when asked", id],
    async (client) => (await client.executions.get({ id: executionId })).execution,
    { fresh: "fixed" },
  );
  const ran =
    execution?.calls.filter((each) => each.seq < seq && !/^(pending|running|rejected)$/.test(each.status)) ?? [];
  return (
    <>
      {execution?.code && (
        <section>
          <h3>Code</h3>
          <Code text={execution.code} marked={[execution.calls.find((each) => each.seq === seq)?.line]} />
        </section>
      )}
      {ran.length > 0 && (
        <section>
          <h3>Already run</h3>
          <Timeline id={executionId} calls={ran} omitted={execution?.omittedCalls} />
        </section>
      )}
    </>
  );
}

export function CallFacts({ approval, showsCode }: { approval: Approval; showsCode: boolean }): JSX.Element {
  const { call, args, editedArgs, secrets, origin } = approval;
  const isEdited = editedArgs !== undefined;
  if (approval.diff)
    return (
      <section>
        <h3>What it changes</h3>
        <Diff text={approval.diff} />
      </section>
    );
  return (
    <>
      <section>
        <h3>{isEdited ? "As it was asked for" : call === "fetch" ? "Request" : "Arguments"}</h3>
        <Arguments call={call} args={args} secrets={isEdited ? undefined : secrets} />
      </section>
      {origin?.tool && <Origin origin={origin} />}
      {showsCode && <ExecutionSoFar approval={approval} />}
    </>
  );
}

export function Edit({ approval }: { approval: Approval }): JSX.Element | null {
  const { call, editedArgs, secrets, status } = approval;
  if (editedArgs === undefined) return null;
  return (
    <section class="edit">
      <h3>
        <Text>{`As ${editorOf(approval)} edited it${status === "pending" ? ", which is what an approval runs" : ""}`}</Text>
      </h3>
      <Arguments call={call} args={editedArgs} secrets={secrets} />
    </section>
  );
}

export function DeployFacts({
  approval: { capabilityDiff, toolDiff, dependencyDiff, installedFrom, sourceDiff = "", warnings },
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
          {added.length + removed.length === 0 && <li>Its permissions stay as they are.</li>}
          {!!toolDiff?.added.length && (
            <li>
              <Text>{`New tools: ${toolDiff.added.join(", ")}.`}</Text>
            </li>
          )}
          {!!toolDiff?.removed.length && (
            <li>
              <Text>{`Tools that go: ${toolDiff.removed.join(", ")}.`}</Text>
            </li>
          )}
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
