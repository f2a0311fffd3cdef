import { LIMITS } from "../../capabilities/limits.ts";
import { ERROR_STATUS, WhittleError } from "../contract/errors.ts";
import type { Erasable } from "../kernel/erasure.ts";
import { canonicalJson } from "../storage/canonical.ts";
import type { Database } from "../storage/database.ts";
import { sha256 } from "../storage/ids.ts";
import { Locks } from "../storage/locks.ts";
import type { Answer, SessionRequest } from "./signed-request.ts";

const ERASED = JSON.stringify({
  error: {
    code: "idempotency_conflict",
    message: "The first request with this key was answered, and the template's retention has erased that answer.",
  },
} satisfies Answer);

/** Keeps the first answer to each Idempotency-Key. */
export class Idempotency implements Erasable {
  readonly #locks = new Locks();

  constructor(private readonly db: Database) {}

  /** `route` tells apart requests to one operation: the values in its path. */
  once(
    { caller, operation, idempotencyKey, input }: SessionRequest,
    route: unknown[],
    work: () => Promise<Answer>,
  ): Promise<Answer> {
    const scope = sha256(JSON.stringify([caller.tokenId, operation, route, idempotencyKey]));
    const request = sha256(canonicalJson(input));
    return this.#locks.with(scope, async () => {
      this.#forget("scope = ? AND expires_at <= ?", scope, Date.now());
      const first = this.db.one<{ request: string; answer: string | null }>(
        "SELECT request, answer FROM idempotency WHERE scope = ?",
        scope,
      );
      if (first && first.request !== request) {
        throw new WhittleError(
          "idempotency_conflict",
          "This Idempotency-Key was used with another body. Use a new key for a new request.",
        );
      }
      if (first?.answer) return JSON.parse(this.db.unpack(first.answer)) as Answer;
      if (first) {
        throw new WhittleError(
          "outcome_unknown",
          "The first request with this key was cut short, and may have had effects. Check the audit log; to run it again, use a new key.",
        );
      }
      // Written before the work, so that a crash in the middle is never taken for "not run".
      this.db.run(
        "INSERT INTO idempotency VALUES (?, ?, ?, NULL)",
        scope,
        request,
        Date.now() + LIMITS.idempotencySeconds * 1000,
      );
      const answer = await work();
      const outage = "error" in answer && ERROR_STATUS[answer.error.code] === 503 ? answer.error : undefined;
      // A 503 invites another try. That may run only if this one never started; else it finds the key without an answer.
      if (!outage)
        this.db.run("UPDATE idempotency SET answer = ? WHERE scope = ?", this.db.pack(JSON.stringify(answer)), scope);
      else if (!outage.details?.started) this.#forget("scope = ?", scope);
      return answer;
    });
  }

  expire(now: number): void {
    this.#forget("expires_at <= ?", now);
  }

  /** The key stays, so that its request is still not run twice. */
  eraseUpTo(time: number, most: number): number {
    const rows = this.db.all<{ scope: string; packed: string | null }>(
      "SELECT scope, iif(answer LIKE '@%', answer, NULL) AS packed FROM idempotency WHERE expires_at <= ? AND answer != ? LIMIT ?",
      time + LIMITS.idempotencySeconds * 1000,
      ERASED,
      most,
    );
    for (const { scope, packed } of rows) {
      this.db.discard(packed);
      this.db.run("UPDATE idempotency SET answer = ? WHERE scope = ?", ERASED, scope);
    }
    return rows.length;
  }

  #forget(condition: string, ...values: (string | number)[]): void {
    const rows = this.db.all<{ answer: string | null }>(
      `DELETE FROM idempotency WHERE ${condition} RETURNING iif(answer LIKE '@%', answer, NULL) AS answer`,
      ...values,
    );
    for (const { answer } of rows) this.db.discard(answer);
  }
}
