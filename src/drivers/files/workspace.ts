// Stages an effect's changes to the workspace, for the kernel to commit.
import { holds } from "../../../capabilities/compare.ts";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { foldPaths } from "../../../capabilities/paths.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Preview } from "../../contract/shapes.ts";
import type { Performed, RunView } from "../../kernel/effect.ts";
import type { FileChange, StoredTree, Tree } from "../../storage/files/tree.ts";
import type { Undo } from "../../storage/files/undo.ts";
import { Locks } from "../../storage/locks.ts";
import { runToEnd } from "../../storage/pace.ts";
import { diffsOf } from "./diffs.ts";
import { Overlay } from "./overlay.ts";

const noContents = (): Promise<never> => Promise.reject(new Error("An empty tree has no contents."));
const EMPTY: Tree = {
  entry: () => undefined,
  children: () => [],
  descendants: () => [],
  read: noContents,
  start: noContents,
};

/** A commit of more than this gives the thread up as it goes. */
const LONG = { changes: 100, bytes: 512 * 1024 };

const WRITTEN_PATHS = 20;

export interface Staged<T> extends Required<Pick<Performed, "write" | "release">> {
  longWrite?: Iterable<unknown>;
  value: T;
  /** How many files and folders it changes. */
  changed: number;
  /** The files among them, for the audit log. Where there are many, their folders. */
  written?: string[];
}

export class Workspace {
  /** One effect at a time, from its first read to its commit, so it is atomic even while it waits for the bucket. */
  readonly #locks = new Locks();
  /** Those of examples and previews, which are never stored. */
  readonly #overlays = new WeakMap<object, Overlay>();

  constructor(
    private readonly tree: StoredTree,
    private readonly undo: Undo,
  ) {}

  /** `work` reaches only the folders of the run's grant. `more` are further writes, for the same transaction. */
  async stage<T>(
    run: RunView,
    work: (overlay: Overlay) => T | Promise<T>,
    more: Iterable<void> = [],
  ): Promise<Staged<T>> {
    const { tree, undo } = this;
    const { contents } = tree;
    const { scratch } = run.grant;
    const unlock = await this.#locks.acquire(scratch ? "scratch" : "stored");
    const uploads = new Map<string, string>();
    const release = (committed: boolean): void => {
      if (!committed) for (const upload of uploads.values()) contents.deleteUpload(upload);
      unlock();
    };
    try {
      if (run.preview) return { value: await this.#preview(run, work), changed: 0, write: () => undefined, release };
      const overlay = scratch ? this.#kept(scratch, EMPTY) : new Overlay(this.tree);
      const value = await attempt(overlay, run, work);
      if (scratch) return { value, changed: 0, write: () => undefined, release };
      const changes = await overlay.changes();
      const fresh = overlay.newContents();
      for (const [id, content] of fresh) {
        const upload = await contents.upload(content);
        if (upload) uploads.set(id, upload);
      }
      const steps = (function* (): Generator<void> {
        for (const [id, content] of fresh) {
          yield* contents.add(id, content, uploads.get(id));
          yield;
        }
        if (run.executionId) yield* undo.record(run.executionId, changes);
        yield* tree.apply(changes);
        yield* more;
      })();
      const isLong = changes.length > LONG.changes || overlay.size > LONG.bytes;
      return {
        value,
        changed: changes.length,
        written: writtenIn(changes),
        longWrite: isLong ? steps : undefined,
        write: () => runToEnd(steps),
        release,
      };
    } catch (error) {
      release(false);
      throw error;
    }
  }

  previewed({ preview }: RunView): Promise<Preview["files"]> {
    return this.#locks.with("stored", () => diffsOf(this.#kept(preview!, this.tree), this.tree));
  }

  /** A preview's writes stay in one overlay. A method that fails leaves none there, as it would leave none stored. */
  async #preview<T>(run: RunView, work: (overlay: Overlay) => T | Promise<T>): Promise<T> {
    const overlay = this.#kept(run.preview!, this.tree);
    const undo = overlay.mark();
    try {
      const value = await attempt(overlay, run, work);
      if (overlay.size <= LIMITS.overlayBytes) return value;
      throw new WhittleError(
        "limit_exceeded",
        `A preview writes at most ${formatBytes(LIMITS.overlayBytes)} to files.`,
      );
    } catch (error) {
      undo();
      throw error;
    } finally {
      overlay.trim();
    }
  }

  #kept(key: object, base: Tree): Overlay {
    if (!this.#overlays.has(key)) this.#overlays.set(key, new Overlay(base));
    return this.#overlays.get(key)!;
  }
}

function writtenIn(changes: FileChange[]): string[] | undefined {
  const files = changes.filter(({ before, after }) => before?.content || after?.content);
  const names = foldPaths(new Map(files.map(({ path }) => [path, true])), WRITTEN_PATHS, () => true);
  return changes.length > 0 ? [...names.keys()] : undefined;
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
