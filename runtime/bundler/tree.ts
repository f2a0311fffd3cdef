// Node's resolution, over a lock. Each package is the folder /<id>, so two versions of one can stand side by side.
import { exports as fromExports, imports as fromImports, type Options, type Package } from "resolve.exports";
import { normalizePath, parentOf } from "../../capabilities/paths.ts";
import { type Lock, nameOf, splitSpecifier, typesNameOf } from "./protocol.ts";

export type Purpose = "import" | "require" | "types";

/** What a package's `browser` field puts in place of a file that it does without. */
export const EMPTY = "/empty.js";

interface Manifest extends Package {
  types?: string;
  typings?: string;
}

const decoder = new TextDecoder();
const idOf = (path: string): string => /^\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? "";

function candidates(path: string, purpose: Purpose): string[] {
  if (purpose !== "types") return ["", ".js", ".mjs", ".cjs", ".json"].map((ending) => path + ending);
  return /\.d\.[cm]?ts$/.test(path)
    ? [path]
    : [path.replace(/\.([cm]?)[jt]s$/, ".d.$1ts"), path.replace(/(\.[cm]?js)?$/, ".d.ts")].filter(
        (each) => each !== path,
      );
}

export class Tree {
  readonly #manifests = new Map<string, Manifest>();

  constructor(
    private readonly lock: Lock,
    private readonly files: ReadonlyMap<string, Uint8Array>,
  ) {}

  read(path: string): string {
    return decoder.decode(this.files.get(path));
  }

  /** `importer` is "" for the extension itself. */
  resolve(specifier: string, importer: string, purpose: Purpose): string | undefined {
    const id = idOf(importer);
    const swapped = purpose === "types" ? undefined : this.#swap(id, specifier);
    if (swapped !== undefined && !specifier.startsWith(".")) return swapped;
    let found: string | undefined;
    if (/^\.\.?(\/|$)/.test(specifier))
      found = this.#file(normalizePath(`${parentOf(importer)}/${specifier}`), purpose);
    else if (specifier.startsWith("#")) found = this.#mapped(id, fromImports, specifier, purpose);
    else {
      const { name, subpath } = splitSpecifier(specifier);
      for (const each of purpose === "types" ? [name, typesNameOf(name)] : [name])
        found ??= this.#entry(this.#packageFor(each, id), subpath, purpose);
    }
    return found && purpose !== "types"
      ? (this.#swap(idOf(found), `.${found.slice(idOf(found).length + 1)}`) ?? found)
      : found;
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
    if (!this.#manifests.has(path))
      this.#manifests.set(path, (this.files.has(path) ? JSON.parse(this.read(path)) : {}) as Manifest);
    return this.#manifests.get(path)!;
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
    const kinds = purpose === "require" ? ["require", "import"] : ["import", "require"];
    for (const conditions of kinds.flatMap((kind) => [
      [kind, "workerd", "worker", "browser"],
      [kind, "node"],
    ])) {
      try {
        const [target] =
          map(this.#manifest(`/${id}`), name, { unsafe: true, conditions: [...conditions, purpose] }) ?? [];
        const found =
          target &&
          (target.startsWith(".")
            ? this.#file(normalizePath(`/${id}/${target}`), purpose)
            : this.resolve(target.replace(/^#/, ""), `/${id}/`, purpose));
        if (found) return found;
      } catch {
        // It has nothing under these conditions.
      }
    }
    return undefined;
  }

  #file(path: string, purpose: Purpose): string | undefined {
    const exact = (stem: string): string | undefined =>
      candidates(normalizePath(stem), purpose).find((each) => this.files.has(each));
    const { types, typings, browser, module, main } = this.#manifest(path);
    const fields: unknown[] = {
      types: [types, typings, main],
      import: [browser, module, main],
      require: [browser, main, module],
    }[purpose];
    const mains = fields
      .filter((field) => typeof field === "string")
      .flatMap((field) => [`${path}/${field}`, `${path}/${field}/index`]);
    return [path, ...mains, `${path}/index`].map(exact).find(Boolean);
  }
}
