// Asks what the policy would do with a call or a request. Nothing runs.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Output, Sent } from "../../client/index.ts";
import { fieldsOf, parseJson, useAction, useHere } from "../session.ts";
import { Failure, Tabs } from "./layout.tsx";
import { Text } from "./text.tsx";

type Question = Sent<"policy.explain">;
export type Explanation = Output<"policy.explain">;

const KINDS = ["A request", "A call"] as const;
const TONES = { allow: "notice good", ask: "notice", deny: "failure" };

function questionOf({
  call,
  args,
  method,
  url = "",
  headers = "",
  body,
  extension,
  subject,
}: Record<string, string>): Question {
  const asker = { extension: extension?.trim() || undefined, caller: { role: "agent", subject } } as const;
  if (call !== undefined) return { ...asker, call: call.trim(), args: parseJson(args || "{}", "The arguments") };
  const lines = headers.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => {
    const [, name, value] = /^\s*([^:\s]+)\s*:(.*)$/.exec(line) ?? [];
    if (!name) throw new Error(`Write the header "${line}" as name: value.`);
    return [name, value!.trim()] as const;
  });
  const whole = url.includes("://") ? url.trim() : `https://${url.trim()}`;
  return {
    ...asker,
    request: { method: method!.trim(), url: whole, headers: Object.fromEntries(pairs), body: body || undefined },
  };
}

interface Props {
  /** The rules as they stand in the form above, for the admin. */
  draft?: () => Question["policy"];
  answer?: Explanation;
  onAnswer: (answer: Explanation | undefined) => void;
}

export function TryPolicy({ draft, answer, onAnswer }: Props): JSX.Element {
  const { client } = useHere();
  const [kind, setKind] = useState<(typeof KINDS)[number]>("A request");
  const action = useAction();
  const ask = async (form: HTMLFormElement): Promise<void> => {
    onAnswer(undefined);
    onAnswer(await client.policy.explain({ ...questionOf(fieldsOf(form)), policy: draft?.() }));
  };
  return (
    <form
      class="card stack"
      aria-label="Try the rules"
      onInput={() => onAnswer(undefined)}
      onSubmit={(event) => action.on(() => ask(event.target as HTMLFormElement))(event)}
    >
      <div>
        <h2>Try the rules</h2>
        <p class="quiet">As an agent would meet them{draft && ", saved or not"}. Nothing runs.</p>
      </div>
      <Tabs names={KINDS} chosen={kind} choose={setKind} />
      {kind === "A call" ? (
        <div class="filters wide" key={kind}>
          <label>
            Call
            <input name="call" required placeholder="tools.pay_refund" />
          </label>
          <label>
            Arguments
            <textarea name="args" rows={2} spellcheck={false} placeholder={'{ "amount": 80 }'} />
          </label>
        </div>
      ) : (
        <div class="filters wide" key={kind}>
          <label>
            Method
            <input name="method" required defaultValue="POST" />
          </label>
          <label>
            URL
            <input name="url" required placeholder="https://api.example.com/v1/refunds" />
          </label>
          <label>
            Headers
            <textarea name="headers" rows={2} spellcheck={false} defaultValue="content-type: application/json" />
          </label>
          <label>
            Body
            <textarea name="body" rows={2} spellcheck={false} placeholder={'{ "amount": 80 }'} />
          </label>
        </div>
      )}
      <div class="filters wide">
        <label>
          From the extension
          <input name="extension" placeholder="Any" />
        </label>
        <label>
          Asked by
          <input name="subject" placeholder="Any agent" />
        </label>
      </div>
      <Failure error={action.error} />
      <div class="row">
        <button disabled={action.busy}>Try it</button>
      </div>
      {answer && (
        <p class={TONES[answer.action]} role="status">
          <strong>{answer.action}</strong>: <Text>{answer.reason}</Text>
        </p>
      )}
    </form>
  );
}
