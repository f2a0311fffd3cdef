// Answers the operations of a move, one at a time. They pass by the dispatcher, since the session is not running.
import { WhittleError } from "../../contract/errors.ts";
import { CONDUCTOR } from "../../contract/names.ts";
import { type Operation, statusOf } from "../../contract/operation.ts";
import type { MoveOperation } from "../../contract/operations.ts";
import { moveOperations, type MoveStatus } from "../../contract/operations/move.ts";
import { parseInput } from "../../contract/parse.ts";
import type { Caller } from "../../contract/roles.ts";
import { SESSION_MIGRATIONS } from "../../storage/migrate.ts";
import type { Answer, SessionRequest } from "../signed-request.ts";
import { Arrival } from "./arrival.ts";
import { Departure } from "./departure.ts";
import type { MoveHandlers, MoveHost } from "./host.ts";
import { isArriving, storedMove } from "./state.ts";

/** Anyone else's request goes the usual way, and is refused and recorded there. */
export function isMoveRequest({ operation, caller }: SessionRequest): boolean {
  return Object.hasOwn(moveOperations, operation) && caller.role === "admin";
}

async function statusIn({ db, session, account }: MoveHost): Promise<MoveStatus> {
  const format = SESSION_MIGRATIONS.length;
  const move = storedMove(db);
  if (move) {
    const { status, url, manifest } = move;
    const departureId = manifest?.departureId;
    const template = db.value<string>("SELECT name FROM template");
    const incarnation = isArriving(move) ? move.incarnation : db.value<string>("SELECT incarnation FROM session");
    const arrived = isArriving(move) && { key: { ...move.key }, after: move.after, rows: move.rows };
    return { status, format, url, departureId, incarnation, template, ...arrived };
  }
  if (!db.one("SELECT 1 FROM audit")) {
    const { movedTo } = await account.call("account.membership", { session });
    return { status: movedTo ? "moved" : "none", format, url: movedTo };
  }
  const arrival = db.json<{ departureId: string }>(
    "SELECT data FROM audit WHERE type = 'session.arrived' ORDER BY seq DESC LIMIT 1",
  );
  return {
    status: "here",
    format,
    incarnation: db.value("SELECT incarnation FROM session"),
    template: db.value("SELECT name FROM template"),
    departureId: arrival?.departureId,
  };
}

export async function answerMove(host: MoveHost, { operation: name, input, caller }: SessionRequest): Promise<Answer> {
  if (host.session === CONDUCTOR)
    throw new WhittleError("invalid_name", `${CONDUCTOR} belongs to its installation, and cannot be moved.`);
  const status = (): Promise<MoveStatus> => statusIn(host);
  const handlers: MoveHandlers = {
    "move.status": status,
    ...new Departure(host).handlers,
    ...new Arrival(host, status).handlers,
  };
  const operation: Operation = moveOperations[name as MoveOperation];
  const handler = handlers[name as MoveOperation] as (input: unknown, by: Caller) => unknown;
  const output = await handler(parseInput(operation.input, input), caller);
  if (output instanceof Uint8Array) return { status: 200, bytes: output };
  return { status: statusOf(operation, output), json: JSON.stringify(output) };
}
