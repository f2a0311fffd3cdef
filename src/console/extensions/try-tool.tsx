// A form made from a tool's schema. What is typed is kept by the name of its field, whatever a new version does to their order.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { JsonSchema } from "../../../runtime/json/schema.ts";
import { typeOf } from "../../../runtime/json/typescript.ts";
import type { Output, Tool } from "../../client/index.ts";
import { ApprovalsOf } from "../approvals/cards.tsx";
import { useExecution } from "../approvals/outcome.tsx";
import { DiscardButton } from "../parts/controls.tsx";
import { Failure, Load, Logs, Status } from "../parts/layout.tsx";
import { Block, Json, Text } from "../parts/text.tsx";
import { useAction } from "../state/action.ts";
import { linkTo } from "../state/address.ts";
import { type Fields, useFields } from "../state/drafts.ts";
import { may, useHere } from "../state/here.ts";
import { parseJson } from "../state/input.ts";
import { parseNumber, type Shape, shapeOf } from "./fields.ts";

interface Property {
  name: string;
  schema: JsonSchema;
  shape: Shape;
  isRequired: boolean;
}

// Prefixed, so that no property's name can be taken for another's, or for one that every object has.
const textKey = ({ name }: Property): string => `text ${name}`;
const nullKey = ({ name }: Property): string => `null ${name}`;

/** A choice that the live version no longer offers counts as none. */
function textOf(property: Property, values: Record<string, string>): string {
  const { shape } = property;
  const text = values[textKey(property)] ?? "";
  return shape.kind !== "choice" || shape.choices.some((choice) => JSON.stringify(choice) === text) ? text : "";
}

function isNull(property: Property, values: Record<string, string>): boolean {
  return property.shape.kind !== "choice" && property.shape.isNullable && !!values[nullKey(property)];
}

/** Undefined leaves it out. */
function valueOf(property: Property, values: Record<string, string>): unknown {
  const { name, shape, isRequired } = property;
  const text = textOf(property, values);
  if (isNull(property, values)) return null;
  if (shape.kind === "text") return text !== "" || isRequired ? text : undefined;
  if (text.trim() === "") return undefined;
  return shape.kind === "number" ? parseNumber(text, name) : parseJson(text, name);
}

function Field({
  property,
  root,
  fields,
}: {
  property: Property;
  root: JsonSchema;
  fields: Fields<string>;
}): JSX.Element {
  const { name, schema, shape, isRequired } = property;
  const bound = {
    ...fields.bind(textKey(property)),
    name,
    value: textOf(property, fields.values),
    disabled: isNull(property, fields.values),
  };
  const placeholder = "default" in schema ? JSON.stringify(schema.default) : undefined;
  return (
    <div class="field">
      <label>
        <span>
          <Text>{name}</Text>{" "}
          <span class="quiet">
            <Text>{[!isRequired && "optional", schema.description].filter(Boolean).join(" · ")}</Text>
          </span>
        </span>
        {shape.kind === "choice" && (
          <select {...bound} required={isRequired}>
            <option value="">{isRequired ? "Choose…" : "(left out)"}</option>
            {shape.choices.map((choice) => (
              <option value={JSON.stringify(choice)}>
                {typeof choice === "string" && choice ? choice : JSON.stringify(choice)}
              </option>
            ))}
          </select>
        )}
        {shape.kind === "number" && (
          <input {...bound} required={isRequired} autocomplete="off" placeholder={placeholder ?? "A number"} />
        )}
        {shape.kind === "text" && <textarea {...bound} rows={1} class="prose" placeholder={placeholder} />}
        {shape.kind === "json" && (
          <textarea
            {...bound}
            rows={1}
            spellcheck={false}
            placeholder={placeholder ?? `JSON: ${typeOf(schema, root)}`}
          />
        )}
      </label>
      {shape.kind !== "choice" && shape.isNullable && (
        <label class="check">
          <input
            type="checkbox"
            aria-label={`Send null for ${name}`}
            checked={bound.disabled}
            onChange={() => fields.set(nullKey(property), bound.disabled ? "" : "yes")}
          />
          null
        </label>
      )}
    </div>
  );
}

/** A call that paused or outlasted its request, followed to its end. */
function Continued({ id }: { id: string }): JSX.Element {
  const { session } = useHere();
  const loaded = useExecution(id);
  return (
    <>
      <ApprovalsOf id={id} isSettled={!!loaded.value?.endedAt} />
      <Load of={loaded}>
        {({ status, result, error, endedAt }) => (
          <div class="stack" role="status">
            <p>
              <Status is={status} /> {!endedAt && "It goes on by itself. "}
              <a href={linkTo(session, "executions", id)}>Open the execution</a>
            </p>
            {endedAt && (error ? <Block text={error.stack ?? error.message} /> : <Json value={result} />)}
          </div>
        )}
      </Load>
    </>
  );
}

export function TryTool({ tool }: { tool: Tool }): JSX.Element {
  const { client, me } = useHere();
  const root = tool.inputSchema as JsonSchema;
  const properties = Object.entries(root.properties ?? { input: root }).map(([name, schema]): Property => ({
    name,
    schema,
    shape: root.properties ? shapeOf(schema, root) : { kind: "json", isNullable: false },
    isRequired: !!root.required?.includes(name),
  }));
  const blank = Object.fromEntries(
    properties.flatMap((each) => [textKey(each), nullKey(each)]).map((key) => [key, ""]),
  );
  const fields = useFields(`input of ${tool.name}`, blank);
  const [answer, setAnswer] = useState<Output<"tools.call">>();
  const action = useAction();
  const call = async (): Promise<void> => {
    setAnswer(undefined);
    const values = Object.fromEntries(properties.map((each) => [each.name, valueOf(each, fields.values)]));
    setAnswer(await client.tools.call({ tool: tool.name, input: root.properties ? values : values.input }));
  };
  return (
    <section class="card stack" aria-label={tool.name}>
      <form class="stack" onSubmit={action.on(call)} onInput={action.clearError}>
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
        {properties.map((property) => (
          <Field key={property.name} property={property} root={root} fields={fields} />
        ))}
        {may(me, "agent") && (
          <div class="row">
            <button aria-disabled={action.isBusy}>Call</button>
            {fields.isChanged && <DiscardButton discard={fields.discard} />}
          </div>
        )}
      </form>
      <Failure error={action.error} />
      {answer && answer.status !== "completed" && <Continued key={answer.executionId} id={answer.executionId} />}
      {answer?.status === "completed" && (
        <output class="stack">
          <Json value={answer.result} />
          <Logs of={answer.logs} />
        </output>
      )}
    </section>
  );
}
