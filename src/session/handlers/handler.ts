import type { Input, Output, SessionOperation } from "../../contract/operations.ts";
import type { Run } from "../../kernel/run.ts";
import type { Page } from "../../storage/page.ts";

type Result<Name extends SessionOperation> = Output<Name> extends undefined ? void : Output<Name>;

/** `run` is the request's own. An operation does not compile until it has a handler. */
export type Handlers<Names extends SessionOperation = SessionOperation> = {
  [Name in Names]: (input: Input<Name>, run: Run) => Result<Name> | Promise<Result<Name>>;
};

/** The handlers of the operations whose names start with one of these nouns. */
export type HandlersOf<Noun extends string> = Handlers<Extract<SessionOperation, Noun | `${Noun}.${string}`>>;

export function named<Key extends string, Item>(
  key: Key,
  { items, next }: Page<Item>,
): Record<Key, Item[]> & { next: string | null } {
  return { ...({ [key]: items } as Record<Key, Item[]>), next };
}
