// The ways into the Durable Objects. Each request is signed for the one that it is sent to.
import { isPlatformFault } from "../../runtime/sandbox/faults.ts";
import { CONDUCTOR_TOOLS } from "../contract/conductor.ts";
import { sessionDamaged, WhittleError } from "../contract/errors.ts";
import { ACCOUNT, checkSessionName, CONDUCTOR, DEFAULT_SESSION } from "../contract/names.ts";
import type {
  AccountOperation,
  MoveOperation,
  OperationName,
  Output,
  Sent,
  SessionOperation,
} from "../contract/operations.ts";
import type { Caller } from "../contract/roles.ts";
import type { RemoteLibrary } from "../extensions/library-store.ts";
import { askNode, type Beat, nodeLost, NodeWatch } from "./node-watch.ts";
import { type AccountObject, type Env, settingsOf } from "./settings.ts";
import { type Answer, type SessionRequest, SIGNED_HEADER, type SignedRequest, signRequest } from "./signed-request.ts";

/** What an emptied session aborts with. */
export const DELETED = "The session was deleted.";

/** What a session aborts with as it stops for a move. */
export const STOPPED = "The session stopped, to be moved.";

class SessionDeleted extends WhittleError {
  constructor(session: string) {
    super("conflict", `The session ${session} was deleted while this request was under way.`);
  }
}

export type GoodAnswer = Exclude<Answer, { error: unknown }>;

export interface Principal {
  caller: Caller;
  /** The one session that a session's token is for. */
  session?: string;
  /** The id of one of the account's tokens. The account is asked about it at each request. */
  accountToken?: string;
}

type Address = Pick<SessionRequest, "session" | "caller" | "addressed">;
type Options = Pick<SessionRequest, "idempotencyKey" | "admitOnly">;

abstract class Link<Names extends OperationName> {
  /** How far the object's clock is ahead of this one. */
  #skewMs = 0;

  constructor(
    readonly env: Env,
    protected readonly address: Address,
  ) {}

  /** Has the object authorize what the main Worker is about to do itself, and record a refusal. */
  async admit(operation: OperationName): Promise<void> {
    await this.send(operation as Names, {}, { admitOnly: true });
  }

  async send(operation: Names, input: object, more?: Options): Promise<GoodAnswer> {
    const request = { ...this.address, ...more, operation, input: input as Record<string, unknown> };
    let answer = await this.deliver(this.sign(request));
    const sessionTime = "error" in answer ? answer.error.details?.sessionTime : undefined;
    if (typeof sessionTime === "number") {
      this.#skewMs = sessionTime - Date.now();
      answer = await this.deliver(this.sign(request));
    }
    if ("error" in answer) throw new WhittleError(answer.error.code, answer.error.message, answer.error.details);
    return answer;
  }

  async call<Name extends Names>(operation: Name, input: Sent<Name>): Promise<Output<Name>> {
    const { json, bytes } = await this.send(operation, input);
    return (json === undefined ? bytes : JSON.parse(json)) as Output<Name>;
  }

  protected sign(request: SessionRequest): SignedRequest {
    return signRequest(settingsOf(this.env).requestKey, request, Date.now() + this.#skewMs);
  }

  protected abstract deliver(signed: SignedRequest): Promise<Answer>;
}

/** Its name is that of the first release, in which it only listed the sessions. */
const ACCOUNT_OBJECT = "directory";

/** An error that the account meant has a code. */
async function askAccount<T>(
  env: Env,
  ask: (account: DurableObjectStub<AccountObject>, beat?: Beat) => Promise<T>,
): Promise<T> {
  const account = env.DIRECTORY.getByName(ACCOUNT_OBJECT);
  const { leaseMs } = settingsOf(env);
  if (!leaseMs) return ask(account);
  return askNode(leaseMs, (beat) => ask(account, beat)).catch((error: Error) => {
    throw "code" in error ? error : nodeLost("The account");
  });
}

export class AccountLink extends Link<AccountOperation> {
  constructor(env: Env, { caller, accountToken }: Principal) {
    super(env, { session: ACCOUNT, caller: { ...caller, tokenId: accountToken } });
  }

