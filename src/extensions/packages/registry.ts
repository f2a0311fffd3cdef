// The configured npm registry, and nowhere else.
import { LRUCache } from "lru-cache";
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import * as z from "zod";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { nameOf, versionOf } from "../../../runtime/bundler/protocol.ts";
import { WhittleError } from "../../contract/errors.ts";

const TIMEOUT_MS = 30_000;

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
  #url: Promise<string | undefined> | undefined;

  constructor(
    private readonly configured: () => Promise<string | undefined>,
    private readonly send: typeof fetch,
  ) {}

  /** Undefined if there is no such package. */
  listing(name: string): Promise<Listing | undefined> {
    const load = async (): Promise<Listing | undefined> => {
      const bytes = await this.#get(name.replace("/", "%2f"), LIMITS.listingBytes, `The list of ${name}'s versions`);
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
    const bytes = await this.#get((await this.manifest(id)).dist.tarball, LIMITS.tarballBytes, `The tarball of ${id}`);
    if (!bytes) throw refused(`The registry lists ${id}, and has no tarball for it.`);
    const [algorithm = "", expected] = integrity.split("-");
    if (!/^sha(1|256|384|512)$/.test(algorithm) || createHash(algorithm).update(bytes).digest("base64") !== expected)
      throw refused(
        `The tarball of ${id} does not match its integrity hash, so it was not used. It may have been tampered with.`,
      );
    tarballs.set(`${id} ${integrity}`, bytes);
    return bytes;
  }

  async #get(path: string, limit: number, what: string): Promise<Buffer | undefined> {
    const base = URL.parse((await (this.#url ??= this.configured()))?.replace(/\/*$/, "/") ?? "");
    if (!base)
      throw new WhittleError(
        "dependency_failed",
        "This server has no npm registry, so `dependencies` are refused. Set WHITTLE_NPM_REGISTRY, or send the code as files.",
      );
    const login =
      base.username && Buffer.from(decodeURIComponent(`${base.username}:${base.password}`)).toString("base64");
    const headers = {
      accept: "application/vnd.npm.install-v1+json, application/json;q=0.8, */*;q=0.1",
      ...(login && { authorization: `Basic ${login}` }),
    };
    const down = (why: string): WhittleError =>
      new WhittleError(
        "registry_failed",
        `The registry at ${base.host} ${why}, and nothing was changed. Try again later.`,
      );
    try {
      for (let [url, hops] = [new URL(path, base.origin + base.pathname), 0]; ; hops++) {
        if (url.origin !== base.origin)
          throw refused(`${what} is at ${url.origin}, which is not the configured registry, so it was not fetched.`);
        const response = await this.send(url, { headers, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
        if (response.ok) return await readUpTo(response, limit, what);
        await response.body?.cancel();
        if (response.status === 404) return undefined;
        if (!response.headers.has("location") || hops >= LIMITS.redirects) throw down(`answered ${response.status}`);
        url = new URL(response.headers.get("location")!, url);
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
