// Outcomes as a model is told them: bounded, and with what to do next.
import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { signatureOf } from "../../../runtime/json/typescript.ts";
import { clip } from "../../contract/clip.ts";
import type { ErrorBody } from "../../contract/errors.ts";
import type { Agent } from "../../contract/operations/agents.ts";
import type { Fiber } from "../../contract/operations/fibers.ts";
import type { ModelResult } from "../../contract/operations/model.ts";
import type { Approval, Diagnostic, Execution, Extension, Log, Preview } from "../../contract/shapes.ts";

const media = { data: z.base64(), mimeType: z.string() };
const McpContent = z.strictObject({
  content: z
    .array(
      z.union([
        z.object({ type: z.literal("text"), text: z.string() }),
        z.object({ type: z.enum(["image", "audio"]), ...media }),
        z.object({
          type: z.literal("resource_link"),
          uri: z.string(),
          name: z.string(),
          mimeType: z.string().optional(),
        }),
        z.object({
          type: z.literal("resource"),
          resource: z.union(
            [{ text: z.string() }, { blob: z.base64() }].map((body) =>
              z.object({ uri: z.string(), mimeType: z.string().optional(), ...body }),
            ),
          ),
        }),
      ]),
    )
    .min(1),
});

const GOES_ON = "It goes on by itself. Do not send it again: whittle_status gives its outcome.";

function logsOf(logs: Log[] = []): string | undefined {
  return (
    clip(logs.map(({ level, message }) => (level === "log" ? message : `${level}: ${message}`)).join("\n"), 4000) ||
    undefined
  );
}

function diagnosticsText(diagnostics: Diagnostic[]): string {
  return diagnostics
    .map(
      ({ file, line, column, message, frame, hint }) =>
        `${file}:${line}:${column}: ${clip(message, 1500)}\n${frame}${hint ? `\nHint: ${hint}` : ""}`,
    )
    .join("\n\n");
}

function warningsText(warnings: Diagnostic[] = []): string {
  return warnings.length > 0 ? `\nWarnings:\n${clip(diagnosticsText(warnings), 8000)}` : "";
}

/** A stack starts with the error's message, which its diagnostic has said. */
function withFrames(diagnostics: Diagnostic[], stack = ""): string {
  return [diagnosticsText(diagnostics), ...(stack.match(/^ +at .*/gm) ?? [])].join("\n");
}

export function completed(result: unknown, logs?: Log[]): ModelResult {
  const content = McpContent.safeParse(result).data?.content;
  const words = JSON.stringify(content, (key, value: unknown) => (key === "data" || key === "blob" ? "" : value));
  const value = content && words.length <= LIMITS.modelCharacters ? { content } : { result };
  return { status: "completed", ...value, logs: logsOf(logs) };
}

export function failed({ code, message, details = {} }: ErrorBody): ModelResult {
  const { diagnostics, stack, logs } = details as { diagnostics?: Diagnostic[]; stack?: string; logs?: Log[] };
  const told = diagnostics ? withFrames(diagnostics, stack) : stack?.includes(message) ? stack : message;
  // For a program. Their words are in the message, and a model is not to read them twice.
  const places = diagnostics?.map(({ file, line, column, code }) => ({ file, line, column, code }));
  return {
    status: "failed",
    code,
    message: clip(told, LIMITS.modelCharacters),
    diagnostics: places,
    logs: logsOf(logs),
  };
}

function inBrief(call: string, args: unknown): string {
  if (call !== "fetch") return `${call}(${clip(JSON.stringify(args), 300)})`;
  const { method, url, body } = args as { method: string; url: string; body: unknown };
  return clip(`${method} ${url} ${typeof body === "string" ? body : body ? "(bytes)" : ""}`.trim(), 300);
}

/** The first few in full, and how many more there are. */
function firstOf(lines: string[], most: number): string[] {
  return lines.length > most ? [...lines.slice(0, most), `... and ${lines.length - most} more`] : lines;
}

