// The main Worker's way into a session.
import { isPlatformFault } from "../../runtime/sandbox/faults.ts";
import { sessionDamaged, WhittleError } from "../contract/errors.ts";
import { checkSessionName, DEFAULT_SESSION } from "../contract/names.ts";
import type { OperationName, Output, Sent, SessionOperation } from "../contract/operations.ts";
import { type Env, settingsOf } from "../session/settings.ts";
import {
  type Answer,
  type SessionRequest,
  SIGNED_HEADER,
  type SignedRequest,
  signRequest,
} from "../session/signed-request.ts";
import type { Principal } from "./authenticate.ts";

export type GoodAnswer = Exclude<Answer, { error: unknown }>;

export class SessionLink {
  readonly #address: Pick<SessionRequest, "session" | "caller" | "addressed">;
  /** How far the session's clock is ahead of this one. */
  #skewMs = 0;

  /** A token that names another session is sent to its own, which records the attempt and refuses it. */
  constructor(
    readonly env: Env,
    readonly principal: Principal,
    addressed: string | undefined,
  ) {
    const { caller, session: own } = principal;
    if (addressed !== undefined) checkSessionName(addressed);
    const session = own ?? addressed ?? DEFAULT_SESSION;
    this.#address = { session, caller, addressed: addressed === session ? undefined : addressed };
  }

  get session(): string {
    return this.#address.session;
  }

  /** Has the session authorize what the main Worker is about to do itself, and record a refusal. */
  async admit(operation: OperationName): Promise<void> {
    await this.send(operation as SessionOperation, {}, { admitOnly: true });
  }

  /** Opens the chat's WebSocket. The client's own headers and query stay here. */
  async connect(): Promise<Response> {
    await this.admit("chat.follow");
    const signed = this.#sign({ ...this.#address, operation: "chat.follow", input: {} });
    const headers = { upgrade: "websocket", [SIGNED_HEADER]: encodeURIComponent(JSON.stringify(signed)) };
    return this.env.SESSIONS.getByName(this.session).fetch("https://session/chat", { headers });
  }

  async send(
    operation: SessionOperation,
    input: object,
    more?: Pick<SessionRequest, "idempotencyKey" | "admitOnly">,
  ): Promise<GoodAnswer> {
    const request = { ...this.#address, ...more, operation, input: input as Record<string, unknown> };
    let answer = await this.#deliver(request);
    const sessionTime = "error" in answer ? answer.error.details?.sessionTime : undefined;
    if (typeof sessionTime === "number") {
      this.#skewMs = sessionTime - Date.now();
      answer = await this.#deliver(request);
    }
    if ("error" in answer) throw new WhittleError(answer.error.code, answer.error.message, answer.error.details);
    return answer;
  }

  async call<Name extends SessionOperation>(operation: Name, input: Sent<Name>): Promise<Output<Name>> {
    const { json, bytes } = await this.send(operation, input);
    return (json === undefined ? bytes : JSON.parse(json)) as Output<Name>;
  }

  #sign(request: SessionRequest): SignedRequest {
    return signRequest(settingsOf(this.env).requestKey, request, Date.now() + this.#skewMs);
  }

  async #deliver(request: SessionRequest): Promise<Answer> {
    const signed = this.#sign(request);
    try {
      return await this.env.SESSIONS.getByName(this.session).handle(signed);
    } catch (error) {
      // A session gives its errors as answers. This is all that the runtime says when it cannot open the database.
      if (!isPlatformFault(error) && (error as Error).message.startsWith("internal error"))
        throw sessionDamaged(this.session, "could not be opened, and may be damaged");
      throw error;
    }
  }
}
