// Every request to a session goes through here: authorize, validate, run.
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import { type Operation, routeOf, statusOf } from "../contract/operation.ts";
import {
  type OperationName,
  operations,
  type Output,
  type Sent,
  type SessionOperation,
  sessionOperations,
} from "../contract/operations.ts";
import { parseInput } from "../contract/parse.ts";
import type { Caller } from "../contract/roles.ts";
import { sha256 } from "../storage/ids.ts";
import { createHandlers, type Handlers } from "./handlers.ts";
import { Idempotency } from "./idempotency.ts";
import type { Parts } from "./parts.ts";
import { RateLimit } from "./rate-limit.ts";
import { settingsOf } from "./settings.ts";
import type { Answer, SessionRequest } from "./signed-request.ts";

export class Dispatcher {
  readonly #handlers: Handlers;
  readonly #idempotency: Idempotency;
  readonly #rate: RateLimit;

  constructor(private readonly parts: Parts) {
    this.#handlers = createHandlers(parts);
    this.#idempotency = new Idempotency(parts.db);
    this.#rate = new RateLimit(settingsOf(parts.env).requestsPerSecond);
  }

  async answer(request: SessionRequest): Promise<Answer> {
    const { operation: name, caller, input, idempotencyKey, trespass } = request;
    const operation: Operation = sessionOperations[name];
    this.admit(name, caller, trespass);
    if (request.admitOnly) return { status: 204 };

    const answer = async (): Promise<Answer> => {
      try {
        const output = await this.#handle(name, input, caller);
        const status = statusOf(operation, output);
        if (output instanceof ReadableStream) return { status, stream: output };
        return output instanceof Uint8Array ? { status, bytes: output } : { status, json: JSON.stringify(output) };
      } catch (error) {
        return { error: toErrorBody(error) };
      }
    };
    const route = routeOf(operation);
    if (idempotencyKey === undefined || route?.method !== "POST" || operation.secret) return answer();
    // A stream cannot be kept, so there the key names the turn.
    if (operation.streams && input.stream) {
      input.turnId ??= `turn_${sha256(JSON.stringify([caller.tokenId, name, idempotencyKey])).slice(0, 24)}`;
      return answer();
    }
    const inPath = Object.keys(input).filter((field) => route.path.includes(`{${field}}`));
    return this.#idempotency.once(
      request,
      inPath.map((field) => input[field]),
      answer,
    );
  }

  admit(name: OperationName, caller: Caller, trespass?: string): void {
    if (caller.tokenId) this.#rate.take(caller.tokenId);
    this.#authorize(name, caller, trespass);
  }

  /** For callers inside the session, such as the model's built-in tools. */
  async run<Name extends SessionOperation>(name: Name, input: Sent<Name>, caller: Caller): Promise<Output<Name>> {
    this.#authorize(name, caller);
    return (await this.#handle(name, input, caller)) as Output<Name>;
  }

  #handle(name: SessionOperation, input: unknown, caller: Caller): unknown {
    this.parts.approvals.expireDue();
    const handler = this.#handlers[name] as (input: unknown, caller: Caller) => unknown;
    return handler(parseInput(sessionOperations[name].input, input), caller);
  }

  #authorize(name: OperationName, caller: Caller, trespass?: string): void {
    const { tokens, audit, session } = this.parts;
    const { roles, route = name }: Omit<Operation, "route"> & { route?: string } = operations[name];
    const refuse = (code: "unauthorized" | "forbidden", reason: string): WhittleError => {
      // A deleted session's token must not bring it back into being.
      if (audit.head().seq > 0)
        audit.append("access.denied", caller, { operation: name, tokenId: caller.tokenId, reason });
      return new WhittleError(code, reason);
    };
    const ended = caller.tokenId && tokens.ended(caller.tokenId);
    if (ended) throw refuse("unauthorized", `This token is ${ended}. Ask the admin for a new one.`);
    if (trespass !== undefined)
      throw refuse("forbidden", `This token is for the session "${session}" alone, not for ${trespass}.`);
    if (caller.role === "admin" || roles.includes(caller.role)) return;
    throw refuse(
      "forbidden",
      `An ${caller.role} token may not use ${route}. That is for: ${["admin", ...roles].join(", ")}.`,
    );
  }
}
