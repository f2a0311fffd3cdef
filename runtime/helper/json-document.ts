// A JSON file in memory, for @cloudflare/shell to query and update. That parses and prints the whole file, which would
// respell its numbers. So those that would not come back as they are pass through it as strings.
import { FileSystemStateBackend } from "@cloudflare/shell";
import { WhittleError } from "../../capabilities/errors.ts";

const FILE = "/document.json";

export type Update = Parameters<FileSystemStateBackend["updateJson"]>[1];

/** The shell walks inherited properties too, so `constructor.keys` would lead it out of the document into the host. */
function checkStaysInside(document: unknown, query: string): void {
  let node = document;
  for (const key of query
    .trim()
    .split(/[.[\]]/)
    .filter(Boolean)) {
    const holder = Object(node ?? {}) as Record<string, unknown>;
    if (key in holder && !Object.hasOwn(holder, key))
      throw new WhittleError("invalid_input", `A JSON path cannot go through "${key}".`);
    node = holder[key];
  }
}

export class JsonDocument {
  readonly #prefix = crypto.randomUUID();
  readonly #backend: FileSystemStateBackend;

  constructor(path: string, text: string, keepsDigits: boolean) {
    const keep = (_key: string, value: unknown, context?: { source: string }): unknown =>
      typeof value === "number" && String(value) !== context!.source ? this.#prefix + context!.source : value;
    let value: unknown;
    try {
      value = JSON.parse(text, keepsDigits ? keep : undefined);
    } catch (error) {
      throw new WhittleError("invalid_input", `Invalid JSON in ${path}: ${(error as Error).message}`);
    }
    this.#backend = new FileSystemStateBackend({ files: { [FILE]: JSON.stringify(value) } });
  }

  /** As JSON, if there is such a value. */
  async query(query: string): Promise<string | undefined> {
    checkStaysInside(await this.#backend.readJson(FILE), query);
    const value = await this.#backend.queryJson(FILE, query);
    return value === undefined ? undefined : this.#withNumbers(JSON.stringify(value));
  }

  /** Gives the new text. One operation at a time, since each changes what the next one's path leads to. */
  async update(operations: Update): Promise<string> {
    for (const operation of operations) {
      checkStaysInside(await this.#backend.readJson(FILE), operation.path);
      await this.#backend.updateJson(FILE, [operation]);
    }
    return this.#withNumbers(await this.#backend.readFile(FILE));
  }

  #withNumbers(json: string): string {
    return json.replace(new RegExp(`"${this.#prefix}([^"]+)"`, "g"), "$1");
  }
}
