// What a person can do with a fiber.
import type { JSX } from "preact";
import type { Item } from "../../client/index.ts";
import { ActionButton } from "../parts/controls.tsx";
import { confirm, notify } from "../parts/dialogs.tsx";
import { may, useHere } from "../state/here.ts";

export type Fiber = Item<"fibers.list">;

export const FIBER_STATUSES: Fiber["status"][] = [
  "pending",
  "scheduled",
  "running",
  "paused",
  "completed",
  "failed",
  "cancelled",
];

const hasEnded = ({ status }: Fiber): boolean => /^(completed|failed|cancelled)$/.test(status);

export function RunAgain({ fiber, look }: { fiber: Fiber; look?: string }): JSX.Element | null {
  const { client, me } = useHere();
  const { id, trigger, eventId = id, runs } = fiber;
  const runAgain = async (): Promise<unknown> => {
    const detail =
      "Its tool starts from the top, with the same input. Whatever it did before, it may do a second time.";
    const isWanted = await confirm({ title: `Run ${eventId} again?`, detail, verb: "Run it again" });
    return isWanted && client.triggers.rerun({ name: trigger!, id, expectedRuns: runs });
  };
  if (!trigger || !hasEnded(fiber) || !may(me, "approver")) return null;
  return (
    <ActionButton look={look} act={runAgain}>
      Run again…
    </ActionButton>
  );
}

export function FiberActions({ fiber }: { fiber: Fiber }): JSX.Element {
  const { client, me } = useHere();
  const { id, tool, code, idempotencyKey, trigger, canAdopt, createdBy } = fiber;
  const runNow = async (): Promise<void> => {
    const answer = await client.fibers.execute({ id });
    if (answer.reused) notify(`It was not run again: it is ${answer.fiber.status}.`, { isBad: true });
  };
  const adopt = async (): Promise<unknown> => {
    const detail = `It will belong to the session, with an agent's authority, and go on when the token of ${createdBy.subject} has expired or been revoked. Read what it runs first.`;
    return (
      (await confirm({ title: `Adopt ${idempotencyKey}?`, detail, verb: "Adopt it" })) && client.fibers.adopt({ id })
    );
  };
  const cancel = async (): Promise<unknown> => {
    const detail = trigger
      ? "A run that is under way is stopped. A person can run the delivery again."
      : "It never runs again, and a run that is under way is stopped. Its key cannot be used anew.";
    return (
      (await confirm({ title: `Cancel ${idempotencyKey}?`, detail, verb: "Cancel it" })) && client.fibers.cancel({ id })
    );
  };
  const isOpen = !hasEnded(fiber);
  return (
    <>
      {isOpen && !trigger && (tool ?? code) && may(me, "agent") && <ActionButton act={runNow}>Run now</ActionButton>}
      <RunAgain fiber={fiber} />
      {canAdopt && may(me, "approver") && <ActionButton act={adopt}>Adopt…</ActionButton>}
      {isOpen && (!trigger || may(me, "approver")) && <ActionButton act={cancel}>Cancel…</ActionButton>}
    </>
  );
}
