// The connectors that a script has, as a model and the compiler are told of them.
import * as z from "zod";
import type { JsonSchema } from "../../runtime/json/schema.ts";
import { propertyName, signatureOf } from "../../runtime/json/typescript.ts";
import { CDP_METHODS } from "../contract/connectors/cdp.ts";
import { SANDBOX_METHODS } from "../contract/connectors/sandbox.ts";
import { STATE_METHODS } from "../contract/connectors/state.ts";
import type { SessionPolicy } from "../kernel/policy.ts";
import type { ToolDirectory } from "./directory.ts";
import type { HostConnectors } from "./host-connectors.ts";

/** The shell's declaration of each state method, by name. The build provides it. */
declare const STATE_SIGNATURES: Record<string, string>;

export interface Method {
  name: string;
  description: string;
  /** As a member of an interface, with its comments. */
  signature(): string;
  needsApproval?(): boolean;
  /** One of too many to show with its connector. */
  isUnlisted?: boolean;
}

export interface Connector {
  name: string;
  /** Its method `m` is another name for `tools.{name}_{m}`. */
  isAlias?: boolean;
  instructions?(): string | undefined;
  methods(): Method[];
  /** What follows the name of its interface. It is exact at least for the methods that `code` mentions. */
  typeFor(code: string): string;
}

function method(name: string, description: string, type: string): Method {
  return { name, description, signature: () => `/** ${description} */ ${name}${type};` };
}

/** A connector whose type is that of its methods, which is left out where the code does not mention it. */
function listed(name: string, methods: () => Method[]): Connector {
  const members = (): string =>
    methods()
      .map((each) => each.signature())
      .join("\n");
  return { name, methods, typeFor: (code) => `{ ${code.includes(name) ? members() : ""} }` };
}

const SHELL = method(
  "run",
  "Run a bash command over the workspace, at /, with grep, sed, awk, jq and the like. There is no network.",
  "(args: { command: string; cwd?: string; stdin?: string; readOnly?: boolean }): Promise<{ stdout: string; stderr: string; exitCode: number }>",
);

const CODEMODE = [
  method(
    "search",
    "Search the methods of all connectors, and the snippets.",
    "(query: string): Promise<{ results: { path: string; description?: string; kind: string; requiresApproval?: boolean }[]; total: number; truncated: boolean }>",
  ),
  method(
    "describe",
    'The types of a connector ("tools"), a method ("state.glob") or a snippet.',
    "(target: string): Promise<{ path: string; description?: string; types: string; kind: string }>",
  ),
  method(
    "step",
    "Keep the first value of work that could give another after a pause.",
    "<T>(name: string, work: () => T | Promise<T>): Promise<T>",
  ),
  method("sleep", "Pause for up to 30 days, with nothing in memory.", "(ms: number): Promise<void>"),
  method("run", "Run a saved snippet.", "(name: string, input?: any): Promise<any>"),
];

let cdpMethods: Method[] | undefined;

function describeCdp(): Method[] {
  return (cdpMethods ??= Object.entries(CDP_METHODS).map(([name, { description, input, gives }]) => {
    const inputSchema = z.toJSONSchema(input, { io: "input" }) as JsonSchema;
    const signature = signatureOf({ name, description, inputSchema }, true);
    return { name, description, signature: () => signature.replace(/Promise<any>;$/, `Promise<${gives}>;`) };
  }));
}

/** An embedded connector under its own name, which its instructions use. */
function aliasOf(name: string, host: HostConnectors, tools: ToolDirectory): Connector {
  const names = (): string[] => Object.keys(host.descriptionOf(name)?.descriptors ?? {});
  const methodOf = (method: string): Method => {
    const tool = { ...tools.describe(`${name}_${method}`), name: method };
    return { ...tool, needsApproval: () => tool.needsApproval, signature: () => signatureOf(tool, true) };
  };
  return {
    name,
    isAlias: true,
    instructions: () => host.descriptionOf(name)?.instructions,
    methods: () => names().map(methodOf),
    typeFor(code): string {
      if (!code.includes(name) || !host.descriptionOf(name))
        return "{ [method: string]: (input?: any) => Promise<any> }";
      const declare = (method: string): string =>
        code.includes(method) ? methodOf(method).signature() : `${propertyName(method)}(input?: any): Promise<any>;`;
      return `{ ${names().map(declare).join("\n")} }`;
    },
  };
}

/** A name that a script has already, or may have on another server, stays what it is. */
const isFree = (name: string): boolean =>
  !["state", "tools", "shell", "sandbox", "cdp", "codemode"].includes(name) && !(name in globalThis);

export function createConnectors(
  tools: ToolDirectory,
  host: HostConnectors,
  policy: SessionPolicy,
  has: { container: boolean; browser: boolean },
): Connector[] {
  const describeState = (): Method[] =>
    [...STATE_METHODS].map(([name, { description, rules }]) => ({
      name,
      description,
      signature: () => `/** ${description} */ ${STATE_SIGNATURES[name]}`,
      needsApproval: () => policy.asksAbout({ call: `state.${name}`, rules }),
    }));
  const describeTools = (): Method[] =>
    tools.names().map((name) => {
      const { description, isUnlisted } = tools.summarize(name);
      const needsApproval = (): boolean => policy.asksAbout(tools.subjectOf(name));
      return { name, description, needsApproval, isUnlisted, signature: () => signatureOf(tools.get(name).spec, true) };
    });
  const describeSandbox = (): Method[] =>
    Object.entries(SANDBOX_METHODS).map(([name, { description, takes, gives }]) => ({
      ...method(name, description, `(args: ${takes}): Promise<${gives}>`),
      needsApproval: () =>
        policy.asksAbout({ call: `sandbox.${name}`, rules: [`sandbox.${name}`], asksByDefault: true }),
    }));
  return [
    { name: "state", methods: describeState, typeFor: () => "extends WhittleState.State {}" },
    {
      name: "tools",
      methods: describeTools,
      typeFor: (code) => `{ ${Object.values(tools.declarations(code)).join("\n")} }`,
    },
    listed("shell", () => [SHELL]),
    ...(has.container ? [listed("sandbox", describeSandbox)] : []),
    ...(has.browser ? [listed("cdp", describeCdp)] : []),
    listed("codemode", () => CODEMODE),
    ...host.names.filter(isFree).map((name) => aliasOf(name, host, tools)),
  ];
}
