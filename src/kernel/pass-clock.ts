/** The running time of a pass's code, by which its timers fire. It does not move during a pause or a replay. */
export class PassClock {
  #liveSince: number | undefined;
  #skippedMs = 0;
  #heldMs = 0;
  #heldSince: number | undefined;

  /** `before` is its time at the last pause. */
  constructor(private readonly before: number) {}

  get isLive(): boolean {
    return this.#liveSince !== undefined;
  }

  /** How long this pass has taken, held or not. */
  get spent(): number {
    return this.#skippedMs + (this.#liveSince === undefined ? 0 : Math.max(0, Date.now() - this.#liveSince));
  }

  get elapsed(): number {
    const holding = this.#heldSince === undefined ? 0 : this.spent - this.#heldSince;
    return this.before + this.spent - this.#heldMs - holding;
  }

  start(): void {
    this.#liveSince = Date.now();
  }

  /** For a preview, which does not wait. */
  skip(ms: number): void {
    this.#skippedMs += ms;
  }

  /** While it is held, `spent` goes on and `elapsed` stands still, so no timer comes due. */
  hold(isHeld: boolean): void {
    const { spent } = this;
    if (this.#heldSince !== undefined) this.#heldMs += spent - this.#heldSince;
    this.#heldSince = isHeld ? spent : undefined;
  }
}
