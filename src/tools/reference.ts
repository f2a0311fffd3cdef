// Finding out what there is to call. The only user of @cloudflare/codemode.
import type { CodemodeConnector, createCodemodeRuntime, Executor } from "@cloudflare/codemode";
import { didYouMean } from "../../runtime/json/nearest.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Connector } from "./connectors.ts";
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

  /** Codemode's own ranking. Its runtime is given our snippets, so it never opens its facet and second database. */
  async search(query: string): ReturnType<ReturnType<typeof createCodemodeRuntime>["search"]> {
    const { createCodemodeRuntime } = await import("@cloudflare/codemode");
    const connectors = this.connectors
      .filter(({ name }) => name !== "codemode")
      .map((connector) => {
        const methods = connector.methods();
        const descriptors = Object.fromEntries(methods.map(({ name, description }) => [name, { description }]));
        const annotations = Object.fromEntries(
          methods.map(({ name, needsApproval }) => [name, { requiresApproval: needsApproval }]),
        );
        return {
          name: () => connector.name,
          describe: () => ({ name: connector.name, descriptors, annotations }),
        } as unknown as CodemodeConnector;
      });
    const runtime = createCodemodeRuntime({ connectors, ctx: {} as DurableObjectState, executor: {} as Executor });
    return Object.assign(runtime, { snippets: () => this.snippets.all() }).search(query);
  }

  describe(target: string): Description {
    const all = this.connectors;
    const connector = all.find(({ name }) => name === target);
    if (connector) {
      const members = connector.methods().map(({ signature }) => `  ${signature}\n`);
      return { path: target, kind: "connector", types: `declare const ${target}: {\n${members.join("")}};` };
    }
    const methods = all.flatMap((each) =>
      each.methods().map((method) => ({ ...method, path: `${each.name}.${method.name}` })),
    );
    const snippet = this.snippets.all().find(({ name }) => name === target);
    if (snippet) return { path: target, kind: "snippet", description: snippet.description, types: snippet.code };
    const method = methods.find(({ path, name }) => path === target || name === target);
    if (method) return { path: method.path, kind: "method", description: method.description, types: method.signature };
    const paths = [...all.map(({ name }) => name), ...methods.map(({ path }) => path)];
    throw new WhittleError(
      "not_found",
      `There is no connector, method or snippet "${target}".${didYouMean(target, paths)}`,
    );
  }
}
