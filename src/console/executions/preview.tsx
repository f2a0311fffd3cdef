// What code would do: each effect, and each file.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Preview } from "../../client/index.ts";
import { glimpseOf, nameOf } from "../../client/readable.ts";
import { count, Logs } from "../parts/layout.tsx";
import { Arguments } from "./request.tsx";
import { Block, Diff, Json, Text } from "../parts/text.tsx";

function Effect({ effect, isOpen }: { effect: Preview["effects"][number]; isOpen: boolean }): JSX.Element {
  const { call, args, secrets, needsApproval, approvers = 1, assumed } = effect;
  const [wasOpened, setOpened] = useState(false);
  return (
    <li>
      <details open={isOpen} onToggle={() => setOpened(true)}>
        <summary>
          <code>
            <Text>{nameOf(call, args)}</Text>
          </code>
          <span class="preview">
            <Text>{glimpseOf(call, args, 200)}</Text>
          </span>
          {assumed && <span class="status">assumed</span>}
          {needsApproval && (
            <span class="status warn">{approvers > 1 ? `needs ${approvers} people` : "needs approval"}</span>
          )}
        </summary>
        {(wasOpened || isOpen) && <Arguments call={call} args={args} secrets={secrets} />}
      </details>
    </li>
  );
}

export function PreviewView({ preview }: { preview: Preview }): JSX.Element {
  const { status, result, error, logs, effects, files } = preview;
  const [areOpen, setOpen] = useState(false);
  const asking = effects.filter(({ needsApproval }) => needsApproval).length;
  return (
    <section class="plan" aria-label="Preview">
      <h3>
        Preview: {count(effects.length, "effect")}, {asking} to approve, {count(files.length, "file")}
        {effects.length > 0 && (
          <button type="button" class="link" onClick={() => setOpen(!areOpen)}>
            {areOpen ? "Close all" : "Open all"}
          </button>
        )}
      </h3>
      <p class="quiet">
        Nothing was changed.{" "}
        {effects.some(({ assumed }) => assumed) &&
          "An assumed effect came after a stand-in result. If it really comes out otherwise, it asks again."}
      </p>
      <ol class="timeline">
        {effects.map((effect) => (
          <Effect effect={effect} isOpen={areOpen} />
        ))}
      </ol>
      {files.map(({ path, change, diff }) => (
        <div>
          <h4>
            <Text>{`${path}, ${change}`}</Text>
          </h4>
          {diff ? (
            <Diff text={diff} />
          ) : (
            <p class="quiet">There is no diff: it is large, not text, or not yours to read.</p>
          )}
        </div>
      ))}
      <Logs of={logs} />
      {error ? (
        <div class="notice">
          {status === "failed" ? "With stand-in results, the code failed here." : "The preview was cut short here."}{" "}
          Whatever follows will ask by itself.
          <Block text={error.stack ?? error.message} />
        </div>
      ) : (
        <details>
          <summary>What it would return</summary>
          <Json value={result} />
        </details>
      )}
    </section>
  );
}
