// A session's Durable Object: wiring, and nothing else.
import { Lifecycle } from "agents/lifecycle";
import type { ToolSet } from "ai";
import { DurableObject } from "cloudflare:workers";
import type { Sign } from "../../capabilities/jwt.ts";
import { embed } from "../tools/embedded.ts";
import { toErrorBody } from "../contract/errors.ts";
import { createHarness } from "../chat/engine.ts";
import { ChatSockets } from "../chat/sockets.ts";
import { Database } from "../storage/database.ts";
import { Dispatcher } from "./dispatcher.ts";
import { migrate, SESSION_MIGRATIONS } from "../storage/migrate.ts";
import { Listing } from "./listing.ts";
import { createParts, type Parts } from "./parts.ts";
import { type Env, settingsOf } from "./settings.ts";
import { type Answer, openRequest, type SessionRequest, SIGNED_HEADER, type SignedRequest } from "./signed-request.ts";
import { Upkeep } from "../kernel/scheduler.ts";

interface Awake {
  parts: Parts;
  dispatcher: Dispatcher;
  upkeep: Upkeep;
}

export class Session extends DurableObject<Env> {
  readonly #harness = createHarness(async () => (await this.#awake()).parts.chat.driver);
  readonly #sockets = new ChatSockets(
    this.#harness,
    async () => {
      const { parts, dispatcher } = await this.#awake();
      return {
        ...parts,
        admit: (operation, caller) => dispatcher.admit(operation, caller),
        isRevoked: (caller) => parts.tokens.hasEnded(caller),
      };
    },
    ({ headers }) =>
      this.#open(JSON.parse(decodeURIComponent(headers.get(SIGNED_HEADER) ?? "null")) as SignedRequest).caller,
  );
  readonly lifecycle: Lifecycle<Env> = [this.#harness, ...this.#sockets.capabilities].reduce(
    (lifecycle, each) => lifecycle.use(each),
    Lifecycle.install(this),
  );
  #isErased = false;
  #waking: Promise<Awake> | undefined;

  /** A developer who embeds Whittle overrides this, to give every session tools of their own. */
  protected tools(): ToolSet | Promise<ToolSet> {
    return {};
  }

  async handle(signed: SignedRequest): Promise<Answer> {
    try {
      const request = this.#open(signed);
      if (this.#isErased) this.ctx.abort("The session was deleted.");
      await this.lifecycle.start();
      const { dispatcher, upkeep } = await this.#awake();
      const answer = await dispatcher.answer(request).finally(() => upkeep.settled());
      if (request.operation === "session.end" && !("error" in answer)) await this.#erase();
      return answer;
    } catch (error) {
      return { error: toErrorBody(error) };
    }
  }

  async onJob(): Promise<{ rescheduleAt: number } | undefined> {
    return (await this.#awake()).upkeep.run();
  }

  /** Nothing else runs meanwhile, and the object starts afresh at its next request. */
  #erase(): Promise<void> {
    return this.ctx.blockConcurrencyWhile(async () => {
      this.#isErased = true;
      await this.env.DIRECTORY.getByName("directory").forget(this.lifecycle.name);
      await this.lifecycle.disableAlarms();
      await this.ctx.storage.deleteAll();
    });
  }

  #open(signed: SignedRequest): SessionRequest {
    return openRequest(settingsOf(this.env).requestKey, this.lifecycle.name, signed);
  }

  /** A wake-up that fails is tried again by the next request. */
  #awake(): Promise<Awake> {
    return (this.#waking ??= this.#wake().catch((error: unknown) => {
      this.#waking = undefined;
      throw error;
    }));
  }

  async #wake(): Promise<Awake> {
    const embedded = await embed(await this.tools());
    const { env, lifecycle } = this;
    const session = lifecycle.name;
    const db = new Database(this.ctx.storage);
    migrate(db, SESSION_MIGRATIONS);
    const { Signer: signer } = this.ctx.exports as unknown as { Signer: { sign: Sign } };
    const parts = createParts({
      session,
      db,
      env,
      sign: (kind, claims) => signer.sign(kind, claims),
      embedded,
      shelf: async (method, ...args) =>
        JSON.parse(await env.DIRECTORY.getByName("directory").shelf(method, JSON.stringify(args))) as never,
      harness: this.#harness,
      run: (name, input, caller) => dispatcher.run(name, input, caller),
      onTranscriptChanged: () => void this.#sockets.announce().catch(console.error),
    });
    const dispatcher: Dispatcher = new Dispatcher(parts);
    const listing = new Listing(
      db,
      () => (parts.audit.head().seq > 0 ? parts.approvals.pendingCount : undefined),
      (pending) => env.DIRECTORY.getByName("directory").report(session, pending),
    );
    const upkeep = new Upkeep(parts, listing, (time) => lifecycle.jobs.push({ id: "upkeep", fn: "upkeep", time }));
    parts.ledger.sweep((id) => parts.fibers.keepsAfterCrash(id));
    // Both wait for this wake-up, so they are not awaited within it.
    Promise.all([this.#sockets.attach(), parts.chat.recover()]).catch(console.error);
    return { parts, dispatcher, upkeep };
  }
}
