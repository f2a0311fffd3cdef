import pLimit from "p-limit";
import { Refused } from "../../../runtime/sandbox/refused.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Database } from "../../storage/database.ts";
import { type Access, Draft } from "./overlay.ts";
import type { Change, StoredTree, Tree } from "../../storage/files/tree.ts";

export const ANYWHERE: Access = () => true;

export interface Transaction<T> {
  access: Access;
  work: (draft: Draft) => T | Promise<T>;
  /** Runs in the same SQL transaction as the changes. If it throws, nothing is changed. */
  record: (result: T, changes: readonly Change[]) => void;
}

/** Somewhere that state methods can run: the session's workspace, or a scratch one. */
export interface Files {
  transact<T>(transaction: Transaction<T>): Promise<T>;
}

/** Whatever the shell throws is about the caller's input: bad JSON, a bad archive, a bad pattern. */
async function attempt<T>(draft: Draft, { access, work }: Transaction<T>): Promise<T> {
  try {
    return await work(draft.begin(access));
  } catch (error) {
    throw (
      draft.refusal ??
      (error instanceof WhittleError || error instanceof Refused
        ? error
        : new WhittleError("invalid_input", (error as Error).message))
    );
  }
}

export class Workspace implements Files {
  /** One at a time, so a read-modify-write is atomic even while it waits for the bucket. */
  readonly #inTurn = pLimit(1);

  constructor(
    private readonly db: Database,
    readonly tree: StoredTree,
  ) {}

  transact<T>(transaction: Transaction<T>): Promise<T> {
    return this.#inTurn(async () => {
      const draft = new Draft(this.tree);
      const result = await attempt(draft, transaction);
      const changes = draft.changes();
      const fresh = draft.fresh();
      const uploaded = await this.tree.upload(fresh);
      try {
        this.db.transaction(() => this.tree.apply(changes, fresh, uploaded, () => transaction.record(result, changes)));
      } catch (error) {
        this.tree.unupload(uploaded);
        throw error;
      }
      return result;
    });
  }
}

const EMPTY: Tree = {
  entry: () => undefined,
  children: () => [],
  descendants: () => [],
  read: () => Promise.reject(new Error("An empty tree has no contents.")),
};

/** A workspace that starts empty and is never stored. */
export function scratchFiles(): Files {
  const draft = new Draft(EMPTY);
  const inTurn = pLimit(1);
  return { transact: (transaction) => inTurn(() => attempt(draft, transaction)) };
}
