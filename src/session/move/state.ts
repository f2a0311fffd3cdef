// How far a session's move has got. While anything is stored here, the session does not run.
import type { JWK } from "jose";
import { WhittleError } from "../../contract/errors.ts";
import type { Manifest } from "../../contract/operations/move.ts";
import type { Database } from "../../storage/database.ts";

export interface Leaving {
  status: "leaving" | "released";
  /** The destination. */
  url: string;
  /** These three come once the session has stopped. The key is the destination's, for this move. */
  key?: JWK;
  manifest?: Manifest;
  release?: string;
}

export interface Arriving {
  status: "arriving" | "ready";
  /** The source. */
  url: string;
  incarnation: string;
  key: JWK;
  sealedPrivateKey: string;
  manifest?: Manifest;
  after: string | null;
  rows: number;
}

export type Move = Leaving | Arriving;

export function isLeaving(move: Move | undefined): move is Leaving {
  return move?.status === "leaving" || move?.status === "released";
}

export function isArriving(move: Move | undefined): move is Arriving {
  return move?.status === "arriving" || move?.status === "ready";
}

export function storedMove(db: Database): Move | undefined {
  return db.json<Move>("SELECT json FROM move");
}

export function storeMove(db: Database, move: Move | undefined): void {
  if (move) db.run("INSERT OR REPLACE INTO move VALUES (1, ?)", JSON.stringify(move));
  else db.run("DELETE FROM move");
}

export function conflict(message: string): WhittleError {
  return new WhittleError("conflict", message);
}

/** What every other request is answered with meanwhile. */
export function onItsWay(session: string, move?: Move): WhittleError {
  const where = move && ` ${isLeaving(move) ? "to" : "here from"} ${move.url}`;
  return new WhittleError(
    "unavailable",
    `The session ${session} is being moved${where ?? ""}, and nothing was done. Try again. If the move was interrupted, the admin runs \`whittle sessions move\` again, or with --cancel.`,
    { retryAfter: 1, moving: true },
  );
}
