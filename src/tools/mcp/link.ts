// The way to one outside MCP server. Connections come and go, and the server's session is kept across them.
import { WhittleError } from "../../contract/errors.ts";
import { connect, type Connection, endSession, type Target } from "./connection.ts";
import { NotSent, ServerError } from "./errors.ts";

/** Over SSE the session ends with its connection, so that is kept for longer. */
const IDLE_MS = { http: 30_000, sse: 15 * 60_000 };
const IDLE_CHECK_MS = 1000;

/** A connection that is no longer handed out stays open until its last request has ended. */
interface Shared {
  opening: Promise<Connection>;
  opened?: Connection;
  users: number;
}

type Work<T> = (connection: Connection) => Promise<T>;

export class McpLink {
  #current: Shared | undefined;
  #idle: ReturnType<typeof setInterval> | undefined;
  #isEnded = false;
  readonly #inFlight = new Set<Promise<unknown>>();

  /** `onSession` is called once `target.session` has changed. */
  constructor(
    readonly target: Target,
    private readonly send: typeof fetch,
    readonly callMs: number,
    private readonly onSession: (change: "opened" | "lost") => void,
    private readonly isStopping = (): boolean => false,
  ) {}

  /** Work is tried a second time only if the server said that its session is gone, and so that it did not run; or if it `isRepeatable`. */
  async use<T>({ isRepeatable }: { isRepeatable: boolean }, work: Work<T>): Promise<T> {
    const isGone = (error: unknown): boolean => error instanceof ServerError && error.saysSessionIsGone(isRepeatable);
    const wasOpen = !!this.#current;
    const attempt = (): Promise<T> => this.#attempt(work, isGone, isRepeatable);
    const done = attempt().catch((error: unknown) => {
      // An old connection may have gone stale.
      if (isGone(error) || (isRepeatable && wasOpen)) return attempt();
      throw error;
    });
    this.#inFlight.add(done);
    return done.finally(() => this.#inFlight.delete(done));
  }

  /** Ends the server's session. Nothing is sent after this. */
  async end(): Promise<void> {
    this.#isEnded = true;
    const opening = this.#current?.opening;
    this.#retire();
    await opening?.catch(() => undefined);
    await endSession(this.target, this.send);
  }

  /** As `end`, but calls that have left finish first, and are not waited for here. */
  async endAfterCalls(): Promise<void> {
    if (this.#inFlight.size === 0) return this.end();
    this.#isEnded = true;
    Promise.allSettled(this.#inFlight)
      .then(() => this.end())
      .catch(console.error);
  }

  async #attempt<T>(work: Work<T>, isGone: (error: unknown) => boolean, isRepeatable: boolean): Promise<T> {
    if (this.#isEnded) throw new NotSent("it was detached or replaced");
    if (this.#current?.opened?.isClosed) this.#retire();
    if (this.#idle) clearInterval(this.#idle);
    const shared = (this.#current ??= { opening: this.#connect(), users: 0 });
    shared.users++;
    try {
      shared.opened = await shared.opening;
      return await work(shared.opened);
    } catch (error) {
      const session = shared.opened?.session;
      // Of all the requests that meet a lost session, the first deals with it.
      if (session && session === this.target.session && isGone(error)) {
        this.#retire();
        this.#lose();
      } else if (shared === this.#current) {
        // With no session at stake, a new connection finds out what the server speaks now.
        const isSuspect = error instanceof ServerError ? !session && !!error.status : !session || isRepeatable;
        if (isSuspect) this.#retire();
      }
      throw error;
    } finally {
      if (--shared.users === 0) this.#rest(shared);
    }
  }

  async #connect(): Promise<Connection> {
    const { target } = this;
    const connection = await connect(target, this.send, this.callMs).catch((error: Error) => {
      throw error instanceof WhittleError ? error : new NotSent(error.message);
    });
    target.transport = connection.transport;
    if (connection.session !== target.session) {
      if (target.session) this.#lose();
      target.session = connection.session;
      this.onSession("opened");
    }
    return connection;
  }

  #lose(): void {
    this.target.session = undefined;
    this.onSession("lost");
  }

  /** An open connection would keep a node that is stopping from handing the session over. */
  #rest(shared: Shared): void {
    if (shared !== this.#current) return shared.opened?.close();
    const endsAt = Date.now() + IDLE_MS[this.target.transport ?? "http"];
    this.#idle = setInterval(() => {
      if (this.isStopping() || Date.now() >= endsAt) this.#retire();
    }, IDLE_CHECK_MS);
  }

  #retire(): void {
    if (this.#idle) clearInterval(this.#idle);
    if (this.#current?.users === 0) this.#current.opened?.close();
    this.#current = undefined;
  }
}
