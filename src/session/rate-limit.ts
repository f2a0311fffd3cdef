import { LRUCache } from "lru-cache";
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";

/** A bucket per token. It lives in memory: a session that was idle long enough to be evicted has a full one anyway. */
export class RateLimit {
  readonly #buckets = new LRUCache<string, { left: number; at: number }>({ max: 1000 });

  constructor(private readonly perSecond: number) {}

  take(tokenId: string): void {
    const burst = Math.max(1, (this.perSecond * LIMITS.requestBurst) / LIMITS.requestsPerSecond);
    const now = Date.now();
    const bucket = this.#buckets.get(tokenId) ?? { left: burst, at: now };
    const left = Math.min(burst, bucket.left + (Math.max(0, now - bucket.at) / 1000) * this.perSecond);
    this.#buckets.set(tokenId, { left: left >= 1 ? left - 1 : left, at: now });
    if (left >= 1) return;
    const retryAfter = Math.ceil((1 - left) / this.perSecond);
    throw new WhittleError(
      "rate_limited",
      `A token may make ${this.perSecond} requests a second. Wait ${retryAfter} s.`,
      { retryAfter },
    );
  }
}
