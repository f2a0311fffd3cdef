// A call's arguments. Those of a request are shown as a person reads one.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { formatBytes } from "../../../capabilities/limits.ts";
import { readable, type RequestArgs } from "../../client/readable.ts";
import { Block, Fields, Pairs, Text } from "../parts/text.tsx";

function Carried({ secrets = [] }: { secrets?: string[] }): JSX.Element | null {
  if (secrets.length === 0) return null;
  return (
    <p>
      It carries the secret{" "}
      <strong>
        <Text>{secrets.join(", ")}</Text>
      </strong>
      .
    </p>
  );
}

function Request({ args, secrets }: { args: RequestArgs; secrets?: string[] }): JSX.Element {
  const { method, host, path, query, headers, parsed, text, isText, bytes, ambiguity } = useMemo(
    () => readable(args),
    [args],
  );
  return (
    <div class="request">
      <p class="address">
        <span class="method">
          <Text>{method}</Text>
        </span>{" "}
        <strong>
          <Text>{host}</Text>
        </strong>
        <Text>{path}</Text>
      </p>
      <Carried secrets={secrets} />
      {ambiguity && (
        <p class="notice">
          <Text>{`A server may read this in another way: ${ambiguity}.`}</Text>
        </p>
      )}
      {query.length > 0 && (
        <>
          <h4>Query</h4>
          <Pairs of={query} />
        </>
      )}
      {bytes > 0 && (
        <h4>
          {parsed?.kind ?? "Body"}, {formatBytes(bytes)}
        </h4>
      )}
      {parsed && <Fields value={parsed.value} />}
      {!parsed && isText && bytes > 0 && <Block text={text} />}
      {Object.keys(headers).length > 0 && (
        <>
          <h4>Headers</h4>
          <Fields value={headers} />
        </>
      )}
      {(parsed || !isText) && bytes > 0 && (
        <details>
          <summary>{isText ? "The body as it leaves" : "The body is not all text. Show what of it is"}</summary>
          <Block text={text} />
        </details>
      )}
    </div>
  );
}

/** A journal also has requests that were refused for their shape. */
function isRequest(args: unknown): args is RequestArgs {
  const { method, url, headers, body } = Object(args) as Record<string, unknown>;
  const isBody =
    body === null || typeof body === "string" || typeof (Object(body) as { $bytes?: unknown }).$bytes === "string";
  if (typeof headers !== "object" || headers === null) return false;
  const texts = [method, url, ...Object.values(headers as Record<string, unknown>)];
  const areTexts = texts.every((each) => typeof each === "string");
  return isBody && areTexts && URL.canParse(url as string);
}

export function Arguments({ call, args, secrets }: { call?: string; args: unknown; secrets?: string[] }): JSX.Element {
  if (call === "fetch" && isRequest(args)) return <Request args={args} secrets={secrets} />;
  return (
    <>
      <Carried secrets={secrets} />
      <Fields value={args} />
    </>
  );
}
