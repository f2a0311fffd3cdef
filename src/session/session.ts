// A session's Durable Object: its life, and the ways into it. wiring.ts builds what is inside.
import type { CodemodeConnector } from "@cloudflare/codemode";
import { Lifecycle } from "agents/lifecycle";
import { WebSockets } from "agents/websockets";
import type { ToolSet } from "ai";
import { DurableObject } from "cloudflare:workers";
import type { Sign } from "../../capabilities/jwt.ts";
import { pool } from "../../runtime/sandbox/pool.ts";
import { type ErrorBody, sessionDamaged, toErrorBody } from "../contract/errors.ts";
import { CONDUCTOR } from "../contract/names.ts";
import type { Caller } from "../contract/roles.ts";
import { AuditLog } from "../kernel/audit/log.ts";
import { Events } from "../kernel/events.ts";
import { shutdown } from "../kernel/shutdown.ts";
import { nameSpan } from "../kernel/tracing.ts";
import { Database } from "../storage/database.ts";
import { Contents } from "../storage/files/contents.ts";
import { Locks } from "../storage/locks.ts";
import { migrate, SESSION_MIGRATIONS } from "../storage/migrate.ts";
import { embed, Embedded } from "../tools/embedded.ts";
import { HostConnectors } from "../tools/host-connectors.ts";
import { conductorTools } from "./conductor.ts";
import { FormerTurnJobs } from "./former-jobs.ts";
import { AccountLink, DELETED, STOPPED } from "./link.ts";
import type { MoveHost } from "./move/host.ts";
import { answerMove, isMoveRequest } from "./move/mover.ts";
import { isArriving, onItsWay, storedMove } from "./move/state.ts";
import { type Beat, heartbeat } from "./node-watch.ts";
import { type Env, settingsOf } from "./settings.ts";
import { type Answer, openRequest, type SessionRequest, SIGNED_HEADER, type SignedRequest } from "./signed-request.ts";
import { Stopper, turnAway } from "./stopper.ts";
import { type OpenSession, openSession } from "./wiring.ts";

