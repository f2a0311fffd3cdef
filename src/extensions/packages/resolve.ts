// Ranges to a lock. What the lock before had is kept wherever it still fits, so only what changed needs the registry.
import pLimit from "p-limit";
import major from "semver/functions/major.js";
import minor from "semver/functions/minor.js";
import satisfies from "semver/functions/satisfies.js";
import maxSatisfying from "semver/ranges/max-satisfying.js";
import validRange from "semver/ranges/valid.js";
import { LIMITS } from "../../../capabilities/limits.ts";
import { insteadOfNative } from "../../../runtime/bundler/advice.ts";
import { type Lock, nameOf, typesNameOf, versionOf } from "../../../runtime/bundler/protocol.ts";
import { BadPackage, unpack } from "../../../runtime/bundler/unpack.ts";
import { integrityOf, refused, type Registry } from "./registry.ts";

const NAME = /^(@[a-z0-9][\w.~-]*\/)?[a-z0-9][\w.~-]*$/i;

/** The guest's globals are the web's, and these would declare Node's over them. */
const NODE_TYPES = "@types/node";

const TOO_MANY = `The dependencies come to more than ${LIMITS.packages} packages. Use fewer or smaller ones.`;

/** "npm:other@^1" stands for another package. `by` follows its name in a message, as in ", which x@1.0.0 needs,". */
function wantedBy(alias: string, spec: string, by: string): { name: string; range: string } {
  const [, name = alias, range = spec] = /^npm:(@?[^@]+)@?(.*)$/.exec(spec) ?? [];
  const bad = [alias, name].find((each) => !NAME.test(each) || each.length > 214);
  if (bad !== undefined || alias === "whittle")
    throw refused(`${JSON.stringify((bad ?? alias).slice(0, 100))}${by} is not a package's name.`);
  if (range.length > 256 || (validRange(range) === null && !/^[a-z][\w.-]*$/i.test(range)))
    throw refused(
      `${alias}${by} is given as ${JSON.stringify(spec.slice(0, 100))}. Packages come only from the registry: give a range, such as "^1.2.0", or a tag.`,
    );
  return { name, range: range.trim() || "*" };
}

class Resolver {
  readonly lock: Lock;
  readonly #unread: string[] = [];
  /** The package that first needed each one. The extension's own have none. */
  readonly #parents = new Map<string, string>();

  constructor(
    private readonly registry: Registry,
    requested: Lock["requested"],
    private readonly before?: Lock,
  ) {
    this.lock = { requested, root: {}, packages: {} };
  }

  async resolve(): Promise<Lock> {
    const { lock, before } = this;
    const asked = Object.entries(lock.requested).filter(([alias]) => alias !== NODE_TYPES);
    if (asked.length > LIMITS.packages) throw refused(TOO_MANY);
    const isKept = ([alias, spec]: [string, string]): boolean =>
      before?.requested[alias] === spec && alias in before.root;
    await this.#prefetch(asked.filter((each) => !isKept(each)));
    for (const [alias, spec] of asked)
      lock.root[alias] = isKept([alias, spec]) ? this.#keep(before!.root[alias]!) : await this.#pick(alias, spec, "");
    for (const [alias, spec] of asked) {
      const types = typesNameOf(alias);
      if (alias.startsWith("@types/") || types in lock.root) continue;
      const id = isKept([alias, spec])
        ? before!.root[types] && this.#keep(before!.root[types])
        : await this.#typesFor(lock.root[alias]!);
      if (id) lock.root[types] = id;
    }
    // A level at a time, in order, so that the same registry always gives the same lock.
    while (this.#unread.length > 0) {
      const level = await Promise.all(this.#unread.splice(0).map(async (id) => [id, await this.#needsOf(id)] as const));
      await this.#prefetch(level.flatMap(([, needs]) => needs.filter(([alias]) => !(alias in lock.root))));
      for (const [id, needs] of level) {
        for (const [alias, spec, isPeer] of needs) {
          const chosen =
            (isPeer && this.#peerOf(id, alias, spec)) || (await this.#pick(alias, spec, `, which ${id} needs,`));
          lock.packages[id]!.dependencies[alias] = chosen;
          this.#noteParent(chosen, id);
        }
      }
    }
    return lock;
  }

  #noteParent(id: string, parent: string): void {
    if (!this.#parents.has(id) && !Object.values(this.lock.root).includes(id)) this.#parents.set(id, parent);
  }

  /** A peer is the copy that the nearest package above has, or else the extension's. */
  #peerOf(id: string, alias: string, range: string): string | undefined {
    const { root, packages } = this.lock;
    const fits = (peer: string): boolean =>
      validRange(range) === null || satisfies(versionOf(peer), range, { includePrerelease: true });
    const above = new Set([id]);
    for (const each of above) {
      const parent = this.#parents.get(each);
      if (!parent) break;
      const { dependencies } = packages[parent]!;
      const peer = nameOf(parent) === alias ? parent : Object.hasOwn(dependencies, alias) && dependencies[alias];
      if (peer) return peer;
      above.add(parent);
    }
    const peer = Object.hasOwn(root, alias) ? root[alias] : undefined;
    if (!peer || fits(peer)) return peer;
    if (above.size > 1) return undefined;
    throw refused(
      `${id} works with ${alias} "${range}", and the extension asks for ${peer}. Change the range of one of them.`,
    );
  }

  async #prefetch(wanted: [string, string, ...unknown[]][]): Promise<void> {
    const names = wanted
      .slice(0, LIMITS.packages)
      .flatMap(([alias, spec]) => (NAME.test(alias) && !spec.includes(":") ? alias : []));
    // A failure is met again, with its context, by whoever needs the listing.
    await pLimit(6).map(names, (name) => this.registry.listing(name).catch(() => undefined));
  }

