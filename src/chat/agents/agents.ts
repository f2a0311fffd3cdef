// Sub-agents. The caller of one's turns carries the tools that it may use.
import { LIMITS } from "../../../capabilities/limits.ts";
import { coversWildcard } from "../../../capabilities/wildcard.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Input } from "../../contract/operations.ts";
import type { Agent } from "../../contract/operations/agents.ts";
import { asAgent, type Caller } from "../../contract/roles.ts";
import type { Run } from "../../kernel/run.ts";
import type { Database } from "../../storage/database.ts";
import { newId } from "../../storage/ids.ts";
import { fillPage, numericCursor, type Page, pageSize } from "../../storage/page.ts";
import type { Chat } from "../chat.ts";
import type { Outcomes } from "../outcomes.ts";
import { ALWAYS_OFFERED } from "../toolbox/offer.ts";
import type { AgentStore } from "./store.ts";

export class Agents {
  constructor(
    private readonly db: Database,
    private readonly store: AgentStore,
    private readonly chat: Chat,
    private readonly outcomes: Outcomes,
  ) {}

  /** Resolves once it has ended or paused. Starting an `id` again only waits for it, so a crash loses no answer. */
  async start(
    { task, tools }: Input<"agents.start">,
    run: Run,
    { id = newId("agt"), parent }: { id?: string; parent?: string } = {},
  ): Promise<Agent> {
    const { db, store, chat, outcomes } = this;
    const by = run.caller;
    run.checkLive();
    const own = by.tools ?? ["*"];
    const given = tools?.map((name) => name.replace(/^tools\./, "")) ?? own;
    const caller = { ...asAgent(by), subject: `${by.subject}/${id}`, tools: given };
    const beyond = given.find(
      (pattern) => !ALWAYS_OFFERED.includes(pattern) && !own.some((held) => coversWildcard(held, pattern)),
    );
    if (beyond)
      throw new WhittleError(
        "forbidden",
        `You do not have ${beyond}, so you cannot hand it on. You have: ${own.join(", ")}.`,
      );
    const message = { id: `${id}.task`, role: "user" as const, parts: [{ type: "text" as const, text: task }] };
    if (!store.find(id)) {
      const depth = (store.find(parent ?? "")?.depth ?? 0) + 1;
      if (depth > LIMITS.agentDepth)
        throw new WhittleError(
          "limit_exceeded",
          `Sub-agents go at most ${LIMITS.agentDepth} deep. Do this task yourself.`,
        );
      if (store.open().length >= LIMITS.openAgents)
        throw new WhittleError(
          "limit_exceeded",
          `${LIMITS.openAgents} sub-agents are already at work. Wait for one, or do this task yourself.`,
        );
      db.transaction(() => {
        store.add({ id, parent, depth, task, tools: given }, by);
        chat.queue(id, caller, message, id);
      });
    }
    await chat.ended(id, by);
    return outcomes.agent(id, by);
  }

  list(request: Input<"agents.list">, viewer: Caller): Page<Agent> {
    const size = pageSize(request, 100);
    const ids = this.store.page(numericCursor(request) ?? Number.MAX_SAFE_INTEGER, size + 1, request);
    return fillPage([...ids.keys()], size, (seq) => this.outcomes.agent(ids.get(seq)!, viewer));
  }
}
