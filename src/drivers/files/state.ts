// `state.*`: the workspace, for a script, an extension or the shell.
import { parseStateCall } from "../../contract/connectors/state.ts";
import type { Driver } from "../../kernel/effect.ts";
import { undeclared } from "../declared.ts";
import { Backend } from "./backend.ts";
import { checkResultSize } from "./result-size.ts";
import type { Workspace } from "./workspace.ts";

type Methods = Record<string, (...values: unknown[]) => Promise<unknown>>;

const DECLARATION = 'state: { read: ["/data"], write: ["/out"] }';

export function stateDriver(workspace: Workspace): Driver {
  return {
    refusal: (_, permissions) =>
      permissions.some(({ kind }) => kind.startsWith("state.")) ? undefined : undeclared(DECLARATION),
    prepare(method, args, run) {
      const { rules, paths, values } = parseStateCall(method, args);
      let changed = 0;
      return {
        class: rules.includes("state.write") ? "local" : "read",
        subject: { call: `state.${method}`, rules },
        closing: ({ ok }) =>
          ok ? { type: "capability.used", data: { capability: "state", method, paths, changed } } : undefined,
        async perform() {
          const staged = await workspace.stage(run, async (overlay) => {
            run.trace?.run();
            return checkResultSize(await (new Backend(overlay) as unknown as Methods)[method]!(...values));
          });
          changed = staged.changed;
          return staged;
        },
      };
    },
  };
}
