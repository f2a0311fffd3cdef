import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { operation } from "../operation.ts";
import { Called } from "./extensions.ts";

export const ShellInput = z.strictObject({
  command: z.string().max(LIMITS.codeBytes),
  cwd: z.string().max(LIMITS.pathBytes).optional(),
  stdin: z.string().optional(),
  readOnly: z.boolean().optional().describe("Refuse writes, so that a rule about them need not ask."),
});

export const shellOperations = {
  "shell.run": operation({
    description: "Run a bash command over the workspace. The result is { stdout, stderr, exitCode }.",
    route: "POST /shell",
    roles: ["agent"],
    input: ShellInput,
    output: Called,
    statuses: [200, 202],
  }),
};