export class Session extends DurableObject<Env> {
  readonly #webSockets = new WebSockets({
    handlers: {
      onConnect: async (connection, { request }) => {
        connection.setState({ caller: this.#callerIn(request) });
        (await this.#awake()).sockets.followers.welcome(connection);
      },
      onMessage: async (connection, message) => {
        const { sockets } = await this.#awake();
        if (this.#stopper.isStopping) turnAway(connection);
        else await sockets.receive(connection, message);
      },
      onClose: async (connection) => (await this.#waking)?.sockets.followers.forget(connection),
    },
  });
  readonly lifecycle: Lifecycle<Env> = Lifecycle.install(this)
    .use(new FormerTurnJobs(() => this.#awake()))
    .use({ onWebSocketUpgrade: ({ request }) => void this.#callerIn(request) })
    .use(this.#webSockets);
  readonly #stopper: Stopper = new Stopper({
    ctx: this.ctx,
    lifecycle: this.lifecycle,
    connections: () => this.#webSockets.getConnections(),
  });
  #waking: Promise<OpenSession> | undefined;
  #opened: Database | undefined;
  readonly #moveSteps = new Locks();

  /** A developer who embeds Whittle overrides this, to give every session tools of their own. */
  protected tools(): ToolSet | Promise<ToolSet> {
    return {};
  }

  /** Likewise, for connectors that were written for `@cloudflare/codemode`. */
  protected connectors(): CodemodeConnector[] | Promise<CodemodeConnector[]> {
    return [];
  }

  async handle(signed: SignedRequest, beat?: Beat): Promise<Answer> {
    try {
      using _ = beat && (await heartbeat(beat, settingsOf(this.env).leaseMs!));
      const request = this.#open(signed);
      nameSpan(request.session, request.operation);
      const answer = await this.#answer(request).catch((error: unknown): Answer => ({ error: toErrorBody(error) }));
      const error = "error" in answer ? answer.error : undefined;
      if (request.operation === "session.end" && request.caller.role === "admin" && this.#mayDelete(error))
        return await this.#delete(request.caller, !error);
      if (error?.code === "storage_damaged" && !error.details) throw sessionDamaged(request.session, "is damaged");
      return answer;
    } catch (error) {
      return { error: toErrorBody(error) };
    }
  }

  /** For node-watch.ts. */
  ping(): void {}

  async onJob({ job }: { job: { time: number } }): Promise<{ rescheduleAt: number } | undefined> {
    // Its alarm is set again when it starts.
    if (!this.#waking && storedMove(this.#db)) return undefined;
    const rescheduleAt = (await this.#awake()).scheduler.round(job.time);
    return rescheduleAt === undefined ? undefined : { rescheduleAt };
  }

  async #answer(request: SessionRequest): Promise<Answer> {
    await this.lifecycle.start();
    if (isMoveRequest(request)) return this.#moveSteps.with("", () => answerMove(this.#moveHost(request), request));
    const { dispatcher, listing, scheduler, connectors } = await this.#awake();
    if (this.#stopper.isStopping) throw onItsWay(request.session);
    shutdown.setBusy(request, true, request.session);
    void connectors.retry();
    try {
      return await dispatcher.answer(request);
    } finally {
      await listing.settled();
      await scheduler.settled();
      shutdown.setBusy(request, false);
    }
  }

  get #db(): Database {
    if (this.#opened) return this.#opened;
    const db = new Database(this.ctx.storage);
    migrate(db, SESSION_MIGRATIONS);
    return (this.#opened = db);
  }

  get #sign(): Sign {
    const { Signer: signer } = this.ctx.exports as unknown as { Signer: { sign: Sign } };
    return (kind, claims) => signer.sign(kind, claims);
  }

  /**
   * One that cannot run is deleted all the same if it is damaged, is only the name of one that has moved, or is a copy that
   * its source still has. One that is leaving is not: its destination may be waiting for it.
   */
  #mayDelete(error: ErrorBody | undefined): boolean {
    if (!error || error.code === "storage_damaged" || error.code === "moved") return true;
    return !!this.#opened && isArriving(storedMove(this.#opened));
  }

  async #delete(caller: Caller, isRunning: boolean): Promise<never> {
    const isWhole = isRunning && (await (await this.#awake()).reporter.end());
    const session = this.lifecycle.name;
    return this.#stopper.erase(DELETED, () =>
      new AccountLink(this.env, { caller }).call("account.forget", { session, isWhole }),
    );
  }

  #moveHost({ session, caller }: SessionRequest): MoveHost {
    const db = this.#db;
    const events = new Events(db, session);
    return {
      session,
      db,
      audit: new AuditLog(db, events),
      events,
      contents: new Contents(db, session, this.env.BUCKET),
      settings: settingsOf(this.env),
      account: new AccountLink(this.env, { caller }),
      sign: this.#sign,
      awake: () => this.#awake(),
      stop: async (last) => {
        // A wake-up that is under way would undo the stop.
        await this.#waking?.catch(() => undefined);
        return this.#stopper.stop(last);
      },
      erase: (tellAccount) => this.#stopper.erase(STOPPED, tellAccount),
    };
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
    // The runtime may have ended its last object.
    pool.forget(this.lifecycle.name);
    const embedded = await this.#embedded();
    const session = this.lifecycle.name;
    const move = storedMove(this.#db);
    if (move) throw onItsWay(session, move);
    return openSession({
      session,
      db: this.#db,
      env: this.env,
      sign: this.#sign,
      embedded,
      connections: () => this.#webSockets.getConnections(),
      setAlarm: (time) => this.lifecycle.jobs.push({ id: "upkeep", fn: "upkeep", time }),
    });
  }
}
