// `state.*`: the whole workspace, for an execution.
import type { Trace } from "../../../runtime/sandbox/trace.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Connector, Method, PreparedCall } from "../../kernel/effect.ts";
import type { Gate } from "../../kernel/policy.ts";
import { prepareStateCall, STATE_METHODS } from "../../contract/connectors/state.ts";
import { ANYWHERE, type Files } from "./workspace.ts";
import { checkCrossing } from "./result-size.ts";

/** The shell's declaration of each method, by name. The build provides it. */
declare const STATE_SIGNATURES: Record<string, string>;

export class StateConnector implements Connector {
  readonly name = "state";

  constructor(
    private readonly workspace: Files,
    private readonly gate: Gate,
    private readonly audit: AuditLog,
    /** A search runs the execution's regular expression in the host. */
    private readonly traceOf: (executionId: string) => Trace | undefined,
  ) {}

  typeFor(): string {
    return "extends WhittleState.State {}";
  }

  methods(): Method[] {
    return [...STATE_METHODS].map(([name, { description, rules }]) => ({
      name,
      description,
      signature: `/** ${description} */ ${STATE_SIGNATURES[name]}`,
      needsApproval: this.gate.verdict({ call: name, rules }).action === "ask",
    }));
  }

  prepare(method: string, given: unknown): PreparedCall {
    const { rules, args, paths, run } = prepareStateCall(method, given);
    const gated = { call: `state.${method}`, rules };
    return {
      ...gated,
      args,
      run: async ({ caller, callId, executionId = "", approved, onDone, onChanges }) => ({
        value: await this.workspace.transact({
          access: ANYWHERE,
          work: async (draft) => {
            this.gate.enforce(gated, caller, approved);
            this.traceOf(executionId)?.run();
            return checkCrossing(await run(draft));
          },
          record: (value, changes) => {
            this.audit.append("capability.used", caller, {
              capability: "state",
              method,
              paths,
              changed: changes.length,
              callId,
              executionId,
            });
            onChanges?.(changes);
            onDone?.(value);
          },
        }),
      }),
    };
  }
}
