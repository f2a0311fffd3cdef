// A form made from a tool's schema.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { JsonSchema } from "../../../runtime/json/schema.ts";
import { typeOf } from "../../../runtime/json/typescript.ts";
import type { Output, Tool } from "../../client/index.ts";
import { fieldsOf, linkTo, may, parseJson, useAction, useHere } from "../session.ts";
import { Failure, Logs } from "./layout.tsx";
import { Json, Text } from "./text.tsx";

const choicesOf = (schema: JsonSchema): unknown[] | undefined =>
  schema.enum ?? (schema.type === "boolean" ? [true, false] : "const" in schema ? [schema.const] : undefined);
const isText = (schema: JsonSchema): boolean => schema.type === "string" && !choicesOf(schema);

function Field({
  name,
  schema,
  root,
  required,
}: {
  name: string;
  schema: JsonSchema;
  root: JsonSchema;
  required: boolean;
}): JSX.Element {
  const choices = choicesOf(schema);
  const placeholder = "default" in schema ? JSON.stringify(schema.default) : undefined;
  return (
    <label>
      <span>
        <Text>{name}</Text>{" "}
        <span class="quiet">
          <Text>{[!required && "optional", schema.description].filter(Boolean).join(" · ")}</Text>
        </span>
      </span>
      {choices ? (
        <select name={name}>
          {!required && <option value="" />}
          {choices.map((choice) => (
            <option value={JSON.stringify(choice)}>{String(choice)}</option>
          ))}
        </select>
      ) : schema.type === "number" || schema.type === "integer" ? (
        <input
          name={name}
          type="number"
          step={schema.type === "integer" ? 1 : "any"}
          required={required}
          placeholder={placeholder}
        />
      ) : (
        <textarea
          name={name}
          rows={1}
          class={isText(schema) ? "prose" : ""}
          placeholder={placeholder ?? (isText(schema) ? "" : `JSON: ${typeOf(schema, root)}`)}
        />
      )}
    </label>
  );
}

export function TryTool({ tool }: { tool: Tool }): JSX.Element {
  const { client, session, me } = useHere();
  const root = tool.inputSchema as JsonSchema;
  const { properties, required = [] } = root;
  const [answer, setAnswer] = useState<Output<"tools.call">>();
  const action = useAction();
  const call = async (typed: Record<string, string>): Promise<void> => {
    setAnswer(undefined);
    const given = Object.entries(properties ?? {}).filter(
      ([name, schema]) => typed[name] || (isText(schema) && required.includes(name)),
    );
    const input = properties
      ? Object.fromEntries(
          given.map(([name, schema]) => [name, isText(schema) ? typed[name] : parseJson(typed[name]!, name)]),
        )
      : parseJson(typed.input || "{}", "The input");
    setAnswer(await client.tools.call({ tool: tool.name, input }));
  };
  return (
    <form
      class="card stack"
      aria-label={tool.name}
      onSubmit={(event) => action.on(() => call(fieldsOf(event.target as HTMLFormElement)))(event)}
    >
      <div>
        <h2>
          <code>
            <Text>{tool.name}</Text>
          </code>{" "}
          {tool.needsApproval && <span class="status warn">needs approval</span>}
        </h2>
        <p class="quiet">
          <Text>{tool.description}</Text>
        </p>
      </div>
      {properties ? (
        Object.entries(properties).map(([name, schema]) => (
          <Field name={name} schema={schema} root={root} required={required.includes(name)} />
        ))
      ) : (
        <Field name="input" schema={root} root={root} required />
      )}
      {may(me, "agent") && (
        <div class="row">
          <button disabled={action.busy}>Call</button>
        </div>
      )}
      <Failure error={action.error} />
      {answer && "approval" in answer && answer.approval ? (
        <p class="notice">
          This call waits for a person. <a href={linkTo(session, "approvals", answer.approval.id)}>Open the approval</a>
        </p>
      ) : (
        answer &&
        answer.status !== "completed" && (
          <p class="notice">
            This call {answer.status === "paused" ? "sleeps" : "is still running"}, and goes on by itself.{" "}
            <a href={linkTo(session, "executions", answer.executionId)}>Open the execution</a>
          </p>
        )
      )}
      {answer?.status === "completed" && (
        <output class="stack">
          <Json value={answer.result} />
          <Logs of={answer.logs} />
        </output>
      )}
    </form>
  );
}
