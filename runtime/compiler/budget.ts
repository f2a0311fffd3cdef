import type ts from "typescript";
import { LIMITS } from "../../capabilities/limits.ts";

export class BudgetExceeded extends Error {
  /** `node` is what the checker was working on. */
  constructor(readonly node?: ts.Node) {
    super("The checker's step budget is spent.");
  }
}

let remaining = Infinity;

// The build patches calls to this into TypeScript's checker.
Object.assign(globalThis, {
  countCheckerStep(current?: ts.Node): void {
    if (--remaining < 0) throw new BudgetExceeded(current);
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
