// Asks what the policy would do with a call or a request. Nothing runs.
import type { JSX } from "preact";
import type { Output, Sent } from "../../client/index.ts";
import { Failure, Switch } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { useAction } from "../state/action.ts";
import { useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";
import { parseJson } from "../state/input.ts";

type Question = Sent<"policy.explain">;
export type Explanation = Output<"policy.explain">;

const KINDS = ["A request", "A call"];
const BLANK = {
  kind: "A request",
  call: "",
  args: "",
  method: "POST",
  url: "",
  headers: "content-type: application/json",
  body: "",
  extension: "",
  subject: "",
};
const TONES = { allow: "notice good", ask: "notice", deny: "failure" };

function questionOf({ kind, call, args, method, url, headers, body, extension, subject }: typeof BLANK): Question {
  const asker = { extension: extension.trim() || undefined, caller: { role: "agent", subject } } as const;
  if (kind === "A call") return { ...asker, call: call.trim(), args: parseJson(args || "{}", "The arguments") };
  const lines = headers.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => {
    const [, name, value] = /^\s*([^:\s]+)\s*:(.*)$/.exec(line) ?? [];
    if (!name) throw new Error(`Write the header "${line}" as name: value.`);
    return [name, value!.trim()] as const;
  });
  const whole = url.includes("://") ? url.trim() : `https://${url.trim()}`;
  return {
    ...asker,
    request: { method: method.trim(), url: whole, headers: Object.fromEntries(pairs), body: body || undefined },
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
  const { values, bind, set } = useFields("try of the rules", BLANK);
  const { kind } = values;
  const action = useAction();
  const ask = async (): Promise<void> => {
    onAnswer(undefined);
    onAnswer(await client.policy.explain({ ...questionOf(values), policy: draft?.() }));
  };
  return (
    <form class="card stack" aria-label="Try the rules" onInput={() => onAnswer(undefined)} onSubmit={action.on(ask)}>
      <div>
        <h2>Try the rules</h2>
        <p class="quiet">As an agent would meet them{draft && ", saved or not"}. Nothing runs.</p>
      </div>
      <Switch names={KINDS} chosen={kind} choose={(name) => set("kind", name)} />
      {kind === "A call" ? (
        <div class="filters wide" key={kind}>
          <label>
            Call
            <input {...bind("call")} required placeholder="tools.pay_refund" />
          </label>
          <label>
            Arguments
            <textarea {...bind("args")} rows={2} spellcheck={false} placeholder={'{ "amount": 80 }'} />
          </label>
        </div>
      ) : (
        <div class="filters wide" key={kind}>
          <label>
            Method
            <input {...bind("method")} required />
          </label>
          <label>
            URL
            <input {...bind("url")} required placeholder="https://api.example.com/v1/refunds" />
          </label>
          <label>
            Headers
            <textarea {...bind("headers")} rows={2} spellcheck={false} />
          </label>
          <label>
            Body
            <textarea {...bind("body")} rows={2} spellcheck={false} placeholder={'{ "amount": 80 }'} />
          </label>
        </div>
      )}
      <div class="filters wide">
        <label>
          From the extension
          <input {...bind("extension")} placeholder="Any" />
        </label>
        <label>
          Asked by
          <input {...bind("subject")} placeholder="Any agent" />
        </label>
      </div>
      <Failure error={action.error} />
      <div class="row">
        <button aria-disabled={action.isBusy}>Try it</button>
      </div>
      {answer && (
        <p class={TONES[answer.action]} role="status">
          <strong>{answer.action}</strong>: <Text>{answer.reason}</Text>
        </p>
      )}
    </form>
  );
}
