// What a trigger takes in. A delivery is a fiber, and is stored before its sender is answered.
import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { isObject } from "../../../runtime/json/schema.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Input, Output } from "../../contract/operations.ts";
import { actorOf, type Caller } from "../../contract/roles.ts";
import { Scrubber } from "../../credentials/scrubber.ts";
import { needlesOf, type SecretValues } from "../../credentials/secret.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Events } from "../../kernel/events.ts";
import type { Expiring } from "../../kernel/retention.ts";
import type { Database } from "../../storage/database.ts";
import { newId, sha256 } from "../../storage/ids.ts";
import { DAY_MS, isoTime } from "../../storage/time.ts";
import type { ToolDirectory } from "../../tools/directory.ts";
import { type FiberStore, hasEnded, type StoredFiber } from "../fibers/store.ts";
import { type Body, readBody, visibleHeaders } from "./payload.ts";
import { type Received, VERIFIERS } from "./schemes.ts";
import type { StoredTrigger, Triggers } from "./triggers.ts";

export interface DeliveryDependencies {
  db: Database;
  audit: AuditLog;
  events: Events;
  secrets: SecretValues;
  tools: ToolDirectory;
  triggers: Triggers;
  fibers: FiberStore;
}

const KEPT_MS = LIMITS.recordDays * DAY_MS;
/** A shorter secret would be found in deliveries by chance, and garble them. */
const SHORTEST_SCRUBBED = 8;

/** What a repeat has in common with the first, and for how long that makes it one. */
function identityOf(
  { scheme }: StoredTrigger,
  { headers, content }: Received,
  eventId: string | undefined,
): [string, number] {
  // GitHub signs neither its id nor a time, so whoever replays a delivery could change those.
  if (eventId !== undefined && scheme !== "github") return [`id ${eventId}`, KEPT_MS];
  const body = `body ${sha256(content)} ${(scheme === "slack" && headers["x-slack-request-timestamp"]) || ""}`;
  // With no id, a sender may well mean the same thing twice, as with a ping each hour.
  return [body, scheme === "token" ? LIMITS.deliveryWindowSeconds * 1000 : KEPT_MS];
}

export class Deliveries implements Expiring {
  constructor(private readonly deps: DeliveryDependencies) {}

  receive({ name, ...received }: Input<"triggers.receive">): Output<"triggers.receive"> {
    const { db, triggers, fibers } = this.deps;
    const trigger = triggers.verify(name, received);
    const body = readBody(received, trigger.scheme);
    const fields = isObject(body.value) ? body.value : {};
    if (trigger.scheme === "slack" && fields.type === "url_verification")
      return { challenge: String(fields.challenge) };
    if (trigger.scheme === "slack" && fields.ssl_check === "1") return {};

    const id = VERIFIERS[trigger.scheme].eventId(received.headers, fields);
    const eventId = typeof id === "string" && id !== "" ? id : undefined;
    const [identity, lastsMs] = identityOf(trigger, received, eventId);
    const key = sha256(`${name} ${identity}`);
    const first = db.value<string>(
      "SELECT fiber_id FROM delivery_keys WHERE key = ? AND expires_at > ?",
      key,
      Date.now(),
    );
    if (first) return { id: first, repeated: true };
    if (fibers.openCount("deliveries") >= LIMITS.openDeliveries)
      throw new WhittleError(
        "rate_limited",
        `${LIMITS.openDeliveries} deliveries are waiting already, so this one was not taken. Send it again later.`,
        { retryAfter: 60 },
      );
    const fiber = this.#fiberOf(trigger, this.#inputOf(trigger, received, body), eventId);
    db.transaction(() => {
      db.run("INSERT OR REPLACE INTO delivery_keys VALUES (?, ?, ?)", key, fiber.id, Date.now() + lastsMs);
      const data = { eventId: fiber.eventId, bytes: received.content.length };
      this.#schedule(fiber, "trigger.delivered", fiber.caller, data, { input: fiber.input });
    });
    return { id: fiber.id, repeated: false };
  }

