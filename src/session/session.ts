// A session's Durable Object: wiring, and nothing else.
import { Lifecycle } from "agents/lifecycle";
import { DurableObject } from "cloudflare:workers";
import type { Sign } from "../../capabilities/jwt.ts";
import { toErrorBody } from "../contract/errors.ts";
import { Database } from "../features/storage/database.ts";
import { Dispatcher } from "./dispatcher.ts";
import { migrate, SESSION_FORMAT } from "./format.ts";
import { Listing } from "./listing.ts";
import { createParts } from "./parts.ts";
import { type Env, settingsOf } from "./settings.ts";
import { type Answer, openRequest, type SignedRequest } from "./signed-request.ts";
import { Upkeep } from "./upkeep.ts";

export class Session extends DurableObject<Env> {
  readonly lifecycle = Lifecycle.install(this);
  #awake: { dispatcher: Dispatcher; upkeep: Upkeep } | undefined;

  async handle(signed: SignedRequest): Promise<Answer> {
    try {
      const request = openRequest(settingsOf(this.env).requestKey, this.lifecycle.name, signed);
      const { dispatcher, upkeep } = this.#wake();
      await this.lifecycle.start();
      return await dispatcher.answer(request).finally(() => upkeep.settled());
    } catch (error) {
      return { error: toErrorBody(error) };
    }
  }

  onJob(): Promise<{ rescheduleAt: number } | undefined> {
    return this.#wake().upkeep.run();
  }

  #wake(): { dispatcher: Dispatcher; upkeep: Upkeep } {
    if (this.#awake) return this.#awake;
    const { env, lifecycle } = this;
    const session = lifecycle.name;
    const db = new Database(this.ctx.storage);
    migrate(db, SESSION_FORMAT);
    const { Signer: signer } = this.ctx.exports as unknown as { Signer: { sign: Sign } };
    const parts = createParts({
      session,
      db,
      env,
      sign: (kind, claims) => signer.sign(kind, claims),
      embedded: new Map(),
    });
    const listing = new Listing(
      db,
      () => (parts.audit.head().seq > 0 ? parts.approvals.pendingCount : undefined),
      (pending) => env.DIRECTORY.getByName("directory").report(session, pending),
    );
    const upkeep = new Upkeep(parts, listing, (time) => lifecycle.jobs.push({ id: "upkeep", fn: "upkeep", time }));
    return (this.#awake = { dispatcher: new Dispatcher(parts), upkeep });
  }
}
