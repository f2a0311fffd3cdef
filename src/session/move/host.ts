// What the two ends of a move need of the session's Durable Object.
import type { Sign } from "../../../capabilities/jwt.ts";
import type { MoveOperation, Input, Output } from "../../contract/operations.ts";
import type { Caller } from "../../contract/roles.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Events } from "../../kernel/events.ts";
import type { Database } from "../../storage/database.ts";
import type { Contents } from "../../storage/files/contents.ts";
import type { AccountLink } from "../link.ts";
import type { Settings } from "../settings.ts";
import type { OpenSession } from "../wiring.ts";

export interface MoveHost {
  session: string;
  db: Database;
  /** For a session that is not running. */
  audit: AuditLog;
  events: Events;
  contents: Contents;
  settings: Settings;
  account: AccountLink;
  sign: Sign;
  awake(): Promise<OpenSession>;
  /**
   * Refuses new requests and waits for the session's work. `last` then stores why it stopped, and the object restarts,
   * which ends whatever is left in its memory. The request that asked for this is sent again, to the new object.
   */
  stop(last: () => void | Promise<void>): Promise<never>;
  /** Empties the object, once the account has been told. It then restarts, in the same way. */
  erase(tell: () => Promise<void>): Promise<never>;
}

type Result<Name extends MoveOperation> = Output<Name> extends undefined ? void : Output<Name>;

export type MoveHandlers<Noun extends string = string> = {
  [Name in Extract<MoveOperation, `${Noun}.${string}`>]: (
    input: Input<Name>,
    by: Caller,
  ) => Result<Name> | Promise<Result<Name>>;
};

/** Starts a session that was stopped, and sets its alarm for whatever fell due meanwhile. */
export async function resume(host: MoveHost): Promise<void> {
  const { listing, scheduler } = await host.awake();
  listing.runDue();
  scheduler.rearm();
  await listing.settled();
  await scheduler.settled();
}
