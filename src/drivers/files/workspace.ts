// Stages an effect's changes to the workspace, for the kernel to commit.
import { holds } from "../../../capabilities/compare.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Performed, RunView } from "../../kernel/effect.ts";
import type { StoredTree, Tree } from "../../storage/files/tree.ts";
import type { Undo } from "../../storage/files/undo.ts";
import { Locks } from "../../storage/locks.ts";
import { Overlay } from "./overlay.ts";

const EMPTY: Tree = {
  entry: () => undefined,
  children: () => [],
  descendants: () => [],
  read: () => Promise.reject(new Error("An empty tree has no contents.")),
};

export interface Staged<T> extends Required<Pick<Performed, "write" | "release">> {
  value: T;
  /** How many files and folders it changes. */
  changed: number;
}

export class Workspace {
  /** One effect at a time, from its first read to its commit, so it is atomic even while it waits for the bucket. */
  readonly #locks = new Locks();
  readonly #scratches = new WeakMap<object, Overlay>();

  constructor(
    private readonly tree: StoredTree,
    private readonly undo: Undo,
  ) {}

  /** `work` reaches only the folders of the run's grant. */
  async stage<T>(run: RunView, work: (overlay: Overlay) => T | Promise<T>): Promise<Staged<T>> {
    const { contents } = this.tree;
    const { scratch } = run.grant;
    const unlock = await this.#locks.acquire(scratch ? "scratch" : "stored");
    const uploads = new Map<string, string>();
    const release = (committed: boolean): void => {
      if (!committed) for (const upload of uploads.values()) contents.deleteUpload(upload);
      unlock();
    };
    try {
      const overlay = scratch ? this.#scratchOf(scratch) : new Overlay(this.tree);
      const value = await attempt(overlay, run, work);
      if (scratch) return { value, changed: 0, write: () => undefined, release };
      const changes = await overlay.changes();
      const fresh = overlay.newContents();
      for (const [id, content] of fresh) {
        const upload = await contents.upload(content);
        if (upload) uploads.set(id, upload);
      }
      const write = (): void => {
        for (const [id, content] of fresh) contents.add(id, content, uploads.get(id));
        if (run.executionId) this.undo.record(run.executionId, changes);
        this.tree.apply(changes);
      };
      return { value, changed: changes.length, write, release };
    } catch (error) {
      release(false);
      throw error;
    }
  }

  #scratchOf(key: object): Overlay {
    if (!this.#scratches.has(key)) this.#scratches.set(key, new Overlay(EMPTY));
    return this.#scratches.get(key)!;
  }
}

/** Whatever the shell's methods throw is about the caller's input: bad JSON, a bad archive, a bad pattern. */
async function attempt<T>(overlay: Overlay, run: RunView, work: (overlay: Overlay) => T | Promise<T>): Promise<T> {
  const permissions = run.grant.permissions();
  overlay.begin((mode, target) => holds(permissions, { kind: `state.${mode}`, target }));
  try {
    return await work(overlay);
  } catch (error) {
    throw (
      overlay.refusal ??
      (error instanceof WhittleError ? error : new WhittleError("invalid_input", (error as Error).message))
    );
  }
}
