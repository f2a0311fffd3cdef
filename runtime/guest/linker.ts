// One instance of an extension's packages. It loads their files as Node would, from what runtime/bundler/ has made of them.
import { Namespace } from "./namespace.ts";
import { nodeModuleOf, UNDICI } from "./node-modules.ts";
import { requireNode } from "./node.ts";
import { PACKAGE_FOLDER, type PackageFile } from "./protocol.ts";
import { undici } from "./undici.ts";

type Purpose = "import" | "require";

/** What the code of a file is handed in place of `import`, `export` and `import.meta`. */
interface FileApi {
  meta: object;
  namespace(specifier: string): object;
  link(exports: [name: string, get: () => unknown][], stars: string[]): void;
  import(specifier: unknown): Promise<object>;
}

interface Module {
  exports: unknown;
  /** For an ES module that awaits at its top level, or imports one that does. */
  done?: Promise<unknown>;
  failure?: { error: unknown };
}

const folderOf = (path: string): string => path.slice(0, path.lastIndexOf("/"));
const ROOT = `/bundle/${PACKAGE_FOLDER}`;
const ENDINGS = ["", ".js", ".json", ".cjs", ".mjs", "/index.js", "/index.json"];

export class Linker {
  readonly #modules = new Map<string, Module>();
  readonly #namespaces = new Map<string, Namespace>();
  /** The ES modules that are linked, each stopped before its own first statement. */
  readonly #bodies = new Map<string, Iterator<unknown> | AsyncIterator<unknown>>();
  /** Whether `prepare` has anything to do. */
  readonly awaits: boolean;

  constructor(private readonly files: Record<string, PackageFile>) {
    this.awaits = Object.values(files).some(({ awaits }) => awaits);
  }

  /** `require` cannot wait, so an ES module that may have to is evaluated first. */
  async prepare(path: string): Promise<void> {
    if (!this.files[path]?.declared) return;
    // A body that awaits takes a microtask to come to rest after it is linked. Only then does it start in its turn.
    await Promise.resolve(this.#link(path));
    await this.#start(path).done;
  }

  /** What `require` gives for a file's path, or for the name of one of Node's modules. */
  load(path: string): unknown {
    const { exports } = this.#start(path);
    if (!this.files[path]?.declared) return exports;
    const namespace = exports as Record<string, unknown>;
    return "module.exports" in namespace ? namespace["module.exports"] : namespace;
  }

  #resolve(specifier: string, importer: string, purpose: Purpose): string {
    const links = this.files[importer]?.[purpose] ?? {};
    const linked = Object.hasOwn(links, specifier) ? links[specifier] : nodeModuleOf(specifier);
    const path = linked ?? this.#fileAt(specifier, importer);
    if (path) return path;
    const error = new Error(`Cannot find module '${specifier}', which ${importer.slice(1)} asks for`);
    throw Object.assign(error, { code: purpose === "import" ? "ERR_MODULE_NOT_FOUND" : "MODULE_NOT_FOUND" });
  }

