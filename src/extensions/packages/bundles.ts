// An extension's dependencies as one guarded module with its types, so that packages which share a peer share its
// instance. A bundle is named by its content: the lock and what is imported.
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import {
  importsIn,
  type Lock,
  type PackageTypes,
  splitSpecifier,
  typesNameOf,
} from "../../../runtime/bundler/protocol.ts";
import type { Files } from "../../../runtime/compiler/protocol.ts";
import type { Sandboxes } from "../../../runtime/sandbox/sandboxes.ts";
import { canonicalJson } from "../../storage/canonical.ts";
import type { Database } from "../../storage/database.ts";
import { sha256 } from "../../storage/ids.ts";
import { refused, type Registry } from "./registry.ts";
import { resolveLock } from "./resolve.ts";

export interface Bundle {
  key: string;
  code: string;
  /** The imports that have code. Others have only types, or nothing. */
  specifiers: string[];
  types: PackageTypes;
}

const RESOLVED_FOR_MS = 5 * 60_000;

/** For every session of this isolate. */
const recent = new LRUCache<string, Bundle>({ maxSize: 12_000_000 });

export class Bundles {
  /** So that mending a refused source, or checking as one types, does not ask the registry each time. */
  readonly #resolved = new LRUCache<string, Lock>({ max: 50, ttl: RESOLVED_FOR_MS });

  constructor(
    private readonly db: Database,
    private readonly sandboxes: Sandboxes,
    readonly registry: () => Registry,
  ) {}

  async lockFor(
    extension: string,
    requested: Lock["requested"],
    before: Lock | undefined,
    registry: Registry,
  ): Promise<Lock | undefined> {
    if (Object.keys(requested).length === 0) return undefined;
    const known = [before, this.#resolved.get(extension)].find(
      (lock) => canonicalJson(lock?.requested) === canonicalJson(requested),
    );
    const lock = known ?? (await resolveLock(registry, requested, before));
    if (!known) this.#resolved.set(extension, lock);
    return lock;
  }

  forget(extension: string): void {
    this.#resolved.delete(extension);
  }

  async bundleFor(lock: Lock, files: Files, registry: Registry): Promise<Bundle> {
    const specifiers = importsIn(Object.values(files).join("\n"))
      .filter((each) => {
        const { name } = splitSpecifier(each);
        return Object.hasOwn(lock.root, name) || Object.hasOwn(lock.root, typesNameOf(name));
      })
      .sort();
    const key = sha256(canonicalJson([lock.root, lock.packages, specifiers]));
    return this.get(key) ?? this.#remember(await this.#make(key, lock, specifiers, registry));
  }

  get(key: string): Bundle | undefined {
    const packed = recent.has(key) ? undefined : this.db.value<string>("SELECT json FROM bundles WHERE key = ?", key);
    return packed ? this.#remember(JSON.parse(this.db.unpack(packed)) as Bundle) : recent.get(key);
  }

  /** Call within the transaction that stores a build. */
  keep(bundle: Bundle): void {
    if (!this.db.one("SELECT 1 FROM bundles WHERE key = ?", bundle.key))
      this.db.run("INSERT INTO bundles VALUES (?, ?)", bundle.key, this.db.pack(JSON.stringify(bundle)));
  }

  discard(key: string): void {
    this.db.discard(this.db.value<string>("DELETE FROM bundles WHERE key = ? RETURNING json", key));
  }

  #remember(bundle: Bundle): Bundle {
    recent.set(bundle.key, bundle, {
      size: Object.values(bundle.types.files).reduce((sum, text) => sum + text.length, bundle.code.length),
    });
    return bundle;
  }

  async #make(key: string, lock: Lock, specifiers: string[], registry: Registry): Promise<Bundle> {
    let size = 0;
    const fetched = await pLimit(6).map(Object.entries(lock.packages), async ([id, { integrity }]) => {
      const tarball = size > LIMITS.tarballBytes ? undefined : await registry.tarball(id, integrity);
      if (!tarball || (size += tarball.length) > LIMITS.tarballBytes)
        throw refused(
          `The packages' tarballs come to more than ${formatBytes(LIMITS.tarballBytes)}. Use fewer or smaller ones.`,
        );
      return [id, tarball] as const;
    });
    const bundled = await this.sandboxes.bundle({ lock, specifiers, tarballs: Object.fromEntries(fetched) });
    if (!bundled.ok) throw refused(bundled.message);
    const guarded = await this.sandboxes.compile("guard", { code: bundled.code, builtins: bundled.builtins });
    if (!guarded.ok) throw refused(guarded.message);
    return { key, code: guarded.code, specifiers: bundled.specifiers, types: bundled.types };
  }
}
