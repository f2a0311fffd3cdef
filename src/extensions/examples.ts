// Runs an extension's `examples`, in order, before it may be deployed.
import * as z from "zod";
import { LIMITS } from "../../capabilities/limits.ts";
import { didYouMean } from "../../runtime/json/nearest.ts";
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import type { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import type { Log } from "../contract/shapes.ts";
import { canonicalJson } from "../storage/canonical.ts";
import type { Build, ExampleRun } from "./catalog.ts";

/** Runs an export of a build, with a scratch `kv` and workspace and no other capability. With no `arguments`, reads it. */
export type RunExport = (what: Pick<ExampleRun, "name" | "arguments" | "input">) => Promise<GuestOutcome>;

export interface ExampleFailure {
  /** Counted from 0. Absent when the list itself is at fault. */
  index?: number;
  tool?: string;
  message: string;
  expected?: unknown;
  actual?: unknown;
  stack?: string;
  logs?: Log[];
}

const Examples = z
  .array(
    z.looseObject({
      tool: z.string(),
      input: z.unknown().default({}),
      output: z.unknown().optional(),
      throws: z.string().optional(),
    }),
  )
  .max(LIMITS.examples);
type Example = z.infer<typeof Examples>[number];

const SHAPE = `a list of up to ${LIMITS.examples} of { tool, input, output } or { tool, input, throws }`;

function show(value: unknown): string {
  const json = JSON.stringify(value);
  return json.length > 500 ? `${json.slice(0, 500)}...` : json;
}

async function tryExample(
  example: Example,
  { tools }: Build,
  runExport: RunExport,
  sandboxes: Sandboxes,
): Promise<ExampleFailure | undefined> {
  const tool =
    tools.find(({ exported }) => exported === example.tool) ?? tools.find(({ name }) => name === example.tool);
  if (!tool)
    return {
      message: `names no tool of this extension.${didYouMean(
        example.tool,
        tools.map(({ exported }) => exported),
      )}`,
    };
  const { output, throws } = example;
  if ((output === undefined) === (throws === undefined))
    return { message: "needs either `output` or `throws`. For no result, write `output: null`." };

  const input = JSON.stringify(example.input);
  const problem = await sandboxes.validate(tool.inputSchema, example.input, input);
  if (problem)
    return throws !== undefined && problem.message.includes(throws)
      ? undefined
      : { message: `has a wrong input: ${problem.message}` };
  const outcome = await runExport({
    name: tool.exported,
    arguments: tool.arguments,
    input,
  });
  const { logs } = outcome;
  if (!outcome.ok) {
    const { code, message, stack } = outcome.error;
    if (throws !== undefined && code !== "limit_exceeded" && message.includes(throws)) return undefined;
    return {
      message: `threw ${show(message)}${throws === undefined ? "" : `, which does not contain ${show(throws)}`}.`,
      stack,
      logs,
    };
  }
  const actual = outcome.value;
  if (throws !== undefined)
    return { message: `returned ${show(actual)}, but should throw ${show(throws)}.`, actual, logs };
  if (canonicalJson(actual) === canonicalJson(output)) return undefined;
  return { message: `returned ${show(actual)}, but should return ${show(output)}.`, expected: output, actual, logs };
}

/** The first failure. Later examples build on earlier ones, so theirs would only mislead. */
export async function runExamples(
  build: Build,
  runExport: RunExport,
  sandboxes: Sandboxes,
): Promise<ExampleFailure | undefined> {
  const read = await runExport({ name: "examples", input: "{}" });
  if (!read.ok)
    return {
      message: `The examples could not be read: ${read.error.message}`,
      stack: read.error.stack,
      logs: read.logs,
    };
  const examples = Examples.safeParse(read.value).data;
  if (!examples) return { message: `\`examples\` must be ${SHAPE}.` };
  for (const [index, example] of examples.entries()) {
    const failure = await tryExample(example, build, runExport, sandboxes);
    if (failure)
      return {
        ...failure,
        index,
        tool: example.tool,
        message: `examples[${index}] (${example.tool}) ${failure.message}`,
      };
  }
  return undefined;
}
