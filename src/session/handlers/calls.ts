import type { CallReader } from "../../kernel/calls/reader.ts";
import { type HandlersOf, named } from "./handler.ts";

export function callHandlers(calls: CallReader): HandlersOf<"calls"> {
  return {
    "calls.list": (filter, { caller }) => named("calls", calls.list(filter, caller)),
    "calls.get": ({ id }, { caller }) => ({ call: calls.get(id, caller) }),
  };
}
