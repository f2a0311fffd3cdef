// Runs an extension's `examples`, in order, before it may be deployed.
import * as z from "zod";
import { LIMITS } from "../../capabilities/limits.ts";
import { clip } from "../../runtime/json/clip.ts";
import { didYouMean } from "../../runtime/json/nearest.ts";
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import type { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { toErrorBody } from "../contract/errors.ts";
import type { Output } from "../contract/operations.ts";
import { parseInput } from "../contract/parse.ts";
import type { Log } from "../contract/shapes.ts";
import { canonicalJson } from "../storage/canonical.ts";
import type { Build, ExampleRun } from "./catalog.ts";
import { ExampleRequests, ListedRequest } from "./example-requests.ts";

/** Runs an export of a build, with a scratch `kv` and workspace. With no `arguments`, reads it. */
export type RunExport = (
  what: Pick<ExampleRun, "name" | "arguments" | "input"> & Partial<Pick<ExampleRun, "answers" | "isDurable">>,
) => Promise<GuestOutcome>;

export type ExampleResults = NonNullable<Output<"extensions.check">["examples"]>;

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
      requests: z.unknown().optional(),
    }),
  )
  .max(LIMITS.examples);
type Example = z.infer<typeof Examples>[number];

const Requests = z.object({ requests: z.array(ListedRequest).max(LIMITS.exampleRequests).optional() });

const SHAPE = `a list of up to ${LIMITS.examples} of { tool, input, output } or { tool, input, throws }`;
const REQUEST_SHAPE =
  "{ url, method?, status?, headers?, json? or text? }, where the last four are those of its answer";

const show = (value: unknown): string => clip(JSON.stringify(value), 500);

function answersOf(example: Example): ExampleRequests | ExampleFailure {
  try {
    return new ExampleRequests(parseInput(Requests, example).requests);
  } catch (error) {
    return { message: `has a mistake: ${toErrorBody(error).message} A request is ${REQUEST_SHAPE}.` };
  }
}

async function tryExample(
  example: Example,
  answers: ExampleRequests,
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
    answers,
    isDurable: tool.isDurable,
  });
  const { logs } = outcome;
  if (answers.unlisted) return { message: answers.unlisted, stack: outcome.ok ? undefined : outcome.error.stack, logs };
  if (!outcome.ok) {
    const { code, message, stack } = outcome.error;
    if (throws !== undefined && code !== "limit_exceeded" && message.includes(throws)) return undefined;
    const endless =
      answers.answered >= LIMITS.fetches
        ? ` Its last request was ${answers.last}. A listed one answers again and again, so list a last page too.`
        : "";
    return {
      message: `threw ${show(message)}${throws === undefined ? "" : `, which does not contain ${show(throws)}`}.${endless}`,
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

/** It stops at the first failure. Later examples build on earlier ones, so theirs would only mislead. */
export async function runExamples(
  build: Build,
  runExport: RunExport,
  sandboxes: Sandboxes,
): Promise<{ results: ExampleResults; failure?: ExampleFailure }> {
  const atStart = new ExampleRequests([]);
  const read = await runExport({ name: "examples", input: "{}", answers: atStart });
  if (!read.ok) {
    const { stack } = read.error;
    const message = atStart.unlisted
      ? "the module fetches as it starts, which no example can answer. Move that into the tool that needs it."
      : read.error.message;
    return { results: [], failure: { message: `The examples could not be read: ${message}`, stack, logs: read.logs } };
  }
  const examples = Examples.safeParse(read.value).data;
  if (!examples) return { results: [], failure: { message: `\`examples\` must be ${SHAPE}.` } };
  const results: ExampleResults = examples.map(({ tool }) => ({ tool, status: "skipped", requests: 0 }));
  for (const [index, example] of examples.entries()) {
    const { tool } = example;
    const answers = answersOf(example);
    const failure = "message" in answers ? answers : await tryExample(example, answers, build, runExport, sandboxes);
    results[index] = {
      tool,
      status: failure ? "failed" : "passed",
      requests: "message" in answers ? 0 : answers.answered,
    };
    if (failure)
      return {
        results,
        failure: { ...failure, index, tool, message: `examples[${index}] (${tool}) ${failure.message}` },
      };
  }
  return { results };
}
