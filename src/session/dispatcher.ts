// Every request to a session goes through here: authorize, validate, run.
import { toErrorBody } from "../contract/errors.ts";
import { type Operation, routeOf, statusOf } from "../contract/operation.ts";
import { type Output, type Sent, type SessionOperation, sessionOperations } from "../contract/operations.ts";
import { parseInput } from "../contract/parse.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Run, Runs } from "../kernel/run.ts";
import type { TemplateCopy } from "../kernel/template.ts";
import { sha256 } from "../storage/ids.ts";
import { Throttle } from "../storage/pace.ts";
import type { Access } from "./access.ts";
import type { Handlers } from "./handlers/handler.ts";
import type { Idempotency } from "./idempotency.ts";
import type { Answer, SessionRequest } from "./signed-request.ts";

/** Some of a session's operations, for a caller inside it, such as the model's built-in tools. */
export class Operations<Names extends SessionOperation> {
  constructor(
    private readonly handlers: Handlers<Names>,
    private readonly access: Access,
    private readonly approvals: ApprovalQueue,
  ) {}

  async run<Name extends Names>(name: Name, input: Sent<Name>, run: Run): Promise<Output<Name>> {
    this.access.authorize(name, run.caller);
    run.checkLive();
    this.approvals.runDue();
    const handler = this.handlers[name] as (input: unknown, run: Run) => unknown;
    return (await handler(parseInput(sessionOperations[name].input, input), run)) as Output<Name>;
  }
}

export class Dispatcher {
  readonly #throttle = new Throttle();

  constructor(
    private readonly operations: Operations<SessionOperation>,
    private readonly access: Access,
    private readonly audit: AuditLog,
    private readonly template: TemplateCopy,
    private readonly runs: Runs,
    private readonly idempotency: Idempotency,
  ) {}

  async answer(request: SessionRequest): Promise<Answer> {
    const name = request.operation as SessionOperation;
    const { caller, input, idempotencyKey, addressed } = request;
    const operation: Operation = sessionOperations[name];
    await this.#throttle.admit();
    await this.template.refresh();
    this.audit.checkClock();
    this.access.admit(name, caller, addressed);
    if (request.admitOnly) return { status: 204 };

    const answer = async (): Promise<Answer> => {
      try {
        const output: unknown = await this.runs.start(caller).during((run) => this.operations.run(name, input, run));
        const status = statusOf(operation, output);
        if (output instanceof ReadableStream) return { status, stream: output as ReadableStream<Uint8Array> };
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
    return this.idempotency.once(
      request,
      inPath.map((field) => input[field]),
      answer,
    );
  }
}
