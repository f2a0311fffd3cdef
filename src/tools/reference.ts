// `codemode.*`: finding out what there is to call. The only user of @cloudflare/codemode.
import { type CodemodeConnector, createCodemodeRuntime, type Executor } from "@cloudflare/codemode";
import * as z from "zod";
import { didYouMean } from "../../runtime/json/nearest.ts";
import { WhittleError } from "../contract/errors.ts";
import { parseInput } from "../contract/parse.ts";
import type { Connector, Method, PreparedCall } from "../kernel/effect.ts";
import type { Snippets } from "./snippets.ts";

const METHODS: Method[] = [
  [
    "search",
    "Search the methods of all connectors, and the snippets.",
    "(query: string): Promise<{ results: { path: string; description?: string; kind: string; requiresApproval?: boolean }[]; total: number; truncated: boolean }>",
  ],
  [
    "describe",
    'The types of a connector ("tools"), a method ("state.glob") or a snippet.',
    "(target: string): Promise<{ path: string; description?: string; types: string; kind: string }>",
  ],
  [
    "step",
    "Keep the first value of work that could give another after a pause.",
    "<T>(name: string, work: () => T | Promise<T>): Promise<T>",
  ],
  ["run", "Run a saved snippet.", "(name: string, input?: any): Promise<any>"],
].map(([name = "", description = "", type]) => ({
  name,
  description,
  signature: `/** ${description} */ ${name}${type};`,
}));

const Args = z.object({
  query: z.string().max(500).default(""),
  target: z.string().max(200).default(""),
  value: z.unknown().optional(),
});

export interface Description {
  path: string;
  kind: "connector" | "method" | "snippet";
  description?: string;
  types: string;
}

export class CodemodeApi implements Connector {
  readonly name = "codemode";

  constructor(
    private readonly others: readonly Connector[],
    private readonly snippets: Snippets,
  ) {}

  get connectorNames(): string[] {
    return [...this.others, this].map(({ name }) => name);
  }

  methods(): Method[] {
    return METHODS;
  }

  typeFor(): string {
    return `{ ${METHODS.map(({ signature }) => signature).join("\n")} }`;
  }

  prepare(method: string, given: unknown): PreparedCall {
    const { query, target, value: stepped } = parseInput(Args, given, `codemode.${method}: `);
    return {
      call: `codemode.${method}`,
      rules: [],
      args: given,
      run: async ({ onDone }) => {
        const value =
          method === "search" ? await this.search(query) : method === "describe" ? this.describe(target) : stepped;
        onDone?.(value);
        return { value };
      },
    };
  }

  /** Codemode's own ranking. Its runtime is given our snippets, so it never opens its facet and second database. */
  search(query: string): ReturnType<ReturnType<typeof createCodemodeRuntime>["search"]> {
    const connectors = this.others.map((connector) => {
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
    const all = [...this.others, this];
    const connector = all.find(({ name }) => name === target);
    if (connector) {
      const members = connector.methods().map(({ signature }) => `  ${signature}\n`);
      return { path: target, kind: "connector", types: `declare const ${target}: {\n${members.join("")}};` };
    }
    const methods = all.flatMap(({ name: owner }, index) =>
      all[index]!.methods().map((method) => ({ ...method, path: `${owner}.${method.name}` })),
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
