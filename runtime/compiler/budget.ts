import type ts from "typescript";
import { LIMITS } from "../../capabilities/limits.ts";

export class BudgetExceeded extends Error {
  /** `node` is what the checker was working on. */
  constructor(readonly node?: ts.Node) {
    super("The checker's step budget is spent.");
  }
}

const HEARTBEAT_STEPS = 20_000;
let remaining = Infinity;
let heartbeat: (() => void) | undefined;

// The build patches calls to this into TypeScript's checker.
Object.assign(globalThis, {
  countCheckerStep(current?: ts.Node): void {
    if (--remaining < 0) throw new BudgetExceeded(current);
    if (remaining % HEARTBEAT_STEPS === 0) heartbeat?.();
  },
});

/** Runs `work`, which throws `BudgetExceeded` once the checker has done more than source of this length deserves. */
export function withBudget<T>(characters: number, work: () => T): T {
  remaining = LIMITS.checkerSteps + characters * LIMITS.checkerStepsPerCharacter;
  try {
    return work();
  } finally {
    remaining = Infinity;
  }
}

/** `listener` is called now and then during a long check, to show that the compiler is not stuck. */
export function onProgress(listener: () => void): void {
  heartbeat = listener;
}
