// An execution's calls, as a timeline.
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Call, Client } from "../../client/index.ts";
import { glimpseOf, nameOf } from "../../client/readable.ts";
import { useLoad } from "../session.ts";
import { Load, Logs, Status } from "./layout.tsx";
import { Arguments } from "./request.tsx";
import { Block, Json, Text } from "./text.tsx";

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
          <Arguments call={given.call} args={args} />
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

export function Calls({
  client,
  id,
  calls,
  omitted,
}: {
  client: Client;
  id: string;
  calls: Call[];
  omitted?: number;
}): JSX.Element {
  const [open, setOpen] = useState<number[]>([]);
  const [count, setCount] = useState(FIRST_CALLS);
  return (
    <ol class="timeline">
      {omitted && <li class="quiet">{omitted.toLocaleString("en")} earlier effects of its tools are not listed.</li>}
      {calls.slice(0, count).map((call) => (
        <li key={call.seq} class={call.parent ? "nested" : ""}>
          <details onToggle={() => setOpen([...open, call.seq])}>
            <summary>
              <code>
                <Text>{nameOf(call.call, call.args)}</Text>
              </code>
              <span class="preview">
                <Text>{glimpseOf(call.call, call.args, 200)}</Text>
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
