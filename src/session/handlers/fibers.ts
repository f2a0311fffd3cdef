import { WhittleError } from "../../contract/errors.ts";
import type { Fibers } from "../../triggers/fibers/fibers.ts";
import type { FiberStore } from "../../triggers/fibers/store.ts";
import { type HandlersOf, named } from "./handler.ts";

export function fiberHandlers(fibers: Fibers, store: FiberStore): HandlersOf<"fibers"> {
  return {
    "fibers.create": (input, run) => fibers.create(input, run),
    "fibers.list": (request) => named("fibers", store.list(request)),
    "fibers.get": ({ id }) => ({ fiber: store.view(store.get(id)) }),
    "fibers.execute": (input, run) => fibers.execute(input, run),
    "fibers.adopt": ({ id }, run) => fibers.adopt(id, run),
    "fibers.cancel": ({ id }, { caller }) => {
      if (caller.role === "agent" && store.get(id).trigger)
        throw new WhittleError(
          "forbidden",
          "This fiber is a delivery that was acknowledged. Only the admin or an approver can cancel it.",
        );
      fibers.cancel(id, caller);
      return { fiber: store.view(store.get(id)) };
    },
  };
}
