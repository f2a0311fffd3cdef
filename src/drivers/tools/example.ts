// `example`: one run of a build that is not deployed. Its result is the guest's outcome, well or badly.
import type { ExampleRun } from "../../extensions/catalog.ts";
import type { Driver } from "../../kernel/effect.ts";
import type { ExtensionRunner } from "./extension.ts";

export function exampleDriver(extensions: ExtensionRunner): Driver {
  return {
    prepare(_, args) {
      const { name, arguments: plan, input } = args as ExampleRun;
      const runnable = extensions.ofBuild(args as ExampleRun);
      return {
        class: "read",
        isCall: true,
        isolate: runnable.guest.id,
        perform: async (scope) => ({ value: await runnable.run(scope, { name, arguments: plan, input }) }),
      };
    },
  };
}
