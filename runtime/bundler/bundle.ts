// The files that an extension's imports reach, as the module packages.js. Each stays a file of its own, so a package
// starts as it does in Node, and only one is ever held as a syntax tree.
import { formatBytes } from "../../capabilities/limits.ts";
import { METER, RESERVED_PREFIX } from "../guards/insert.ts";
import { nodeModuleOf, UNDICI } from "../guest/node-modules.ts";
import { type PackageFile, TIMER_NAMES } from "../guest/protocol.ts";
import { type WrappedFile, wrapFile } from "./file.ts";
import type { Bundled, Lock } from "./protocol.ts";
import { idOf, type Tree } from "./tree.ts";
import { BadPackage } from "./unpack.ts";

export interface Limit {
  bytes: number;
  text: string;
}

const TIMERS = `${RESERVED_PREFIX}Timers`;
const CODE_FOLDER = /^(|dist|lib|src|build|bin|test|tests|docs|examples?)$/;

const cannotBundle = (path: string, why: string): BadPackage =>
  new BadPackage(`${path.slice(1)} cannot be bundled: ${why}. Use another package or version.`);

export class Bundle {
  /** Each file, and whether a failure to read it may wait until it is asked for. */
  readonly #reached = new Map<string, { isOptional: boolean }>();
  readonly #bytesById = new Map<string, number>();
  readonly #makers = new Map<string, string>();
  readonly #data = new Map<string, string>();
  #bytes = 0;

  constructor(
    private readonly tree: Tree,
    private readonly limits: { whole: Limit; file: Limit },
  ) {}

  /** `onFile` is called between two files. */
  build(
    imported: string[],
    { root }: Lock,
    onFile: () => void,
  ): Pick<Bundled, "code" | "data" | "specifiers" | "makesCode"> {
    const entries = imported.flatMap((specifier) => {
      const path = this.tree.resolve(specifier, "", "import");
      return path ? [[specifier, this.#reach(path, false)] as const] : [];
    });
    const files: string[] = [];
    for (const path of this.#reached.keys()) {
      onFile();
      const entry = `${JSON.stringify(path)}:${this.#entryFor(path)}`;
      files.push(entry);
      this.#count(idOf(path), entry.length);
    }
    // The last parameters hide the runtime's own, whose `require` would hand out any module.
    const head = `(${METER},${TIMERS},require,module,exports,__filename,__dirname)=>{const{${TIMER_NAMES.join()}}=${TIMERS};`;
    const makers = Object.entries(root).filter(([, id]) => this.#makers.has(id));
    return {
      code: `module.exports={entries:${JSON.stringify(Object.fromEntries(entries))},files:${head}return{\n${files.join(",\n")}\n}}}`,
      data: Object.fromEntries(this.#data),
      specifiers: entries.map(([specifier]) => specifier),
      makesCode: Object.fromEntries(makers.map(([name, id]) => [name, this.#makers.get(id)!])),
    };
  }

  #reach(path: string, isOptional: boolean): string {
    if (path === UNDICI) return path;
    this.#reached.set(path, { isOptional: isOptional && this.#reached.get(path)?.isOptional !== false });
    return path;
  }

  /** A `PackageFile`, as code. */
  #entryFor(path: string): string {
    const source = this.tree.read(path);
    if (path.endsWith(".json")) return JSON.stringify({ json: source } satisfies PackageFile);
    const { file } = this.limits;
    const isModule = this.tree.isModule(path);
    let wrapped: WrappedFile;
    try {
      if (source.length > file.bytes) throw new RangeError(`it is over the limit of ${file.text} for one file`);
      wrapped = wrapFile(source, isModule);
    } catch (error) {
      const failure = cannotBundle(path, (error as Error).message);
      if (!this.#reached.get(path)!.isOptional) throw failure;
      return JSON.stringify({ failure: failure.message } satisfies PackageFile);
    }
    const id = idOf(path);
    if (wrapped.makesCode && !this.#makers.has(id)) this.#makers.set(id, path.slice(id.length + 2));
    if (/["'](node:)?(graceful-)?fs\b/.test(source) && /__dirname|import\.meta\.|\.resolve\(/.test(source))
      this.#addData(id, source);
    const data = {
      ...this.#linksOf(path, wrapped),
      ...(isModule && { isModule }),
      ...(wrapped.awaits && { awaits: true }),
    };
    return `{...${JSON.stringify(data satisfies PackageFile)},run:${wrapped.code}}`;
  }

  /** For a file that may read others of its package: those whose name, or whose folder's name, ends a part of a string in it. */
  #addData(id: string, source: string): void {
    const named = new Set(source.match(/(?<=["'`/])[\w.@-]{1,100}(?=["'`/])/g));
    for (const path of this.tree.dataOf(id).filter((each) => !this.#data.has(each))) {
      const [folder = "", name = ""] = path
        .slice(id.length + 1)
        .split("/")
        .slice(-2);
      if (!named.has(name) && !(named.has(folder) && !CODE_FOLDER.test(folder))) continue;
      const base64 = this.tree.readBase64(path);
      this.#data.set(path, base64);
      this.#count(id, base64.length);
    }
  }

  #linksOf(path: string, { declared, asked }: WrappedFile): Pick<PackageFile, "declared" | "import" | "require"> {
    const { isOptional } = this.#reached.get(path)!;
    const links = { import: new Map<string, string>(), require: new Map<string, string>() };
    for (const specifier of declared?.filter((each) => !nodeModuleOf(each)) ?? []) {
      const target = this.tree.resolve(specifier, path, "import");
      if (target) links.import.set(specifier, this.#reach(target, isOptional));
      else if (!isOptional) {
        const why = specifier.startsWith("node:")
          ? "a sandbox does not have"
          : "is not JavaScript or JSON among the packages";
        throw cannotBundle(path, `it imports "${specifier}", which ${why}`);
      }
    }
    // What is asked for at run time is often optional, and tried and caught. It fails when it runs, if it does.
    for (const { specifier, isPrefix, purpose } of asked) {
      if (isPrefix) for (const each of this.tree.completions(specifier, path)) this.#reach(each, true);
      const target = !isPrefix && !nodeModuleOf(specifier) && this.tree.resolve(specifier, path, purpose);
      if (target) links[purpose].set(specifier, this.#reach(target, true));
    }
    return { declared, import: Object.fromEntries(links.import), require: Object.fromEntries(links.require) };
  }

  #count(id: string, bytes: number): void {
    this.#bytesById.set(id, (this.#bytesById.get(id) ?? 0) + bytes);
    if ((this.#bytes += bytes) <= this.limits.whole.bytes) return;
    const largest = [...this.#bytesById].sort(([, a], [, b]) => b - a).slice(0, 3);
    const sizes = largest.map(([each, size]) => `${each} (${formatBytes(size)})`).join(", ");
    throw new BadPackage(
      `The imported packages come to more code than the limit of ${this.limits.whole.text}. The largest so far: ${sizes}. Put them in separate extensions, use a package that does less, or call the API with fetch.`,
    );
  }
}
