// One message of a conversation, with its tool calls, and the approvals that they wait for.
import { Wrench } from "lucide";
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type { Message } from "../../client/index.ts";
import { isUnsettled, modelText } from "../../contract/model-result.ts";
import { ApprovalsOf } from "../approvals/cards.tsx";
import { Icon } from "../parts/controls.tsx";
import { Status } from "../parts/layout.tsx";
import { Block, Clipped, Fields, Text } from "../parts/text.tsx";
import { linkTo } from "../state/address.ts";
import { useHere } from "../state/here.ts";
import { Markdown } from "./markdown.tsx";
import type { Part } from "./stream.ts";

const PAGES: Record<string, [page: string, text: string]> = {
  exe: ["executions", "Open the execution"],
  agt: ["agents", "Open the sub-agent"],
  fib: ["fibers", "Open the fiber"],
};

/** A model reaches most tools through whittle_call. People know them by their own names. */
function callOf({ type, toolName = type.slice("tool-".length), input }: Part): { name: string; input: unknown } {
  const inner = Object(input) as { tool?: unknown; input?: unknown };
  if (toolName !== "whittle_call" || typeof inner.tool !== "string") return { name: toolName, input };
  return { name: inner.tool.replace(/^tools\./, ""), input: inner.input ?? {} };
}

function statusOf({ output, errorText }: Part): string {
  if (errorText === undefined) return output === undefined ? "running" : output?.whittle ? output.status : "completed";
  return /^\{"status":"(rejected|expired|cancelled|withdrawn)"/m.exec(errorText)?.[1] ?? "failed";
}

/** What a result that waits says is meant for the model alone. */
function resultOf({ output, errorText }: Part): string | undefined {
  if (!output?.whittle) return errorText ?? JSON.stringify(output, null, 2);
  if (isUnsettled(output)) return undefined;
  if (output.content)
    return output.content.map(({ type, text }) => (typeof text === "string" ? text : `(${String(type)})`)).join("\n");
  return modelText({ ...output, whittle: undefined, edited: undefined });
}

function ToolCall({ part, link }: { part: Part; link?: string }): JSX.Element {
  const { session } = useHere();
  const [wasOpened, setOpened] = useState(false);
  const { name, input } = callOf(part);
  const { output } = part;
  const waits = !!output?.whittle && isUnsettled(output);
  // whittle_status only reports on what another call waits for.
  const id = name === "whittle_status" ? undefined : (link ?? (output?.whittle ? output.id : undefined));
  const [page, text] = PAGES[id?.slice(0, 3) ?? ""] ?? [];
  const result = wasOpened ? resultOf(part) : undefined;
  return (
    <>
      <div class="tool">
        <details onToggle={() => setOpened(true)}>
          <summary>
            <Icon of={Wrench} />
            <code>
              <Text>{name}</Text>
            </code>
            {!!output?.edited && <Status is="edited" />}
            <Status is={statusOf(part)} />
          </summary>
          {wasOpened && (
            <div class="stack">
              <Fields value={input} />
              {result && <Block text={result} />}
            </div>
          )}
        </details>
        {page && <a href={linkTo(session, page, id!)}>{text}</a>}
      </div>
      {id && <ApprovalsOf id={id} isSettled={!waits && statusOf(part) !== "running"} />}
    </>
  );
}

function PartView({ part, role, links }: { part: Part } & Pick<Message, "role" | "links">): JSX.Element | null {
  const { type, text = "", filename = "no name", url = "", toolCallId } = part;
  if (type === "text" && role === "assistant") return <Markdown text={text} />;
  if (type === "text")
    return (
      <Clipped
        text={text.replaceAll("\r\n", "\n")}
        draw={(shown) => (
          <p class="said" dir="auto">
            <Text isProse>{shown}</Text>
          </p>
        )}
      />
    );
  if (type === "reasoning" && text.trim())
    return (
      <details class="quiet">
        <summary>Thinking</summary>
        <Block text={text} />
      </details>
    );
  if (type === "file" && /^data:image\/(png|jpeg|gif|webp);base64,/.test(url))
    return <img class="screenshot" src={url} alt={filename} />;
  if (type === "file")
    return (
      <p class="quiet">
        File: <Text>{filename}</Text>
      </p>
    );
  return toolCallId ? <ToolCall part={part} link={links?.find((each) => each.toolCallId === toolCallId)?.id} /> : null;
}

export function MessageView({
  message: { role, parts, links, note, summary },
  children,
}: {
  message: Pick<Message, "role" | "links" | "note" | "summary"> & { parts: object[] };
  children?: ComponentChildren;
}): JSX.Element {
  if (note) return <>{children}</>;
  // The stream has no marks between steps, and a card must keep its place when the stored message takes over.
  const shown = (parts as Part[]).filter(({ type }) => type !== "step-start");
  const views = shown.map((part, index) => (
    <PartView key={part.toolCallId ?? index} part={part} role={role} links={links} />
  ));
  return (
    <div class={`message ${role}`}>
      {summary ? (
        <details>
          <summary>Earlier messages were replaced with a summary</summary>
          {views}
        </details>
      ) : (
        views
      )}
      {children}
    </div>
  );
}
