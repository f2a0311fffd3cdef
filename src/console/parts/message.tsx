// One message of a conversation, with its tool calls, and the approvals that they wait for.
import type { JSX } from "preact";
import { type ModelResult, modelText } from "../../contract/model-result.ts";
import { useHere, useLoad } from "../session.ts";
import { ApprovalCard } from "./approval.tsx";
import { Load, Status } from "./layout.tsx";
import { Block, Fields, Text } from "./text.tsx";

export interface Part {
  type: string;
  text?: string;
  filename?: string;
  toolCallId?: string;
  input?: unknown;
  output?: ModelResult;
  errorText?: string;
}

/** The approvals that a paused call waits for now: an execution may pause more than once. */
function Waiting({ id }: { id: string }): JSX.Element {
  const { client } = useHere();
  const loaded = useLoad(async () => {
    if (id.startsWith("exe_")) return (await client.executions.get({ id })).execution.approvals;
    return id.startsWith("apr_")
      ? [(await client.approvals.get({ id })).approval]
      : (await client.agents.get({ id, limit: 1 })).agent.approvals;
  }, [id]);
  return (
    <Load of={loaded}>
      {(approvals) => approvals.map((approval) => <ApprovalCard key={approval.id} approval={approval} />)}
    </Load>
  );
}

function PartView({ type, text, filename, input, output, errorText }: Part): JSX.Element | null {
  if (type === "text")
    return (
      <p class="said">
        <Text>{text}</Text>
      </p>
    );
  if (type === "file")
    return (
      <p class="quiet">
        File: <Text>{filename ?? "no name"}</Text>
      </p>
    );
  if (!type.startsWith("tool-")) return null;
  return (
    <>
      <details class="tool">
        <summary>
          <code>
            <Text>{type.slice("tool-".length)}</Text>
          </code>
          <Status is={errorText ? "failed" : output ? (output.whittle ? output.status : "completed") : "running"} />
        </summary>
        <div class="stack">
          <Fields value={input} />
          {(errorText ?? output) && (
            <Block
              text={
                errorText ?? (output?.whittle ? modelText({ ...output, whittle: undefined }) : JSON.stringify(output))
              }
            />
          )}
        </div>
      </details>
      {output?.status === "paused" && typeof output.id === "string" && <Waiting id={output.id} />}
    </>
  );
}

export function MessageView({ role, parts }: { role: string; parts: object[] }): JSX.Element {
  return (
    <div class={`message ${role}`}>
      {(parts as Part[]).map((part) => (
        <PartView {...part} />
      ))}
    </div>
  );
}
