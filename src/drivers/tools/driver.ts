// `tools.*`: every tool of the session, be it an extension's, an API's, an outside MCP server's or an embedded one.
import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { emptyValueOf } from "../../../runtime/json/sample.ts";
import { type JsonSchema, withOtherProperties } from "../../../runtime/json/schema.ts";
import type { Suspect } from "../../../runtime/sandbox/job.ts";
import type { GuestOutcome } from "../../../runtime/sandbox/outcome.ts";
import type { Sandboxes } from "../../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Log } from "../../contract/shapes.ts";
import type { SecretValues } from "../../credentials/secret.ts";
import type { Driver, Performed, PreparedEffect, RunView, Scope } from "../../kernel/effect.ts";
import { requestOf, subjectOfCall } from "../../tools/apis/request.ts";
import { withLongIntegers } from "../../tools/long-integers.ts";
import { checkedSchemaOf } from "../../tools/mcp/definitions.ts";
import { type SessionTool, subjectOf, type ToolSource } from "../../tools/tool.ts";
import { unlessHeld } from "../permissions.ts";
import { callApi } from "./api.ts";
import { callConnector } from "./connector.ts";
import { callEmbedded, inHost, needsApproval } from "./embedded.ts";
import { checkNotSuspended, type ExtensionRunner } from "./extension.ts";
import { callMcp } from "./mcp.ts";

/** A guest's errors are cut to less, but not those of the other kinds of tool. */
const KEPT_TEXT = 20_000;

/** What differs between the kinds of tool. */
interface Target extends Pick<PreparedEffect, "class" | "isolate" | "isCurrent" | "code" | "subject"> {
  call: (scope: Scope) => Promise<GuestOutcome>;
}

/** An extension can throw any code that it likes, so only that of a limit or a quota is passed on as the call's own. */
function resultOf(outcome: GuestOutcome, { kind }: SessionTool): Performed {
  const { logs } = outcome;
  if (outcome.ok) return { value: outcome.value, logs };
  const { code: cause, message, stack = message } = outcome.error;
  const isOwnCode =
    cause === "limit_exceeded" || cause === "quota_exceeded" || (cause === "outcome_unknown" && kind !== "extension");
  const code = outcome.isFault ? "unavailable" : isOwnCode ? cause : "tool_failed";
  throw new WhittleError(code, message, { stack, logs, ...(cause && cause !== code && { cause }) });
}

