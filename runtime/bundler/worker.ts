// The bundler's isolate. It has no network and no bindings, and never runs the code that it reads.
import { WorkerEntrypoint } from "cloudflare:workers";
import { CLOUDFLARE_LIMITS, formatBytes, LIMITS, ON_CLOUDFLARE } from "../../capabilities/limits.ts";
import { sayIdle, sayRunning } from "../guest/trace.ts";
import { Bundle, type Limit } from "./bundle.ts";
import type { BundleRequest, BundlerApi } from "./protocol.ts";
import { Tree } from "./tree.ts";
import { typesOf } from "./types.ts";
import { BadPackage, unpack } from "./unpack.ts";

const CODE_OR_TYPES = /\.([cm]?js|json|d\.[cm]?ts)$/;
const NOT_DATA = /\.(map|md|[cm]?tsx?|flow|wasm)$/;

function limitOf({ isOnCloudflare }: BundleRequest, name: keyof typeof LIMITS & keyof typeof CLOUDFLARE_LIMITS): Limit {
  const bytes = (isOnCloudflare ? CLOUDFLARE_LIMITS : LIMITS)[name];
  return { bytes, text: formatBytes(bytes) + (isOnCloudflare ? ` ${ON_CLOUDFLARE}` : "") };
}

async function treeOf({ lock, tarballs, builds }: BundleRequest, limit: Limit, heartbeat: () => void): Promise<Tree> {
  const files = new Map<string, Uint8Array>();
  let bytes = 0;
  let dataBytes = 0;
  for (const [id, tarball] of Object.entries(tarballs)) {
    heartbeat();
    for (const [path, content] of await unpack(
      id,
      tarball,
      (name) => CODE_OR_TYPES.test(name) || !NOT_DATA.test(name),
    )) {
      if (CODE_OR_TYPES.test(path)) bytes += content.length;
      // Few are ever read, so a package is not refused for them.
      else if ((dataBytes += content.length) > limit.bytes / 4) continue;
      files.set(`/${id}/${path}`, content);
    }
    if (bytes > limit.bytes)
      throw new BadPackage(
        `The packages hold more code and types than the limit of ${limit.text}. Use fewer or smaller ones.`,
      );
  }
  return new Tree(lock, files, builds);
}

export default class Bundler extends WorkerEntrypoint implements BundlerApi {
  async bundle(request: BundleRequest, _?: undefined, trace?: string): ReturnType<BundlerApi["bundle"]> {
    const heartbeat = (): void => sayRunning(trace);
    try {
      const tree = await treeOf(request, limitOf(request, "unpackedBytes"), heartbeat);
      const limits = { whole: limitOf(request, "bundleBytes"), file: limitOf(request, "packageFileBytes") };
      const { code, ...rest } = new Bundle(tree, limits).build(request.specifiers, request.lock, heartbeat);
      const limit = limitOf(request, "packageTypeBytes");
      const { types, leftOut } = typesOf(tree, request.specifiers, limit.bytes);
      const overLimit = { specifiers: leftOut, limit: limit.text };
      return {
        ok: true,
        code: new TextEncoder().encode(code),
        ...rest,
        types,
        overLimit,
        hasOtherBuilds: tree.hasOtherBuilds,
      };
    } catch (error) {
      if (!(error instanceof BadPackage)) throw error;
      return { ok: false, message: error.message };
    } finally {
      sayIdle(trace);
    }
  }
}