  /** For a path or a URL that was put together at run time. */
  #fileAt(specifier: string, importer: string): string | undefined {
    if (!/^(\.{0,2}\/|file:)/.test(specifier)) return undefined;
    const stem = decodeURIComponent(new URL(specifier, `file://${ROOT}${importer}`).pathname).slice(ROOT.length);
    return ENDINGS.map((ending) => stem + ending).find((path) => Object.hasOwn(this.files, path));
  }

  #start(path: string): Module {
    const known = this.#modules.get(path);
    if (known?.failure) throw known.failure.error;
    if (known) return known;
    const file = this.files[path];
    const module = {
      exports: {},
      id: ROOT + path,
      filename: ROOT + path,
      paths: [],
      children: [],
      parent: {},
    } as Module;
    this.#modules.set(path, module);
    try {
      if (file) this.#evaluate(path, file, module);
      else module.exports = this.#nodeModule(path);
    } catch (error) {
      // As in Node, CommonJS is tried afresh the next time, and an ES module is not.
      if (file?.declared) module.failure = { error };
      else this.#modules.delete(path);
      throw error;
    }
    return module;
  }

  #evaluate(path: string, { json, failure, declared, awaits, run }: PackageFile, module: Module): void {
    if (failure !== undefined) throw new SyntaxError(failure);
    if (json !== undefined) {
      module.exports = JSON.parse(json);
      return;
    }
    if (declared) {
      module.exports = this.#namespaceOf(path, true).object;
      this.#link(path);
      // One that is further up a cycle has no `done` yet, and is not waited for.
      const pending = declared.flatMap((specifier) => this.#import(specifier, path).done ?? []);
      const runBody = (): unknown => this.#bodies.get(path)!.next();
      if (pending.length > 0) module.done = Promise.all(pending).then(runBody);
      else if (awaits) module.done = runBody() as Promise<unknown>;
      else runBody();
      return;
    }
    const require = this.#requireFor(path);
    const { exports } = Object.assign(module, { require });
    run!.call(exports, this.#apiFor(path), require, module, exports, ROOT + path, folderOf(ROOT + path));
  }

  /** Makes the exports of an ES module and of all below it known, before any of them runs. */
  #link(path: string): void {
    const { declared, run } = this.files[path] ?? {};
    if (!declared || this.#bodies.has(path)) return;
    const targets = declared.map((specifier) => this.#resolve(specifier, path, "import"));
    const body = run!.call(undefined, this.#apiFor(path), this.#requireFor(path)) as Iterator<unknown>;
    this.#bodies.set(path, body);
    body.next();
    for (const target of targets) this.#link(target);
  }

  #import(specifier: string, importer: string): { namespace: object; done?: Promise<unknown> } {
    const target = this.#resolve(specifier, importer, "import");
    const { isModule = false } = this.files[importer]!;
    const { exports, done } = this.#start(target);
    const namespace = this.#namespaceOf(target, isModule);
    if (!this.files[target]?.declared) namespace.fill(exports, isModule);
    return { namespace: namespace.object, done };
  }

  #nodeModule(name: string): unknown {
    if (name === UNDICI) return undici();
    if (name !== "module") return requireNode(name);
    const createRequire = (from: unknown): unknown => this.#requireFor(String(from).split(ROOT)[1] ?? "");
    return { ...(requireNode(name) as object), createRequire };
  }

  #requireFor(path: string): unknown {
    const require = (specifier: string): unknown => this.load(this.#resolve(specifier, path, "require"));
    const resolve = (specifier: string): string => ROOT + this.#resolve(specifier, path, "require");
    return Object.assign(require, { resolve, cache: {}, extensions: {} });
  }

  /** CommonJS has two, since importers differ on what its default is. */
  #namespaceOf(path: string, isAsNode: boolean): Namespace {
    const key = isAsNode || this.files[path]?.declared ? path : `bundled ${path}`;
    if (!this.#namespaces.has(key)) this.#namespaces.set(key, new Namespace());
    return this.#namespaces.get(key)!;
  }

  #apiFor(path: string): FileApi {
    const { isModule = false } = this.files[path]!;
    const targetOf = (specifier: string): string => this.#resolve(specifier, path, "import");
    const namespaceOf = (specifier: string): Namespace => this.#namespaceOf(targetOf(specifier), isModule);
    return {
      meta: {
        url: `file://${ROOT}${path}`,
        filename: ROOT + path,
        dirname: folderOf(ROOT + path),
        resolve: (specifier: string) => `file://${ROOT}${targetOf(specifier)}`,
      },
      namespace: (specifier) => namespaceOf(specifier).object,
      link: (exports, stars) => {
        const own = this.#namespaceOf(path, true);
        for (const [name, get] of exports) own.add(name, get);
        own.add("__esModule", () => true);
        for (const specifier of stars) own.follow(namespaceOf(specifier));
      },
      import: async (given) => {
        const specifier = String(await given);
        if (this.awaits) await this.prepare(targetOf(specifier));
        return this.#import(specifier, path).namespace;
      },
    };
  }
}
