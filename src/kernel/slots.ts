// A Durable Object may have ten Dynamic Workers in flight, and one of them is kept for the compiler. This shares out
// the rest. Calls to the same isolate share a slot, and a call waits for one unless that would deadlock.
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";

/** Scripts and durable calls can take long, so they never take the last top-level slot from warm calls. */
const LONG_AT_ONCE = LIMITS.topLevelSlots - 1;
/** A guest that has a call under way gets a slot for another only if this many stay free: a newcomer's, and its call's. */
const KEPT_FREE = 2;
/** The most slots that one call and those below it need at once. */
const LONGEST_CHAIN = LIMITS.callDepth + 1;

export interface Slot {
  release(): void;
}

/** Who wants a slot: the one that the nearest guest above holds, if any, and when to stop waiting. */
export interface Taker {
  readonly slot?: Slot;
  readonly signal: AbortSignal;
}

class Claim implements Slot {
  /** Slots that its own calls hold, and claims anywhere below it that wait. */
  holdingBelow = 0;
  waitingBelow = 0;

  constructor(
    readonly isolate: string,
    readonly isLong: boolean,
    /** It shares its isolate with no other, and may call tools. */
    readonly reserves: boolean,
    readonly parent: Claim | undefined,
    readonly release: () => void,
  ) {}

  get ancestors(): Claim[] {
    return this.parent ? [this.parent, ...this.parent.ancestors] : [];
  }
}

/** How many claims there are on each isolate. */
class ClaimCounts extends Map<string, number> {
  add(isolate: string, change: number): void {
    const count = (this.get(isolate) ?? 0) + change;
    if (count > 0) this.set(isolate, count);
    else this.delete(isolate);
  }
}

export class Slots {
  readonly #held = new Set<Claim>();
  readonly #isolates = new ClaimCounts();
  readonly #topLevel = new ClaimCounts();
  #long = 0;
  #topLevelWaiting = 0;
  /** In the order of arrival, each with how to end its wait. */
  readonly #waiting = new Map<Claim, (refusal?: WhittleError) => void>();

  /** Gives nothing if the taker's signal aborts first. */
  async take(isolate: string, taker: Taker, { isLong = false, reserves = false } = {}): Promise<Slot | undefined> {
    const parent = taker.slot as Claim | undefined;
    const claim: Claim = new Claim(isolate, isLong && !parent, reserves, parent, () => this.#release(claim));
    if (!claim.parent && this.#topLevelWaiting >= LIMITS.queuedCalls)
      throw new WhittleError(
        "limit_exceeded",
        `${LIMITS.queuedCalls} calls are already waiting in this session. Try again shortly.`,
      );
    if (this.#waiting.size === 0 && this.#fits(claim)) this.#hold(claim, 1);
    else if (!taker.signal.aborted) await this.#wait(claim, taker.signal);
    return this.#held.has(claim) ? claim : undefined;
  }

  #wait(claim: Claim, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        end();
        // Later, so that a run which is being stopped gives up all its claims before any other is looked at.
        queueMicrotask(() => this.#admit());
      };
      const end = (refusal?: WhittleError): void => {
        signal.removeEventListener("abort", giveUp);
        this.#waiting.delete(claim);
        if (!claim.parent) this.#topLevelWaiting--;
        for (const ancestor of claim.ancestors) ancestor.waitingBelow--;
        if (refusal) reject(refusal);
        else resolve();
      };
      signal.addEventListener("abort", giveUp);
      this.#waiting.set(claim, end);
      if (!claim.parent) this.#topLevelWaiting++;
      for (const ancestor of claim.ancestors) ancestor.waitingBelow++;
      this.#admit();
    });
  }

  #hold(claim: Claim, change: 1 | -1): void {
    if (change === 1) this.#held.add(claim);
    else this.#held.delete(claim);
    this.#isolates.add(claim.isolate, change);
    if (claim.parent) claim.parent.holdingBelow += change;
    else this.#topLevel.add(claim.isolate, change);
    if (claim.isLong) this.#long += change;
  }

  #release(claim: Claim): void {
    if (!this.#held.has(claim)) return;
    this.#hold(claim, -1);
    this.#admit();
  }

  /** Whether the deepest of those that reserve could still go as deep as it may. It then ends, and so in turn can the rest. */
  #leavesRoom(claim: Claim): boolean {
    if (!claim.reserves) return true;
    const reserving = [claim, ...this.#held.values().filter(({ reserves }) => reserves)];
    const deepest = Math.max(...reserving.map(({ ancestors }) => ancestors.length + 1));
    return LIMITS.sandboxSlots - reserving.length >= LONGEST_CHAIN - deepest;
  }

  #fits(claim: Claim): boolean {
    const { isolate, isLong, parent } = claim;
    if (this.#isolates.has(isolate)) return true;
    if (!this.#leavesRoom(claim)) return false;
    const free = LIMITS.sandboxSlots - this.#isolates.size;
    if (parent) return free > (parent.holdingBelow > 0 ? KEPT_FREE : 0);
    return free > 0 && this.#topLevel.size < LIMITS.topLevelSlots && !(isLong && this.#long >= LONG_AT_ONCE);
  }

  /** Of those that fit, the one whose guest has the fewest calls under way. Top-level calls keep their order. */
  #next(): Claim | undefined {
    const rank = ({ parent }: Claim): number => parent?.holdingBelow ?? 0.5;
    let best: Claim | undefined;
    let sawTopLevel = false;
    for (const claim of this.#waiting.keys()) {
      if (!claim.parent) {
        if (sawTopLevel || (claim.isLong && this.#long >= LONG_AT_ONCE) || !this.#leavesRoom(claim)) continue;
        sawTopLevel = true;
      }
      if ((!best || rank(claim) < rank(best)) && this.#fits(claim)) best = claim;
    }
    return best;
  }

  #admit(): void {
    for (let claim = this.#next(); claim; claim = this.#next()) {
      this.#hold(claim, 1);
      this.#waiting.get(claim)!();
    }
    // If every holder waits for a claim below it, none will ever finish. Refusing the deepest undoes the least.
    while (this.#waiting.size > 0 && this.#held.values().every((claim) => claim.waitingBelow > 0)) {
      const deepest = this.#waiting.keys().reduce((a, b) => (b.ancestors.length >= a.ancestors.length ? b : a));
      this.#waiting.get(deepest)!(
        new WhittleError(
          "limit_exceeded",
          `A session runs at most ${LIMITS.sandboxSlots} sandboxes at once, and each of them waits for another. Call fewer extensions together.`,
        ),
      );
    }
  }
}
