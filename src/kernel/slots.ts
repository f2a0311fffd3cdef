import { LIMITS } from "../../capabilities/limits.ts";
import { Refused } from "../../runtime/sandbox/refused.ts";

/** Thrown for a nested call when every slot is taken. */
export class NoSlot extends Refused {
  constructor() {
    super(
      "limit_exceeded",
      `A session runs at most ${LIMITS.sandboxSlots} sandboxes at once. Call fewer extensions together.`,
    );
  }
}

/**
 * A Durable Object may have ten Dynamic Workers in flight; one of them is kept for the compiler. Calls to the same
 * Worker share a slot. Top-level calls queue, and leave slots free. Nested calls never wait, so nothing can deadlock.
 */
export class Slots {
  readonly #calls = new Map<string, number>();
  readonly #queue: { id: string; admit: () => void }[] = [];

  async run<T>(id: string, nested: boolean, work: () => Promise<T>): Promise<T> {
    if (
      nested
        ? this.#hasRoom(id, LIMITS.sandboxSlots)
        : this.#queue.length === 0 && this.#hasRoom(id, LIMITS.topLevelSlots)
    ) {
      this.#take(id);
    } else if (nested) {
      throw new NoSlot();
    } else if (this.#queue.length >= LIMITS.queuedCalls) {
      throw new Refused(
        "limit_exceeded",
        `${LIMITS.queuedCalls} calls are already waiting in this session. Try again shortly.`,
      );
    } else {
      await new Promise<void>((admit) => this.#queue.push({ id, admit }));
    }
    try {
      return await work();
    } finally {
      this.#release(id);
    }
  }

  #hasRoom(id: string, slots: number): boolean {
    return this.#calls.has(id) || this.#calls.size < slots;
  }

  #take(id: string): void {
    this.#calls.set(id, (this.#calls.get(id) ?? 0) + 1);
  }

  #release(id: string): void {
    const left = (this.#calls.get(id) ?? 1) - 1;
    if (left > 0) this.#calls.set(id, left);
    else this.#calls.delete(id);
    for (let next = this.#queue[0]; next && this.#hasRoom(next.id, LIMITS.topLevelSlots); next = this.#queue[0]) {
      this.#queue.shift();
      this.#take(next.id);
      next.admit();
    }
  }
}
