import { WhittleError } from "../../contract/errors.ts";
import { pageByName } from "../../storage/page.ts";
import type { FiberStore } from "../../triggers/fibers/store.ts";
import type { Deliveries } from "../../triggers/inbound/deliveries.ts";
import type { Triggers } from "../../triggers/inbound/triggers.ts";
import type { Webhook } from "../../triggers/webhook.ts";
import { type HandlersOf, named } from "./handler.ts";

export function triggerHandlers(
  triggers: Triggers,
  deliveries: Deliveries,
  fibers: FiberStore,
): HandlersOf<"triggers"> {
  return {
    "triggers.set": (input, { caller }) => triggers.set(input, caller),
    "triggers.list": (page, { caller }) => named("triggers", pageByName(triggers.all(caller), page)),
    "triggers.delete": ({ name }, { caller }) => triggers.delete(name, caller),
    "triggers.deliveries": ({ name, ...request }) => {
      // Those of a trigger that has been deleted can still be read.
      if (!triggers.find(name) && fibers.list({ trigger: name, limit: 1 }).items.length === 0)
        throw new WhittleError("not_found", `There is no trigger ${name}. GET /triggers lists them.`);
      return named("deliveries", fibers.list({ ...request, trigger: name }));
    },
    "triggers.rerun": (input, { caller }) => deliveries.rerun(input, caller),
    "triggers.receive": (input) => deliveries.receive(input),
  };
}

export function webhookHandlers(webhook: Webhook): HandlersOf<"webhook"> {
  return {
    "webhook.set": (target, { caller }) => webhook.set(target, caller),
    "webhook.get": () => ({ url: webhook.target?.url ?? null, events: webhook.target?.events }),
    "webhook.delete": (_, { caller }) => webhook.delete(caller),
  };
}
