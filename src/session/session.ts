// A session's Durable Object: its life, and the ways into it. wiring.ts builds what is inside.
import { Lifecycle } from "agents/lifecycle";
import type { ToolSet } from "ai";
import { DurableObject } from "cloudflare:workers";
import type { Sign } from "../../capabilities/jwt.ts";
import { directoryOf } from "../account/directory.ts";
import { createHarness } from "../chat/engine.ts";
import { ChatSockets } from "../chat/sockets.ts";
import { sessionDamaged, toErrorBody } from "../contract/errors.ts";
import { Database } from "../storage/database.ts";
import { migrate, SESSION_MIGRATIONS } from "../storage/migrate.ts";
import { embed } from "../tools/embedded.ts";
import { type Env, settingsOf } from "./settings.ts";
import { type Answer, openRequest, type SessionRequest, SIGNED_HEADER, type SignedRequest } from "./signed-request.ts";
import { type OpenSession, openSession } from "./wiring.ts";

export class Session extends DurableObject<Env> {
  // The library wants these two before the object starts, so each is given a way to wake it.
  readonly #harness = createHarness(async () => (await this.#awake()).loop);
  readonly #sockets = new ChatSockets(
    this.#harness,
    async () => (await this.#awake()).socketHost,
    ({ headers }) =>
      this.#open(JSON.parse(decodeURIComponent(headers.get(SIGNED_HEADER) ?? "null")) as SignedRequest).caller,
  );
  readonly lifecycle: Lifecycle<Env> = [this.#harness, ...this.#sockets.capabilities].reduce(
    (lifecycle, each) => lifecycle.use(each),
    Lifecycle.install(this),
  );
  #isErased = false;
  #waking: Promise<OpenSession> | undefined;

  /** A developer who embeds Whittle overrides this, to give every session tools of their own. */
  protected tools(): ToolSet | Promise<ToolSet> {
    return {};
  }

  async handle(signed: SignedRequest): Promise<Answer> {
    try {
      const request = this.#open(signed);
      if (this.#isErased) this.ctx.abort("The session was deleted.");
      const answer = await this.#answer(request).catch((error: unknown): Answer => ({ error: toErrorBody(error) }));
      const error = "error" in answer ? answer.error : undefined;
      const isDamaged = error?.code === "storage_damaged";
      if (request.operation === "session.end" && request.caller.role === "admin" && (!error || isDamaged)) {
        await this.#erase();
        return { status: 204 };
      }
      if (isDamaged && !error.details) throw sessionDamaged(request.session, "is damaged");
      return answer;
    } catch (error) {
      return { error: toErrorBody(error) };
    }
  }

  async onJob({ job }: { job: { time: number } }): Promise<{ rescheduleAt: number } | undefined> {
    const rescheduleAt = (await this.#awake()).scheduler.round(job.time);
    return rescheduleAt === undefined ? undefined : { rescheduleAt };
  }

  async #answer(request: SessionRequest): Promise<Answer> {
    await this.lifecycle.start();
    const { dispatcher, listing, scheduler } = await this.#awake();
    try {
      return await dispatcher.answer(request);
    } finally {
      await listing.settled();
      await scheduler.settled();
    }
  }

  /** Nothing else runs meanwhile, and the object starts afresh at its next request. */
  #erase(): Promise<void> {
    return this.ctx.blockConcurrencyWhile(async () => {
      this.#isErased = true;
      await directoryOf(this.env).forget(this.lifecycle.name);
      await this.lifecycle.disableAlarms();
      await this.ctx.storage.deleteAll();
    });
  }

  #open(signed: SignedRequest): SessionRequest {
    return openRequest(settingsOf(this.env).requestKey, this.lifecycle.name, signed);
  }

  /** A wake-up that fails is tried again by the next request. */
  #awake(): Promise<OpenSession> {
    return (this.#waking ??= this.#wake().catch((error: unknown) => {
      this.#waking = undefined;
      throw error;
    }));
  }

  async #wake(): Promise<OpenSession> {
    const embedded = await embed(await this.tools());
    const db = new Database(this.ctx.storage);
    migrate(db, SESSION_MIGRATIONS);
    const { Signer: signer } = this.ctx.exports as unknown as { Signer: { sign: Sign } };
    const open = await openSession({
      session: this.lifecycle.name,
      db,
      env: this.env,
      sign: (kind, claims) => signer.sign(kind, claims),
      embedded,
      harness: this.#harness,
      sockets: this.#sockets,
      setAlarm: (time) => this.lifecycle.jobs.push({ id: "upkeep", fn: "upkeep", time }),
    });
    // It waits for this wake-up, so it is not awaited within it.
    this.#sockets.attach().catch(console.error);
    return open;
  }
}
