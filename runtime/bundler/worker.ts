// The bundler's isolate. It has no network and no bindings, and never runs the code that it reads. Only worker-bundler's
// esbuild is used: its own resolution has one version of each package, and passes over an import that it cannot find.
import { createWorker } from "@cloudflare/worker-bundler";
import { WorkerEntrypoint } from "cloudflare:workers";
import type { Plugin } from "esbuild";
import { CLOUDFLARE_LIMITS, formatBytes, LIMITS, ON_CLOUDFLARE } from "../../capabilities/limits.ts";
import { sayIdle, sayRunning } from "../guest/trace.ts";
import { NODE_MODULES, STAND_INS } from "./builtins.ts";
import { type BundleRequest, type BundlerApi, importsIn, type PackageTypes } from "./protocol.ts";
import { EMPTY, Tree } from "./tree.ts";
import { BadPackage, unpack } from "./unpack.ts";

// worker-bundler says on each start that it is experimental.
console.warn = () => undefined;

const ONLY_PARTS = 'Import only the parts that you need, as in "name/part".';

interface Limit {
  bytes: number;
  text: string;
}

function limitOf({ isOnCloudflare }: BundleRequest, name: "unpackedBytes" | "packageTypeBytes" | "bundleBytes"): Limit {
  const bytes = (isOnCloudflare ? CLOUDFLARE_LIMITS : LIMITS)[name];
  return { bytes, text: formatBytes(bytes) + (isOnCloudflare ? ` ${ON_CLOUDFLARE}` : "") };
}

async function treeOf({ lock, tarballs }: BundleRequest, limit: Limit, heartbeat: () => void): Promise<Tree> {
  const files = new Map<string, Uint8Array>();
  let bytes = 0;
  for (const [id, tarball] of Object.entries(tarballs)) {
    heartbeat();
    for (const [path, content] of await unpack(id, tarball, (name) => /\.([cm]?js|json|d\.[cm]?ts)$/.test(name))) {
      files.set(`/${id}/${path}`, content);
      bytes += content.length;
    }
    if (bytes > limit.bytes)
      throw new BadPackage(
        `The packages hold more code and types than the limit of ${limit.text}. Use fewer or smaller ones.`,
      );
  }
  return new Tree(lock, files);
}

