// A session's Durable Object: its life, and the ways into it. wiring.ts builds what is inside.
import type { CodemodeConnector } from "@cloudflare/codemode";
import { Lifecycle } from "agents/lifecycle";
import { WebSockets } from "agents/websockets";
import type { ToolSet } from "ai";
import { DurableObject } from "cloudflare:workers";
import type { Sign } from "../../capabilities/jwt.ts";
import { sessionDamaged, toErrorBody } from "../contract/errors.ts";
import { CONDUCTOR } from "../contract/names.ts";
import type { Caller } from "../contract/roles.ts";
import { nameSpan } from "../kernel/tracing.ts";
import { Database } from "../storage/database.ts";
import { migrate, SESSION_MIGRATIONS } from "../storage/migrate.ts";
import { embed, Embedded } from "../tools/embedded.ts";
import { HostConnectors } from "../tools/host-connectors.ts";
import { conductorTools } from "./conductor.ts";
import { FormerTurnJobs } from "./former-jobs.ts";
import { AccountLink, DELETED } from "./link.ts";
import { type Env, settingsOf } from "./settings.ts";
import { type Answer, openRequest, type SessionRequest, SIGNED_HEADER, type SignedRequest } from "./signed-request.ts";
import { type OpenSession, openSession } from "./wiring.ts";

export class Session extends DurableObject<Env> {
  readonly #webSockets = new WebSockets({
    handlers: {
      onConnect: async (connection, { request }) => {
        connection.setState({ caller: this.#callerIn(request) });
        (await this.#awake()).sockets.followers.welcome(connection);
      },
      onMessage: async (connection, message) => (await this.#awake()).sockets.receive(connection, message),
      onClose: async (connection) => (await this.#waking)?.sockets.followers.forget(connection),
    },
  });
  readonly lifecycle: Lifecycle<Env> = Lifecycle.install(this)
    .use(new FormerTurnJobs(() => this.#awake()))
    .use({ onWebSocketUpgrade: ({ request }) => void this.#callerIn(request) })
    .use(this.#webSockets);
  #isErased = false;
  #waking: Promise<OpenSession> | undefined;

  /** A developer who embeds Whittle overrides this, to give every session tools of their own. */
  protected tools(): ToolSet | Promise<ToolSet> {
    return {};
  }

  /** Likewise, for connectors that were written for `@cloudflare/codemode`. */
  protected connectors(): CodemodeConnector[] | Promise<CodemodeConnector[]> {
    return [];
  }

  async handle(signed: SignedRequest): Promise<Answer> {
    try {
      const request = this.#open(signed);
      nameSpan(request.session, request.operation);
      if (this.#isErased) this.ctx.abort(DELETED);
      const answer = await this.#answer(request).catch((error: unknown): Answer => ({ error: toErrorBody(error) }));
      const error = "error" in answer ? answer.error : undefined;
      const isDamaged = error?.code === "storage_damaged";
      if (request.operation === "session.end" && request.caller.role === "admin" && (!error || isDamaged)) {
        await this.#erase(request.caller, isDamaged);
        return { status: 204 };
      }
      if (isDamaged && !error.details) throw sessionDamaged(request.session, "is damaged");
      return answer;
    } catch (error) {
      return { error: toErrorBody(error) };
    }
  }

  /** For node-watch.ts. */
  ping(): void {}

  async onJob({ job }: { job: { time: number } }): Promise<{ rescheduleAt: number } | undefined> {
    const rescheduleAt = (await this.#awake()).scheduler.round(job.time);
    return rescheduleAt === undefined ? undefined : { rescheduleAt };
  }

  async #answer(request: SessionRequest): Promise<Answer> {
    await this.lifecycle.start();
    const { dispatcher, listing, scheduler, connectors } = await this.#awake();
    void connectors.retry();
    try {
      return await dispatcher.answer(request);
    } finally {
      await listing.settled();
      await scheduler.settled();
    }
  }

  /** Nothing else runs meanwhile, and the object starts afresh at its next request. */
  async #erase(caller: Caller, isDamaged: boolean): Promise<void> {
    const isWhole = !isDamaged && (await (await this.#awake()).reporter.end());
    const session = this.lifecycle.name;
    return this.ctx.blockConcurrencyWhile(async () => {
      this.#isErased = true;
      await new AccountLink(this.env, { caller }).call("account.forget", { session, isWhole });
      await this.lifecycle.disableAlarms();
      await this.ctx.storage.deleteAll();
    });
  }

  #open(signed: SignedRequest): SessionRequest {
    return openRequest(settingsOf(this.env).requestKey, this.lifecycle.name, signed);
  }

  /** Who the main Worker says is connecting. Throws if it did not sign that. */
  #callerIn({ headers }: Request): Caller {
    return this.#open(JSON.parse(decodeURIComponent(headers.get(SIGNED_HEADER) ?? "null")) as SignedRequest).caller;
  }

  /** A wake-up that fails is tried again by the next request. */
  #awake(): Promise<OpenSession> {
    return (this.#waking ??= this.#wake().catch((error: unknown) => {
      this.#waking = undefined;
      throw error;
    }));
  }

  /** The conductor has its own tools, and none of an embedder's. */
  async #embedded(): Promise<Embedded> {
    if (this.lifecycle.name !== CONDUCTOR)
      return embed(await this.tools(), new HostConnectors(() => this.connectors()));
    const tools = conductorTools(this.env).map((tool) => [tool.spec.name, tool] as const);
    return new Embedded(new Map(tools), new HostConnectors(() => []));
  }

  async #wake(): Promise<OpenSession> {
    const embedded = await this.#embedded();
    const db = new Database(this.ctx.storage);
    migrate(db, SESSION_MIGRATIONS);
    const { Signer: signer } = this.ctx.exports as unknown as { Signer: { sign: Sign } };
    return openSession({
      session: this.lifecycle.name,
      db,
      env: this.env,
      sign: (kind, claims) => signer.sign(kind, claims),
      embedded,
      connections: () => this.#webSockets.getConnections(),
      setAlarm: (time) => this.lifecycle.jobs.push({ id: "upkeep", fn: "upkeep", time }),
    });
  }
}
