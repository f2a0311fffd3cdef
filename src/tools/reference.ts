// Finding out what there is to call.
import { didYouMean } from "../../runtime/json/nearest.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Connector } from "./connectors.ts";
import { type Findable, type Found, search } from "./search.ts";
import type { Snippets } from "./snippets.ts";

export interface Description {
  path: string;
  kind: "connector" | "method" | "snippet";
  description?: string;
  types: string;
}

export class Reference {
  constructor(
    readonly connectors: readonly Connector[],
    private readonly snippets: Snippets,
  ) {}

  search(query: string): Promise<Found> {
    const methods = this.connectors
      .filter(({ name, isAlias }) => name !== "codemode" && !isAlias)
      .flatMap((connector) =>
        connector.methods().map(({ name, description, needsApproval }): Findable => ({
          path: `${connector.name}.${name}`,
          connector: connector.name,
          method: name,
          description,
          requiresApproval: needsApproval || undefined,
          kind: "method",
        })),
      );
    const snippets = this.snippets.all().map(({ name, description }): Findable => ({
      path: name,
      connector: "snippet",
      method: name,
      description,
      kind: "snippet",
    }));
    return search(query, [...methods, ...snippets]);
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
    const methods = all.flatMap((each) =>
      each.methods().map((method) => ({ ...method, path: `${each.name}.${method.name}` })),
    );
    const snippet = this.snippets.all().find(({ name }) => name === target);
    if (snippet) return { path: target, kind: "snippet", description: snippet.description, types: snippet.code };
    const method = methods.find(({ path, name }) => path === target || name === target);
    if (method)
      return { path: method.path, kind: "method", description: method.description, types: method.signature() };
    const paths = [...all.map(({ name }) => name), ...methods.map(({ path }) => path)];
    throw new WhittleError(
      "not_found",
      `There is no connector, method or snippet "${target}".${didYouMean(target, paths)}`,
    );
  }
}