export function previewed({ status, result, error, logs, effects, files }: Preview): ModelResult {
  const asking = effects.filter(({ needsApproval }) => needsApproval).length;
  const ending = error
    ? `It ${status === "failed" ? "would fail" : "was cut short"}: ${clip(error.stack ?? error.message, 2000)}`
    : "";
  const lines = [
    `Dry run: nothing was changed. It would have ${effects.length} effects, of which ${asking} need a person. Each got an empty stand-in result.`,
    ...firstOf(
      effects.map(({ call, args, needsApproval }) => `${needsApproval ? "asks" : "does"} ${inBrief(call, args)}`),
      20,
    ),
    ...firstOf(
      files.map(({ path, change, diff }) => `${change} ${path}${diff ? `\n${clip(diff, 600)}` : ""}`),
      20,
    ),
    ending,
  ];
  return { status: "completed", message: lines.filter(Boolean).join("\n"), result, logs: logsOf(logs) };
}

export function paused(approvals: Approval[], id: string): ModelResult {
  const { url, reason, id: approvalId, warnings } = approvals[0]!;
  const calls = approvals.slice(0, 10).flatMap(({ call, args }) => (call ? inBrief(call, args) : []));
  return {
    status: "paused",
    message: `A person must approve this first. ${clip(reason, 1000)} Give the user the url. Do not send it again: it goes on by itself once decided.${warningsText(warnings)}`,
    id,
    approvalId,
    url,
    waiting: calls.length > 0 ? calls : undefined,
  };
}

export function edited(approvals: Pick<Approval, "call" | "editedArgs" | "approvedBy">[]): string[] {
  const lines = approvals.map(
    ({ call = "", editedArgs, approvedBy }) =>
      `${approvedBy?.[0]?.subject ?? "A person"} changed the arguments, and approved ${inBrief(call, editedArgs)}`,
  );
  return firstOf(lines, 10);
}

export function deployed({ name, version, tools }: Extension, warnings?: Diagnostic[]): ModelResult {
  const signatures = tools.map((tool) => `${signatureOf(tool)}${tool.needsApproval ? " // waits for a person" : ""}`);
  const message = `${name} is live as version ${version}. Call its tools with whittle_call:\n${signatures.join("\n")}${warningsText(warnings)}`;
  return { status: "completed", message: clip(message, LIMITS.modelCharacters), extension: name, version };
}

export function executed({ id, status, result, error, logs, approvals, calls, wakeAt }: Execution): ModelResult {
  if (status === "paused" && approvals.length > 0) return { ...paused(approvals, id), logs: logsOf(logs) };
  if (status === "paused" || status === "running") return { status: "running", id, wakeAt, message: GOES_ON };
  if (!error)
    return { ...completed(result, logs), ...(status === "rolled_back" && { message: "It was rolled back since." }) };
  // What already had its effect must not be done twice by a second try.
  const done = calls.filter((call) => call.status === "done" || call.status === "unknown");
  return {
    ...failed({ ...error, details: { stack: error.stack, logs } } as ErrorBody),
    status,
    id,
    alreadyRan:
      done.length > 0
        ? clip(done.map((call) => call.call + (call.status === "unknown" ? " (outcome unknown)" : "")).join(", "), 1000)
        : undefined,
  };
}

export function ofAgent({ id, status, text, error, approvals }: Agent): ModelResult {
  if (status === "paused" && approvals.length > 0) return paused(approvals, id);
  if (status === "paused" || status === "running") return { status: "running", id };
  return status === "completed"
    ? completed(text)
    : { status, message: `The sub-agent ${error ? `failed. ${error.message}` : "was cancelled."}` };
}

export function ofFiber({ id, status, nextRunAt, runs, result, error }: Fiber): ModelResult {
  if (status === "failed" || status === "cancelled") return { status, id, message: error?.message };
  return status === "completed"
    ? completed(result)
    : { status: "running", id, nextRunAt, runs, result, message: error && `Its last run failed: ${error.message}` };
}
