// What an ES module sees of a module that it imports. It exists before that module has run, for the sake of cycles.

type Getter = () => unknown;

export class Namespace {
  readonly object = Object.create(null, { [Symbol.toStringTag]: { value: "Module" } }) as Record<string, unknown>;
  readonly #getters = new Map<string, Getter>();
  /** The modules that `export *` from this one. */
  readonly #followers: Namespace[] = [];

  /** The first export of a name stands. */
  add(name: string, get: Getter): void {
    if (this.#getters.has(name)) return;
    this.#getters.set(name, get);
    Object.defineProperty(this.object, name, { get, enumerable: name !== "__esModule", configurable: true });
    if (name !== "default") for (const follower of this.#followers) follower.add(name, get);
  }

  follow(source: Namespace): void {
    source.#followers.push(this);
    for (const [name, get] of source.#getters) if (name !== "default") this.add(name, get);
  }

  /** Node makes CommonJS's exports the default as a whole. Code that was written for a bundler heeds `__esModule`. */
  fill(exports: unknown, isAsNode: boolean): void {
    const given = Object(exports) as Record<string, unknown>;
    if (isAsNode || !given.__esModule || !("default" in given)) this.add("default", () => exports);
    for (const name of Object.keys(given)) this.add(name, () => given[name]);
    Object.setPrototypeOf(this.object, given);
  }
}
