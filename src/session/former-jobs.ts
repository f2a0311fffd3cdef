// Up to storage format 4, an open turn's alarm was a job of ThinkHarness. One that rings after an upgrade wakes the
// session, which then goes on with its turns by itself.
import { LifecycleCapability } from "agents/lifecycle";

export class FormerTurnJobs extends LifecycleCapability {
  constructor(private readonly wake: () => Promise<unknown>) {
    super("think-harness");
  }

  async onJob(): Promise<void> {
    await this.wake();
  }
}
