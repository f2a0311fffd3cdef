// The one object that holds what is about all sessions: templates, the library, the index of sessions, tokens for many
// of them, and their events in one order. wiring.ts builds what is inside.
import { DurableObject } from "cloudflare:workers";
import { toErrorBody } from "../contract/errors.ts";
import { ACCOUNT } from "../contract/names.ts";
import { type Operation, statusOf } from "../contract/operation.ts";
import { type AccountOperation, accountOperations } from "../contract/operations.ts";
import { parseInput } from "../contract/parse.ts";
import type { Caller } from "../contract/roles.ts";
import type { LibraryStore } from "../extensions/library-store.ts";
import { type Beat, heartbeat } from "../session/node-watch.ts";
import { type AccountObject, type Env, settingsOf } from "../session/settings.ts";
import { type Answer, openRequest, type SignedRequest } from "../session/signed-request.ts";
import { Database } from "../storage/database.ts";
import { within } from "../storage/deadline.ts";
import { DIRECTORY_MIGRATIONS, migrate } from "../storage/migrate.ts";
import { RETRY_MS } from "./visits.ts";
import { type OpenAccount, openAccount } from "./wiring.ts";

/** An alarm may run for 15 minutes. The next one takes over, and the work goes on meanwhile. */
const ALARM_MS = 60_000;

export class Account extends DurableObject<Env> implements AccountObject {
  readonly #db = new Database(this.ctx.storage);
  #opened: OpenAccount | undefined;
  #armedFor = Infinity;

  get #account(): OpenAccount {
    if (this.#opened) return this.#opened;
    migrate(this.#db, DIRECTORY_MIGRATIONS);
    return (this.#opened = openAccount(this.#db, this.env, () => this.#rearm()));
  }

  async handle(signed: SignedRequest, beat?: Beat): Promise<Answer> {
    try {
      using _ = beat && (await heartbeat(beat, settingsOf(this.env).leaseMs!));
      const {
        operation: name,
        caller,
        input,
        admitOnly,
      } = openRequest(settingsOf(this.env).requestKey, ACCOUNT, signed);
      const { access, handlers } = this.#account;
      access.admit(name, caller);
      if (admitOnly) return { status: 204 };
      const operation: Operation = accountOperations[name as AccountOperation];
      const handler = handlers[name as AccountOperation] as (input: unknown, caller: Caller) => unknown;
      const output = await handler(parseInput(operation.input, input), caller);
      // What sessions ask all the time leaves nothing to do.
      if (operation.route || name === "account.forget" || name === "account.arrive") this.#startWork();
      return { status: statusOf(operation, output), json: JSON.stringify(output) };
    } catch (error) {
      return { error: toErrorBody(error) };
    }
  }

  /** Arguments and answer are JSON, in which null stands for undefined. */
  async library(method: keyof LibraryStore, json: string, beat?: Beat): Promise<string> {
    using _ = beat && (await heartbeat(beat, settingsOf(this.env).leaseMs!));
    const args = (JSON.parse(json) as unknown[]).map((arg) => arg ?? undefined);
    const library = this.#account.library as unknown as Record<string, (...args: unknown[]) => unknown>;
    return JSON.stringify(library[method]!(...args) ?? null);
  }

  override async alarm(): Promise<void> {
    const { visits, feed } = this.#account;
    feed.runDue();
    // A timer that is left running would keep a node from handing the account over.
    await within(ALARM_MS, visits.work()).catch(() => undefined);
    this.#armedFor = Infinity;
    this.#rearm();
  }

  #startWork(): void {
    const { visits } = this.#account;
    this.#rearm();
    if (visits.isAnyOwed) void visits.work();
  }

  /** While there is work the alarm stays set, so that the account wakes by itself after a crash. */
  #rearm(): void {
    const { visits, feed } = this.#account;
    const time = Math.min(visits.isAnyOwed ? Date.now() + RETRY_MS : Infinity, feed.nextDue ?? Infinity);
    if (time >= this.#armedFor) return;
    this.#armedFor = time;
    this.ctx.storage.setAlarm(time).catch(console.error);
  }
}
