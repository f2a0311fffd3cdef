// `shell.*`: bash over the workspace. It runs in a sandbox as an extension would, and each file operation is checked.
import { permissionsOf } from "../../capabilities/compare.ts";
import { Refused } from "../../runtime/sandbox/refused.ts";
import type { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../contract/errors.ts";
import { ShellInput } from "../contract/operations/work.ts";
import { parseInput } from "../contract/parse.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Connector, Method, PreparedCall } from "../kernel/effect.ts";
import type { Gate } from "../kernel/policy.ts";
import type { Files } from "./files/workspace.ts";
import { Bridge, type World } from "./kv.ts";

export interface ShellParts {
  session: string;
  world: World;
  sandboxes: Sandboxes;
  audit: AuditLog;
  gate: Gate;
  workspace: Files;
}

const DESCRIPTION =
  "Run a bash command over the workspace, at /, with grep, sed, awk, jq and the like. There is no network.";
const SIGNATURE = `/** ${DESCRIPTION} */ run(args: { command: string; cwd?: string; stdin?: string; readOnly?: boolean }): Promise<{ stdout: string; stderr: string; exitCode: number }>;`;

export class ShellConnector implements Connector {
  readonly name = "shell";

  constructor(private readonly parts: ShellParts) {}

  methods(): Method[] {
    return [{ name: "run", description: DESCRIPTION, signature: SIGNATURE }];
  }

  typeFor(): string {
    return `{ ${SIGNATURE} }`;
  }

  prepare(method: string, given: unknown): PreparedCall {
    if (method !== "run")
      throw new WhittleError("not_found", `shell.${method} does not exist. There is shell.run({ command }).`);
    const { session, world, sandboxes, audit, gate, workspace } = this.parts;
    const args = parseInput(ShellInput, given, "shell.run: ");
    const call = "shell.run";
    // What a command will touch is not known beforehand, and it cannot pause. So a rule that asks, asks now; one that denies, bites later.
    const asking = ["state.read", ...(args.readOnly ? [] : ["state.write"])].filter(
      (rule) => gate.verdict({ call, rules: [rule] }).action === "ask",
    );
    // So that what is remembered for a command that only reads does not hold for one that writes.
    const digest = args.readOnly ? "read-only" : undefined;
    const gated = { call, digest, rules: [call, ...asking] };
    const permissions = permissionsOf({ state: args.readOnly ? { read: ["/"] } : { write: ["/"] } });

    const run: PreparedCall["run"] = async ({
      caller,
      callId,
      executionId = "",
      depth,
      approved,
      onChanges,
      onDone,
    }) => {
      const guest = await sandboxes.shell({ kind: "execution", session, executionId });
      const bridge = new Bridge(world, {
        permissions: () => permissions,
        kvOwner: "",
        files: workspace,
        onChanges,
        trace: guest.trace,
        enforcePolicy: ({ rules }) => gate.enforce({ call, digest, rules }, caller, approved),
        callTool: () => Promise.reject(new Refused("denied", "The shell calls no tools.")),
        record: (type, data) => data.changed !== 0 && audit.append(type, caller, { ...data, callId, executionId }),
      });
      const outcome = await sandboxes
        .withSlot(guest, depth > 0, () => {
          gate.enforce(gated, caller, approved);
          audit.append("capability.used", caller, { capability: "shell", callId, executionId }, args);
          const request = {
            name: "run",
            input: JSON.stringify(args),
            callId,
            members: ["state"],
            secrets: [],
            instance: "shell",
          };
          return sandboxes.call(
            guest,
            { ...request, arguments: [{ from: "input", optional: false }, { from: "context" }] },
            bridge.host,
          );
        })
        .finally(() => bridge.close());
      if (!outcome.ok)
        throw new WhittleError(
          outcome.error.code === "limit_exceeded" ? "limit_exceeded" : "tool_failed",
          outcome.error.message,
        );
      onDone?.(outcome.value);
      return { value: outcome.value };
    };
    return { ...gated, args, run };
  }
}
