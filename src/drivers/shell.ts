// `shell.run`: bash over the workspace. It runs in a sandbox as an extension would, so each file operation is an effect.
import { permissionsOf } from "../../capabilities/compare.ts";
import type { ExportEntry } from "../../runtime/guest/protocol.ts";
import type { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../contract/errors.ts";
import { knownAs } from "../contract/roles.ts";
import { ShellInput } from "../contract/operations/shell.ts";
import { parseInput } from "../contract/parse.ts";
import type { Driver, Grant } from "../kernel/effect.ts";
import { shellSubject } from "../tools/tool.ts";

export function shellDriver(session: string, sandboxes: Sandboxes): Driver {
  return {
    prepare(method, given, run) {
      if (method !== "run")
        throw new WhittleError("not_found", `shell.${method} does not exist. There is shell.run({ command }).`);
      const args = parseInput(ShellInput, given, "shell.run: ");
      const permissions = permissionsOf({ state: args.readOnly ? { read: ["/"] } : { write: ["/"] } });
      const grant: Grant = { families: ["state"], permissions: () => permissions, isPartOfCall: true };
      return {
        class: "read",
        isolate: "(shell)",
        subject: { ...shellSubject(!!args.readOnly), args },
        standIn: () => ({ stdout: "", stderr: "", exitCode: 0 }),
        opening: { type: "capability.used", data: { capability: "shell" }, payload: args },
        async perform(scope) {
          const entry: ExportEntry = {
            name: "run",
            arguments: [{ from: "input", optional: false }, { from: "context" }],
            input: JSON.stringify(args),
            callId: scope.callId,
            caller: knownAs(scope.caller),
            members: ["state"],
            secrets: [],
            instance: "shell",
          };
          const guest = sandboxes.guest("(shell)", run.suspect ?? { kind: "request", session });
          const outcome = await scope.runGuest(grant, guest.suspect, (host) => sandboxes.runExport(guest, entry, host));
          if (outcome.ok) return { value: outcome.value };
          const { code, message } = outcome.error;
          if (outcome.isFault) throw new WhittleError("unavailable", message);
          throw new WhittleError(
            code === "limit_exceeded" || code === "quota_exceeded" ? code : "tool_failed",
            message,
          );
        },
      };
    },
  };
}
