// What a session does by itself. The time of the next round is always derived from the tables, so a lost or late
// alarm loses nothing, and a session with nothing due never wakes.
import type { Listing } from "../session/listing.ts";
import type { Parts } from "../session/parts.ts";

const LISTING_RETRY_MS = 30_000;

export class Upkeep {
  #settling: Promise<unknown> = Promise.resolve();
  #scheduledFor = Infinity;

  constructor(
    private readonly parts: Parts,
    private readonly listing: Listing,
    private readonly schedule: (time: number) => Promise<unknown>,
  ) {
    let listed = listing.isCurrent && parts.audit.head().seq > 0;
    parts.audit.listen((type) => {
      if (listed && !/^(approval|fiber)\./.test(type)) return;
      listed = true;
      this.#settling = Promise.all([this.#rearm(), listing.update().then(() => this.#rearm())]).catch(console.error);
    });
  }

  /** Resolves once the directory and the alarm know of what has been committed. */
  async settled(): Promise<void> {
    await this.#settling;
  }

  async run(): Promise<{ rescheduleAt: number } | undefined> {
    this.parts.approvals.expireDue();
    this.parts.fibers.startDue();
    await Promise.all([this.listing.update(), this.parts.webhook.deliverDue()]);
    await this.settled();
    this.#scheduledFor = this.#nextRound();
    return this.#scheduledFor === Infinity ? undefined : { rescheduleAt: this.#scheduledFor };
  }

  #nextRound(): number {
    return Math.min(
      this.parts.approvals.nextExpiry ?? Infinity,
      this.parts.fibers.nextDue ?? Infinity,
      this.parts.webhook.nextDue ?? Infinity,
      this.listing.isCurrent ? Infinity : Date.now() + LISTING_RETRY_MS,
    );
  }

  async #rearm(): Promise<void> {
    const time = this.#nextRound();
    if (time >= this.#scheduledFor) return;
    this.#scheduledFor = time;
    await this.schedule(time);
  }
}
