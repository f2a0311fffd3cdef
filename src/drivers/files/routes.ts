// `files.*`: the workspace, for requests. No guest has this family, and the contract has parsed its arguments.
import { normalizePath } from "../../../capabilities/paths.ts";
import { conditionArgs } from "../../contract/connectors/state.ts";
import { checkMethod } from "../../contract/connectors/method.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { Driver, PolicySubject, PreparedEffect, RunView } from "../../kernel/effect.ts";
import type { Undo } from "../../storage/files/undo.ts";
import { sha256 } from "../../storage/ids.ts";
import { fillPage, pageSize } from "../../storage/page.ts";
import { isoTime } from "../../storage/time.ts";
import { type Overlay, typeOf } from "./overlay.ts";
import { revert, type Reverted } from "./revert.ts";
import type { Workspace } from "./workspace.ts";

/** The policy is the admin's own, and does not keep them from the files. */
const ofRoute = (rule: string, path: string): PolicySubject => ({
  call: rule,
  rules: [rule],
  args: { path: normalizePath(path) },
  sparesAdmin: true,
});

async function read(
  overlay: Overlay,
  { path, prefix = "", ...request }: Input<"files.get">,
): Promise<Output<"files.get">> {
  if (overlay.entry(normalizePath(path))?.content !== null) return overlay.readFileBytes(path);
  const start = normalizePath(path).replace(/\/?$/, "/") + prefix;
  const named = prefix && !prefix.includes("/") && !request.after ? overlay.entry(start) : undefined;
  const later = overlay.children(path, request.after ?? start).entries.filter((each) => each.path.startsWith(start));
  const entries = new Map([...(named ? [named] : []), ...later].map((entry) => [entry.path, entry]));
  const { items, next } = fillPage([...entries.keys()], pageSize(request), (each) => {
    const entry = entries.get(each)!;
    return { path: each, type: typeOf(entry), size: entry.size, modifiedAt: isoTime(entry.modified) };
  });
  return { entries: items, next };
}

export function filesDriver(workspace: Workspace, undo: Undo): Driver {
  const put = ({ path, content }: Input<"files.put">, run: RunView): PreparedEffect => ({
    class: "local",
    subject: ofRoute("state.write", path),
    closing: ({ ok }) =>
      ok
        ? { type: "file.written", data: { path: normalizePath(path), size: content.length, digest: sha256(content) } }
        : undefined,
    perform: () => workspace.stage(run, (overlay) => overlay.writeFileBytes(path, content)),
  });

  const methods = {
    get: (input: Input<"files.get">, run: RunView): PreparedEffect => ({
      class: "read",
      subject: ofRoute("state.read", input.path),
      perform: () => workspace.stage(run, (overlay) => read(overlay, input)),
    }),

    put,

    /** For a file in a chat message. Anyone may have sent that, so the policy binds this write even in the admin's name. */
    putMedia: (input: Input<"files.put">, run: RunView): PreparedEffect => ({
      ...put(input, run),
      subject: { ...ofRoute("state.write", input.path), sparesAdmin: false },
    }),

    delete({ path, recursive }: Input<"files.delete">, run: RunView): PreparedEffect {
      let entries = 0;
      return {
        class: "local",
        subject: { ...ofRoute("state.write", path), args: conditionArgs("rm", { path, options: { recursive } }) },
        closing: ({ ok }) => (ok ? { type: "file.deleted", data: { path: normalizePath(path), entries } } : undefined),
        async perform() {
          const staged = await workspace.stage(run, (overlay) => overlay.rm(path, { recursive }));
          entries = staged.changed;
          return staged;
        },
      };
    },

    /** What a preview has written. */
    previewed: (_: unknown, run: RunView): PreparedEffect => ({
      class: "read",
      perform: async () => ({ value: await workspace.previewed(run) }),
    }),

    rollback({ executionId }: { executionId: string }, run: RunView): PreparedEffect {
      let written: string[] | undefined;
      return {
        class: "local",
        subject: { call: "the rollback", rules: ["state.write"] },
        closing(outcome) {
          if (!outcome.ok) return undefined;
          const { restored, refused } = outcome.value as Reverted;
          const data = { executionId, restored: restored.length, refused: refused.length, written };
          return { type: "execution.rolled_back", data, payload: outcome.value };
        },
        async perform() {
          const undoAll = (overlay: Overlay): Promise<Reverted> => revert(undo.list(executionId), overlay);
          const staged = await workspace.stage(run, undoAll, undo.forget(executionId));
          written = staged.written;
          return staged;
        },
      };
    },
  };
  return { prepare: (method, args, run) => methods[checkMethod("files", methods, method)](args as never, run) };
}