  /** With the tool that the trigger has now, since a wrong one may be why it failed. */
  rerun({ name, id, expectedRuns }: Input<"triggers.rerun">, by: Caller): Output<"triggers.rerun"> {
    const { db, triggers, fibers } = this.deps;
    const before = fibers.get(id);
    if (before.trigger !== name)
      throw new WhittleError(
        "not_found",
        `${id} is no delivery of ${name}. GET /triggers/${name}/deliveries lists them.`,
      );
    if (!hasEnded(before))
      throw new WhittleError(
        "conflict",
        `This delivery is ${fibers.view(before).status}. It can run again once it has ended.`,
      );
    if (before.erased)
      throw new WhittleError("conflict", "The template's retention has erased this delivery. Have it sent again.");
    if (expectedRuns !== undefined && expectedRuns !== before.runs)
      throw new WhittleError(
        "version_conflict",
        `This delivery has run again since you read it, and is ${before.status}.`,
        { runs: before.runs },
      );
    const fiber: StoredFiber = {
      ...before,
      status: "scheduled",
      tool: triggers.find(name)?.tool ?? before.tool,
      caller: { ...before.caller, setOffBy: actorOf(by) },
      due: Date.now(),
      executionId: undefined,
      result: undefined,
      error: undefined,
      failures: 0,
      faults: 0,
      resumes: false,
    };
    db.transaction(() => this.#schedule(fiber, "trigger.rerun", by, { was: before.status }));
    return { delivery: fibers.view(fiber) };
  }

  expire(now: number): void {
    this.deps.db.run("DELETE FROM delivery_keys WHERE expires_at <= ?", now);
  }

  #inputOf(trigger: StoredTrigger, received: Received, { text, value }: Body): unknown {
    const { secrets, tools, triggers } = this.deps;
    // A tool that has gone is the run's to report, since the delivery must be kept.
    const schema = tools.has(trigger.tool) ? tools.get(trigger.tool).spec.inputSchema.properties?.body : undefined;
    const wantsText = isObject(schema) && schema.type === "string";
    const headers = visibleHeaders(received, VERIFIERS[trigger.scheme].proofs);
    const needles = [
      { value: triggers.secretOf(trigger), replacement: "[secret]" },
      ...secrets.opened().flatMap(needlesOf),
    ];
    const scrubber = new Scrubber(needles.filter((needle) => needle.value.length >= SHORTEST_SCRUBBED));
    const json = scrubber.json(JSON.stringify({ body: wantsText ? (text ?? value) : value, headers }));
    if (Buffer.byteLength(json) <= LIMITS.valueBytes) return JSON.parse(json);
    throw new WhittleError("too_large", `As JSON, the body is over ${formatBytes(LIMITS.valueBytes)}. Send less.`);
  }

  #fiberOf({ name, tool, retries, origin }: StoredTrigger, input: unknown, eventId: string | undefined): StoredFiber {
    const id = newId("fib");
    return {
      id,
      idempotencyKey: `${name}/${id}`,
      status: "scheduled",
      tool,
      input,
      retries,
      trigger: name,
      eventId: eventId?.slice(0, 200).toWellFormed(),
      due: Date.now(),
      runs: 0,
      failures: 0,
      faults: 0,
      caller: { role: "agent", subject: `trigger/${name}`, origin, trigger: name },
      createdAt: isoTime(Date.now()),
    };
  }

  /** Call within a transaction. */
  #schedule(
    fiber: StoredFiber,
    type: "trigger.delivered" | "trigger.rerun",
    by: Caller,
    data: object,
    payload?: object,
  ): void {
    const { audit, events, fibers } = this.deps;
    fibers.save(fiber);
    audit.append(type, by, { trigger: fiber.trigger, fiberId: fiber.id, tool: fiber.tool, ...data }, payload);
    events.emit("fiberChanged", undefined);
  }
}
