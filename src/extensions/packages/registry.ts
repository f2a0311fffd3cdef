// The configured npm registries, and where they redirect to. A package cannot send a request anywhere else.
import { LRUCache } from "lru-cache";
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import * as z from "zod";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { nameOf, versionOf } from "../../../runtime/bundler/protocol.ts";
import { WhittleError } from "../../contract/errors.ts";
import { Npmrc, type RegistrySettings } from "./npmrc.ts";
import { Timeout } from "../../storage/deadline.ts";

const TIMEOUT_MS = 30_000;
const ACCEPT = "application/vnd.npm.install-v1+json, application/json;q=0.8, */*;q=0.1";

const Ranges = z.record(z.string(), z.string()).default({});
const Manifest = z.object({
  dependencies: Ranges,
  optionalDependencies: Ranges,
  peerDependencies: Ranges,
  peerDependenciesMeta: z.record(z.string(), z.object({ optional: z.boolean().optional() })).default({}),
  gypfile: z.boolean().optional(),
  dist: z.object({ tarball: z.string(), integrity: z.string().optional(), shasum: z.string().optional() }),
});
export type Manifest = z.infer<typeof Manifest>;

const Listing = z.object({ "dist-tags": Ranges, versions: z.record(z.string(), z.unknown()).default({}) });
export type Listing = z.infer<typeof Listing>;

export const refused = (message: string): WhittleError => new WhittleError("dependency_failed", message);

/** Verified tarballs, by their hash, for every session of this isolate. */
const tarballs = new LRUCache<string, Uint8Array>({
  maxSize: 16 * 1024 * 1024,
  sizeCalculation: ({ length }) => length || 1,
});

export function integrityOf(id: string, { dist }: Manifest): string {
  const hashes = dist.integrity?.split(/\s+/) ?? [];
  const strongest = ["sha512-", "sha384-", "sha256-", "sha1-"].flatMap((kind) =>
    hashes.filter((hash) => hash.startsWith(kind)),
  )[0];
  const integrity = strongest ?? (dist.shasum && `sha1-${Buffer.from(dist.shasum, "hex").toString("base64")}`);
  if (!integrity) throw refused(`The registry gives no integrity hash for ${id}, so it cannot be verified.`);
  return integrity;
}

/** For one deploy: it remembers what it has been told. */
export class Registry {
  readonly #listings = new Map<string, Promise<Listing | undefined>>();
  #npmrc: Npmrc | undefined;

  constructor(
    private readonly settings: RegistrySettings,
    private readonly send: typeof fetch,
  ) {}

  /** Undefined if there is no such package. */
  listing(name: string): Promise<Listing | undefined> {
    const load = async (): Promise<Listing | undefined> => {
      const bytes = await this.#get(
        name,
        name.replace("/", "%2f"),
        LIMITS.listingBytes,
        `The list of ${name}'s versions`,
      );
      try {
        return bytes && Listing.parse(JSON.parse(bytes.toString()));
      } catch {
        throw new WhittleError(
          "registry_failed",
          `The registry's answer about ${name} is not a package's description. Check WHITTLE_NPM_REGISTRY.`,
        );
      }
    };
    if (!this.#listings.has(name)) this.#listings.set(name, load());
    return this.#listings.get(name)!;
  }

  async manifest(id: string): Promise<Manifest> {
    const manifest = Manifest.safeParse((await this.listing(nameOf(id)))?.versions[versionOf(id)]).data;
    if (!manifest) throw refused(`The registry has no usable ${id}.`);
    return manifest;
  }

  async tarball(id: string, integrity: string): Promise<Uint8Array> {
    const known = tarballs.get(`${id} ${integrity}`);
    if (known) return known;
    const bytes = await this.#get(
      nameOf(id),
      (await this.manifest(id)).dist.tarball,
      LIMITS.tarballBytes,
      `The tarball of ${id}`,
    );
    if (!bytes) throw refused(`The registry lists ${id}, and has no tarball for it.`);
    const [algorithm = "", expected] = integrity.split("-");
    if (!/^sha(1|256|384|512)$/.test(algorithm) || createHash(algorithm).update(bytes).digest("base64") !== expected)
      throw refused(
        `The tarball of ${id} does not match its integrity hash, so it was not used. It may have been tampered with.`,
      );
    tarballs.set(`${id} ${integrity}`, bytes);
    return bytes;
  }

  async #get(name: string, path: string, limit: number, what: string): Promise<Buffer | undefined> {
    const npmrc = (this.#npmrc ??= new Npmrc(this.settings));
    const base = await npmrc.registryOf(name);
    const down = (why: string): WhittleError =>
      new WhittleError(
        "registry_failed",
        `The registry at ${base.host} ${why}, and nothing was changed. Try again later.`,
      );
    try {
      let url = new URL(path, base.origin + base.pathname);
      if (url.origin !== base.origin)
        throw refused(`${what} is at ${url.origin}, which is not the configured registry, so it was not fetched.`);
      for (let hops = 0; ; hops++) {
        const authorization = url.origin === base.origin && npmrc.authorizationFor(base, url);
        const headers = { accept: ACCEPT, ...(authorization && { authorization }) };
        using timeout = new Timeout(TIMEOUT_MS);
        const response = await this.send(url, { headers, redirect: "manual", signal: timeout.signal });
        const { status } = response;
        if (response.ok) return await readUpTo(response, limit, what);
        await response.body?.cancel();
        if (status === 404) return undefined;
        if ((status === 401 || status === 403) && url.origin === base.origin) {
          const cure = authorization ? "Its credentials may have expired" : "It needs credentials";
          throw refused(
            `The registry at ${base.host} answered ${status} about ${name}. ${cure}: the admin sets them in WHITTLE_NPMRC.`,
          );
        }
        if (!response.headers.has("location") || hops >= LIMITS.redirects) throw down(`answered ${status}`);
        url = new URL(response.headers.get("location")!, url);
        if (url.protocol !== "https:" && url.protocol !== base.protocol)
          throw refused(`${what} was redirected to ${url.origin}, which is not HTTPS, so it was not fetched.`);
      }
    } catch (error) {
      throw error instanceof WhittleError ? error : down("could not be reached");
    }
  }
}

async function readUpTo(response: Response, limit: number, what: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    if ((size += chunk.length) > limit)
      throw refused(`${what} is over the limit of ${formatBytes(limit)}. Use a smaller package.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
