// An execution's calls, as a timeline.
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Call, Client } from "../../client/index.ts";
import { useLoad } from "../session.ts";
import { Load, Logs, Status } from "./layout.tsx";
import { Block, Fields, Json, Text } from "./text.tsx";

const FIRST_CALLS = 100;

/** Drawn as a PNG whatever the file holds now, so it cannot be a page. */
function Screenshot({ client, path }: { client: Client; path: string }): JSX.Element | null {
  const { value: url } = useLoad(
    async () =>
      URL.createObjectURL(
        new Blob([(await client.files.get({ path })) as Uint8Array<ArrayBuffer>], { type: "image/png" }),
      ),
    [path],
    false,
  );
  useEffect(() => () => URL.revokeObjectURL(url ?? ""), [url]);
  return url ? <img class="screenshot" src={url} alt={`The screenshot now at ${path}`} /> : null;
}

function Detail({ client, id, call: given }: { client: Client; id: string; call: Call }): JSX.Element {
  const whole = useLoad(
    async () => (given.truncated ? (await client.executions.call({ id, seq: given.seq })).call : given),
    [given.status],
    false,
  );
  return (
    <Load of={whole}>
      {({ args, result, error, logs }) => (
        <div class="stack">
          <Fields value={args} />
          {error ? (
            <Block text={error.stack ?? error.message} />
          ) : (
            result !== undefined && (
              <>
                <h4>Result</h4>
                <Json value={result} />
              </>
            )
          )}
          <Logs of={logs} />
        </div>
      )}
    </Load>
  );
}

export function Calls({ client, id, calls }: { client: Client; id: string; calls: Call[] }): JSX.Element {
  const [open, setOpen] = useState<number[]>([]);
  const [count, setCount] = useState(FIRST_CALLS);
  return (
    <ol class="timeline">
      {calls.slice(0, count).map((call) => (
        <li key={call.seq}>
          <details onToggle={() => setOpen([...open, call.seq])}>
            <summary>
              <code>
                <Text>{call.call}</Text>
              </code>
              <span class="preview">
                <Text>{JSON.stringify(call.args)?.slice(0, 200)}</Text>
              </span>
              <Status is={call.status} />
            </summary>
            {open.includes(call.seq) && <Detail client={client} id={id} call={call} />}
          </details>
          {call.call === "cdp.screenshot" && call.status === "done" && (
            <Screenshot client={client} path={(call.result as { path: string }).path} />
          )}
        </li>
      ))}
      {calls.length > count && (
        <li>
          <button class="link" onClick={() => setCount(count + 10 * FIRST_CALLS)}>
            Show more of the {calls.length} calls
          </button>
        </li>
      )}
    </ol>
  );
}