  async #needsOf(id: string): Promise<[alias: string, spec: string, isPeer: boolean][]> {
    const { dependencies, optionalDependencies, peerDependencies, peerDependenciesMeta } =
      await this.registry.manifest(id);
    const own = Object.entries(dependencies).filter(
      ([alias]) => !(alias in optionalDependencies) && !(alias in peerDependencies),
    );
    const peers = Object.entries(peerDependencies).filter(
      ([alias]) => alias in dependencies || !peerDependenciesMeta[alias]?.optional || alias in this.lock.root,
    );
    return [...own, ...peers]
      .filter(([alias]) => alias !== NODE_TYPES)
      .map(([alias, spec]) => [alias, spec, alias in peerDependencies]);
  }

  /** Takes over a package of the lock before, with all below it. */
  #keep(id: string): string {
    if (id in this.lock.packages) return id;
    const { dependencies } = (this.lock.packages[id] = structuredClone(this.before!.packages[id]!));
    const isChanged = (alias: string): boolean => this.before!.requested[alias] !== this.lock.requested[alias];
    // What the extension now asks for may be a peer of it, so it is read again.
    if ([...Object.keys(dependencies), ...Object.keys(this.lock.requested)].some(isChanged)) this.#unread.push(id);
    for (const [alias, each] of Object.entries(dependencies)) {
      if (isChanged(alias)) delete dependencies[alias];
      else this.#keep(each);
    }
    return id;
  }

  async #pick(alias: string, spec: string, by: string): Promise<string> {
    const { name, range } = wantedBy(alias, spec, by);
    const fits = (id: string): boolean => nameOf(id) === name && satisfies(versionOf(id), range);
    const chosen = Object.keys(this.lock.packages).find(fits);
    if (chosen) return chosen;
    const listing = await this.registry.listing(name);
    if (!listing) throw refused(`The package ${name}${by} is not in the registry. Check its name.`);
    const { "dist-tags": tags, versions } = listing;
    const latestIfItFits = satisfies(tags.latest ?? "", range) ? tags.latest : undefined;
    const tagged = Object.hasOwn(tags, range) ? tags[range] : latestIfItFits;
    const version = tagged ?? maxSatisfying(Object.keys(versions), range);
    if (!version || !/^[\w.+-]+$/.test(version))
      throw refused(`No version of ${name}${by} matches "${range}". The latest is ${tags.latest ?? "not known"}.`);
    const id = `${name}@${version}`;
    if (id in this.lock.packages) return id;
    if (Object.keys(this.lock.packages).length >= LIMITS.packages) throw refused(TOO_MANY);
    const manifest = await this.registry.manifest(id);
    if (manifest.gypfile)
      throw refused(`${id}${by} is a native addon, which a sandbox cannot run. ${insteadOfNative(name)}`);
    this.lock.packages[id] = { integrity: integrityOf(id, manifest), dependencies: {} };
    this.#unread.push(id);
    return id;
  }

  /** Its @types package, if it has no declarations of its own and there is one. */
  async #typesFor(id: string): Promise<string | undefined> {
    const tarball = await this.registry.tarball(id, this.lock.packages[id]!.integrity);
    const declarations = await unpack(id, tarball, (path) => /\.d\.[cm]?ts$/.test(path), 1).catch((error: unknown) => {
      throw error instanceof BadPackage ? refused(error.message) : error;
    });
    const name = typesNameOf(nameOf(id));
    const listing = declarations.size > 0 ? undefined : await this.registry.listing(name);
    if (!listing) return undefined;
    // They follow the package's major and minor version. A later one may be an empty stub.
    const version = versionOf(id);
    const ranges = [`<=${major(version)}.${minor(version)}`, `<=${major(version)}`];
    return this.#pick(
      name,
      ranges.map((range) => maxSatisfying(Object.keys(listing.versions), range)).find(Boolean) ?? "*",
      "",
    );
  }
}

export function resolveLock(registry: Registry, requested: Lock["requested"], before?: Lock): Promise<Lock> {
  return new Resolver(registry, requested, before).resolve();
}

/** What a person is shown of a change: "name 1.0.0", or "name 1.0.0 → 2.0.0". Indirect dependencies count too. */
export function dependencyDiff(
  before: Lock | undefined,
  after: Lock | undefined,
): { added: string[]; changed: string[]; removed: string[] } {
  const versionsIn = (lock?: Lock): Map<string, string> =>
    new Map(
      [...Map.groupBy(Object.keys(lock?.packages ?? {}).sort(), nameOf)].map(([name, ids]) => [
        name,
        ids.map(versionOf).join(", "),
      ]),
    );
  const old = versionsIn(before);
  const next = versionsIn(after);
  const only = (these: typeof old, others: typeof old): string[] =>
    [...these].filter(([name]) => !others.has(name)).map((entry) => entry.join(" "));
  const changed = [...next].filter(([name, versions]) => old.has(name) && old.get(name) !== versions);
  return {
    added: only(next, old),
    changed: changed.map(([name, versions]) => `${name} ${old.get(name)} → ${versions}`),
    removed: only(old, next),
  };
}
