// Cancels turns and sub-agents, with all that is below them.
import type { Caller } from "../contract/roles.ts";
import type { Executions } from "../executions/lifecycle.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import { stopped } from "../kernel/run.ts";
import type { Fibers } from "../triggers/fibers/fibers.ts";
import type { FiberStore } from "../triggers/fibers/store.ts";
import type { ActiveTurns } from "./active-turns.ts";
import { type AgentStore, jobKeyPrefix } from "./agents/store.ts";
import type { Outcomes } from "./outcomes.ts";
import type { TurnRow, Turns } from "./turns.ts";
import type { Wait, Waits } from "./waits.ts";

export interface CancellationDependencies {
  turns: Turns;
  active: ActiveTurns;
  waits: Waits;
  agents: AgentStore;
  outcomes: Outcomes;
  approvals: ApprovalQueue;
  executions: Executions;
  fibers: Fibers;
  fiberStore: FiberStore;
}

const TURN_CANCELLED = "The turn that asked for it was cancelled.";
const AGENT_CANCELLED = "The sub-agent that asked for it was cancelled.";

export class Cancellation {
  constructor(private readonly deps: CancellationDependencies) {}

  /** Gives whether there were any. */
  async turns(which: (turn: TurnRow) => boolean): Promise<boolean> {
    const { turns, active } = this.deps;
    const open = turns.open().filter(which);
    const running = open.filter((turn) => active.find(turn));
    for (const turn of open) {
      if (running.includes(turn)) active.find(turn)!.run.stop(stopped(TURN_CANCELLED));
      else active.finish(turn, { status: "cancelled" });
    }
    await Promise.all(running.map((turn) => this.#stopWorkOf(turn)));
    await Promise.all(running.map(({ id }) => active.ended(id)));
    return open.length > 0;
  }

  /** What a running turn has started and no longer has below its run: calls that paused, and sub-agents. */
  async #stopWorkOf({ conversation, messageId, caller }: TurnRow): Promise<void> {
    const { agents, waits } = this.deps;
    const waiting = waits.all(conversation);
    const unanswered = agents
      .open()
      .filter(({ id, parent }) => parent === conversation && !waiting.some(({ target }) => target === id));
    const own = waiting.filter((wait) => wait.messageId === messageId);
    this.#withdrawWaits(own, caller, TURN_CANCELLED);
    await Promise.all(unanswered.map(({ id }) => this.agent(id, caller)));
  }

  /** With what it waits for, its jobs, and the sub-agents below it. */
  async agent(id: string, by: Caller): Promise<void> {
    const { agents, waits, fibers, fiberStore } = this.deps;
    if (!agents.open().some((agent) => agent.id === id)) return;
    agents.cancel(id, by);
    const withdrawAll = (): void => {
      this.#withdrawWaits(waits.all(id), by, AGENT_CANCELLED);
      const jobs = fiberStore.openUnder(jobKeyPrefix(id)).filter((job) => !fiberStore.get(job).adoptedBy);
      for (const job of jobs) fibers.cancel(job, by, AGENT_CANCELLED);
    };
    withdrawAll();
    await this.turns(({ conversation }) => conversation === id);
    await this.agentsBelow(id, by);
    // Its turn may have added some as it stopped.
    withdrawAll();
  }

  /** Gives whether there were any. The parent is told in the transcript, and does not go on by itself. */
  async agentsBelow(conversation: string, by: Caller): Promise<boolean> {
    const { agents, waits } = this.deps;
    const children = agents.open().filter(({ parent }) => parent === conversation);
    for (const { id } of children) waits.markTold(conversation, id);
    await Promise.all(children.map(({ id }) => this.agent(id, by)));
    return children.length > 0;
  }

  async forToken(tokenId: string, by: Caller): Promise<void> {
    const { agents, turns } = this.deps;
    const own = agents.open().filter(({ id }) => turns.latest(id)?.caller.tokenId === tokenId);
    await Promise.all([
      ...own.map(({ id }) => this.agent(id, by)),
      this.turns(({ caller }) => caller.tokenId === tokenId),
    ]);
  }

  /** Each is marked as told first, so that its outcome starts no new turn. */
  #withdrawWaits(waiting: Wait[], by: Caller, why: string): void {
    for (const { conversation, target } of waiting) {
      this.deps.waits.markTold(conversation, target);
      this.withdraw(target, by, why);
    }
  }

  /** Takes back what a paused result waits for, unless that has its outcome. */
  withdraw(id: string, by: Caller, why: string): void {
    const { approvals, executions, outcomes } = this.deps;
    if (outcomes.isSettled(id, by)) return;
    if (id.startsWith("apr_")) approvals.endAll([id], "withdrawn", by, why);
    else if (id.startsWith("agt_")) this.agent(id, by).catch(console.error);
    else executions.cancel(id, by, why);
  }
}
