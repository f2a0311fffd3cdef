// `hook.*`: one hook of one extension. It runs under its extension's grant, like a tool.
import { LIMITS } from "../../../capabilities/limits.ts";
import type { Argument } from "../../../runtime/guest/protocol.ts";
import { checkMethod } from "../../contract/connectors/method.ts";
import { WhittleError } from "../../contract/errors.ts";
import { HOOK_ANSWERS } from "../../contract/hooks.ts";
import type { Catalog } from "../../extensions/catalog.ts";
import type { Driver } from "../../kernel/effect.ts";
import { checkNotSuspended, type ExtensionRunner } from "./extension.ts";

const WRONG_ANSWER = `It returned what its type does not allow, or more than ${LIMITS.hookCharacters} characters.`;
const CONTEXT: Argument = { from: "context" };

export function hookDriver(catalog: Catalog, extensions: ExtensionRunner): Driver {
  return {
    async prepare(method, args) {
      const hook = checkMethod("hook", HOOK_ANSWERS, method);
      const { extension, event } = args as { extension: string; event: object };
      const live = catalog.live(extension);
      if (!live || !catalog.withHook(hook).includes(extension))
        throw new WhittleError("not_found", `${extension} no longer has that hook.`);
      const runnable = await extensions.ofVersion(live);
      const data = { extension, version: live.version, hook };
      const plan: Argument[] = hook === "contextBlocks" ? [CONTEXT] : [{ from: "input", optional: false }, CONTEXT];
      return {
        class: "read",
        isCall: true,
        isolate: runnable.guest.id,
        isCurrent: () => catalog.live(extension)?.version === live.version,
        closing: (outcome) =>
          outcome.ok
            ? { type: "hook.invoked", data, payload: outcome.value === null ? undefined : { result: outcome.value } }
            : { type: "hook.failed", data, payload: { error: outcome.error.message } },
        async perform(scope) {
          checkNotSuspended(live);
          const outcome = await runnable.run(
            scope,
            { name: hook, arguments: plan, input: JSON.stringify(event) },
            LIMITS.hookMs,
          );
          if (!outcome.ok) throw new WhittleError("tool_failed", outcome.error.message);
          const answer = HOOK_ANSWERS[hook].safeParse(outcome.value);
          if (!answer.success) throw new WhittleError("tool_failed", WRONG_ANSWER);
          return { value: answer.data };
        },
      };
    },
  };
}
