// An extension's dependencies as one guarded module with its types, so that packages which share a peer share its
// instance. A bundle is named by its content: the lock and what is imported.
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { CLOUDFLARE_LIMITS, formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import {
  type Builds,
  type Bundled,
  type BundleRequest,
  importsIn,
  type Lock,
  splitSpecifier,
  typesNameOf,
} from "../../../runtime/bundler/protocol.ts";
import type { Files } from "../../../runtime/compiler/protocol.ts";
import type { Sandboxes } from "../../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../../contract/errors.ts";
import { canonicalJson } from "../../storage/canonical.ts";
import type { Database } from "../../storage/database.ts";
import { sha256 } from "../../storage/ids.ts";
import { refused, type Registry } from "./registry.ts";
import { resolveLock } from "./resolve.ts";

export interface Bundle extends Bundled {
  key: string;
  builds?: Builds;
}

class Unbundled extends WhittleError {
  constructor(message: string) {
    super("dependency_failed", message);
  }
}

const RESOLVED_FOR_MS = 5 * 60_000;

/** For every session of this isolate. */
let recent: LRUCache<string, Bundle> | undefined;

export function typeBytesOf({ types }: Bundle): number {
  return Object.values(types.files).reduce((sum, text) => sum + text.length, 0);
}

export class Bundles {
  /** So that mending a refused source, or checking as one types, does not ask the registry each time. */
  readonly #resolved = new LRUCache<string, Lock>({ max: 50, ttl: RESOLVED_FOR_MS });
  readonly #recent: LRUCache<string, Bundle>;

  constructor(
    private readonly db: Database,
    private readonly sandboxes: Sandboxes,
    readonly registry: () => Registry,
  ) {
    this.#recent = recent ??= new LRUCache({ maxSize: sandboxes.isOnCloudflare ? 12_000_000 : 64_000_000 });
  }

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

  /** With no `builds` it takes Node's, unless those cannot be bundled or a stored version has had to do without them. */
  async bundleFor(lock: Lock, files: Files, registry: Registry, builds?: Builds): Promise<Bundle> {
    const specifiers = importsIn(Object.values(files).join("\n"))
      .filter((each) => {
        const { name } = splitSpecifier(each);
        return Object.hasOwn(lock.root, name) || Object.hasOwn(lock.root, typesNameOf(name));
      })
      .sort();
    const keyOf = (whose: Builds): string => sha256(canonicalJson([lock.root, lock.packages, specifiers, whose]));
    const bundleOf = async (whose: Builds): Promise<Bundle> =>
      this.get(keyOf(whose)) ??
      this.#remember(await this.#make(keyOf(whose), { lock, specifiers, builds: whose }, registry));
    if (builds) return bundleOf(builds);
    if (this.#isStored(keyOf("browser"))) return bundleOf("browser");
    try {
      return await bundleOf("node");
    } catch (error) {
      if (!(error instanceof Unbundled)) throw error;
      return bundleOf("browser").catch(() => Promise.reject(error));
    }
  }

  get(key: string): Bundle | undefined {
    const cached = this.#recent.get(key);
    if (cached) return cached;
    const stored = this.db.json<Bundle>("SELECT json FROM bundles WHERE key = ?", key);
    return stored && this.#remember(stored);
  }

  /** Call within the transaction that stores a build. */
  keep(bundle: Bundle): void {
    if (!this.#isStored(bundle.key))
      this.db.run("INSERT INTO bundles VALUES (?, ?)", bundle.key, this.db.pack(JSON.stringify(bundle)));
  }

  discard(key: string): void {
    this.db.discard(this.db.value<string>("DELETE FROM bundles WHERE key = ? RETURNING json", key));
  }

  #isStored(key: string): boolean {
    return !!this.db.one("SELECT 1 FROM bundles WHERE key = ?", key);
  }

  #remember(bundle: Bundle): Bundle {
    this.#recent.set(bundle.key, bundle, { size: bundle.code.length + typeBytesOf(bundle) });
    return bundle;
  }

  async #make(key: string, request: Omit<BundleRequest, "tarballs">, registry: Registry): Promise<Bundle> {
    const { tarballBytes } = this.sandboxes.isOnCloudflare ? CLOUDFLARE_LIMITS : LIMITS;
    let size = 0;
    const fetched = await pLimit(6).map(Object.entries(request.lock.packages), async ([id, { integrity }]) => {
      const tarball = size > tarballBytes ? undefined : await registry.tarball(id, integrity);
      if (!tarball || (size += tarball.length) > tarballBytes)
        throw refused(
          `The packages' tarballs come to more than ${formatBytes(tarballBytes)}. Use fewer or smaller ones.`,
        );
      return [id, tarball] as const;
    });
    const bundled = await this.sandboxes.bundle({ ...request, tarballs: Object.fromEntries(fetched) });
    if (!bundled.ok) throw new Unbundled(bundled.message);
    const { ok: _, code, ...rest } = bundled;
    return { ...rest, key, builds: request.builds, code: new TextDecoder().decode(code) };
  }
}