function typesOf(tree: Tree, specifiers: string[], limit: Limit): PackageTypes {
  const types: PackageTypes = { files: {}, links: {} };
  let size = 0;
  const pending: [file: string, imports: string[]][] = [["", specifiers]];
  for (const [file, imports] of pending) {
    for (const specifier of imports) {
      const target = tree.resolve(specifier, file, "types");
      if (!target) continue;
      (types.links[file] ??= {})[specifier] = target;
      if (target in types.files) continue;
      const text = (types.files[target] = tree.read(target));
      if ((size += text.length) > limit.bytes)
        throw new BadPackage(`The packages' types are over ${limit.text}. ${ONLY_PARTS}`);
      pending.push([
        target,
        [...importsIn(text), ...Array.from(text.matchAll(/<reference path=["']([^"']+)/g), ([, path]) => `./${path}`)],
      ]);
    }
  }
  return types;
}

function overTree(
  tree: Tree,
  entries: Map<string, string>,
  builtins: Set<string>,
  onLoad: (bytes: number) => void,
): Plugin {
  const loaders = [...entries].map(
    ([specifier, path]) => `${JSON.stringify(specifier)}: () => require(${JSON.stringify(path)})`,
  );
  const own = new Map([
    ["entry.js", `module.exports = { ${loaders.join()} };`],
    [EMPTY, ""],
    ...Object.entries(STAND_INS),
  ]);
  return {
    name: "packages",
    setup(build): void {
      const define = {
        "import.meta.url": '"file:///package.js"',
        __dirname: '"/"',
        __filename: '"/package.js"',
        "process.env.NODE_ENV": '"production"',
      };
      // With no dynamic import left, every module that the code can name comes through our `require`.
      Object.assign(build.initialOptions, {
        format: "cjs",
        platform: "neutral",
        supported: { "dynamic-import": false },
        legalComments: "none",
        logLevel: "silent",
        define,
      });
      build.onResolve({ filter: /./ }, ({ path, importer, kind }) => {
        if (kind === "entry-point" || importer === "entry.js") return { path, namespace: "npm" };
        const bare = path.replace(/^node:/, "");
        const isNodes = NODE_MODULES.includes(bare) || Object.hasOwn(STAND_INS, bare);
        const found = isNodes
          ? undefined
          : tree.resolve(path, importer, kind === "require-call" ? "require" : "import");
        if (found ?? Object.hasOwn(STAND_INS, bare)) return { path: found ?? bare, namespace: "npm" };
        if (isNodes) builtins.add(bare);
        // A require of something optional is often tried and caught. It fails when it runs, if it does.
        if (isNodes || (kind !== "import-statement" && !path.startsWith(".")))
          return { path: isNodes ? `node:${bare}` : path, external: true };
        return {
          errors: [
            {
              text: `it imports "${path}", which ${path.startsWith("node:") ? "a sandbox does not have" : "is not JavaScript or JSON among the packages"}`,
            },
          ],
        };
      });
      build.onLoad({ filter: /./, namespace: "npm" }, ({ path }) => {
        const contents = own.get(path) ?? tree.read(path);
        onLoad(contents.length);
        return { contents, loader: path.endsWith(".json") ? "json" : "js" };
      });
    },
  };
}

function explain(error: unknown): string {
  if (error instanceof BadPackage) return error.message;
  const { errors: [first] = [], message } = error as {
    errors?: { text: string; location?: { file: string } }[];
    message: string;
  };
  return `${first?.location?.file.replace(/^npm:\/?/, "") ?? "A package"} cannot be bundled: ${first?.text ?? message}. Use another package or version.`;
}

export default class Bundler extends WorkerEntrypoint implements BundlerApi {
  async bundle(request: BundleRequest, _?: undefined, trace?: string): ReturnType<BundlerApi["bundle"]> {
    const heartbeat = (): void => sayRunning(trace);
    try {
      const tree = await treeOf(request, limitOf(request, "unpackedBytes"), heartbeat);
      const entries = new Map(
        request.specifiers.flatMap((specifier) =>
          [tree.resolve(specifier, "", "import") ?? []].flat().map((path) => [specifier, path] as const),
        ),
      );
      const builtins = new Set<string>();
      const limit = limitOf(request, "bundleBytes");
      let loaded = 0;
      const onLoad = (bytes: number): void => {
        heartbeat();
        // esbuild's memory grows with what it reads, so it could run out before there is a bundle to measure.
        if (request.isOnCloudflare && (loaded += bytes) > 2 * limit.bytes)
          throw new BadPackage(`the imported packages are far over the limit of ${limit.text}`);
      };
      const { modules } = await createWorker({
        files: { "entry.js": "" },
        entryPoint: "entry.js",
        target: "es2024",
        __dangerouslyUseEsBuildPluginsDoNotUseOrYouWillBeFired: [overTree(tree, entries, builtins, onLoad)],
      });
      const code = modules["bundle.js"] as string;
      if (code.length > limit.bytes)
        throw new BadPackage(
          `The imported packages come to ${formatBytes(code.length)} of code, and the limit is ${limit.text}. ${ONLY_PARTS}`,
        );
      return {
        ok: true,
        code,
        specifiers: [...entries.keys()],
        builtins: [...builtins],
        types: typesOf(tree, request.specifiers, limitOf(request, "packageTypeBytes")),
      };
    } catch (error) {
      return { ok: false, message: explain(error) };
    } finally {
      sayIdle(trace);
    }
  }
}
