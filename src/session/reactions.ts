// Who hears of what. `on` runs within the transaction of the change, in this order, and `after` once that has committed.
import type { Cancellation } from "../chat/cancel.ts";
import type { TurnQueue } from "../chat/loop/queue.ts";
import type { Resumer } from "../chat/resume.ts";
import type { ChatSockets } from "../chat/sockets/sockets.ts";
import type { MediaMover } from "../chat/transcript/media.ts";
import type { Executor } from "../executions/executor.ts";
import type { Executions } from "../executions/lifecycle.ts";
import type { ExecutionStore } from "../executions/store.ts";
import type { Reviews } from "../extensions/reviews.ts";
import type { ApprovalQueue } from "../kernel/approvals.ts";
import type { Tallies } from "../kernel/audit/tallies.ts";
import type { CallHistory } from "../kernel/calls/history.ts";
import type { Events } from "../kernel/events.ts";
import type { Retention } from "../kernel/retention.ts";
import type { Runs } from "../kernel/run.ts";
import type { Scheduler } from "../kernel/scheduler.ts";
import type { Usage } from "../kernel/usage.ts";
import type { HostConnectors } from "../tools/host-connectors.ts";
import type { Fibers } from "../triggers/fibers/fibers.ts";
import type { FiberStore } from "../triggers/fibers/store.ts";
import type { Webhook } from "../triggers/webhook.ts";
import type { Listing } from "./listing.ts";
import type { Reporter } from "./reporter.ts";

const REVOKED = "The token that asked for it was revoked.";

export function connectWork(
  events: Events,
  work: {
    runs: Runs;
    approvals: ApprovalQueue;
    reviews: Reviews;
    executionStore: ExecutionStore;
    executions: Executions;
    executor: Executor;
    fiberStore: FiberStore;
    fibers: Fibers;
    webhook: Webhook;
  },
): void {
  const { runs, approvals, reviews, executionStore, executions, executor, fiberStore, fibers, webhook } = work;

  events.after("tokenRevoked", ({ tokenId }) => runs.revoked(tokenId));
  // From the top down, so that each is cancelled for this reason and not for the end of what is below it.
  events.on("tokenRevoked", ({ tokenId, by }) => {
    for (const id of fiberStore.openFor(tokenId)) fibers.cancel(id, by, REVOKED);
    for (const id of executionStore.openFor(tokenId)) executions.cancel(id, by, REVOKED);
    approvals.endAll(approvals.pendingIds("token_id", tokenId), "withdrawn", by, REVOKED);
  });

  events.on("extensionDeleted", ({ name, by }) => {
    for (const id of executionStore.pausedIn(name)) executions.cancel(id, by, `${name} was deleted.`);
  });

  events.on("audited", (event) => webhook.hear(event));
  events.on("approvalEnded", ({ approval, by }) => {
    if (approval.status === "approved") return;
    if (approval.kind === "call") executions.refused(approval, by);
    else reviews.dropProposal(approval);
  });

  events.on("executionInterrupted", ({ id }) => fibers.executionInterrupted(id));
  events.on("executionBlamed", (event) => fibers.executionBlamed(event));
  events.on("executionEnded", (event) => fibers.executionEnded(event));
  events.after("executionEnded", ({ id, status }) => executor.ended(id, status));

  events.on("clockWentBack", () => {
    for (const each of [approvals, fibers, webhook]) each.clockWentBack();
  });
}

export function connectEmbedded(events: Events, connectors: HostConnectors): void {
  events.after("executionPaused", ({ id }) => void connectors.tell(id, "paused"));
  events.after("executionEnded", ({ id, status }) => void connectors.tell(id, status));
}

export function connectChat(
  events: Events,
  chat: { queue: TurnQueue; resumer: Resumer; cancellation: Cancellation; media: MediaMover; sockets: ChatSockets },
): void {
  const { queue, resumer, cancellation, media, sockets } = chat;
  events.after("turnQueued", ({ conversation }) => queue.start(conversation));
  for (const name of [
    "approvalEnded",
    "executionPaused",
    "executionEnded",
    "agentCancelled",
    "turnEnded",
    "transcriptChanged",
  ] as const)
    events.after(name, () => void resumer.resumeDue());
  events.after("turnEnded", ({ caller }) => void media.moveOld(caller));
  events.after(
    "tokenRevoked",
    ({ tokenId, by }) => void cancellation.forToken(tokenId, { ...by, origin: "" }).catch(console.error),
  );
  // Announcing also closes the sockets of a token that no longer works.
  for (const name of ["transcriptChanged", "tokenRevoked"] as const)
    events.after(name, () => sockets.followers.announce());
}

export function connectUpkeep(
  events: Events,
  upkeep: {
    scheduler: Scheduler;
    listing: Listing;
    reporter: Reporter;
    retention: Retention;
    history: CallHistory;
    tallies: Tallies;
    usage: Usage;
  },
): void {
  const { scheduler, listing, reporter, retention, history, tallies, usage } = upkeep;
  events.on("audited", ({ entry }) => usage.hear(entry));
  events.on("audited", ({ seq }) => tallies.hear(seq));
  events.on("audited", ({ seq, entry }) => history.hear(seq, entry));
  const relist = (): void => {
    listing.runDue();
    scheduler.rearm();
  };
  events.after("approvalRequested", relist);
  events.after("approvalEnded", relist);
  for (const name of [
    "fiberChanged",
    "executionPaused",
    "turnQueued",
    "scheduleChanged",
    "templateApplied",
    "clockWentBack",
  ] as const)
    events.after(name, () => scheduler.rearm());
  events.after("audited", () => {
    if (!listing.isListed) relist();
    reporter.start();
    retention.tick();
  });
}