export function toolsDriver(
  session: string,
  tools: ToolSource,
  extensions: ExtensionRunner,
  sandboxes: Sandboxes,
  secrets: SecretValues,
): Driver {
  async function targetOf(tool: SessionTool, input: unknown, json: string, run: RunView): Promise<Target> {
    const validate = async (own: JsonSchema, suspect: Suspect | undefined, value = input): Promise<void> => {
      const schema = run.isDelivery ? withOtherProperties(own) : own;
      const problem = await sandboxes.validate(schema, value, value === input ? json : JSON.stringify(value), suspect);
      if (problem) throw new WhittleError("invalid_input", problem.message, { path: problem.path });
    };
    if (tool.kind === "extension") {
      const { live, spec } = tool;
      checkNotSuspended(live);
      const runnable = await extensions.ofVersion(live);
      // A schema's patterns are its author's.
      await validate(spec.inputSchema, runnable.guest.suspect);
      return {
        class: "read",
        isolate: runnable.guest.id,
        isCurrent: () => extensions.isLive(live),
        code: extensions.codeOf(live, spec),
        call: (scope) => runnable.run(scope, { name: spec.exported, arguments: spec.arguments, input: json }),
      };
    }
    if (tool.kind === "embedded") {
      await validate(tool.spec.inputSchema, run.suspect);
      return { class: "external", call: (scope) => callEmbedded(tool, JSON.parse(json), scope) };
    }
    if (tool.kind === "operation") {
      await validate(tool.spec.inputSchema, run.suspect);
      const { diff, digest, input: pinned = input } = (await tool.propose?.(input, run.caller)) ?? {};
      return {
        class: diff ? "external" : "read",
        subject: { ...subjectOf(tool), diff, digest },
        call: (scope) => inHost(scope, () => tool.run(pinned, run.caller)),
      };
    }
    if (tool.kind === "connector") {
      await validate(tool.checkedSchema(), run.suspect);
      return { class: "external", call: (scope) => callConnector(tool, JSON.parse(json), tools, run, scope) };
    }
    if (tool.kind === "api") {
      const { spec, checkedSchema, digest } = tool;
      await validate(checkedSchema, run.suspect, withLongIntegers(input, checkedSchema, Number));
      const request = await requestOf(tool, input);
      const suspect = run.suspect ?? { kind: "request", session };
      return {
        class: "read",
        subject: subjectOfCall(tool, request),
        isCurrent: () => tools.digestOf(spec.name) === digest,
        call: (scope) => callApi(tool, request, suspect, sandboxes.budget.wallMs, scope),
      };
    }
    const schema = checkedSchemaOf(tool.spec);
    await validate(schema, run.suspect, withLongIntegers(input, schema, Number));
    return { class: "external", call: (scope) => callMcp(tool, tools.linkTo(tool.server), secrets, input, scope) };
  }

  return {
    refusal: (name, permissions) => unlessHeld(permissions, { kind: "tools", target: name }, `tools: ["${name}"]`),

    unprepared: (name, { code, message }) => ({
      type: "tool.refused",
      data: { tool: name.slice(0, 100).toWellFormed(), extension: tools.ownerOf(name), version: undefined, code },
      payload: { message },
    }),

    async prepare(name, input, run, pinned) {
      if (run.depth > LIMITS.callDepth)
        throw new WhittleError("limit_exceeded", `Tools call each other at most ${LIMITS.callDepth} deep.`);
      if (!pinned && !tools.ownerOf(name)) await tools.refresh(name);
      const tool = pinned ? extensions.pinnedTool(name, pinned) : tools.get(name);
      const json = JSON.stringify(input);
      if (Buffer.byteLength(json) > LIMITS.valueBytes) {
        const limit = formatBytes(LIMITS.valueBytes);
        throw new WhittleError("too_large", `A tool's input is at most ${limit}. Put large data in the workspace.`);
      }
      const { call, ...target } = await targetOf(tool, input, json, run);
      const subject = { ...(target.subject ?? subjectOf(tool)), args: input };
      if (tool.kind === "embedded") subject.tagged = await needsApproval(tool, input);
      const version = tool.kind === "extension" ? tool.live.version : undefined;
      const host = tool.kind === "mcp" ? new URL(tools.linkTo(tool.server).target.url).host : undefined;
      const data = { tool: name, extension: subject.extension, version, digest: subject.digest, host };
      let startedAt = 0;
      return {
        ...target,
        isCurrent: pinned ? undefined : target.isCurrent,
        isCall: true,
        standIn: () => emptyValueOf(tool.spec.outputSchema),
        subject,
        refusal: (permissions) => this.refusal!(name, permissions),
        opening: run.grant.extension
          ? { type: "capability.used", data: { capability: "tools", tool: name, callId: run.callId } }
          : undefined,
        closing(outcome) {
          const durationMs = startedAt && Date.now() - startedAt;
          if (outcome.ok)
            return {
              type: "tool.invoked",
              data: { ...data, durationMs, status: "completed" },
              payload: { input, result: outcome.value },
              trace: { logs: outcome.logs },
            };
          const { code, message, details } = outcome.error;
          const { stack, cause, logs } = (details ?? {}) as { stack?: string; cause?: string; logs?: Log[] };
          return {
            type: "tool.invoked",
            data: { ...data, durationMs, status: "failed", code },
            payload: { input, error: message },
            trace: { logs, error: { message: message.slice(0, KEPT_TEXT), stack: stack?.slice(-KEPT_TEXT), cause } },
          };
        },
        async perform(scope) {
          startedAt = Date.now();
          return resultOf(await call(scope), tool);
        },
      };
    },
  };
}
