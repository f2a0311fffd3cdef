// A job ends with the token that made it, unless a person gives it to the session.
import { WhittleError } from "../../contract/errors.ts";
import type { Output } from "../../contract/operations.ts";
import type { Fiber } from "../../contract/operations/fibers.ts";
import { actorOf, ADOPTED, type Caller } from "../../contract/roles.ts";
import { nextTick } from "./schedule.ts";
import { canAdopt, hasLapsed, isJob, type StoredFiber } from "./store.ts";

export function withWarnings(fiber: Fiber, reused: boolean): Output<"fibers.create"> {
  if (!fiber.tokenExpiresAt) return { fiber, reused };
  const message = `The token that made this job expires at ${fiber.tokenExpiresAt}, and the job will not run after that. To keep it, the admin or an approver adopts it: POST /fibers/${fiber.id}/adopt.`;
  return { fiber, reused, warnings: [{ code: "outlives_token", message }] };
}

function whyNot(fiber: StoredFiber): string {
  if (!isJob(fiber)) return "This fiber is a record, and has nothing to run.";
  return fiber.trigger
    ? "A delivery is the session's already."
    : `This fiber has ended: it is ${fiber.status}. Make a new one.`;
}

/** The fiber as the session's. One that had stopped for its token is due again. */
export function adopted(fiber: StoredFiber, by: Caller): StoredFiber {
  if (!canAdopt(fiber)) throw new WhittleError("conflict", whyNot(fiber));
  // What held the job in stays: a sub-agent's tools, and the chat's hooks.
  const { subject, person, tools, inChat } = fiber.caller;
  const caller: Caller = { role: "agent", subject: subject + ADOPTED, person, origin: by.origin, tools, inChat };
  const owned = { ...fiber, caller, creator: actorOf(fiber.caller), adoptedBy: actorOf(by) };
  if (!hasLapsed(fiber)) return owned;
  const due = fiber.cron === undefined ? fiber.due : nextTick(fiber.cron, fiber.timezone);
  return {
    ...owned,
    status: due === undefined ? "pending" : "scheduled",
    due,
    error: undefined,
    faults: 0,
    resumes: false,
  };
}
