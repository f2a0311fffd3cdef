// Calls a method of an embedded `CodemodeConnector`, and reverts such a call.
import { Buffer } from "node:buffer";
import type { GuestOutcome } from "../../../runtime/sandbox/outcome.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Driver, RunView, Scope } from "../../kernel/effect.ts";
import type { ConnectorTool, ToolSource } from "../../tools/tool.ts";
import { inHost } from "./embedded.ts";

/** Codemode lets a method return what JSON cannot carry. To refuse it would report a call that worked as failed. */
function asJson(value: unknown): unknown {
  if ((typeof value === "number" || value instanceof Date) && !Number.isFinite(Number(value))) return null;
  if (typeof value === "bigint") return String(value);
  if (value instanceof ArrayBuffer) return Buffer.from(value).toString("base64");
  if (ArrayBuffer.isView(value))
    return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64");
  if (value instanceof Set) return [...value];
  if (value instanceof Map || value instanceof Headers) return Object.fromEntries(value) as unknown;
  const isPlain = typeof value !== "object" || value === null || Array.isArray(value) || "toJSON" in value;
  return isPlain || Object.getPrototypeOf(value) === Object.prototype ? value : { ...value };
}

export async function callConnector(
  { connector, method }: ConnectorTool,
  input: unknown,
  tools: ToolSource,
  run: RunView,
  scope: Scope,
): Promise<GuestOutcome> {
  // To a connector, a call outside any execution is an execution by itself.
  const executionId = run.executionId ?? scope.callId;
  const outcome = await inHost(scope, () => connector.executeTool(method, input, { executionId }), asJson);
  if (!run.executionId) await tools.tellConnectors(executionId, outcome.ok ? "completed" : "failed");
  // It was told of the end before this call had opened what it did.
  else if (run.signal.aborted) await tools.tellConnectors(executionId, "cancelled");
  return outcome;
}

interface Revert {
  executionId: string;
  seq: number;
  input: unknown;
  result: unknown;
}

/** `revert.{tool}`, for a rollback. No guest has this family. It gives whether the method has a `revert`. */
export function revertDriver(tools: ToolSource): Driver {
  return {
    async prepare(name, args) {
      const { executionId, seq, input, result } = args as Revert;
      await tools.refresh(name);
      const tool = tools.get(name);
      if (tool.kind !== "connector") return { class: "read", perform: () => Promise.resolve({ value: false }) };
      const data = { executionId, seq, tool: name };
      return {
        class: "external",
        isCall: true,
        subject: { call: `tools.${name}`, rules: [`tools.${name}`], args: input },
        closing(outcome) {
          if (outcome.ok && !outcome.value) return undefined;
          const error = outcome.ok ? undefined : outcome.error.message;
          const status = outcome.ok ? "completed" : "failed";
          return { type: "tool.reverted", data: { ...data, status }, payload: { input, error } };
        },
        async perform(scope) {
          const outcome = await inHost(scope, () =>
            tool.connector.revertAction(tool.method, input, result, { executionId }),
          );
          if (!outcome.ok) throw new WhittleError("tool_failed", outcome.error.message.slice(0, 2000));
          return { value: outcome.value };
        },
      };
    },
  };
}
