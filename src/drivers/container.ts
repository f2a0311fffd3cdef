// `sandbox.*`: a Linux container for the session, where one is bound.
import { checkMethod } from "../contract/connectors/method.ts";
import { SANDBOX_METHODS, type SessionContainer } from "../contract/connectors/sandbox.ts";
import { WhittleError } from "../contract/errors.ts";
import { parseInput } from "../contract/parse.ts";
import type { Driver } from "../kernel/effect.ts";

export function containerDriver(container: () => SessionContainer): Driver {
  return {
    prepare(name, given) {
      const method = checkMethod("sandbox", SANDBOX_METHODS, name);
      const call = `sandbox.${method}`;
      const args = parseInput(SANDBOX_METHODS[method].input, given, `${call}: `);
      return {
        class: "external",
        isRepeatable: method === "readFile",
        subject: { call, rules: [call], args, asksByDefault: true },
        standIn: () => (method === "exec" ? { stdout: "", stderr: "", exitCode: 0 } : {}),
        opening: { type: "capability.used", data: { capability: "sandbox", method }, payload: { args } },
        async perform(scope) {
          try {
            // An RPC's answer carries a disposer, which is no JSON.
            return { value: JSON.parse(JSON.stringify(await container()[method](args as never))) as unknown };
          } catch (error) {
            // A command that fails gives an exit code, so one that throws was cut short.
            if (method === "exec") scope.reportImpact("unknown");
            throw new WhittleError("tool_failed", `The container failed: ${(error as Error).message}`);
          }
        },
      };
    },
  };
}
