import { LIMITS } from "../../capabilities/limits.ts";
import { Linker } from "./linker.ts";
import { beginStarting, meter } from "./meter.ts";
import { NODE } from "./node-modules.ts";
import { timers } from "./node-timers.ts";
import { requireNode } from "./node.ts";
import bundle from "./packages.js";
import files from "./program.js";
import { type ModuleTable, PACKAGE, type PackageBundle, type SingleFileBundle } from "./protocol.ts";

type Exports = Record<string, unknown>;

const START_FACTOR = bundle ? LIMITS.startCpuFactor : 1;

const pathOf = (specifier: string): string => (bundle as PackageBundle).entries[specifier]!;

/** Node gives a CommonJS module whole as its default export, also where it claims to be an ES module and has none. */
function withDefault(exports: unknown): unknown {
  const given = Object(exports) as Exports;
  if (given.__esModule && !("default" in given)) Reflect.defineProperty(given, "default", { value: given });
  return exports;
}

/** One instance of the author's modules. */
export class Modules {
  readonly #started = new Map<string, { exports: Exports; done?: unknown }>();

  readonly #linker = typeof bundle === "object" ? new Linker(bundle.files(meter, timers)) : undefined;
  #loaders: Record<string, () => unknown> | undefined;

  constructor(private readonly table: ModuleTable) {}

  /** `require` cannot wait, so files that await at their top level are evaluated first, in import order. */
  async load(entry: string): Promise<{ exports: Exports }> {
    const visited = new Set<string>();
    const prepare = async (file: string): Promise<void> => {
      if (visited.has(file)) return;
      visited.add(file);
      for (const [specifier, imported] of Object.entries(this.table[file]?.imports ?? {}))
        await (imported === PACKAGE && this.#linker?.awaits
          ? this.#linker.prepare(pathOf(specifier))
          : prepare(imported));
      if (this.table[file]?.awaits) await this.#start(file).done;
    };
    const endStarting = beginStarting(START_FACTOR);
    try {
      await prepare(entry);
      // Wrapped, since an export named `then` would make the exports a thenable.
      return this.#start(entry);
    } finally {
      endStarting();
    }
  }

  /** Evaluates a file afresh, for what its top-level `return` gives. */
  evaluate(file: string): unknown {
    this.#started.delete(file);
    return this.#start(file).done;
  }

  #package(specifier: string): unknown {
    // An `import()` may start it in the middle of a call.
    const endStarting = beginStarting(START_FACTOR);
    try {
      if (this.#linker) return withDefault(this.#linker.load(pathOf(specifier)));
      const module = { exports: {} };
      if (!this.#loaders) (bundle as SingleFileBundle)(module, requireNode, meter);
      return (this.#loaders ??= module.exports as Record<string, () => unknown>)[specifier]!();
    } finally {
      endStarting();
    }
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
      if (imports[specifier] === NODE) return requireNode(specifier);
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
