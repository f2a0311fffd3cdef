// Node's resolution, over a lock. Each package is the folder /<id>, so two versions of one can stand side by side.
//
// A sandbox has Node's modules and no DOM. So of a package's builds it takes the one for workers, or else Node's. The
// browser's are for a second try, since a build for Node may need sockets, threads or native code.
import { exports as fromExports, imports as fromImports, type Options, type Package } from "resolve.exports";
import { normalizePath, parentOf } from "../../capabilities/paths.ts";
import { UNDICI } from "../guest/node-modules.ts";
import { type Builds, type Lock, nameOf, splitSpecifier, typesNameOf } from "./protocol.ts";
import { BadPackage } from "./unpack.ts";

export type Purpose = "import" | "require" | "types";

/** What a package's `browser` field puts in place of a file that it does without. */
const EMPTY = "/empty.js";

interface Manifest extends Package {
  type?: string;
  types?: string;
  typings?: string;
}

const CODE = /\.([cm]?js|json)$/;

const decoder = new TextDecoder();
export const idOf = (path: string): string => /^\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? "";

function candidates(path: string, purpose: Purpose): string[] {
  if (purpose !== "types")
    return ["", ".js", ".json", ".mjs", ".cjs"].map((ending) => path + ending).filter((each) => CODE.test(each));
  return /\.d\.[cm]?[jt]s$/.test(path)
    ? [path.replace(/js$/, "ts")]
    : [path.replace(/\.([cm]?)[jt]s$/, ".d.$1ts"), path.replace(/(\.[cm]?js)?$/, ".d.ts")].filter(
        (each) => each !== path,
      );
}

export class Tree {
  readonly #manifests = new Map<string, Manifest>();
  #data: Map<string, string[]> | undefined;

  constructor(
    private readonly lock: Lock,
    private readonly files: ReadonlyMap<string, Uint8Array>,
    private readonly builds: Builds,
  ) {}

  /** Whether a package that has been looked at has builds for both. */
  get hasOtherBuilds(): boolean {
    const hasBoth = ({ browser, exports, imports }: Manifest): boolean =>
      !!browser || /"(node|browser)":/.test(JSON.stringify([exports, imports]));
    return this.#manifests.values().some(hasBoth);
  }

  read(path: string): string {
    return decoder.decode(this.files.get(path));
  }

  readBase64(path: string): string {
    return (this.files.get(path) as Uint8Array & { toBase64(): string }).toBase64();
  }

