// A preview's kv: what is stored, under writes that are kept in memory and thrown away.
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import { checkKvValue, type Kv } from "../storage/kv.ts";

export type KvStore = Pick<Kv, "get" | "put" | "keys" | "entries">;

export class KvOverlay implements KvStore {
  /** By owner and key. A key that was deleted has no value. */
  readonly #edits = new Map<string, Map<string, string | undefined>>();
  #size = 0;

  constructor(private readonly stored: KvStore) {}

  get(owner: string, key: string): string | undefined {
    const edits = this.#editsOf(owner);
    return edits.has(key) ? edits.get(key) : this.stored.get(owner, key);
  }

  put(owner: string, key: string, json: string | undefined): void {
    checkKvValue(json);
    const edits = this.#editsOf(owner);
    const size = this.#size + (json?.length ?? 0) - (edits.get(key)?.length ?? 0);
    if (size > LIMITS.overlayBytes)
      throw new WhittleError("limit_exceeded", `A preview writes at most ${formatBytes(LIMITS.overlayBytes)} to kv.`);
    this.#size = size;
    edits.set(key, json);
  }

  keys(owner: string, prefix: string): string[] {
    const stored = this.stored.keys(owner, prefix).map((key): [string, string] => [key, ""]);
    return this.#over(stored, owner, prefix).map(([key]) => key);
  }

  entries(owner: string, prefix: string): [string, string][] {
    return this.#over(this.stored.entries(owner, prefix), owner, prefix);
  }

  #over(stored: [string, string][], owner: string, prefix: string): [string, string][] {
    return [...new Map([...stored, ...this.#editsOf(owner)])]
      .filter((entry): entry is [string, string] => entry[1] !== undefined && entry[0].startsWith(prefix))
      .sort(([a], [b]) => (a < b ? -1 : 1));
  }

  #editsOf(owner: string): Map<string, string | undefined> {
    if (!this.#edits.has(owner)) this.#edits.set(owner, new Map());
    return this.#edits.get(owner)!;
  }
}
