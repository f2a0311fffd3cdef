// Finding out what there is to call.
import { didYouMean } from "../../runtime/json/nearest.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Connector, Method } from "./connectors.ts";
import { type Findable, type Found, indexOf, search } from "./search.ts";
import type { Snippets } from "./snippets.ts";

export interface Description {
  path: string;
  kind: "connector" | "method" | "snippet";
  description?: string;
  types: string;
}

export class Reference {
  /** It is made again when what there is to find has changed. */
  #index: { key: string; built: ReturnType<typeof indexOf> } | undefined;

  constructor(
    readonly connectors: readonly Connector[],
    private readonly snippets: Snippets,
  ) {}

  async search(query: string): Promise<Found> {
    const byPath = this.#methods(this.connectors.filter(({ name, isAlias }) => name !== "codemode" && !isAlias));
    const methods = Array.from(byPath, ([path, { name, description }]): Findable => ({
      path,
      connector: path.split(".")[0]!,
      method: name,
      description,
      kind: "method",
    }));
    const snippets = this.snippets.all().map(({ name, description }): Findable => ({
      path: name,
      connector: "snippet",
      method: name,
      description,
      kind: "snippet",
    }));
    const items = [...methods, ...snippets];
    const key = items.map(({ path, description }) => `${path} ${description}`).join("\n");
    if (this.#index?.key !== key) this.#index = { key, built: indexOf(items) };
    const found = search(query, items, await this.#index.built);
    for (const result of found.results)
      result.requiresApproval = byPath.get(result.path)?.needsApproval?.() || undefined;
    return found;
  }

  describe(target: string): Description {
    const all = this.connectors;
    const connector = all.find(({ name }) => name === target);
    if (connector) {
      const { listed = [], unlisted = [] } = Object.groupBy(connector.methods(), ({ isUnlisted }) =>
        isUnlisted ? "unlisted" : "listed",
      );
      const members = listed.map((each) => `  ${each.signature()}\n`);
      const prefixes = [...new Set(unlisted.map(({ name }) => `${name.split("_")[0]}_*`))].join(", ");
      if (prefixes)
        members.push(`  // And ${unlisted.length} more, of large APIs: ${prefixes}. Search for one, in words.\n`);
      const description = connector.instructions?.();
      const types = `declare const ${target}: {\n${members.join("")}};`;
      return { path: target, kind: "connector", description, types };
    }
    const methods = this.#methods(all);
    const snippet = this.snippets.all().find(({ name }) => name === target);
    if (snippet) return { path: target, kind: "snippet", description: snippet.description, types: snippet.code };
    const [path, method] = methods.entries().find(([each, { name }]) => each === target || name === target) ?? [];
    if (method) return { path: path!, kind: "method", description: method.description, types: method.signature() };
    const paths = [...all.map(({ name }) => name), ...methods.keys()];
    throw new WhittleError(
      "not_found",
      `There is no connector, method or snippet "${target}".${didYouMean(target, paths)}`,
    );
  }

  #methods(connectors: readonly Connector[]): Map<string, Method> {
    return new Map(
      connectors.flatMap((each) => each.methods().map((method) => [`${each.name}.${method.name}`, method])),
    );
  }
}
