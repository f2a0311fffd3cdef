// The two ways to reject a call, and what else each of them ends.
import type { JSX } from "preact";
import { useId } from "preact/hooks";
import type { Approval, Execution } from "../../client/index.ts";
import { glimpseOf, nameOf } from "../../client/readable.ts";
import { count } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { focusOnce } from "../state/focus.ts";

const NAMED = 12;

/** A direct call that has not begun has no code that could go on without it. */
export const hasCodeAround = ({ seq = 1 }: Approval, { code }: Execution): boolean => code !== undefined || seq > 1;

/** What ends with the executions, beside the calls that are `rejected`. */
function AlsoEnded({ executions, rejected }: { executions: Execution[]; rejected: Approval[] }): JSX.Element {
  const waiting = executions
    .flatMap(({ approvals }) => approvals)
    .filter(({ id }) => !rejected.some((each) => each.id === id));
  const running = executions.flatMap(({ calls }) => calls).filter(({ status }) => status === "running");
  const lines = waiting.slice(0, NAMED).map(({ call = "", args, editedArgs = args, approvedBy = [] }) => {
    const endorsed =
      approvedBy.length > 0 ? ` (${approvedBy.map(({ subject }) => subject).join(", ")} approved it)` : "";
    return `${nameOf(call, editedArgs)} ${glimpseOf(call, editedArgs, 80)}${endorsed}`;
  });
  if (waiting.length > NAMED) lines.push(`and ${waiting.length - NAMED} more`);
  return (
    <span class="also">
      The rest of the code does not run.{" "}
      {running.length > 0 &&
        `${count(running.length, "call")} under way ${running.length > 1 ? "are" : "is"} stopped, and may have had an effect. `}
      {waiting.length > 0
        ? `This also ends ${count(waiting.length, "other call")} that ${waiting.length > 1 ? "wait" : "waits"}:`
        : "No other call waits."}
      {lines.map((line) => (
        <code>
          <Text>{line}</Text>
        </code>
      ))}
    </span>
  );
}

export function RejectionScope({
  executions,
  rejected,
  goesOn,
  onChoose,
}: {
  executions: Execution[];
  rejected: Approval[];
  /** Neither is chosen for the person. */
  goesOn: boolean | undefined;
  onChoose: (goesOn: boolean) => void;
}): JSX.Element {
  const name = useId();
  return (
    <fieldset class="choices" ref={focusOnce} tabIndex={-1}>
      <legend>What to reject</legend>
      <label>
        <input type="radio" name={name} checked={goesOn === true} onChange={() => onChoose(true)} />
        <span>
          <strong>{rejected.length > 1 ? "Only these calls" : "Only this call"}</strong>
          <span class="also">The code gets an error. If it catches that, it goes on; if not, the execution fails.</span>
        </span>
      </label>
      <label>
        <input type="radio" name={name} checked={goesOn === false} onChange={() => onChoose(false)} />
        <span>
          <strong>{executions.length > 1 ? `All ${executions.length} executions` : "The whole execution"}</strong>
          <AlsoEnded executions={executions} rejected={rejected} />
        </span>
      </label>
    </fieldset>
  );
}