  /** The files of a package that are neither JavaScript nor types. */
  dataOf(id: string): string[] {
    this.#data ??= Map.groupBy(
      this.files.keys().filter((path) => !/\.[cm]?[jt]s$/.test(path)),
      idOf,
    );
    return this.#data.get(id) ?? [];
  }

  /** `importer` is "" for the extension itself. */
  resolve(specifier: string, importer: string, purpose: Purpose): string | undefined {
    if (specifier === UNDICI && purpose !== "types" && this.#packageFor(UNDICI, idOf(importer))) return UNDICI;
    if (this.builds === "node" || purpose === "types") return this.#find(specifier, importer, purpose);
    const swapped = specifier.startsWith(".") ? undefined : this.#swap(idOf(importer), specifier);
    const found = swapped ?? this.#find(specifier, importer, purpose);
    return swapped ?? (found && (this.#swap(idOf(found), `.${found.slice(idOf(found).length + 1)}`) ?? found));
  }

  #swap(id: string, name: string): string | undefined {
    const { browser } = this.#manifest(`/${id}`);
    if (typeof browser !== "object" || !browser) return undefined;
    const key = [name, name.replace(/^\.\//, ""), name.replace(/\.js$/, "")].find((each) =>
      Object.hasOwn(browser, each),
    );
    const to = key && (browser as Record<string, string | false>)[key];
    return to === false ? EMPTY : to ? this.#file(normalizePath(`/${id}/${to}`), "require") : undefined;
  }

  #find(specifier: string, importer: string, purpose: Purpose): string | undefined {
    const id = idOf(importer);
    if (/^\.\.?(\/|$)/.test(specifier))
      return this.#file(normalizePath(`${parentOf(importer)}/${specifier}`), purpose, /(^|\/)\.{0,2}$/.test(specifier));
    if (specifier.startsWith("#")) return this.#mapped(id, fromImports, specifier, purpose);
    const { name, subpath } = splitSpecifier(specifier);
    const own = this.#entry(this.#packageFor(name, id), subpath, purpose);
    return (
      own ?? (purpose === "types" ? this.#entry(this.#packageFor(typesNameOf(name), id), subpath, purpose) : undefined)
    );
  }

  /** Whether Node would read this file as an ES module. */
  isModule(path: string): boolean {
    let folder = parentOf(path);
    while (folder !== "/" && !this.files.has(`${folder}/package.json`)) folder = parentOf(folder);
    return path.endsWith(".mjs") || (path.endsWith(".js") && this.#manifest(folder).type === "module");
  }

  /** The files that `require("./locale/" + name)` may mean. Where no folder is named, all below would be too many. */
  completions(prefix: string, importer: string): string[] {
    if (!/^\.\.?\//.test(prefix)) return [];
    const start = normalizePath(`${parentOf(importer)}/${prefix}_`).slice(0, -1);
    const rest = /[^./]/.test(prefix) ? CODE : /^[^/]+(\/index)?\.([cm]?js|json)$/;
    const paths = this.files.keys().filter((path) => path.startsWith(start) && rest.test(path.slice(start.length)));
    return paths.filter((path) => idOf(path) === idOf(importer)).toArray();
  }

  /** A package that forgot to declare a dependency gets the extension's or a neighbour's, as it would under npm. */
  #packageFor(name: string, importer: string): string | undefined {
    const { root, packages } = this.lock;
    const among = (ids: Record<string, string> = {}): string | undefined =>
      Object.hasOwn(ids, name) ? ids[name] : undefined;
    if (!importer) return among(root);
    return (
      among(packages[importer]?.dependencies) ??
      (nameOf(importer) === name ? importer : (among(root) ?? Object.keys(packages).find((id) => nameOf(id) === name)))
    );
  }

  #manifest(folder: string): Manifest {
    const path = `${folder}/package.json`;
    try {
      if (!this.#manifests.has(path))
        this.#manifests.set(path, Object(this.files.has(path) ? JSON.parse(this.read(path)) : {}) as Manifest);
    } catch {
      throw new BadPackage(`${path.slice(1)} is not valid JSON. Use another package or version.`);
    }
    return this.#manifests.get(path)!;
  }

  #entry(id: string | undefined, subpath: string, purpose: Purpose): string | undefined {
    if (!id) return undefined;
    const isMapped = this.#manifest(`/${id}`).exports;
    const mapped = isMapped ? this.#mapped(id, fromExports, subpath, purpose) : undefined;
    return (
      mapped ?? (isMapped && purpose !== "types" ? undefined : this.#file(normalizePath(`/${id}/${subpath}`), purpose))
    );
  }

  #mapped(
    id: string,
    map: (manifest: Package, name: string, options: Options) => string[] | void,
    name: string,
    purpose: Purpose,
  ): string | undefined {
    const under = (...conditions: string[]): string | undefined => {
      try {
        return map(this.#manifest(`/${id}`), name, { unsafe: true, conditions: [...conditions, purpose] })?.[0];
      } catch {
        return undefined;
      }
    };
    for (const kind of purpose === "require" ? ["require", "import"] : ["import", "require", "default"]) {
      const forWorkers = under(kind, "workerd", "worker");
      const targets =
        this.builds === "node"
          ? [forWorkers !== under(kind) && forWorkers, under(kind, "node"), under(kind, "browser")]
          : [under(kind, "workerd", "worker", "browser"), under(kind, "node")];
      for (const target of [...targets, under(kind)].filter((each) => typeof each === "string")) {
        const found = target.startsWith(".")
          ? this.#file(normalizePath(`/${id}/${target}`), purpose)
          : this.resolve(target.replace(/^#/, ""), `/${id}/`, purpose);
        if (found) return found;
      }
    }
    return undefined;
  }

  #file(path: string, purpose: Purpose, isFolder = false): string | undefined {
    const exact = (stem: string): string | undefined =>
      candidates(normalizePath(stem), purpose).find((each) => this.files.has(each));
    const { types, typings, browser, module, main } = this.#manifest(path);
    const fields: unknown[] =
      purpose === "types"
        ? [types, typings, main]
        : this.builds === "node"
          ? [main, module, browser]
          : [browser, purpose === "import" && module, main, module];
    const mains = fields
      .filter((field) => typeof field === "string")
      .flatMap((field) => [`${path}/${field}`, `${path}/${field}/index`]);
    return [...(isFolder ? [] : [path]), ...mains, `${path}/index`].map(exact).find(Boolean);
  }
}
