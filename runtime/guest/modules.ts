import { meter } from "./meter.ts";
import evaluatePackages, { builtins } from "./packages.js";
import files from "./program.js";
import { type ModuleTable, PACKAGE } from "./protocol.ts";

type Exports = Record<string, unknown>;

/** One instance of the author's modules. */
export class Modules {
  readonly #started = new Map<string, { exports: Exports; done?: unknown }>();

  #packages: Record<string, () => unknown> | undefined;

  constructor(private readonly table: ModuleTable) {}

  /** `require` cannot wait, so files that await at their top level are evaluated first, in import order. */
  async load(entry: string): Promise<{ exports: Exports }> {
    const visited = new Set<string>();
    const prepare = async (file: string): Promise<void> => {
      if (visited.has(file)) return;
      visited.add(file);
      for (const imported of Object.values(this.table[file]?.imports ?? {})) await prepare(imported);
      if (this.table[file]?.awaits) await this.#start(file).done;
    };
    await prepare(entry);
    // Wrapped, since an export named `then` would make the exports a thenable.
    return this.#start(entry);
  }

  /** Evaluates a file afresh, for what its top-level `return` gives. */
  evaluate(file: string): unknown {
    this.#started.delete(file);
    return this.#start(file).done;
  }

  #package(specifier: string): unknown {
    const module = { exports: {} as Record<string, () => unknown> };
    const require = (name: string): unknown => {
      if (Object.hasOwn(builtins, name)) return builtins[name];
      throw Object.assign(new Error(`Cannot find module '${name}'`), { code: "MODULE_NOT_FOUND" });
    };
    if (!this.#packages) evaluatePackages?.(module, require, meter);
    return (this.#packages ??= module.exports)[specifier]!();
  }

  #start(file: string): { exports: Exports; done?: unknown } {
    const known = this.#started.get(file);
    if (known) return known;
    const { json, imports = {} } = this.table[file] ?? {};
    const module: { exports: Exports; done?: unknown } = {
      exports: json === undefined ? {} : (JSON.parse(json) as Exports),
    };
    this.#started.set(file, module);
    const require = (specifier: string): unknown => {
      if (imports[specifier] === PACKAGE) return this.#package(specifier);
      if (Object.hasOwn(imports, specifier)) return this.#start(imports[specifier]!).exports;
      if (specifier === "whittle") return {};
      throw new Error(
        `Cannot import "${specifier}": only the extension's own files and dependencies can be imported, each by a literal name.`,
      );
    };
    if (json === undefined) module.done = files[file]?.call(undefined, module.exports, require, meter);
    return module;
  }
}
