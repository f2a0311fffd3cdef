// An execution's calls, as a timeline.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Approval, Call } from "../../client/index.ts";
import { glimpseOf, nameOf } from "../../client/readable.ts";
import { Image } from "../files/image.tsx";
import { Load, Logs, Status } from "../parts/layout.tsx";
import { Block, Json, Text } from "../parts/text.tsx";
import { may, useHere } from "../state/here.ts";
import { useLoad } from "../state/server.ts";
import { Arguments } from "./request.tsx";

const FIRST_CALLS = 100;

function Screenshot({ id, path }: { id: string; path: string }): JSX.Element | null {
  const isOff = !may(useHere().me, "agent", "approver");
  const { value } = useLoad(["screenshot", id, path], (client) => client.files.get({ path }), {
    fresh: "fixed",
    isOff,
  });
  return value instanceof Uint8Array ? <Image bytes={value} alt={`The screenshot now at ${path}`} /> : null;
}

function Detail({ id, call: given }: { id: string; call: Call }): JSX.Element {
  const { seq, status, truncated } = given;
  const loaded = useLoad(
    ["call", id, seq, status],
    async (client) => (await client.executions.call({ id, seq })).call,
    {
      fresh: "fixed",
      isOff: !truncated,
    },
  );
  const whole = truncated ? loaded : { value: given };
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

export function Timeline({
  id,
  calls,
  omitted,
  approvals = [],
}: {
  id: string;
  calls: Call[];
  omitted?: number;
  approvals?: Approval[];
}): JSX.Element {
  const edited = new Set(approvals.filter(({ editedArgs }) => editedArgs !== undefined).map(({ seq }) => seq));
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
              {edited.has(call.seq) && <Status is="edited" />}
              <Status is={call.status === "rejected" && !call.error ? "not run" : call.status} />
            </summary>
            {open.includes(call.seq) && <Detail id={id} call={call} />}
          </details>
          {call.call === "cdp.screenshot" && call.status === "done" && (
            <Screenshot id={id} path={(call.result as { path: string }).path} />
          )}
        </li>
      ))}
      {calls.length > count && (
        <li>
          <button type="button" class="link" onClick={() => setCount(count + 10 * FIRST_CALLS)}>
            Show more of the {calls.length} calls
          </button>
        </li>
      )}
    </ol>
  );
}
