// Builds what sets work off, and what tells of it: fibers, triggers and the webhook.
import type { ExecutionViews } from "../executions/views.ts";
import type { TemplateCopy } from "../kernel/template.ts";
import { type FiberDependencies, Fibers } from "./fibers/fibers.ts";
import { FiberStore } from "./fibers/store.ts";
import { Deliveries } from "./inbound/deliveries.ts";
import { type TriggerDependencies, Triggers } from "./inbound/triggers.ts";
import { Webhook } from "./webhook.ts";
import { WebhookMessages } from "./webhook-messages.ts";

export interface TriggersDependencies extends Omit<FiberDependencies, "store">, TriggerDependencies {
  executionViews: ExecutionViews;
  template: TemplateCopy;
  send: typeof fetch;
}

export function createTriggers(deps: TriggersDependencies): {
  fiberStore: FiberStore;
  fibers: Fibers;
  triggers: Triggers;
  deliveries: Deliveries;
  webhook: Webhook;
} {
  const { session, db, audit, events, tokens, approvals, vault, secrets, tools, executionStore, executionViews, send } =
    deps;
  const fiberStore = new FiberStore(db, executionStore, tokens);
  const fibers = new Fibers({ ...deps, store: fiberStore });
  const triggers = new Triggers(deps);
  const deliveries = new Deliveries({ db, audit, events, secrets, tools, triggers, fibers: fiberStore });
  const messages = new WebhookMessages(session, approvals, executionViews, fiberStore);
  const webhook = new Webhook(db, audit, events, messages, vault, deps.template, send);
  return { fiberStore, fibers, triggers, deliveries, webhook };
}