  protected async deliver(signed: SignedRequest): Promise<Answer> {
    return askAccount<Answer>(this.env, (account, beat) => account.handle(signed, beat));
  }
}

export function remoteLibrary(env: Env): RemoteLibrary {
  return async (method, ...args) => {
    const json = await askAccount(env, (account, beat) => account.library(method, JSON.stringify(args), beat));
    return (JSON.parse(json) ?? undefined) as never;
  };
}

/** A token that names another session is sent to its own, which records the attempt and refuses it. */
function addressOf({ caller, session: own }: Principal, addressed: string | undefined): Address {
  if (addressed !== undefined && addressed !== CONDUCTOR) checkSessionName(addressed);
  const onlyOne = caller.sessions?.length === 1 && !caller.sessions[0]!.includes("*") ? caller.sessions[0] : undefined;
  const session = own ?? addressed ?? onlyOne ?? DEFAULT_SESSION;
  return {
    session,
    caller: session === CONDUCTOR ? { ...caller, tools: CONDUCTOR_TOOLS } : caller,
    addressed: addressed === session ? undefined : addressed,
  };
}

export class SessionLink extends Link<SessionOperation | MoveOperation> {
  constructor(
    env: Env,
    readonly principal: Principal,
    addressed: string | undefined,
  ) {
    super(env, addressOf(principal, addressed));
  }

  get session(): string {
    return this.address.session;
  }

  async end(): Promise<void> {
    await this.send("session.end", {}).catch((error: Error) => {
      // That is how the object says that it has done so.
      if (!(error instanceof SessionDeleted)) throw error;
    });
  }

  /** Opens the chat's WebSocket. The client's own headers and query stay here. */
  async connect(): Promise<Response> {
    await this.admit("chat.follow");
    // A socket would outlast the token's revocation.
    if (this.principal.accountToken)
      throw new WhittleError(
        "forbidden",
        "A token for many sessions cannot open a WebSocket. Use GET /chat?stream=true.",
      );
    const signed = this.sign({ ...this.address, operation: "chat.follow", input: {} });
    const headers = { upgrade: "websocket", [SIGNED_HEADER]: encodeURIComponent(JSON.stringify(signed)) };
    const object = this.env.SESSIONS.getByName(this.session);
    const upgrade = (): Promise<Response> => object.fetch("https://session/chat", { headers });
    const { leaseMs } = settingsOf(this.env);
    if (!leaseMs) return upgrade();
    const response = await askNode(leaseMs, upgrade).catch((error: Error) => {
      throw this.#explained(error);
    });
    if (!response.webSocket) return response;
    return new Response(null, { status: 101, webSocket: new NodeWatch(object, leaseMs).socket(response.webSocket) });
  }

  protected async deliver(signed: SignedRequest): Promise<Answer> {
    const { env, principal, session } = this;
    if (principal.accountToken) await new AccountLink(env, principal).call("accountTokens.use", { session });
    try {
      // Nothing was running when it stopped, so a request that this cut off had not begun, or is the one that asked for it.
      return await this.#ask(signed).catch((error: Error) =>
        error.message === STOPPED ? this.#ask(signed) : Promise.reject(error),
      );
    } catch (error) {
      throw this.#explained(error as Error);
    }
  }

  async #ask(signed: SignedRequest): Promise<Answer> {
    const object = this.env.SESSIONS.getByName(this.session);
    const { leaseMs } = settingsOf(this.env);
    if (!leaseMs) return object.handle(signed);
    const answer = await askNode<Answer>(leaseMs, (beat) => object.handle(signed, beat));
    if (!("stream" in answer && answer.stream)) return answer;
    return { ...answer, stream: new NodeWatch(object, leaseMs).stream(answer.stream) };
  }

  /** A session gives its own errors as answers, so this one is the runtime's. */
  #explained(error: Error): Error {
    const { env, session } = this;
    if (error.message === DELETED) return new SessionDeleted(session);
    if (settingsOf(env).leaseMs) return nodeLost(`The session ${session}`);
    // This is all that it says when it cannot open the database. In a cluster it says the same of a failed write to the bucket.
    if (!isPlatformFault(error) && error.message.startsWith("internal error"))
      return sessionDamaged(session, "could not be opened, and may be damaged");
    return error;
  }
}
