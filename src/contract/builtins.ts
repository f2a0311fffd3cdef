// The tools that every model is offered, in MCP and in chat. They never change with a deploy, and every word here
// is paid for in each request, so a test keeps them under 1,500 tokens.
import * as z from "zod";
import { LIMITS } from "../../capabilities/limits.ts";

const text = z.string();

export const BUILTINS = {
  whittle_deploy: {
    description: `Write a tool. Send a strict TypeScript module: each exported function becomes the tool {name}_{function}, its input schema made from its parameter types (JSON only) and JSDoc. It may import npm dependencies and node:crypto, zlib and the like; there is no fs, process.env, native code or eval (so no handlebars or ajv). To do more than compute:
import type { Context } from "whittle";
export const capabilities = { net: ["api.x.com"], secrets: ["KEY"], kv: true, state: { read: ["/in"], write: ["/out"] }, tools: ["a_*"] };
then use fetch, and take (ctx: Context) for ctx.secrets.KEY, ctx.kv.get/put, ctx.state.readFile({ path }), writeFile({ path, content }), readFileBytes, writeFileBytes, ctx.tools.a_b(input). A secret is a placeholder, filled in in request headers; describe "secrets" for OAuth, AWS, HMAC and URL keys. Any fetch may pause for a person, and then goes on. For over 30 s, 100 requests or ctx.sleep(ms), tag the tool @durable. To test it first, export examples = [{ tool, input, output, requests: [{ url, json }] }]. Gives signatures or diagnostics. Mend with edits to the last source sent.`,
    input: z.strictObject({
      name: text.describe("lower-case-with-hyphens"),
      source: text.optional(),
      files: z.record(text, text).optional(),
      edits: z
        .array(z.strictObject({ file: text.optional(), find: text, replace: text }))
        .max(LIMITS.edits)
        .optional(),
      dependencies: z.record(text, text).optional().describe("npm package: range"),
      library: text.optional().describe("Install this library entry instead"),
      expectedVersion: z.number().optional(),
    }),
  },
  whittle_call: {
    description:
      "Call any tool of the session, also one that is not in your list: a new one, or one that whittle_describe finds.",
    input: z.strictObject({ tool: text, input: z.looseObject({}).optional() }),
  },
  whittle_execute: {
    description: `Run a TypeScript function body (await, return) once. In scope, and nothing else (no fs, fetch, import):
tools.<tool>(input)
state.readFile({ path }), writeFile({ path, content }), glob({ pattern }), readdir({ path }), rm({ path }), ...
cdp.open({ url }), cdp.text(), ... if there is a browser
shell.run({ command }): bash over the files
codemode.search(query), codemode.sleep(ms), console.log
A call that needs a person pauses the run, which resumes by itself: never send it again.`,
    input: z.strictObject({
      code: text,
      dryRun: z.boolean().optional().describe("Change nothing; list what it would do"),
    }),
  },
  whittle_describe: {
    description:
      'With no target, the authoring guide. Else the types, source and past calls of an extension or tool; a connector (state, tools, cdp); "secrets"; "calls"; or a search over those and the shared library.',
    input: z.strictObject({ target: text.max(500).optional() }),
    readOnly: true,
  },
  whittle_status: {
    description: "Wait for the outcome of an approval, execution or job. With offset, read on in a truncated result.",
    input: z.strictObject({
      id: text.max(100),
      waitSeconds: z.number().optional(),
      offset: z.number().min(0).optional(),
    }),
    readOnly: true,
  },
  whittle_schedule: {
    description:
      "Run a tool or code later: at runAt (ISO time) or on a cron, in UTC or an IANA timezone. The same key again gives that job, or with cancel, stops it. With no arguments, lists the jobs.",
    input: z.strictObject({
      key: text.optional(),
      tool: text.optional(),
      input: z.looseObject({}).optional(),
      code: text.optional(),
      runAt: text.optional(),
      cron: text.optional(),
      timezone: text.optional(),
      retries: z.number().optional(),
      cancel: z.boolean().optional(),
    }),
  },
  whittle_delegate: {
    description: "Hand a task to a sub-agent, which sees nothing of this conversation, and get its answer.",
    input: z.strictObject({
      task: text,
      tools: z.array(text).optional().describe("All it may use, as names or patterns; default: yours"),
    }),
    chatOnly: true,
  },
  whittle_set_context: {
    description: "Write a context block, to remember something in later turns.",
    input: z.strictObject({ label: text, content: text, append: z.boolean().optional() }),
    chatOnly: true,
  },
  whittle_search_context: {
    description: "Search the searchable context blocks and earlier messages by words.",
    input: z.strictObject({ query: text, label: text.optional() }),
    chatOnly: true,
  },
} satisfies Record<string, { description: string; input: z.ZodObject; chatOnly?: true; readOnly?: true }>;

export type Builtin = keyof typeof BUILTINS;
export type BuiltinInput<Name extends Builtin> = z.output<(typeof BUILTINS)[Name]["input"]>;

export const isBuiltin = (name: string): name is Builtin => Object.hasOwn(BUILTINS, name);

export const isReadOnlyBuiltin = (name: string): boolean => isBuiltin(name) && "readOnly" in BUILTINS[name];

export function builtinDefinitions(
  inChat: boolean,
): { name: string; description: string; inputSchema: Record<string, unknown> }[] {
  return Object.entries(BUILTINS)
    .filter(([, builtin]) => inChat || !("chatOnly" in builtin))
    .map(([name, { description, input }]) => {
      const json = JSON.stringify(z.toJSONSchema(input, { io: "input" }), (key, value: unknown) =>
        ["$schema", "propertyNames", "maxLength", "maxItems"].includes(key) ||
        (key === "additionalProperties" && !value)
          ? undefined
          : value,
      );
      return { name, description, inputSchema: JSON.parse(json) as Record<string, unknown> };
    });
}
